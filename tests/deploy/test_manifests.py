"""The manifest templates, including properties that the platform's certifier does not check."""

import json
import subprocess

import pytest
from jsonschema import Draft202012Validator

from cogmatch.clients import viewer
from cogmatch.engine import GAMES
from cogmatch.protocol.match.config import read_config
from cogmatch.server.match.machine import PLAY_FRACTION, Match, Step
from hosted.manifests import get_template_path, render_template
from tests.support import ROOT, build_environment

every_game = pytest.mark.parametrize("game", GAMES.values(), ids=GAMES)


def play_baseline_match(config):
    match = Match(config, 0)
    for slot in range(config.seats):
        match.assign_baseline(slot, config.game.fallback)
    while match.results is None:
        if match.advance_time(0) is Step.PLAYED:
            match.release_turn(0)
    return match.results


@every_game
def test_the_template_is_up_to_date(game):
    assert get_template_path(game).read_text() == render_template(game), "run: python hosted/manifests.py"


@every_game
def test_every_variant_plays_within_its_schemas_and_the_platforms_timeout(game):
    manifest = json.loads(render_template(game))
    config_validator, results_validator = (
        Draft202012Validator(manifest["game"][f"{kind}_schema"]) for kind in ("config", "results")
    )
    assert [variant["id"] for variant in manifest["variants"]] == list(game.variants)
    for variant in manifest["variants"]:
        keys = variant["game_config"] | {"tokens": list(game.aliases)}
        config_validator.validate(keys)
        config = read_config(game, keys)
        assert config.setup["variant"] == variant["id"]
        assert "seed" not in keys
        results_validator.validate(play_baseline_match(config))
        max_duration_seconds = (
            keys["player_connect_timeout_seconds"] + config.setup["turns"] * config.order_timeout_seconds
        )
        assert max_duration_seconds < PLAY_FRACTION * manifest["episode_timeout_minutes"] * 60


@every_game
def test_the_schemas_reject_a_wrong_number_of_seats_or_scores(game):
    schemas = json.loads(render_template(game))["game"]
    config_validator, results_validator = (
        Draft202012Validator(schemas[f"{kind}_schema"]) for kind in ("config", "results")
    )
    tokens, results = list(game.aliases), play_baseline_match(read_config(game))
    for invalid_config in (
        {"tokens": tokens[1:]},
        {"tokens": tokens, "num_agents": 2},
        {"tokens": tokens, "hunger": 1},
    ):
        assert not config_validator.is_valid(invalid_config)
    assert not results_validator.is_valid(results | {"scores": [*results["scores"], 0]})
    for missing_key in results:
        assert not results_validator.is_valid({key: results[key] for key in results if key != missing_key})
    assert ("roles" in results) == (game.name == "fruit-market")


def test_the_build_hook_replaces_only_a_directory_that_holds_a_viewer(tmp_path):
    hook = [ROOT / "hosted/fruit-market/tools/build_replay_viewer.sh", tmp_path]
    (tmp_path / "old.js").touch()
    assert subprocess.run(hook, env=build_environment(), capture_output=True).returncode == 1
    (tmp_path / "index.html").touch()
    subprocess.run(hook, env=build_environment(), check=True)
    written_files = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    viewer.write_bundle(tmp_path / "expected")
    assert written_files == {"index.html": (tmp_path / "expected/index.html").read_bytes()}
