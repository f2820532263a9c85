"""The static board, shared by all games: cells, trees, stalls and spawns."""

from functools import lru_cache
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from cogmatch.engine.fruit_market import shapes
from cogmatch.engine.fruit_market.rules import Rules

COLS: Final = 32
ROWS: Final = 18
NORTH_EAST_SOUTH_WEST: Final = ((0, -1), (1, 0), (0, 1), (-1, 0))

APPLE: Final = 0
BANANA: Final = 1
FRUITS: Final[list[shapes.Fruit]] = ["apple", "banana"]
SPAWNS: Final = [[(4, 1), (11, 1), (20, 1), (27, 1)], [(8, 8), (14, 8), (17, 9), (23, 9)]]
"""Spawn positions, indexed by fruit."""

STALL_NAMES: Final[list[shapes.StallName]] = ["north", "east", "south", "west"]
STALL_POSITIONS: Final = [(16, 4), (27, 8), (16, 13), (4, 8)]
NO_STALL: Final = -1

# Zones, indexed by distance from the wall.
RIVER_ZONES: Final[list[shapes.Zone]] = [
    "orchard", "orchard", "water", "market", "market", "water", "island", "island",
]  # fmt: skip
DRY_ZONES: Final[list[shapes.Zone]] = [
    "orchard", "orchard", "orchard", "market", "market", "market", "island", "island",
]  # fmt: skip

TREE_COUNT: Final = 48
# A set of trees is a bit mask: bit k is tree k.
APPLE_TREES: Final = (1 << 24) - 1
BANANA_TREES: Final = APPLE_TREES << 24


@final
class Tree:
    def __init__(self, index: i64, x: i64, y: i64) -> None:
        self.index: i64 = index
        self.bit: i64 = 1 << index
        self.fruit: i64 = APPLE if self.bit & APPLE_TREES else BANANA
        self.x: i64 = x
        self.y: i64 = y


def _create_trees() -> list[Tree]:
    positions = [(x, y) for y in (2, 15) for x in range(3, 28, 3)]
    positions += [(x, y) for x in (2, 29) for y in (5, 8, 11)]
    positions += [(x, y) for y in (7, 10) for x in range(8, 25) if x % 3 != 1]
    return [Tree(index, x, y) for index, (x, y) in enumerate(positions)]


TREES: Final = _create_trees()


def _mask_trees_before(coordinates: list[int], size: int) -> vec[i64]:
    """Return, for each limit from 0 to `size`, the set of trees whose coordinate is less than it."""
    return vec[i64](
        [sum(tree.bit for tree in TREES if coordinates[tree.index] < limit) for limit in range(size + 1)]
    )


_TREES_WEST_OF: Final = _mask_trees_before([tree.x for tree in TREES], COLS)
_TREES_NORTH_OF: Final = _mask_trees_before([tree.y for tree in TREES], ROWS)


def find_trees_in_range(x: i64, y: i64, radius: i64) -> i64:
    """Return the set of trees whose Chebyshev distance from (`x`, `y`) is at most `radius`."""
    in_columns = _TREES_WEST_OF[min(x + radius + 1, COLS)] ^ _TREES_WEST_OF[max(x - radius, 0)]
    in_rows = _TREES_NORTH_OF[min(y + radius + 1, ROWS)] ^ _TREES_NORTH_OF[max(y - radius, 0)]
    return in_columns & in_rows


def chebyshev_distance(dx: i64, dy: i64) -> i64:
    """Return the range of the offset (`dx`, `dy`): a diagonal step counts as one."""
    x_distance = -dx if dx < 0 else dx
    y_distance = -dy if dy < 0 else dy
    return x_distance if x_distance > y_distance else y_distance


@final
class Cell:
    """A walkable cell. `neighbours` and `trees` list what is adjacent: north, east, south, west."""

    def __init__(self, x: i64, y: i64, zone: shapes.Zone) -> None:
        self.x: i64 = x
        self.y: i64 = y
        self.index: i64 = COLS * y + x
        self.zone: shapes.Zone = zone
        self.water = zone == "water"
        self.stall: i64 = _find_stall(x, y)
        self.neighbours: list[Cell] = []
        self.trees: list[Tree] = []
        self.tree_mask: i64 = 0

    def distance_to(self, other: Cell) -> i64:
        return chebyshev_distance(self.x - other.x, self.y - other.y)


def _find_stall(x: i64, y: i64) -> i64:
    """Return the stall whose 3 x 3 block contains (`x`, `y`), or `NO_STALL`."""
    for stall, (stall_x, stall_y) in enumerate(STALL_POSITIONS):
        if chebyshev_distance(x - stall_x, y - stall_y) <= 1:
            return stall
    return NO_STALL


def has_rivers(rules: Rules) -> bool:
    return rules.rivers == 2


@lru_cache(maxsize=2)
def get_walkable_cells(rivers: bool) -> dict[tuple[int, int], Cell]:
    """Return every cell that is neither wall nor tree, keyed by (x, y), in index order."""
    zones = RIVER_ZONES if rivers else DRY_ZONES
    trees: dict[tuple[int, int], Tree] = {(tree.x, tree.y): tree for tree in TREES}
    cells = {
        (x, y): Cell(x, y, zones[min(x - 1, COLS - 2 - x, y - 1, ROWS - 2 - y)])
        for y in range(1, ROWS - 1)
        for x in range(1, COLS - 1)
        if (x, y) not in trees
    }
    for (x, y), cell in cells.items():
        adjacent = [(x + dx, y + dy) for dx, dy in NORTH_EAST_SOUTH_WEST]
        cell.neighbours = [cells[position] for position in adjacent if position in cells]
        cell.trees = [trees[position] for position in adjacent if position in trees]
        cell.tree_mask = sum(tree.bit for tree in cell.trees)
    return cells


def build_board(rules: Rules) -> shapes.Board:
    """Return the board as JSON, for bots and viewers."""
    terrain = [["#"] * COLS for _ in range(ROWS)]
    for cell in get_walkable_cells(has_rivers(rules)).values():
        terrain[cell.y][cell.x] = "~" if cell.water else "."
    for tree in TREES:
        terrain[tree.y][tree.x] = "A" if tree.fruit == APPLE else "B"
    for x, y in STALL_POSITIONS:
        terrain[y][x] = "S"
    return {
        "cols": COLS,
        "rows": ROWS,
        "terrain": ["".join(row) for row in terrain],
        "trees": [{"fruit": FRUITS[tree.fruit], "cell": [tree.x, tree.y]} for tree in TREES],
        "stalls": {name: [x, y] for name, (x, y) in zip(STALL_NAMES, STALL_POSITIONS)},
    }
