"""Reading a script's line, whose orders are parsed separately and cached."""

import json

import pytest

from cogmatch.protocol.errors import InvalidInputError
from cogmatch.server.simulate import simulate_script

START = '{"game": "factory-commons", "config": {"seed": 1, "num_agents": 2, "shifts": 1}'


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        (', "orders": [], "orders": []}', "'orders' is given twice"),
        (', "orders": [], "\\u006frders": []}', "'orders' is given twice"),
        (', "orders": [[{"job": "eat"}, {"job": "eat", "job": "idle"}]]}', "turn 1: slot 1: .*duplicate key"),
        (', "expect": {"a": 1, "a": 2}}', "expect: .*duplicate key"),
        (', "orders": [[{"job": "eat"}, {"job": NaN}]]}', "not valid JSON"),
        (', "orders": [[{"job": "eat"}, {"job": "eat", "say": "\\ud800"}]]}', "not valid JSON"),
        (', "orders": {}}', "orders: should be a list with one entry per turn"),
        (', "orders": [1]}', "turn 1: should be a list of 2 orders"),
        (', "orders": [[{"job": "eat"}, 1]]}', "slot 1: an order is an object"),
        (', "orders": null}', "needs either orders or bots"),
    ],
)
def test_an_invalid_line_names_its_cause(ending, cause):
    with pytest.raises(InvalidInputError, match=cause):
        simulate_script(START + ending)


def test_a_line_that_is_not_an_object_is_rejected():
    with pytest.raises(InvalidInputError, match=r"should be a JSON object, not \[1\]"):
        simulate_script("[1]")


def test_an_order_that_one_game_accepted_is_still_rejected_by_another():
    order = {"job": "idle"}
    assert simulate_script(f'{START}, "orders": {json.dumps([[order] * 2])}}}')["turns"] == 1
    with pytest.raises(InvalidInputError, match="slot 0: job"):
        simulate_script(json.dumps({"game": "fruit-market", "orders": [[order] * 8]}))
