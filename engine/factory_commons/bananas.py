"""The bananas on the chute and on its overflow ring."""

from typing import Final, final

from mypy_extensions import i64

from cogmatch.engine.factory_commons.board import CHUTE, RING

PILE_CELLS: Final[list[int]] = CHUTE.cells + RING
"""The cell of each pile, in fill order."""
CHUTE_PILES: Final = 3
_FIRST_CHUTE_CELL: Final[i64] = CHUTE.cells[0]
_NEVER: Final = 1 << 30


@final
class Bananas:
    """Stores each banana as the tick in which it rots, so that a tick need not update it."""

    def __init__(self, piles: list[list[int]]) -> None:
        self.piles: Final = piles
        """One pile per entry of `PILE_CELLS`, oldest banana first."""
        self.on_chute: i64 = 0
        self.on_ring: i64 = 0
        self.next_rot: i64 = _NEVER
        """A lower bound on the rot tick of every banana."""
        self.rotted: i64 = 0
        self.spoiled: i64 = 0

    def copy(self) -> Bananas:
        clone = Bananas([pile.copy() for pile in self.piles])
        clone.on_chute = self.on_chute
        clone.on_ring = self.on_ring
        clone.next_rot = self.next_rot
        clone.rotted = self.rotted
        clone.spoiled = self.spoiled
        return clone

    def add_bananas(self, count: i64, rot_tick: i64, cell_cap: i64) -> i64:
        """Add `count` bananas to the piles, and return how many spoiled because all piles were full."""
        for index, pile in enumerate(self.piles):
            while count > 0 and len(pile) < cell_cap:
                self.add_to_pile(index, rot_tick)
                count -= 1
        self.spoiled += count
        return count

    def add_to_pile(self, index: i64, rot_tick: i64) -> None:
        """Append one banana to pile `index`."""
        self.piles[index].append(rot_tick)
        self._update_count(index, 1)
        self.next_rot = min(self.next_rot, rot_tick)

    def take_pile(self, chute_cell: i64) -> i64:
        """Empty the pile at `chute_cell`, and return its banana count."""
        pile = self.piles[chute_cell - _FIRST_CHUTE_CELL]
        count: i64 = len(pile)
        if count:
            pile.clear()
            self.on_chute -= count
        return count

    def remove_rotten(self, tick: i64) -> list[int]:
        """Remove the bananas that rot by `tick`, and return the cell of each."""
        cells: list[int] = []
        self.next_rot = _NEVER
        for index, pile in enumerate(self.piles):
            while pile and pile[0] <= tick:
                pile.pop(0)
                self._update_count(index, -1)
                cells.append(PILE_CELLS[index])
            if pile and pile[0] < self.next_rot:
                self.next_rot = pile[0]
        self.rotted += len(cells)
        return cells

    def find_fullest_chute_cell(self) -> i64:
        """Ties go to the lowest column."""
        best: i64 = 0
        for index in range(i64(1), CHUTE_PILES):
            if len(self.piles[index]) > len(self.piles[best]):
                best = index
        return _FIRST_CHUTE_CELL + best

    def _update_count(self, index: i64, delta: i64) -> None:
        if index < CHUTE_PILES:
            self.on_chute += delta
        else:
            self.on_ring += delta


def count_ticks_left(rot_tick: i64, ticks_played: i64) -> i64:
    return rot_tick + 1 - ticks_played
