"""The ten steps of a tick. Within a step, cogs act in slot order, and pink precedes blue.

The steps assume that the kernel chooses an action only where it is possible: a grasp on a cube, a drop on
the cube's own hopper, a fix in the bay while holding a cube, and a press or strip at the console.
"""

from typing import Final

from mypy_extensions import i64

from cogmatch.engine.factory_commons.board import CHUTE, NO_CELL, to_col_row
from cogmatch.engine.factory_commons.cog import DROP, FIX, GRASP, PRESS, STRIP, WAIT, Cog
from cogmatch.engine.factory_commons.cubes import COLOURS, NO_CUBE, Cubes
from cogmatch.engine.factory_commons.floor import Floor
from cogmatch.engine.factory_commons.kernel import choose_action
from cogmatch.engine.factory_commons.machine import CYCLE, MODES, OVERRIDE, UNSET
from cogmatch.engine.game import Event

EventLog = list[Event] | None
"""The list that events are appended to. If it is None, no event is built."""

_HOPPER_NAMES: Final[list[str]] = ["pinkHopper", "blueHopper"]
_ACTION_NAMES: Final[dict[int, str]] = {FIX: "fix", PRESS: "press", STRIP: "strip"}


def run_tick(floor: Floor, log: EventLog) -> None:
    dispense_cubes(floor)
    advance_belts(floor)
    if choose_actions(floor):
        resolve_grasps_and_drops(floor, log)
        resolve_fixes(floor, log)
        resolve_presses_and_strips(floor, log)
    move_cogs(floor)
    eat_bananas(floor, log)
    rot_bananas(floor, log)
    apply_upkeep(floor)


def dispense_cubes(floor: Floor) -> None:
    if floor.tick % floor.rules.dispense_period == 0:
        _dispense_cube(floor, floor.pink)
        _dispense_cube(floor, floor.blue)


def advance_belts(floor: Floor) -> None:
    if floor.tick % floor.rules.belt_period == 0:
        floor.pink.advance_belt()
        floor.blue.advance_belt()


def choose_actions(floor: Floor) -> bool:
    """Return whether any cog chose an action other than moving or waiting."""
    has_operation = False
    for cog in floor.cogs:
        cog.action = choose_action(floor, cog)
        if cog.action < WAIT:
            has_operation = True
    return has_operation


def resolve_grasps_and_drops(floor: Floor, log: EventLog) -> None:
    for cog in floor.cogs:
        if cog.action == GRASP:
            _grasp_cube(floor, cog, log)
        elif cog.action == DROP:
            _drop_cube(floor, cog, log)


def resolve_fixes(floor: Floor, log: EventLog) -> None:
    for cog in floor.cogs:
        if cog.action == FIX and not _record_if_blocked(floor, cog, floor.machine.check_fix(), log):
            _apply_fix(floor, cog, log)


def resolve_presses_and_strips(floor: Floor, log: EventLog) -> None:
    for cog in floor.cogs:
        if cog.action == PRESS and not _record_if_blocked(floor, cog, floor.machine.check_press(), log):
            _lock_mode(floor, cog, CYCLE, log)
            _apply_press(floor, cog, log)
        elif cog.action == STRIP and not _record_if_blocked(floor, cog, floor.machine.check_strip(), log):
            _lock_mode(floor, cog, OVERRIDE, log)
            _apply_strip(floor, cog, log)


def move_cogs(floor: Floor) -> None:
    for cog in floor.cogs:
        if cog.action > 0 and not floor.has_cog_at(cog.action):
            floor.move_cog(cog, cog.action)
            cog.next_move_tick = floor.tick + floor.rules.move_cooldown


def eat_bananas(floor: Floor, log: EventLog) -> None:
    if floor.bananas.on_chute == 0:
        return
    for cog in floor.cogs:
        if CHUTE.has_cell(cog.cell):
            count = floor.bananas.take_pile(cog.cell)
            cog.eaten += count
            if count and log is not None:
                x, y = to_col_row(cog.cell)
                log.append({"t": floor.tick, "k": "eat", "seat": cog.slot, "n": count, "x": x, "y": y})


def rot_bananas(floor: Floor, log: EventLog) -> None:
    if floor.tick < floor.bananas.next_rot:
        return
    for cell in floor.bananas.remove_rotten(floor.tick):
        if log is not None:
            x, y = to_col_row(cell)
            log.append({"t": floor.tick, "k": "rot", "x": x, "y": y})


def apply_upkeep(floor: Floor) -> None:
    rust_period: i64 = floor.rules.rust_period
    if rust_period > 0 and floor.tick > 0 and floor.tick % rust_period == 0:
        floor.machine.apply_wear(1)
    if floor.machine.cooldown > 0:
        floor.machine.cooldown -= 1
    floor.tick += 1


