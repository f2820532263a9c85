"""Path search. Routes ignore cogs and stamina, so each start cell is searched once for all games."""

from functools import lru_cache
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from cogmatch.engine.fruit_market.board import (
    COLS,
    FRUITS,
    NO_STALL,
    ROWS,
    STALL_NAMES,
    Cell,
    get_walkable_cells,
)

LAND_WEIGHT: Final = 1
WATER_WEIGHT: Final = 8
UNREACHED: Final = -1
BLOCKED: Final = -2


def search_paths(start: Cell, blocked: list[Cell]) -> tuple[list[int], list[Cell]]:
    """Return the cost and first step of the path from `start` to each cell that avoids `blocked`.

    Both lists are by cell index, and a cell with no path has a negative cost. The order in which entries
    leave the open list breaks ties between paths, so it is part of the rules.
    """
    costs = [UNREACHED] * (COLS * ROWS)
    first_steps = [start] * (COLS * ROWS)
    for cell in blocked:
        costs[cell.index] = BLOCKED
    costs[start.index] = min_cost = 0
    open_cells = [start]
    open_index: i64 = 0
    while open_cells:
        if open_index == len(open_cells):  # New entries cost more, so one pass finds all at `min_cost`.
            open_index = 0
            min_cost += 1
        cell = open_cells[open_index]
        if costs[cell.index] != min_cost:
            open_index += 1
            continue
        open_cells[open_index] = open_cells[-1]
        open_cells.pop()
        for neighbour in cell.neighbours:
            if costs[neighbour.index] == UNREACHED:
                costs[neighbour.index] = min_cost + (WATER_WEIGHT if neighbour.water else LAND_WEIGHT)
                first_steps[neighbour.index] = neighbour if cell is start else first_steps[cell.index]
                open_cells.append(neighbour)
    return costs, first_steps


@final
class Routes:
    """The routes from one start cell. Goal cells are sorted by cost, then by index."""

    def __init__(self, start: Cell, goals: list[Cell]) -> None:
        costs, first_steps = search_paths(start, [])
        harvest_cells: list[list[Cell]] = [[] for _ in FRUITS]
        stall_cells: list[list[Cell]] = [[] for _ in STALL_NAMES]
        for cell in sorted(goals, key=lambda goal: costs[goal.index]):
            if cell.trees:
                harvest_cells[cell.trees[0].fruit].append(cell)
            if cell.stall != NO_STALL:
                stall_cells[cell.stall].append(cell)
        stall_costs = [costs[cells[0].index] for cells in stall_cells]
        self.first_steps: Final = vec[Cell](first_steps)
        self.harvest_cells: Final = vec[vec[Cell]]([vec[Cell](cells) for cells in harvest_cells])
        self.stall_cells: Final = vec[vec[Cell]]([vec[Cell](cells) for cells in stall_cells])
        self.stall_costs = stall_costs
        self.nearest_stall: i64 = stall_costs.index(min(stall_costs))


@final
class RouteCache:
    """A board's cells, and the routes from each, computed on first use."""

    def __init__(self, rivers: bool) -> None:
        cells = get_walkable_cells(rivers)
        self.cells = cells
        self._goals = [cell for cell in cells.values() if cell.trees or cell.stall != NO_STALL]
        self._routes: Final = vec[Routes | None]([None] * (COLS * ROWS))

    def get_routes(self, cell: Cell) -> Routes:
        routes = self._routes[cell.index]
        if routes is None:
            routes = self._routes[cell.index] = Routes(cell, self._goals)
        return routes


@lru_cache(maxsize=2)
def get_route_cache(rivers: bool) -> RouteCache:
    return RouteCache(rivers)
