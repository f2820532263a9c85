"""The board layout and its shortest paths.

A cell is the integer `row * COLS + col`, so cells sort by row and then by column.
"""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64, mypyc_attr, u8

COLS: Final = 26
ROWS: Final = 15
CELLS: Final = COLS * ROWS
NO_CELL: Final = 0
"""Sentinel for no cell. It is a corner of the wall, so it is never walkable."""
DIRECTIONS: Final = vec[i64]([-COLS, 1, COLS, -1])
"""Cell offsets for north, east, south and west, in tie-breaking order."""


def to_cell(col: i64, row: i64) -> i64:
    return row * COLS + col


def to_col_row(cell: i64) -> list[int]:
    return [cell % COLS, cell // COLS]


MACHINE_CORNERS: Final = (16, 5, 20, 9)
STARTS: Final[list[int]] = [to_cell(10, 4), to_cell(10, 10), to_cell(13, 7)]
RING: Final[list[int]] = [to_cell(17, 10), to_cell(21, 10), to_cell(18, 11), to_cell(19, 11), to_cell(20, 11)]
"""The overflow cells for bananas, in fill order."""

# By colour: pink, then blue.
MOUTHS: Final[list[int]] = [to_cell(2, 2), to_cell(2, 12)]
HOPPERS: Final[list[int]] = [to_cell(16, 4), to_cell(16, 10)]


def is_walkable(cell: i64) -> bool:
    col, row = cell % COLS, cell // COLS
    west, north, east, south = MACHINE_CORNERS
    return 0 < col < COLS - 1 and 0 < row < ROWS - 1 and not (west <= col <= east and north <= row <= south)


def get_manhattan_distance(cell: i64, other: i64) -> i64:
    """Return a lower bound on the path length."""
    row_count = cell // COLS - other // COLS
    return abs(row_count) + abs(cell - other - row_count * COLS)


def list_neighbours(cell: i64) -> list[int]:
    return [cell + direction for direction in DIRECTIONS if is_walkable(cell + direction)]


_UNREACHED: Final = 255
"""The distance stored for an unwalkable cell."""
_DETOUR_CACHE_SIZE: Final = 251
"""Cached detours per goal. It is prime, to spread the keys."""


@final
class Goal:
    """A set of target cells, with the distance and the next step from every cell."""

    def __init__(self, cells: list[int]) -> None:
        distances = [_UNREACHED] * CELLS
        for cell in cells:
            distances[cell] = 0
        steps = list(range(CELLS))
        queue = cells.copy()
        for cell in queue:
            for neighbour in reversed(list_neighbours(cell)):
                if distances[neighbour] == _UNREACHED:
                    distances[neighbour] = distances[cell] + 1
                    queue.append(neighbour)
                elif distances[neighbour] < distances[cell]:
                    steps[cell] = neighbour
        self.distances: Final = bytes(distances)
        self.steps: Final = vec[i64](steps)
        """The next step from each cell, ignoring cogs. A target cell maps to itself."""
        self._detours: Final = vec[i64]([0] * _DETOUR_CACHE_SIZE)
        """A direct-mapped cache, whose entries are `key * CELLS + step`."""

    def find_detour(self, start: i64, blocked: i64, also_blocked: i64) -> i64:
        """Return the next step of a shortest path around both blocked cells, or `start` if none exists.

        A blocked target cell still counts as a target.
        """
        key = (start * CELLS + blocked) * CELLS + also_blocked
        index = key % _DETOUR_CACHE_SIZE
        entry = self._detours[index]
        if entry // CELLS != key:
            entry = key * CELLS + _DetourSearch(self.distances, blocked, also_blocked).find_step(start)
            self._detours[index] = entry
        return entry % CELLS


@final
@mypyc_attr(acyclic=True)
class _DetourSearch:
    """Iterative deepening, with a goal's `distances` as the lower bound.

    It visits a few cells, where a breadth-first search would visit most of the board.
    """

    def __init__(self, distances: bytes, blocked: i64, also_blocked: i64) -> None:
        failed_depths = vec[u8]([0] * CELLS)
        failed_depths[blocked] = failed_depths[also_blocked] = _UNREACHED
        self._failed_depths: Final = failed_depths
        """By cell, the most steps with which the search has failed."""
        self._distances: Final = distances
        self._blocked: Final = blocked
        self._also_blocked: Final = also_blocked

    def find_step(self, start: i64) -> i64:
        for steps in range(i64(self._distances[start]) - 1, _UNREACHED):
            for direction in DIRECTIONS:
                if self._is_reachable(start + direction, steps):
                    return start + direction
        return start

    def _is_reachable(self, cell: i64, steps: i64) -> bool:
        """Whether a target is at most `steps` from `cell`."""
        lower_bound: i64 = self._distances[cell]
        if lower_bound == 0:
            return True
        if steps < lower_bound or steps <= i64(self._failed_depths[cell]):
            return False
        if not self._may_pass(cell, self._blocked) and not self._may_pass(cell, self._also_blocked):
            return True
        self._failed_depths[cell] = u8(steps)
        return any(self._is_reachable(cell + direction, steps - 1) for direction in DIRECTIONS)

    def _may_pass(self, cell: i64, other: i64) -> bool:
        """Whether `other` can be on a shortest path from `cell`."""
        return get_manhattan_distance(cell, other) + self._distances[other] <= self._distances[cell]


_CELL_GOALS: Final[list[Goal | None]] = [None] * CELLS


def get_cell_goal(cell: i64) -> Goal:
    goal = _CELL_GOALS[cell]
    if goal is None:
        goal = _CELL_GOALS[cell] = Goal([cell])
    return goal


def get_distance(start: i64, target: i64) -> i64:
    """Return the path length from `start` to `target`, ignoring cogs."""
    return get_cell_goal(target).distances[start]


@final
class Station:
    """Three interchangeable cells in a line."""

    def __init__(self, first: i64, stride: i64) -> None:
        self.cells: Final[list[int]] = [first, first + stride, first + 2 * stride]
        self._first: Final = first
        self._stride: Final = stride
        self._goals: Final[list[Goal | None]] = [None] * 8

    def has_cell(self, cell: i64) -> bool:
        return self._get_cell_bit(cell) != 0

    def get_free_goal(self, occupied: i64, also_occupied: i64) -> Goal:
        """Return a goal of the station's cells, excluding `occupied` and `also_occupied`."""
        occupied_mask = self._get_cell_bit(occupied) | self._get_cell_bit(also_occupied)
        goal = self._goals[occupied_mask]
        if goal is None:
            goal = self._goals[occupied_mask] = Goal(
                [cell for cell in self.cells if not occupied_mask & self._get_cell_bit(cell)]
            )
        return goal

    def _get_cell_bit(self, cell: i64) -> i64:
        offset = cell - self._first
        return 1 if offset == 0 else 2 if offset == self._stride else 4 if offset == 2 * self._stride else 0


CONSOLE: Final = Station(to_cell(18, 4), 1)
CHUTE: Final = Station(to_cell(18, 10), 1)
BAY: Final = Station(to_cell(15, 6), COLS)
