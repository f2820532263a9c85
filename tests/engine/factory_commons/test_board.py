"""The board layout, and the path tables compared with a breadth-first search."""

import random

from librt.vecs import vec
from mypy_extensions import i64

from cogmatch.engine.factory_commons import GAME
from cogmatch.engine.factory_commons.board import (
    CELLS,
    DIRECTIONS,
    MOUTHS,
    NO_CELL,
    Goal,
    get_distance,
    is_walkable,
    to_cell,
)
from cogmatch.engine.factory_commons.cubes import BOUNCE_CELLS, Cubes
from tests.engine.factory_commons.scenario import BAY, CHUTE, CONSOLE, PINK_HOPPER, RING

WALKABLE = {cell for cell in range(CELLS) if is_walkable(cell)}


def find_first_step(start, targets, walls):
    """Search breadth first from `start`, in the order north, east, south, west."""
    queue, visited = [(start, None)], {start, *walls}
    for cell, step in queue:
        if cell in targets:
            return step or start
        for neighbour in (cell + direction for direction in DIRECTIONS):
            if neighbour in WALKABLE and neighbour not in visited:
                visited.add(neighbour)
                queue.append((neighbour, step or neighbour))
    return start


def test_every_cell_except_the_wall_and_the_machine_is_walkable():
    assert len(WALKABLE) == 287
    assert to_cell(18, 7) not in WALKABLE
    assert to_cell(21, 7) in WALKABLE


def test_steps_and_detours_are_those_of_a_breadth_first_search():
    rng = random.Random(0)
    for cells in [[PINK_HOPPER], [(2, 12)], [(17, 10)], [CHUTE[1]], CHUTE[::2], CONSOLE, BAY[1:]]:
        targets = [to_cell(*cell) for cell in cells]
        goal = Goal(targets)
        for start in sorted(WALKABLE - set(targets)):
            step = goal.steps[start]
            assert step == find_first_step(start, targets, [])
            # Put the second cog where it can affect the path: next to the first cog or the goal.
            other = rng.choice([start, step, targets[0]]) + rng.choice(DIRECTIONS)
            if other != start:
                assert goal.find_detour(start, step, other) == find_first_step(
                    start, targets, {step, other} - {*targets}
                )


def test_the_board_names_every_station_and_follows_the_belt_length():
    assert GAME.build_board(GAME.rules(belt_len=3)) == {
        "cols": 26,
        "rows": 15,
        "machine": [16, 5, 20, 9],
        "console": [list(cell) for cell in CONSOLE],
        "chute": [list(cell) for cell in CHUTE],
        "ring": [list(cell) for cell in RING],
        "bay": [list(cell) for cell in BAY],
        "hoppers": {"pink": [16, 4], "blue": [16, 10]},
        "belts": {
            "pink": {"row": 2, "mouth": [2, 2], "tail": [4, 2]},
            "blue": {"row": 12, "mouth": [2, 12], "tail": [4, 12]},
        },
    }


def test_the_nearest_cube_is_the_first_by_path_length_and_then_by_cell():
    rng = random.Random(0)
    for colour in range(2):
        belt = range(MOUTHS[colour], MOUTHS[colour] + 12)
        for start in sorted(WALKABLE):
            cells = rng.sample([*belt, *BOUNCE_CELLS[colour]], 3)
            expected = min((get_distance(start, cell), cell) for cell in cells)[1]
            assert Cubes(colour, 12, vec[i64](cells)).find_nearest(start, NO_CELL, NO_CELL) == expected