def _dispense_cube(floor: Floor, cubes: Cubes) -> None:
    if not cubes.has_cube_at(cubes.mouth) and not floor.has_cog_at(cubes.mouth):
        cubes.add_cube(cubes.mouth)


def _grasp_cube(floor: Floor, cog: Cog, log: EventLog) -> None:
    cubes = floor.pink if floor.pink.has_cube_at(cog.cell) else floor.blue
    cubes.remove_cube(cog.cell)
    cog.hand = cubes.colour
    if log is not None:
        log.append(_build_cube_event(floor, "grasp", cog, cog.cell))


def _drop_cube(floor: Floor, cog: Cog, log: EventLog) -> None:
    if floor.machine.load_cube(cog.hand):
        if log is not None:
            log.append(_build_cube_event(floor, "drop", cog, cog.cell) | {"into": _HOPPER_NAMES[cog.hand]})
        cog.hand = NO_CUBE
    else:
        _bounce_cube(floor, cog, log)


def _bounce_cube(floor: Floor, cog: Cog, log: EventLog) -> None:
    cubes = floor.get_cubes(cog.hand)
    cell = cubes.find_bounce_cell()
    if cell == NO_CELL:
        return
    if log is not None:
        cause = {"hopper": _HOPPER_NAMES[cog.hand], "why": "full"}
        log.append(_build_cube_event(floor, "misfeed", cog, cell) | cause)
    cubes.add_cube(cell)
    cog.hand = NO_CUBE
    cog.misfeeds += 1


def _build_cube_event(floor: Floor, kind: str, cog: Cog, cell: i64) -> Event:
    x, y = to_col_row(cell)
    return {"t": floor.tick, "k": kind, "seat": cog.slot, "cube": COLOURS[cog.hand], "x": x, "y": y}


def _record_if_blocked(floor: Floor, cog: Cog, reason: str | None, log: EventLog) -> bool:
    if reason is None:
        return False
    if log is not None and not (
        cog.blocked_tick == floor.tick - 1
        and cog.blocked_action == cog.action
        and cog.blocked_reason == reason
    ):
        action = _ACTION_NAMES[cog.action]
        log.append({"t": floor.tick, "k": "blocked", "seat": cog.slot, "action": action, "why": reason})
    cog.blocked_tick = floor.tick
    cog.blocked_action = cog.action
    cog.blocked_reason = reason
    return True


def _apply_fix(floor: Floor, cog: Cog, log: EventLog) -> None:
    gain = floor.machine.apply_fix()
    if log is not None:
        log.append(_build_machine_event(floor, "fix", cog) | {"cube": COLOURS[cog.hand], "gain": gain})
    cog.hand = NO_CUBE
    cog.repairs += 1


def _lock_mode(floor: Floor, cog: Cog, mode: i64, log: EventLog) -> None:
    if floor.rules.either_or and floor.machine.mode == UNSET:
        floor.machine.mode = mode
        if log is not None:
            log.append({"t": floor.tick, "k": "lock", "seat": cog.slot, "mode": MODES[mode]})


def _apply_press(floor: Floor, cog: Cog, log: EventLog) -> None:
    machine, rules = floor.machine, floor.rules
    band = machine.get_band()
    made = machine.apply_press()
    spoiled = floor.bananas.add_bananas(made, floor.tick + rules.banana_lifetime - 1, rules.cell_banana_cap)
    cog.presses += 1
    if log is not None:
        outcome = {"band": band, "yield": made, "pink": machine.pink, "blue": machine.blue}
        log.append(_build_machine_event(floor, "press", cog) | outcome)
        if spoiled:
            log.append({"t": floor.tick, "k": "spoil", "n": spoiled})


def _apply_strip(floor: Floor, cog: Cog, log: EventLog) -> None:
    machine = floor.machine
    band, cap_before = machine.get_band(), machine.cap
    made = machine.apply_strip()
    cog.banked += made
    cog.strips += 1
    if log is not None:
        outcome = {"band": band, "yield": made, "capLoss": cap_before - machine.cap}
        log.append(_build_machine_event(floor, "strip", cog) | outcome)
    if machine.is_scrap():
        machine.scrapped_by = cog.slot
        if log is not None:
            log.append(
                {
                    "t": floor.tick,
                    "k": "scrap",
                    "seat": cog.slot,
                    "cap": machine.cap,
                    "strips": machine.strips,
                }
            )


def _build_machine_event(floor: Floor, kind: str, cog: Cog) -> Event:
    machine = floor.machine
    return {"t": floor.tick, "k": kind, "seat": cog.slot, "integrity": machine.integrity, "cap": machine.cap}
