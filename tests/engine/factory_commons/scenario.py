"""Builds Factory Commons positions for tests. Cells are (col, row)."""

from cogmatch.engine.factory_commons import GAME
from cogmatch.engine.factory_commons.board import to_cell, to_col_row
from cogmatch.engine.factory_commons.cubes import COLOURS
from cogmatch.engine.factory_commons.machine import MODES
from cogmatch.engine.factory_commons.tick import run_tick

PINK_HOPPER, BLUE_HOPPER = (16, 4), (16, 10)
CONSOLE = [(18, 4), (19, 4), (20, 4)]
CHUTE = [(18, 10), (19, 10), (20, 10)]
RING = [(17, 10), (21, 10), (18, 11), (19, 11), (20, 11)]
BAY = [(15, 6), (15, 7), (15, 8)]


def start_game(**rules):
    return GAME.start(GAME.rules(**rules), 0)


def make_cog(position, job="idle", cube="any", hand=None):
    return {"position": position, "order": {"job": job, "cube": cube}, "hand": hand}


class Scenario:
    """A game in a given position. It starts at tick 1, in which belts and rust are inactive."""

    def __init__(
        self, *cogs, tick=1, pink=(), blue=(), stock=(0, 0), integrity=100, cap=100, cooldown=0,
        mode="unset", **rules,
    ):  # fmt: skip
        cogs = cogs or [make_cog((1, 7))]
        self.state = start_game(num_agents=len(cogs), **rules)
        self.floor = floor = self.state.floor
        self.cogs, self.machine, self.bananas = floor.cogs, floor.machine, floor.bananas
        floor.tick = tick
        for cog, spec in zip(floor.cogs, cogs):
            floor.move_cog(cog, to_cell(*spec["position"]))
            cog.set_order(spec["order"])
            if spec["hand"]:
                cog.hand = COLOURS.index(spec["hand"])
        for cubes, positions in (floor.pink, pink), (floor.blue, blue):
            for position in positions:
                cubes.add_cube(to_cell(*position))
        self.machine.pink, self.machine.blue = stock
        self.machine.integrity, self.machine.cap, self.machine.cooldown = integrity, cap, cooldown
        self.machine.mode = MODES.index(mode)

    def add_bananas(self, *chute, ring=0, rot_tick=500):
        """Add `chute` bananas to the chute cells from the west, and `ring` to the first ring cell."""
        for pile, count in zip(self.bananas.piles, [*[*chute, 0, 0, 0][:3], ring]):
            pile.extend([rot_tick] * count)
        self.bananas.on_chute += sum(chute)
        self.bananas.on_ring += ring
        self.bananas.next_rot = min(self.bananas.next_rot, rot_tick)
        return self

    def run(self, ticks=1):
        """Run `ticks` ticks and return their events."""
        events = []
        for _ in range(ticks):
            run_tick(self.floor, events)
        return events

    def advance_ticks(self, ticks=1):
        self.run(ticks)
        return self

    def view(self, slot=0):
        return self.state.view(slot)

    @property
    def cells(self):
        return [tuple(cell) for cell in self.state.positions()]

    @property
    def hands(self):
        return [observed["carrying"] for observed in self.view()["cogs"]]

    @property
    def stock(self):
        return self.machine.pink, self.machine.blue

    @property
    def piles(self):
        """The size of each pile: the chute from the west, then the ring in fill order."""
        return [len(pile) for pile in self.bananas.piles]

    def list_cubes(self, colour):
        return sorted(tuple(to_col_row(cell)) for cell in getattr(self.floor, colour).cells)


def list_kinds(events):
    return [event["k"] for event in events]


def play_game(bots, **rules):
    """Play a full game. Each of `bots` is a baseline's name or a policy."""
    state = start_game(**rules)
    while not state.ending():
        state.play_turn([GAME.baselines.get(bot, bot)(state.view(slot)) for slot, bot in enumerate(bots)])
    return state
