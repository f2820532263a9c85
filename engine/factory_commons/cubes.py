"""The loose cubes of one colour, and their belt."""

from typing import Final, final

from librt.vecs import append, remove, vec
from mypy_extensions import i64

from cogmatch.engine.factory_commons.board import (
    COLS,
    HOPPERS,
    MOUTHS,
    NO_CELL,
    get_distance,
    list_neighbours,
)
from cogmatch.engine.factory_commons.shapes import Colour, Cube

PINK: Final = 0
BLUE: Final = 1
ANY: Final = 2
NO_CUBE: Final = -1
COLOURS: Final[list[Colour]] = ["pink", "blue"]
CUBE_CHOICES: Final[list[Cube]] = ["pink", "blue", "any"]
BOUNCE_CELLS: Final[list[list[int]]] = [list_neighbours(hopper) for hopper in HOPPERS]
"""By colour, the cells on which a cube rejected by a full hopper can land, in fill order."""


@final
class Cubes:
    """A cube is always on its own belt or next to its own hopper, so colours never share a cell."""

    def __init__(self, colour: i64, belt_len: i64, cells: vec[i64]) -> None:
        self.colour: Final = colour
        self.hopper: Final[i64] = HOPPERS[colour]
        self.mouth: Final[i64] = MOUTHS[colour]
        self.tail: Final[i64] = self.mouth + belt_len - 1
        self.cells = cells
        """In insertion order, which on the belt is from tail to mouth."""

    def copy(self) -> Cubes:
        return Cubes(self.colour, self.tail - self.mouth + 1, self.cells[:])

    def is_on_belt(self, cell: i64) -> bool:
        return self.mouth <= cell <= self.tail

    def has_cube_at(self, cell: i64) -> bool:
        return cell in self.cells

    def add_cube(self, cell: i64) -> None:
        self.cells = append(self.cells, cell)

    def remove_cube(self, cell: i64) -> None:
        self.cells = remove(self.cells, cell)

    def advance_belt(self) -> None:
        cells, furthest = self.cells, self.tail
        for index in range(len(cells)):
            if self.is_on_belt(cells[index]):
                cell = min(cells[index] + 1, furthest)
                cells[index] = cell
                furthest = cell - 1

    def find_nearest(self, start: i64, excluded: i64, also_excluded: i64) -> i64:
        """Return the cube nearest to `start` that is on neither excluded cell, or `NO_CELL`.

        Ties go to the lowest row, then the lowest column.
        """
        best: i64 = NO_CELL
        best_distance: i64 = 0
        # The machine is never in the way to a belt, so a path there is one line along each axis.
        rows_to_belt = self.mouth // COLS - start // COLS
        aligned = start + rows_to_belt * COLS
        for cell in self.cells:
            if cell == excluded or cell == also_excluded:  # noqa: SIM109 (a tuple would be built for `in`)
                continue
            steps = (
                abs(rows_to_belt) + abs(cell - aligned)
                if self.is_on_belt(cell)
                else get_distance(start, cell)
            )
            if best == NO_CELL or steps < best_distance or (steps == best_distance and cell < best):
                best, best_distance = cell, steps
        return best

    def find_bounce_cell(self) -> i64:
        """Return the cell on which a cube rejected by a full hopper lands, or `NO_CELL`."""
        for cell in BOUNCE_CELLS[self.colour]:
            if not self.has_cube_at(cell):
                return cell
        return NO_CELL
