"""The kernel: maps a cog's order and the current world to the cog's action for one tick.

An action is a neighbouring cell to move to, the cog's own cell to harvest from, or None to wait.
"""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i64

from cogmatch.engine.fruit_market.board import APPLE, APPLE_TREES, BANANA_TREES, NO_STALL, Cell
from cogmatch.engine.fruit_market.orders import MARKET, REST, TREK
from cogmatch.engine.fruit_market.paths import search_paths
from cogmatch.engine.fruit_market.world import Cog, World

BACKTRACK_PENALTY: Final = 1
"""With `avoid_collisions`, the extra path cost that a cog accepts in order not to step straight back."""


def choose_action(world: World, cog: Cog) -> Cell | None:
    job = cog.order.job
    if cog.exhausted or job == REST:
        return None
    if job == MARKET:
        return _run_market_job(world, cog, cog.order.stall)
    return _run_harvest_job(world, cog, 1 - cog.farm if job == TREK else cog.order.fruit)


def _run_market_job(world: World, cog: Cog, stall: i64) -> Cell | None:
    current_stall = cog.cell.stall
    if cog.move_cooldown or (current_stall != NO_STALL and stall in (current_stall, NO_STALL)):
        return None
    routes = world.route_cache.get_routes(cog.cell)
    goals = routes.stall_cells[routes.nearest_stall if stall == NO_STALL else stall]
    if world.rules.avoid_collisions:
        return _route_around_cogs(world, cog, list(goals))
    destination = goals[0]
    for goal in goals:
        if not world.occupied[goal.index]:
            destination = goal
            break
    return _step_or_sidestep(world, cog, routes.first_steps[destination.index])


def _run_harvest_job(world: World, cog: Cog, fruit: i64) -> Cell | None:
    fruit_mask: i64 = APPLE_TREES if fruit == APPLE else BANANA_TREES
    ripe_mask = world.ripe_trees & fruit_mask
    tree_mask = ripe_mask or fruit_mask
    if cog.cell.tree_mask & tree_mask:
        return cog.cell if ripe_mask and not cog.harvest_cooldown else None
    if cog.move_cooldown:
        return None
    routes = world.route_cache.get_routes(cog.cell)
    if world.rules.avoid_collisions:
        goals = [cell for cell in routes.harvest_cells[fruit] if cell.tree_mask & tree_mask]
        return _route_around_cogs(world, cog, goals)
    destination = _find_cheapest_goal(world, routes.harvest_cells[fruit], tree_mask)
    return _step_or_sidestep(world, cog, routes.first_steps[destination.index])


def _find_cheapest_goal(world: World, cells: vec[Cell], tree_mask: i64) -> Cell:
    """Return the first free cell of `cells` next to a tree in `tree_mask`, else the first occupied one."""
    for cell in cells:
        if cell.tree_mask & tree_mask and not world.occupied[cell.index]:
            return cell
    return [cell for cell in cells if cell.tree_mask & tree_mask][0]  # noqa: RUF015 (a generator compiles badly)


def _step_or_sidestep(world: World, cog: Cog, step: Cell) -> Cell | None:
    if not world.occupied[step.index]:
        return step
    for neighbour in cog.cell.neighbours:
        if not neighbour.water and not world.occupied[neighbour.index]:
            return neighbour
    return None


def _route_around_cogs(world: World, cog: Cog, goals: list[Cell]) -> Cell | None:
    """Return the first step of the cheapest path to one of `goals` that no other cog blocks.

    If there is no such path, `cog` approaches the cheapest goal until it is blocked. A step that is returned
    always succeeds, so higher slots can plan around it.
    """
    blocked = [_get_planned_cell(other, cog) for other in world.cogs if other is not cog]
    destination = goals[0]
    for goal in goals:
        if goal not in blocked:
            destination = goal
            break
    step = world.route_cache.get_routes(cog.cell).first_steps[destination.index]
    if step is cog.previous_cell or not _is_route_free(world, step, destination, blocked):
        cost, detour = _search_step(cog, goals, blocked)
        if detour is not None and detour is cog.previous_cell:
            # Without this bias, two cogs that avoid each other can step back and forth in unison.
            forward_cost, forward = _search_step(cog, goals, [*blocked, detour])
            if forward is not None and forward_cost <= cost + BACKTRACK_PENALTY:
                detour = forward
        if detour is not None:
            step = detour
    return None if step in blocked or world.get_stamina_cost(step) > cog.stamina else step


def _search_step(cog: Cog, goals: list[Cell], blocked: list[Cell]) -> tuple[int, Cell | None]:
    """Return the cost and first step of the cheapest path that avoids `blocked`, or (0, None)."""
    costs, first_steps = search_paths(cog.cell, blocked)
    reachable = [(costs[goal.index], goal.index) for goal in goals if costs[goal.index] > 0]
    if not reachable:
        return 0, None
    cost, index = min(reachable)
    return cost, first_steps[index]


def _get_planned_cell(other: Cog, cog: Cog) -> Cell:
    """Return where `other` will be when `cog` moves. Lower slots have chosen their action, and move first."""
    return other.action if other.slot < cog.slot and other.action is not None else other.cell


def _is_route_free(world: World, start: Cell, destination: Cell, blocked: list[Cell]) -> bool:
    """Whether the cached route avoids `blocked`, which saves a search."""
    cell = start
    while cell not in blocked:
        if cell is destination:
            return True
        cell = world.route_cache.get_routes(cell).first_steps[destination.index]
    return False
