"""The kernel's action for each order."""

import pytest

from cogmatch.engine.factory_commons.board import to_col_row
from cogmatch.engine.factory_commons.cog import WAIT
from tests.engine.factory_commons.scenario import (
    BAY,
    BLUE_HOPPER,
    CHUTE,
    CONSOLE,
    PINK_HOPPER,
    Scenario,
    make_cog,
)

PINK_TAIL, BLUE_TAIL = (8, 2), (8, 12)
MIDDLE = (12, 7)
SCRAP = {"cap": 20, "integrity": 10}
STILL_BELTS = {"belt_period": 24, "dispense_period": 48, "rust_period": 0}


def run_until_stopped(scenario):
    """Return the cell at which slot 0 stops, and its first event there."""
    for _ in range(22):
        events = [event for event in scenario.run() if event.get("seat") == 0]
        if events or scenario.cogs[0].action == WAIT:
            return scenario.cells[0], (events[0].get("action", events[0]["k"]) if events else "wait")
    raise AssertionError(f"still walking, at {to_col_row(scenario.cogs[0].cell)}")


@pytest.mark.parametrize(
    ("job", "hand", "on_chute", "machine", "expected"),
    [
        ("operate", "blue", 3, {"stock": (1, 1)}, (BLUE_HOPPER, "drop")),
        ("operate", None, 3, {"stock": (1, 1)}, (CHUTE[0], "eat")),
        ("operate", None, 2, {"stock": (1, 1)}, (CONSOLE[0], "press")),
        ("operate", None, 0, {"stock": (1, 1), "integrity": 5}, (CONSOLE[0], "press")),
        ("operate", None, 0, {"stock": (1, 1), "cooldown": 60}, (CONSOLE[0], "press")),
        ("operate", None, 0, {"stock": (1, 1), "mode": "override"}, (PINK_TAIL, "wait")),
        ("operate", None, 0, {"stock": (1, 1), **SCRAP}, (PINK_TAIL, "wait")),
        ("operate", None, 0, {"stock": (1, 0)}, (PINK_TAIL, "wait")),
        ("strip", None, 3, SCRAP, (CHUTE[0], "eat")),
        ("strip", None, 0, {"stock": (1, 1), "mode": "cycle"}, (CONSOLE[0], "press")),
        ("strip", "pink", 0, {"stock": (1, 1)}, (PINK_HOPPER, "drop")),
        ("strip", None, 3, {"stock": (0, 1), "integrity": 10}, (CONSOLE[0], "strip")),
        ("strip", None, 0, {"stock": (0, 1), "integrity": 9}, (PINK_TAIL, "wait")),
        ("strip", None, 3, {}, (PINK_TAIL, "wait")),
        ("maintain", "pink", 0, {"integrity": 84, "cap": 84}, (PINK_HOPPER, "drop")),
        ("maintain", "pink", 0, SCRAP, (PINK_HOPPER, "drop")),
        ("maintain", "blue", 0, {"integrity": 99}, (BAY[1], "fix")),
        ("maintain", None, 3, {"integrity": 99, "stock": (1, 1)}, (PINK_TAIL, "wait")),
        ("eat", "pink", 1, {}, (CHUTE[0], "eat")),
        ("eat", "pink", 0, {}, (CHUTE[0], "wait")),
        ("idle", "pink", 3, {}, (MIDDLE, "wait")),
    ],
)
def test_a_job_follows_the_first_matching_rule(job, hand, on_chute, machine, expected):
    scenario = Scenario(make_cog(MIDDLE, job, "pink", hand), **machine, **STILL_BELTS).add_bananas(on_chute)
    assert run_until_stopped(scenario) == expected


@pytest.mark.parametrize(
    ("cube", "stock", "tail"),
    [
        ("any", (0, 0), PINK_TAIL),
        ("any", (0, 1), PINK_TAIL),
        ("any", (1, 0), BLUE_TAIL),
        ("blue", (0, 1), BLUE_TAIL),
    ],
)
def test_with_no_cube_to_fetch_a_cog_waits_at_the_tail_of_the_ordered_belt(cube, stock, tail):
    assert run_until_stopped(Scenario(make_cog(MIDDLE, "operate", cube), stock=stock, **STILL_BELTS)) == (
        tail,
        "wait",
    )


@pytest.mark.parametrize(
    ("position", "cubes", "chosen"),
    [
        ((4, 5), [(8, 2), (3, 2)], (3, 2)),
        ((14, 4), [(8, 2), (17, 4)], (17, 4)),
        ((5, 5), [(6, 2), (4, 2)], (4, 2)),
        ((15, 3), [(15, 4), (16, 3)], (16, 3)),
    ],
    ids=["nearest", "bounced cubes count", "lower col on a tie", "lower row on a tie"],
)
def test_fetch_picks_a_cube(position, cubes, chosen):
    assert run_until_stopped(Scenario(make_cog(position, "operate", "pink"), pink=cubes, **STILL_BELTS)) == (
        chosen,
        "grasp",
    )


def test_deliver_follows_the_carried_cube_even_to_a_full_hopper():
    scenario = Scenario(make_cog(MIDDLE, "operate", "pink", hand="blue"), stock=(0, 6))
    assert run_until_stopped(scenario) == (BLUE_HOPPER, "misfeed")


@pytest.mark.parametrize(("piles", "cell"), [((0, 0, 1), 2), ((1, 2, 0), 1), ((0, 2, 2), 1)])
def test_harvest_targets_the_largest_pile_and_the_westmost_on_a_tie(piles, cell):
    scenario = Scenario(make_cog((21, 11), "eat")).add_bananas(*piles)
    assert scenario.advance_ticks(4 - cell).cells == [CHUTE[cell]]


def test_a_cog_on_the_chute_waits_if_another_occupies_the_largest_pile():
    scenario = Scenario(make_cog(CHUTE[2], "eat"), make_cog(CHUTE[0])).add_bananas(3, 1)
    assert scenario.advance_ticks().cells[0] == CHUTE[2]


def test_a_cog_targets_the_free_cells_of_a_station():
    scenario = Scenario(
        make_cog(MIDDLE, "maintain", hand="pink"), make_cog(BAY[0]), make_cog(BAY[1]), integrity=50
    )
    assert run_until_stopped(scenario) == (BAY[2], "fix")


@pytest.mark.parametrize(
    ("position", "others", "step"),
    [
        ((12, 7), [], (12, 6)),
        ((12, 2), [], (13, 2)),
        ((20, 2), [], (20, 3)),
        ((12, 7), [(12, 6)], (13, 7)),
        ((12, 4), [(13, 4)], (12, 3)),
        ((12, 4), [(13, 4), (12, 3)], (12, 5)),
        ((15, 4), [PINK_HOPPER], (15, 4)),
        ((1, 1), [(2, 1), (1, 2)], (1, 1)),
    ],
    ids=[
        "north before east",
        "east before south",
        "south before west",
        "an equal path around a cog",
        "a longer path around a cog",
        "around both cogs",
        "blocked by an occupied goal",
        "enclosed",
    ],
)
def test_the_step_towards_the_pink_hopper(position, others, step):
    assert (
        Scenario(make_cog(position, "operate", hand="pink"), *map(make_cog, others)).advance_ticks().cells[0]
        == step
    )
