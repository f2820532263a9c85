"""The `avoid_collisions` rule, in both games."""

import itertools
from random import Random

import pytest

from cogmatch.engine import GAMES
from cogmatch.engine.factory_commons import board
from cogmatch.engine.fruit_market.board import STALL_NAMES
from cogmatch.protocol.match.config import read_config
from tests.engine.factory_commons import scenario as factory
from tests.engine.fruit_market import scenario as market

COG_WIDTHS = {"factory-commons": 4, "fruit-market": 8}
every_game = pytest.mark.parametrize("game", [GAMES[name] for name in COG_WIDTHS], ids=COG_WIDTHS)


def measure_pacing(game, seeds, avoid_collisions):
    """Return the share of the fallback's steps that complete a pattern A-B-A-B, and its mean score."""
    step_count, pacing_count, scores = 0, 0, []
    for seed in seeds:
        state = game.start(game.rules(avoid_collisions=avoid_collisions), seed)
        frames = [state.frame()]
        while state.ending() is None:
            state.play_turn(
                [game.baselines[game.fallback](state.view(s)) for s in range(state.seats)], frames
            )
        scores += state.scores()
        for offset in range(0, state.seats * COG_WIDTHS[game.name], COG_WIDTHS[game.name]):
            path = [cell for cell, _ in itertools.groupby(frame[offset : offset + 2] for frame in frames)]
            step_count += len(path) - 1
            pacing_count += sum(path[i : i + 2] == path[i + 2 : i + 4] for i in range(len(path) - 3))
    return pacing_count / step_count, sum(scores) / len(scores)


def has_free_path(start, goals, list_neighbours, occupied):
    queue, visited = [start], {start, *occupied}
    for cell in queue:
        if cell in goals:
            return True
        queue += (unvisited := [neighbour for neighbour in list_neighbours(cell) if neighbour not in visited])
        visited.update(unvisited)
    return False


@pytest.mark.parametrize(
    ("name", "seeds", "reference_pacing"), [("factory-commons", [0], 0.02), ("fruit-market", range(4), 0.25)]
)
def test_pacing_falls_below_one_percent_and_scores_rise(name, seeds, reference_pacing):
    pacing_off, score_off = measure_pacing(GAMES[name], seeds, False)
    pacing_on, score_on = measure_pacing(GAMES[name], seeds, True)
    assert pacing_on < 0.01 < reference_pacing < pacing_off
    assert score_on > score_off


def assert_moves_if_possible(slot, before, after, goals, list_neighbours):
    """Return 1 if the cog had a free path. Lower slots have already moved when it chooses its step."""
    occupied = [*after[:slot], *before[slot + 1 :]]
    if (
        not goals
        or before[slot] in goals
        or not has_free_path(before[slot], goals, list_neighbours, occupied)
    ):
        return 0
    assert after[slot] != before[slot], f"slot {slot} is stuck among {before}"
    return 1


def test_a_factory_cog_with_a_free_path_moves_in_every_tick():
    """Cogs start crowded around the machine, and each has a job whose goal cells do not change."""
    random, checked_count = Random(0), 0
    cells = [(x, y) for x in range(13, 23) for y in range(3, 13) if board.is_walkable(board.to_cell(x, y))]
    tasks = [
        ({"job": "idle"}, []),
        ({"job": "eat"}, factory.CHUTE),
        ({"job": "maintain", "hand": "pink"}, factory.BAY),
        ({"job": "operate"}, factory.CONSOLE),
        ({"job": "operate", "hand": "blue"}, [factory.BLUE_HOPPER]),
    ]
    for _ in range(50):
        chosen = random.choices(tasks, k=3)
        cogs = [factory.make_cog(cell, **task) for cell, (task, _) in zip(random.sample(cells, 3), chosen)]
        scenario = factory.Scenario(*cogs, stock=(1, 1), integrity=50, cooldown=60, avoid_collisions=True)
        goals = [{board.to_cell(*cell) for cell in goal_cells} for _, goal_cells in chosen]
        for _ in range(30):
            before = [cog.cell for cog in scenario.cogs]
            after = [cog.cell for cog in scenario.advance_ticks().cogs]
            for slot in range(3):
                checked_count += assert_moves_if_possible(
                    slot, before, after, goals[slot], board.list_neighbours
                )
                if before[slot] in goals[slot]:
                    goals[slot] = set()  # It has arrived, and may now get another goal.
        for slot in range(3):
            others = [cell for cell in after if cell != after[slot]]
            assert not has_free_path(after[slot], goals[slot], board.list_neighbours, others), (
                "it never arrived"
            )
    assert checked_count > 500


