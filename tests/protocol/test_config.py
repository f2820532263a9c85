import dataclasses
import json
import re

import pytest

from cogmatch.engine import GAMES
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.games import MODELS
from cogmatch.protocol.games.models import GameModels
from cogmatch.protocol.match.config import read_config
from cogmatch.protocol.text.parsing import decode_text, parse_json

FACTORY, MARKET = GAMES["factory-commons"], GAMES["fruit-market"]


@pytest.mark.parametrize("key", ["ticks_per_shift", "ticksPerShift", "TICKS_PER_SHIFT", "TicksPerShift"])
@pytest.mark.parametrize("value", [12, 12.0, "12"])
def test_keys_and_numbers_are_read_in_any_spelling(key, value):
    parsed = read_config(FACTORY, {key: value}).rules.ticks_per_shift
    assert (parsed, type(parsed)) == (12, int)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_file_is_read_in_any_unicode_encoding(encoding):
    text = '\r\n{\r\n  "players": [{"name": "Élans"}]\r\n}\r\n\r\n'
    assert read_config(FACTORY, parse_json(decode_text(text.encode(encoding)))).get_names(3)[0] == "Élans"


def test_a_file_in_another_encoding_is_rejected():
    with pytest.raises(InvalidInputError, match="save it as UTF-8"):
        decode_text('{"players": ["Élans"]}'.encode("cp1252"))


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        ({"shfits": 3}, "unknown key 'shfits' (did you mean shifts?)"),
        ({"shifts": 31}, "shifts: should be less than or equal to 30, not 31"),
        ({"shifts": 2.5}, "shifts: should be a valid integer"),
        ({"shifts": True}, "shifts: should be a number"),
        ({"shifts": None}, "shifts: should be a valid integer"),
        ({"either_or": "perhaps"}, "either_or: should be a valid boolean"),
        ({"seed": -1}, "seed: should be greater than or equal to 0"),
        ({"order_timeout_seconds": 0.01}, "order_timeout_seconds: should be greater than or equal to 0.05"),
        ({"order_timeout_seconds": "nan"}, "order_timeout_seconds"),
        ({"episode_timeout_seconds": 0}, "episode_timeout_seconds"),
        ({"tokens": ["a", "b"]}, "tokens: should have one per seat (3), not 2"),
        ({"players": ["a"] * 4}, "players: should have at most one per seat"),
        ({"ticksPerShift": 10, "TICKS_PER_SHIFT": 20}, "'ticksPerShift' and 'TICKS_PER_SHIFT' disagree"),
        ([], "a config is an object"),
    ],
)
def test_an_invalid_config_names_its_cause(raw, cause):
    with pytest.raises(InvalidInputError, match=re.escape(cause)):
        read_config(FACTORY, raw)


def test_a_key_that_has_no_effect_is_never_suggested():
    with pytest.raises(InvalidInputError, match=r"^unknown key 'variant'$"):
        read_config(FACTORY, {"variant": "either-or"})


def test_an_error_never_repeats_a_token():
    with pytest.raises(InvalidInputError) as error:
        read_config(FACTORY, {"tokens": "hunter2", "spectator_token": 123456, "token": "hunter2"})
    assert not re.search("hunter2|123456", str(error.value))


def test_the_platforms_connect_timeout_overrides_the_reference_key():
    keys = [("player_connect_timeout_seconds", 7), ("playerConnectTimeoutSeconds", 9)]
    for raw in dict(keys), dict(reversed(keys)):
        assert read_config(MARKET, raw).hosting.player_connect_timeout_seconds == 7


def test_keys_win_over_a_variant_and_overrides_over_both():
    config = read_config(FACTORY, {"rustPeriod": 5, "seed": 1}, "Fragile_Plant", seed=2)
    assert (config.rules.strip_cap_loss, config.rules.rust_period, config.seed) == (20, 5, 2)


def test_the_default_seed_and_tokens_are_random():
    configs = [read_config(MARKET) for _ in range(5)]
    assert len({config.seed for config in configs}) == 5
    assert len({token for config in configs for token in config.tokens}) == 40


@pytest.mark.parametrize("game", GAMES.values(), ids=GAMES)
def test_under_the_defaults_the_slowest_seat_cannot_force_the_deadline(game):
    config = read_config(game)
    slowest = (
        config.hosting.player_connect_timeout_seconds + config.setup["turns"] * config.order_timeout_seconds
    )
    assert slowest < 0.6 * config.hosting.episode_timeout_seconds


def test_a_stored_config_reads_back_the_same():
    config = read_config(MARKET, {"llmTimeoutSeconds": 5, "players": ["ann"]}, "deep-rivers")
    restored = read_config(MARKET, json.loads(json.dumps(config.dump_secret())))
    assert (restored.dump_secret(), restored.rules, restored.order_timeout_seconds) == (
        config.dump_secret(),
        config.rules,
        30,
    )


def test_a_game_with_no_reference_server_keeps_its_own_short_order_timeout(monkeypatch):
    required = [each.name for each in dataclasses.fields(GameModels) if each.default is dataclasses.MISSING]
    fields = {name: getattr(MODELS[MARKET.name], name) for name in required} | {"order_timeout_seconds": 3}
    monkeypatch.setitem(MODELS.cache, MARKET.name, GameModels(**fields))
    assert read_config(MARKET).order_timeout_seconds == 3
