"""The mutable state that a tick reads and updates."""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64, u8

from cogmatch.engine.factory_commons.bananas import PILE_CELLS, Bananas
from cogmatch.engine.factory_commons.board import CELLS, STARTS
from cogmatch.engine.factory_commons.cog import Cog
from cogmatch.engine.factory_commons.cubes import BLUE, PINK, Cubes
from cogmatch.engine.factory_commons.machine import Machine
from cogmatch.engine.factory_commons.rules import Rules


@final
class Floor:
    def __init__(
        self, machine: Machine, cogs: list[Cog], pink: Cubes, blue: Cubes, bananas: Bananas, tick: i64
    ) -> None:
        cog_counts = vec[u8]([0] * CELLS)
        for cog in cogs:
            cog_counts[cog.cell] += 1
        self._cog_counts: Final = cog_counts
        self.rules: Final = machine.rules
        self.machine: Final = machine
        self.cogs: Final = vec[Cog](cogs)
        self.pink: Final = pink
        self.blue: Final = blue
        self.bananas: Final = bananas
        self.tick = tick
        """The current tick; between ticks, the next one."""

    @staticmethod
    def create_initial(rules: Rules) -> Floor:
        cogs = [Cog(slot, STARTS[slot]) for slot in range(rules.num_agents)]
        pink, blue = Cubes(PINK, rules.belt_len, vec[i64]()), Cubes(BLUE, rules.belt_len, vec[i64]())
        return Floor(Machine(rules), cogs, pink, blue, Bananas([[] for _ in PILE_CELLS]), 0)

    def copy(self) -> Floor:
        cogs = [cog.copy() for cog in self.cogs]
        pink, blue = self.pink.copy(), self.blue.copy()
        return Floor(self.machine.copy(), cogs, pink, blue, self.bananas.copy(), self.tick)

    def get_cubes(self, colour: i64) -> Cubes:
        return self.pink if colour == PINK else self.blue

    def has_cog_at(self, cell: i64) -> bool:
        return self._cog_counts[cell] != 0

    def move_cog(self, cog: Cog, cell: i64) -> None:
        """Set `cog.cell`. Assigning it directly would leave `has_cog_at` out of date."""
        self._cog_counts[cog.cell] -= 1
        self._cog_counts[cell] += 1
        cog.cell = cell