def test_a_market_cog_with_a_free_path_moves_whenever_it_can():
    game, random, checked_count = GAMES["fruit-market"], Random(0), 0
    rules = game.rules(avoid_collisions=True, ticks_per_round=1, rounds=80, move_stamina_water=0)
    for seed in range(5):
        state = game.start(rules, seed)
        world = state.world
        stalls = [random.choice([0, 0, 0, 1]) for _ in range(8)]
        orders = [{"job": "market", "stall": STALL_NAMES[stall]} for stall in stalls]
        goals = [
            {cell for cell in world.route_cache.cells.values() if cell.stall == stall} for stall in stalls
        ]
        while state.ending() is None:
            before = [cog.cell for cog in world.cogs]
            ready_slots = [cog.slot for cog in world.cogs if not cog.move_cooldown]
            state.play_turn(orders)
            after = [cog.cell for cog in world.cogs]
            for slot in ready_slots:
                checked_count += assert_moves_if_possible(
                    slot, before, after, goals[slot], lambda cell: cell.neighbours
                )
        assert [cog.cell.stall for cog in world.cogs] == stalls
    assert checked_count > 400


@pytest.mark.parametrize(("avoid_collisions", "cell"), [(False, (8, 3)), (True, (7, 2))])
def test_a_factory_cog_skips_a_cube_under_another_cog(avoid_collisions, cell):
    cogs = factory.make_cog((8, 4), "operate", "pink"), factory.make_cog((8, 2))
    scenario = factory.Scenario(*cogs, pink=[(8, 2), (7, 2)], avoid_collisions=avoid_collisions)
    assert scenario.advance_ticks(3).cells[0] == cell


@pytest.mark.parametrize(("avoid_collisions", "misfeeds", "cell"), [(False, 3, (16, 4)), (True, 1, (16, 3))])
def test_a_factory_cog_fetches_no_cube_for_a_full_hopper(avoid_collisions, misfeeds, cell):
    cog = factory.make_cog(factory.PINK_HOPPER, "operate", "pink", hand="pink")
    scenario = factory.Scenario(cog, stock=(6, 0), avoid_collisions=avoid_collisions).advance_ticks(9)
    assert (scenario.cogs[0].misfeeds, scenario.cells[0]) == (misfeeds, cell)


def test_a_factory_cog_fetches_a_cube_for_a_repair_although_the_hopper_is_full():
    cog = factory.make_cog((8, 2), "maintain", "pink")
    scenario = factory.Scenario(cog, pink=[(8, 2)], stock=(6, 0), integrity=50, avoid_collisions=True)
    assert scenario.advance_ticks().hands == ["pink"]


def test_an_enclosed_market_cog_waits_instead_of_sidestepping():
    scenario = market.Scenario(avoid_collisions=True)
    for slot, position in enumerate([(1, 1), (3, 1), (2, 2), (1, 2)]):
        scenario.set_cog(slot, position)
    scenario.play_rounds({0: {"job": "market", "stall": "north"}}, rounds=12)
    assert {tuple(frame[:2]) for frame in scenario.frames} == {(2, 1)}


@every_game
def test_the_key_is_sent_and_stored_only_when_it_is_on(game):
    """Replays and tournament ids from before the key existed therefore stay the same."""
    for keys in {}, {"avoid_collisions": False}:
        assert "avoid_collisions" not in read_config(game, keys).rule_values
    stored = read_config(game, {"avoid_collisions": True}).dump_public()
    assert read_config(game, stored).rules.avoid_collisions is True
