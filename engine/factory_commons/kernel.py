"""The kernel: maps a cog's order and the current floor to the cog's action for one tick."""

from mypy_extensions import i64

from cogmatch.engine.factory_commons.board import BAY, CHUTE, CONSOLE, NO_CELL, Goal, Station, get_cell_goal
from cogmatch.engine.factory_commons.cog import (
    DROP,
    FIX,
    GRASP,
    JOB_EAT,
    JOB_MAINTAIN,
    JOB_OPERATE,
    JOB_STRIP,
    PRESS,
    STRIP,
    WAIT,
    Cog,
)
from cogmatch.engine.factory_commons.cubes import ANY, BLUE, NO_CUBE, PINK
from cogmatch.engine.factory_commons.floor import Floor


def choose_action(floor: Floor, cog: Cog) -> i64:
    if cog.job == JOB_OPERATE:
        return _run_operate_job(floor, cog)
    if cog.job == JOB_STRIP:
        return _run_strip_job(floor, cog)
    if cog.job == JOB_MAINTAIN:
        return _run_maintain_job(floor, cog)
    if cog.job == JOB_EAT:
        return _run_eat_job(floor, cog)
    return WAIT


def _run_operate_job(floor: Floor, cog: Cog) -> i64:
    machine = floor.machine
    if cog.hand != NO_CUBE:
        return _deliver_cube(floor, cog)
    if floor.bananas.on_chute >= floor.rules.eat_trigger:
        return _harvest_bananas(floor, cog)
    if machine.pink > 0 and machine.blue > 0 and machine.can_ever_press():
        return _act_at_station(floor, cog, CONSOLE, PRESS)
    return _fetch_cube(floor, cog, for_hopper=True)


def _run_strip_job(floor: Floor, cog: Cog) -> i64:
    machine = floor.machine
    if not machine.can_ever_strip():
        return _run_operate_job(floor, cog)
    if cog.hand != NO_CUBE:
        return _deliver_cube(floor, cog)
    if (machine.pink > 0 or machine.blue > 0) and machine.integrity >= floor.rules.strip_floor:
        return _act_at_station(floor, cog, CONSOLE, STRIP)
    return _fetch_cube(floor, cog, for_hopper=True)


def _run_maintain_job(floor: Floor, cog: Cog) -> i64:
    machine = floor.machine
    if machine.integrity >= machine.cap or machine.is_scrap():
        return _run_operate_job(floor, cog)
    if cog.hand != NO_CUBE:
        return _act_at_station(floor, cog, BAY, FIX)
    return _fetch_cube(floor, cog, for_hopper=False)


def _run_eat_job(floor: Floor, cog: Cog) -> i64:
    if floor.bananas.on_chute > 0:
        return _harvest_bananas(floor, cog)
    return _act_at_station(floor, cog, CHUTE, WAIT)


def _fetch_cube(floor: Floor, cog: Cog, *, for_hopper: bool) -> i64:
    colour = cog.cube
    if colour == ANY:
        colour = PINK if floor.machine.pink <= floor.machine.blue else BLUE
    cubes = floor.get_cubes(colour)
    if not floor.rules.avoid_collisions:
        cell = cubes.find_nearest(cog.cell, NO_CELL, NO_CELL)
    elif for_hopper and floor.machine.is_hopper_full(colour):
        # The cube would bounce, and the cog would pace to fetch it again. It waits, but not on the hopper.
        return _step_towards(floor, cog, get_cell_goal(cubes.tail)) if cog.cell == cubes.hopper else WAIT
    else:
        first, second = _get_other_cells(floor, cog)
        cell = cubes.find_nearest(cog.cell, first, second)
    if cell == cog.cell:
        return GRASP
    return _step_towards(floor, cog, get_cell_goal(cubes.tail if cell == NO_CELL else cell))


def _deliver_cube(floor: Floor, cog: Cog) -> i64:
    hopper = floor.get_cubes(cog.hand).hopper
    return DROP if cog.cell == hopper else _step_towards(floor, cog, get_cell_goal(hopper))


def _harvest_bananas(floor: Floor, cog: Cog) -> i64:
    cell = floor.bananas.find_fullest_chute_cell()
    if floor.has_cog_at(cell):
        return _act_at_station(floor, cog, CHUTE, WAIT)
    return _step_towards(floor, cog, get_cell_goal(cell))


def _act_at_station(floor: Floor, cog: Cog, station: Station, action: i64) -> i64:
    """Return `action` if `cog` is at `station`, else a step towards the station's free cells."""
    if station.has_cell(cog.cell):
        return action
    first, second = _get_other_cells(floor, cog)
    return _step_towards(floor, cog, station.get_free_goal(first, second))


def _step_towards(floor: Floor, cog: Cog, goal: Goal) -> i64:
    if floor.tick < cog.next_move_tick:
        return WAIT
    step: i64 = goal.steps[cog.cell]
    if step != cog.cell and (floor.rules.avoid_collisions or floor.has_cog_at(step)):
        first, second = _get_other_cells(floor, cog)
        step = goal.find_detour(cog.cell, first, second)
        if floor.rules.avoid_collisions and step in (first, second):  # The goal itself is occupied.
            return WAIT
    return WAIT if step == cog.cell else step


def _get_other_cells(floor: Floor, cog: Cog) -> tuple[i64, i64]:
    """Return the cells of the other two cogs, with `NO_CELL` for an absent cog.

    With `avoid_collisions`, a lower slot is at the cell that it has chosen, because it moves before `cog`.
    """
    first: i64 = NO_CELL
    second: i64 = NO_CELL
    for other in floor.cogs:
        if other is not cog:
            moves_first = floor.rules.avoid_collisions and other.slot < cog.slot and other.action > 0
            first, second = other.action if moves_first else other.cell, first
    return first, second
