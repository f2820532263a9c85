"""The kernel's action for each order. Slot 1 grows apples; trees 0 and 1 are at (3, 2) and (6, 2)."""

import pytest

from tests.engine.fruit_market.scenario import Scenario

HARVEST = {"job": "harvest"}
NORTH = {"job": "market", "stall": "north"}


def run_one_tick(start, order, others=(), bare=(), **attributes):
    scenario = Scenario()
    scenario.set_cog(1, start, **attributes)
    for slot, position in zip([0, *range(2, 8)], others):
        scenario.set_cog(slot, position)
    scenario.make_bare(*bare)
    scenario.play_rounds({1: order})
    return scenario.get_position(1)


STEPS = {
    "a resting cog waits": ((10, 4), {"job": "rest"}, {}, (10, 4)),
    "an exhausted cog waits": ((10, 4), NORTH, {"exhausted": True}, (10, 4)),
    "a move cooldown holds a cog": ((10, 4), NORTH, {"move_cooldown": 1}, (10, 4)),
    "market moves towards the named stall": ((6, 4), NORTH, {}, (7, 4)),
    "market with no stall moves towards the cheapest": ((6, 4), {"job": "market"}, {}, (5, 4)),
    "water in a stall's block counts as being there": ((15, 3), NORTH, {}, (15, 3)),
    "another stall's block is not the goal": ((17, 4), NORTH | {"stall": "east"}, {}, (18, 4)),
    "equal costs go to the lowest cell index": ((4, 1), HARVEST, {}, (3, 1)),
    "an occupied goal is skipped": ((4, 1), HARVEST, {"others": [(3, 1)]}, (4, 2)),
    "a bare tree is skipped": ((4, 1), HARVEST, {"bare": [0]}, (5, 1)),
    "with no tree ripe a cog moves towards a bare one": ((4, 1), HARVEST, {"bare": range(24)}, (3, 1)),
    "with no tree ripe a cog waits by a bare one": ((3, 1), HARVEST, {"bare": range(24)}, (3, 1)),
    "with every goal occupied a cog moves towards the cheapest": (
        (9, 1),
        HARVEST,
        {"bare": [0, *range(2, 24)], "others": [(6, 1), (7, 2), (6, 3), (5, 2)]},
        (8, 1),
    ),
    "harvest targets the fruit it names": ((13, 5), HARVEST | {"fruit": "banana"}, {}, (12, 5)),
    "trek targets the craved fruit whatever it names": (
        (13, 7),
        {"job": "trek", "fruit": "apple"},
        {},
        (13, 7),
    ),
    "a blocked cog sidesteps, but not into water": ((10, 4), NORTH, {"others": [(11, 4)]}, (10, 5)),
    "a sidestep may lead away": ((10, 4), NORTH, {"others": [(11, 4), (10, 5)]}, (9, 4)),
    "an enclosed cog waits": ((10, 4), NORTH, {"others": [(11, 4), (10, 5), (9, 4)]}, (10, 4)),
}


@pytest.mark.parametrize(("start", "order", "scenario", "end"), STEPS.values(), ids=STEPS)
def test_kernel(start, order, scenario, end):
    assert run_one_tick(start, order, **scenario) == end


@pytest.mark.parametrize(
    ("attributes", "picks"),
    [
        ({"move_cooldown": 3}, True),
        ({"apples": 12}, True),
        ({"harvest_cooldown": 1}, False),
        ({"exhausted": True}, False),
    ],
    ids=[
        "despite a move cooldown",
        "despite a full stock",
        "not during a harvest cooldown",
        "not when exhausted",
    ],
)
def test_a_cog_beside_a_ripe_tree_picks(attributes, picks):
    scenario = Scenario()
    scenario.set_cog(1, (3, 1), **attributes)
    scenario.play_rounds({1: HARVEST})
    assert scenario.list_events("harvest", "seat") == ([1] if picks else [])


def test_actions_are_chosen_before_any_cog_moves():
    scenario = Scenario()
    scenario.set_cog(0, (11, 4))
    scenario.set_cog(1, (10, 4))
    scenario.play_rounds({0: NORTH, 1: NORTH})
    assert (scenario.get_position(0), scenario.get_position(1)) == ((12, 4), (10, 5))
