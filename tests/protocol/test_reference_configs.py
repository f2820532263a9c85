"""The reference servers' configs, and the rules as prose."""

import dataclasses

import pytest

from cogmatch.engine import GAMES
from cogmatch.protocol.games import MODELS
from cogmatch.protocol.match.config import read_config

SHARED = {"model": "claude-haiku-4-5", "showPlayerLabels": False, "promptVariant": "terse", "promptSeed": 3}
RANGES = {
    "factory-commons": {"playerConnectTimeoutSeconds": (0, 3600), "episodeTimeoutSeconds": (0, 86400)}
    | {"shutdownGraceSeconds": (0, 300)},
    "fruit-market": {"playerConnectTimeoutSeconds": (5, 600), "episodeTimeoutSeconds": (60, 6000)}
    | {"shutdownGraceSeconds": (0, 120)},
}
BOTH = {"llmTimeoutSeconds": (5, 60), "minTurnSeconds": (0, 60), "maxOutputTokens": (200, 2000)}


@pytest.mark.parametrize("end", [0, 1])
@pytest.mark.parametrize("game", RANGES)
def test_every_hosting_key_loads_at_both_ends_of_its_range(game, end):
    keys = {key: ends[end] for key, ends in (RANGES[game] | BOTH).items()}
    config = read_config(
        GAMES[game], SHARED | keys | {"num_agents": 1, "tokens": ["t"], "players": [{"name": "a"}]}
    )
    assert config.hosting.episode_timeout_seconds == (keys["episodeTimeoutSeconds"] or 86400)
    assert config.hosting.shutdown_grace_seconds == keys["shutdownGraceSeconds"]


@pytest.mark.parametrize(
    ("game", "keys", "seconds"),
    [
        ("factory-commons", {"llmTimeoutSeconds": 60}, 60),
        ("fruit-market", {"llmTimeoutSeconds": 20}, 18 + 42),
        ("fruit-market", {"minTurnSeconds": 30}, 30 + 42),
        ("fruit-market", {"llmTimeoutSeconds": 5, "minTurnSeconds": 0}, 12),
    ],
)
def test_a_bot_gets_the_most_time_that_its_reference_server_would_give(game, keys, seconds):
    assert read_config(GAMES[game], keys).order_timeout_seconds == seconds


@pytest.mark.parametrize("game", GAMES)
def test_the_rules_text_reflects_every_rule_that_a_player_can_act_on(game):
    rules, describe_rules = GAMES[game].rules(), MODELS[game].describe_rules
    unmentioned = {
        field.name
        for field in dataclasses.fields(rules)
        if all(
            describe_rules(
                dataclasses.replace(rules, **{field.name: type(field.default)(field.metadata[end])})
            )
            == describe_rules(rules)
            for end in ("low", "high")
        )
    }
    assert unmentioned <= {"num_agents", "carry_cap", "belt_period", "belt_len"}
