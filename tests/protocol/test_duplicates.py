"""A key or token given twice is rejected by name."""

import json
import re

import pytest

from cogmatch.engine import GAMES
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.match.config import read_config, read_stored_config
from cogmatch.protocol.messages import read_seat_message
from cogmatch.protocol.text.parsing import parse_json
from cogmatch.server.simulate import simulate_script

GAME = GAMES["factory-commons"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"shifts": 5, "shifts": 1}', 'duplicate key "shifts"'),
        ('{"shifts": 5, "\\u0073hifts": 1}', 'duplicate key "shifts"'),
        ('{"shifts": 5, "Shifts": 1}', "'shifts' and 'Shifts' disagree"),
        ('{"ticksPerShift": 10, "ticks_per_shift": 12}', "'ticksPerShift' and 'ticks_per_shift' disagree"),
        ('{"players": [{"name": "a", "name": "b"}]}', 'duplicate key "name"'),
        ('{"players": [{"name": "a", "Name": "b"}]}', "'name' is given twice"),
        ('{"tokens": ["secret", "other", "secret"]}', "slots 0 and 2 have the same token"),
        ('{"tokens": ["a", "secret", "c"], "spectatorToken": "secret"}', "same as the token of slot 1"),
    ],
)
def test_a_duplicate_in_a_config_is_rejected(text, cause):
    with pytest.raises(InvalidInputError, match=re.escape(cause)) as error:
        read_config(GAME, parse_json(text))
    assert "secret" not in str(error.value)


def test_a_stored_config_with_duplicate_tokens_still_opens():
    config = read_stored_config(GAME, {"tokens": ["x", "x", "y"], "spectator_token": "y"})
    assert (config.tokens, config.spectator_token) == (["x", "x", "y"], "y")


def test_a_duplicate_in_a_script_is_rejected():
    with pytest.raises(InvalidInputError, match="'bots' is given twice"):
        simulate_script(json.dumps({"game": GAME.name, "bots": ["steward"] * 3, "Bots": ["stripper"] * 3}))


def test_a_duplicate_in_an_order_is_rejected():
    with pytest.raises(InvalidInputError, match='duplicate key "job"'):
        read_seat_message('{"type": "order", "turn": 1, "order": {"job": "eat", "job": "strip"}}')


def test_the_error_for_a_long_duplicate_key_is_short():
    key = "k" * 100_000
    with pytest.raises(InvalidInputError) as error:
        parse_json(f'{{"{key}": 1, "{key}": 2}}')
    assert len(str(error.value)) < 300
