"""The mutable state of one game. `tick.py` has the rules that update it."""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64, mypyc_attr

from cogmatch.engine.fruit_market import shapes
from cogmatch.engine.fruit_market.board import APPLE, APPLE_TREES, BANANA_TREES, COLS, ROWS, Cell, Tree
from cogmatch.engine.fruit_market.orders import NO_ORDER, Offer, Order
from cogmatch.engine.fruit_market.paths import RouteCache
from cogmatch.engine.fruit_market.rules import Rules

ALIASES: Final[tuple[str, ...]] = ("Ash", "Bram", "Cedar", "Dune", "Elm", "Fern", "Gale", "Holt")
SEATS: Final = 8
MAX_LEVEL: Final = 100
"""The maximum of a cog's hunger and of its stamina."""
INITIAL_RATE: Final = 150


@final
@mypyc_attr(acyclic=True)
class Cog:
    def __init__(self, slot: i64, farm: i64, cell: Cell, hunger: i64) -> None:
        self.slot: i64 = slot
        self.farm: i64 = farm
        self.cell = cell
        self.previous_cell = cell
        self.order: Order = NO_ORDER
        # The kernel's action for the current tick.
        self.action: Cell | None = None
        self.offer: Offer | None = None
        self.unfunded = False
        self.apples: i64 = 0
        self.bananas: i64 = 0
        self.hunger: i64 = hunger
        self.stamina: i64 = MAX_LEVEL
        self.exhausted = False
        self.starve_logged = False
        self.move_cooldown: i64 = 0
        self.harvest_cooldown: i64 = 0
        self.eat_cooldown: i64 = 0
        self.traded_this_round = False
        self.last_crossing_tick: i64 = -1
        # Cumulative counters.
        self.score: i64 = 0
        self.craved_eaten: i64 = 0
        self.own_eaten: i64 = 0
        self.harvested: i64 = 0
        self.trades: i64 = 0
        self.volume: i64 = 0
        self.crossings: i64 = 0
        self.starving_ticks: i64 = 0

    def get_stock(self, fruit: i64) -> i64:
        return self.apples if fruit == APPLE else self.bananas

    def add_stock(self, fruit: i64, n: i64) -> None:
        if fruit == APPLE:
            self.apples += n
        else:
            self.bananas += n

    def copy(self) -> Cog:
        clone = Cog(self.slot, self.farm, self.cell, self.hunger)
        clone.previous_cell = self.previous_cell
        clone.order = self.order
        clone.offer = self.offer
        clone.unfunded = self.unfunded
        clone.apples = self.apples
        clone.bananas = self.bananas
        clone.stamina = self.stamina
        clone.exhausted = self.exhausted
        clone.starve_logged = self.starve_logged
        clone.move_cooldown = self.move_cooldown
        clone.harvest_cooldown = self.harvest_cooldown
        clone.eat_cooldown = self.eat_cooldown
        clone.traded_this_round = self.traded_this_round
        clone.last_crossing_tick = self.last_crossing_tick
        clone.score = self.score
        clone.craved_eaten = self.craved_eaten
        clone.own_eaten = self.own_eaten
        clone.harvested = self.harvested
        clone.trades = self.trades
        clone.volume = self.volume
        clone.crossings = self.crossings
        clone.starving_ticks = self.starving_ticks
        return clone


@final
@mypyc_attr(acyclic=True)
class BareTree:
    def __init__(self, tree: Tree, ripe_tick: i64) -> None:
        self.tree = tree
        self.ripe_tick: i64 = ripe_tick


@final
@mypyc_attr(acyclic=True)
class Trade:
    """A completed trade between slots `a` < `b`. `offer` is the offer of slot `a`."""

    def __init__(self, tick: i64, a: i64, b: i64, offer: Offer) -> None:
        apples = offer.give_n if offer.give == APPLE else offer.want_n
        bananas = offer.want_n if offer.give == APPLE else offer.give_n
        self.tick: i64 = tick
        self.a: i64 = a
        self.b: i64 = b
        self.offer = offer
        self.bananas: i64 = bananas
        self.rate_x100: i64 = 100 * apples // bananas
        self.cached_row: shapes.Trade | None = None


@final
class RoundSnapshot:
    """Copies of the cogs at the end of a round."""

    def __init__(self, cogs: list[Cog], rate_x100: i64) -> None:
        self.cogs = [cog.copy() for cog in cogs]
        self.rate_x100: i64 = rate_x100
        self.cached_rows: list[shapes.HistoryRow | None] = [None] * SEATS


@final
class World:
    def __init__(self, rules: Rules, route_cache: RouteCache, cogs: list[Cog]) -> None:
        occupied = vec[bool]([False] * (COLS * ROWS))
        for cog in cogs:
            occupied[cog.cell.index] = True
        self.rules: Final = rules
        self.route_cache: Final = route_cache
        self.cogs: Final = cogs
        self.occupied: Final = occupied
        # The current tick; between rounds, the next one.
        self.tick: i64 = 0
        self.ripe_trees: i64 = APPLE_TREES | BANANA_TREES
        # In harvest order, which is also the order in which they ripen.
        self.bare_trees: list[BareTree] = []
        self.trades: list[Trade] = []
        self.round_snapshots: list[RoundSnapshot] = []

    def get_round_number(self) -> i64:
        """Return the current round; between rounds, the next one."""
        return len(self.round_snapshots) + 1

    def get_stamina_cost(self, target: Cell) -> i64:
        return self.rules.move_stamina_water if target.water else self.rules.move_stamina_land

    def get_last_rate_x100(self) -> i64:
        return self.trades[-1].rate_x100 if self.trades else INITIAL_RATE

    def copy(self) -> World:
        clone = World(self.rules, self.route_cache, [cog.copy() for cog in self.cogs])
        clone.tick = self.tick
        clone.ripe_trees = self.ripe_trees
        clone.bare_trees = self.bare_trees.copy()
        clone.trades = self.trades.copy()
        clone.round_snapshots = self.round_snapshots.copy()
        return clone


def is_famine(cogs: list[Cog]) -> bool:
    return all(cog.hunger == 0 and cog.stamina == 0 for cog in cogs)
