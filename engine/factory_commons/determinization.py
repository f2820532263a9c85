"""Determinization: builds a full state from one seat's view.

A view omits the positions of most cubes, the ages of most bananas, and the tick of each cog's last move.
The previous shift's frames contain all three; without frames they are estimated.
"""

from random import Random

from cogmatch.engine.factory_commons import shapes
from cogmatch.engine.factory_commons.bananas import CHUTE_PILES, PILE_CELLS
from cogmatch.engine.factory_commons.board import NO_CELL, get_distance, list_neighbours, to_cell
from cogmatch.engine.factory_commons.cog import JOBS, Cog
from cogmatch.engine.factory_commons.cubes import COLOURS, CUBE_CHOICES, NO_CUBE, Cubes
from cogmatch.engine.factory_commons.floor import Floor
from cogmatch.engine.factory_commons.machine import MODES, Machine
from cogmatch.engine.factory_commons.rules import Rules
from cogmatch.engine.factory_commons.state import FactoryState
from cogmatch.engine.factory_commons.views import copy_history_row
from cogmatch.engine.game import Frame

Item = tuple[int, int]
"""A cell, and either a cube's colour or a banana's remaining ticks."""


def imagine(
    rules: Rules, view: shapes.View, frames: list[Frame], random: Random, prior: object
) -> FactoryState:
    floor = Floor.create_initial(rules)
    floor.tick = view["tick"]
    floor.bananas.rotted = view["bananas"]["rotted"]
    floor.bananas.spoiled = view["bananas"]["spoiled"]
    _set_machine(floor.machine, view["machine"])
    for cog in floor.cogs:
        floor.move_cog(cog, _decode_cell(view["cogs"][cog.slot]["cell"]))
        _set_cog(cog, view["cogs"][cog.slot])
        _infer_last_move(floor, cog, frames)
    own_cog = floor.cogs[view["slot"]]
    own_cog.notes = view["notes"]

    if frames:
        cubes_offset = 4 * len(floor.cogs) + 6
        cubes = _read_items(frames[-1], cubes_offset)
        bananas = _read_items(frames[-1], cubes_offset + 1 + 3 * len(cubes))
    else:
        cubes = _estimate_cubes(floor, floor.pink, view["cubes"]["pink"], own_cog.cell)
        cubes += _estimate_cubes(floor, floor.blue, view["cubes"]["blue"], own_cog.cell)
        bananas = _sample_bananas(rules, view["bananas"], random)
    _insert_cubes(floor.pink, cubes, view["cubes"]["pink"])
    _insert_cubes(floor.blue, cubes, view["cubes"]["blue"])
    for cell, ticks_left in sorted(bananas):
        floor.bananas.add_to_pile(PILE_CELLS.index(cell), floor.tick + ticks_left - 1)
    return FactoryState(floor, [copy_history_row(row) for row in view["history"]])


def _set_machine(machine: Machine, observed: shapes.Machine) -> None:
    machine.integrity = observed["integrity"]
    machine.cap = observed["cap"]
    machine.pink = observed["stock"]["pink"]
    machine.blue = observed["stock"]["blue"]
    machine.cooldown = observed["cooldown"]
    machine.mode = MODES.index(observed["mode"])
    machine.presses = observed["presses"]
    machine.strips = observed["strips"]
    machine.repairs = observed["repairs"]
    machine.bananas_made = observed["bananas_made"]


def _set_cog(cog: Cog, observed: shapes.Cog) -> None:
    carrying = observed["carrying"]
    cog.hand = NO_CUBE if carrying is None else COLOURS.index(carrying)
    cog.job = JOBS.index(observed["last_order"]["job"])
    cog.cube = CUBE_CHOICES.index(observed["last_order"]["cube"])
    cog.say = observed["say"]
    cog.eaten = observed["eaten"]
    cog.banked = observed["banked"]
    cog.presses = observed["presses"]
    cog.strips = observed["strips"]
    cog.repairs = observed["repairs"]
    cog.misfeeds = observed["misfeeds"]


def _infer_last_move(floor: Floor, cog: Cog, frames: list[Frame]) -> None:
    offset = 4 * cog.slot
    for age in range(1, min(floor.rules.move_cooldown, len(frames))):
        if frames[-age][offset : offset + 2] != frames[-age - 1][offset : offset + 2]:
            cog.next_move_tick = floor.tick - age + floor.rules.move_cooldown
            return


def _read_items(frame: Frame, count_offset: int) -> list[Item]:
    starts = range(count_offset + 1, count_offset + 1 + 3 * frame[count_offset], 3)
    return [(to_cell(frame[offset], frame[offset + 1]), frame[offset + 2]) for offset in starts]


def _estimate_cubes(floor: Floor, cubes: Cubes, observed: shapes.LooseCubes, viewer_cell: int) -> list[Item]:
    """Assume that recent cubes are in transit, the rest queue at the tail, and none beats `nearest`."""
    nearest = _decode_cell(observed["nearest"])
    if nearest == NO_CELL:
        return []
    period = floor.rules.belt_period
    candidates = [nearest]
    for dispense_tick in reversed(range(0, floor.tick, floor.rules.dispense_period)):
        candidates.append(
            min(cubes.mouth + (floor.tick - 1) // period - (dispense_tick - 1) // period, cubes.tail)
        )
        if candidates[-1] == cubes.tail:
            break
    candidates += list(range(cubes.tail, cubes.mouth - 1, -1)) + list_neighbours(cubes.hopper)

    min_distance = get_distance(viewer_cell, nearest)
    belt: list[int] = []
    bounced: list[int] = []
    for cell in candidates:
        wins_tie = cubes.is_on_belt(nearest) and cubes.is_on_belt(cell) and cell > nearest
        if (
            get_distance(viewer_cell, cell) >= min_distance + (1 if wins_tie else 0)
            and cell not in belt + bounced
        ):
            (belt if cubes.is_on_belt(cell) else bounced).append(cell)
    cells = belt[: observed["on_belt"]] + bounced[: observed["loose"] - observed["on_belt"]]
    return [(cell, int(cubes.colour)) for cell in cells]


def _insert_cubes(cubes: Cubes, items: list[Item], observed: shapes.LooseCubes) -> None:
    """Insert from tail to mouth, and so that `observed["nearest"]` wins distance ties."""
    cells = sorted([cell for cell, colour in items if colour == cubes.colour], reverse=True)
    nearest = _decode_cell(observed["nearest"])
    if nearest != NO_CELL and not cubes.is_on_belt(nearest):
        cubes.add_cube(nearest)
    belt = [cell for cell in cells if cubes.is_on_belt(cell)]
    for cell in belt + [cell for cell in cells if cell not in belt and cell != nearest]:
        cubes.add_cube(cell)


def _sample_bananas(rules: Rules, observed: shapes.Bananas, random: Random) -> list[Item]:
    items = [
        (_decode_cell(pile["cell"]), pile["oldest_ttl"])
        for pile in observed["cells"]
        for _ in range(pile["n"])
    ]
    for index in range(observed["overflow"]):
        cell = PILE_CELLS[CHUTE_PILES + index // rules.cell_banana_cap]
        items.append((cell, random.randrange(1, rules.banana_lifetime)))
    return items


def _decode_cell(position: shapes.Cell | None) -> int:
    return NO_CELL if position is None else to_cell(position[0], position[1])
