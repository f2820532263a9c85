"""The `State` implementation of Fruit Market."""

from collections.abc import Sequence
from typing import Any, final

from cogmatch.engine.frames import convert_to_list
from cogmatch.engine.fruit_market import shapes, views
from cogmatch.engine.fruit_market.board import FRUITS, SPAWNS, has_rivers
from cogmatch.engine.fruit_market.deal import deal_farms
from cogmatch.engine.fruit_market.events import build_closing_events
from cogmatch.engine.fruit_market.frames import encode_full_frame
from cogmatch.engine.fruit_market.orders import Order
from cogmatch.engine.fruit_market.paths import get_route_cache
from cogmatch.engine.fruit_market.rules import Rules
from cogmatch.engine.fruit_market.tick import Round
from cogmatch.engine.fruit_market.world import SEATS, Cog, World, is_famine
from cogmatch.engine.game import Event, Frame


@final
class FruitMarket:
    """`cogmatch.engine.game.State` documents each method."""

    def __init__(self, world: World) -> None:
        self.world = world

    @property
    def seats(self) -> int:
        return SEATS

    @property
    def turns(self) -> int:
        return self.world.rules.rounds

    @property
    def turns_played(self) -> int:
        return len(self.world.round_snapshots)

    def play_turn(
        self, orders: Sequence[Any], frames: list[Frame] | None = None, events: list[Event] | None = None
    ) -> None:
        Round(self.world, frames, None, events).play_round(self._parse_orders(orders))

    def record_turn(self, orders: Sequence[Any]) -> list[bytes]:
        recorder = views.SeatFrameRecorder(self.world.rules.view_radius)
        Round(self.world, None, recorder, None).play_round(self._parse_orders(orders))
        return recorder.finish()

    def _parse_orders(self, orders: Sequence[Any]) -> list[Order]:
        if len(orders) != SEATS:
            raise ValueError(f"expected {SEATS} orders, got {len(orders)}")
        world = self.world
        offer_max, round_number = world.rules.offer_max, world.get_round_number()
        return [Order(orders[cog.slot], cog.farm, offer_max, round_number) for cog in world.cogs]

    def ending(self) -> str | None:
        if is_famine(self.world.cogs):
            return "famine"
        return "round_limit" if self.turns_played >= self.turns else None

    def closing_events(self, reason: str, ending: str) -> list[Event]:
        return build_closing_events(self.world, reason, ending)

    def view(self, slot: int) -> shapes.View:
        return views.build_seat_view(self.world, slot)

    def public_view(self) -> dict[str, Any]:
        return views.build_public_view(self.world)

    def frame(self) -> Frame:
        return convert_to_list(encode_full_frame(self.world, self.world.tick - 1))

    def seat_frames(self, slot: int, frames: list[Frame]) -> list[Frame]:
        return views.build_seat_frames(frames, slot, self.world.rules.view_radius)

    def scores(self) -> list[int]:
        return [cog.score for cog in self.world.cogs]

    def positions(self) -> list[list[int]]:
        return [[cog.cell.x, cog.cell.y] for cog in self.world.cogs]

    def roles(self) -> list[str]:
        return [FRUITS[cog.farm] for cog in self.world.cogs]

    def results(self) -> dict[str, Any]:
        cogs, trades = self.world.cogs, self.world.trades
        bananas = sum(trade.bananas for trade in trades)
        weighted_rates = sum(trade.rate_x100 * trade.bananas for trade in trades)
        return {
            "farm_types": self.roles(),
            "craved_eaten": [cog.craved_eaten for cog in cogs],
            "own_eaten": [cog.own_eaten for cog in cogs],
            "harvested": [cog.harvested for cog in cogs],
            "trades": [cog.trades for cog in cogs],
            "volume": [cog.volume for cog in cogs],
            "crossings": [cog.crossings for cog in cogs],
            "starving_ticks": [cog.starving_ticks for cog in cogs],
            "total_trades": len(trades),
            "mean_rate_x100": weighted_rates // bananas if trades else 0,
            "rounds": self.turns_played,
        }

    def clone(self) -> FruitMarket:
        return FruitMarket(self.world.copy())


def start_game(rules: Rules, seed: int) -> FruitMarket:
    return create_state(rules, deal_farms(seed))


def create_state(rules: Rules, farms: list[int]) -> FruitMarket:
    route_cache = get_route_cache(has_rivers(rules))
    cogs = [
        Cog(slot, farm, route_cache.cells[SPAWNS[farm][farms[:slot].count(farm)]], rules.hunger0)
        for slot, farm in enumerate(farms)
    ]
    return FruitMarket(World(rules, route_cache, cogs))
