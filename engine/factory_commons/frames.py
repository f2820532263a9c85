"""Encodes the floor as a flat list of integers. docs/factory-commons.md gives the layout."""

from typing import Final

from mypy_extensions import i64

from cogmatch.engine.factory_commons.bananas import PILE_CELLS, count_ticks_left
from cogmatch.engine.factory_commons.board import COLS
from cogmatch.engine.factory_commons.cubes import BOUNCE_CELLS, Cubes
from cogmatch.engine.factory_commons.floor import Floor
from cogmatch.engine.frames import FrameBuffer

_FIXED_WIDTH: Final = 20
"""Three cogs, the machine, and the counts of cubes and of bananas."""
_ITEM_WIDTH: Final = 3
_PILES_IN_CELL_ORDER: Final[list[int]] = [PILE_CELLS.index(cell) for cell in sorted(PILE_CELLS)]
_SORTED_BOUNCE_CELLS: Final[list[list[int]]] = [sorted(cells) for cells in BOUNCE_CELLS]


def create_frame_buffer(floor: Floor) -> FrameBuffer:
    max_cubes = 2 * (floor.rules.belt_len + len(BOUNCE_CELLS[0]))
    max_bananas = len(PILE_CELLS) * floor.rules.cell_banana_cap
    return FrameBuffer(_FIXED_WIDTH + _ITEM_WIDTH * (max_cubes + max_bananas))


def encode_frame(frame: FrameBuffer, floor: Floor) -> None:
    frame.clear()
    _add_cogs(frame, floor)
    _add_machine(frame, floor)
    _add_cubes(frame, floor)
    _add_bananas(frame, floor)


def _add_cogs(frame: FrameBuffer, floor: Floor) -> None:
    for cog in floor.cogs:
        _add_item(frame, cog.cell, cog.hand)
        frame.append(cog.get_score())


def _add_machine(frame: FrameBuffer, floor: Floor) -> None:
    machine = floor.machine
    frame.append(machine.integrity)
    frame.append(machine.cap)
    frame.append(machine.pink)
    frame.append(machine.blue)
    frame.append(machine.cooldown)
    frame.append(machine.mode)


def _add_cubes(frame: FrameBuffer, floor: Floor) -> None:
    """Cubes are sorted by cell, and from north to south lie the pink belt, both hoppers and the blue belt."""
    frame.append(len(floor.pink.cells) + len(floor.blue.cells))
    _add_belt_cubes(frame, floor.pink)
    _add_bounced_cubes(frame, floor.pink)
    _add_bounced_cubes(frame, floor.blue)
    _add_belt_cubes(frame, floor.blue)


def _add_belt_cubes(frame: FrameBuffer, cubes: Cubes) -> None:
    for index in range(len(cubes.cells) - 1, -1, -1):
        if cubes.is_on_belt(cubes.cells[index]):
            _add_item(frame, cubes.cells[index], cubes.colour)


def _add_bounced_cubes(frame: FrameBuffer, cubes: Cubes) -> None:
    for cell in _SORTED_BOUNCE_CELLS[cubes.colour]:
        if cubes.has_cube_at(cell):
            _add_item(frame, cell, cubes.colour)


def _add_bananas(frame: FrameBuffer, floor: Floor) -> None:
    banana_count = floor.bananas.on_chute + floor.bananas.on_ring
    frame.append(banana_count)
    if banana_count:
        for index in _PILES_IN_CELL_ORDER:
            for rot_tick in floor.bananas.piles[index]:
                _add_item(frame, PILE_CELLS[index], count_ticks_left(rot_tick, floor.tick))


def _add_item(frame: FrameBuffer, cell: i64, value: i64) -> None:
    frame.append(cell % COLS)
    frame.append(cell // COLS)
    frame.append(value)
