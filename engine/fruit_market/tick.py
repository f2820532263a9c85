"""A round, and the nine steps of a tick. Each step completes for all slots before the next starts."""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64, mypyc_attr

from cogmatch.engine.frames import convert_to_list
from cogmatch.engine.fruit_market import events
from cogmatch.engine.fruit_market.board import Cell, Tree
from cogmatch.engine.fruit_market.frames import encode_full_frame
from cogmatch.engine.fruit_market.kernel import choose_action
from cogmatch.engine.fruit_market.orders import EAT_ANY, EAT_NONE, Offer, Order
from cogmatch.engine.fruit_market.views import SeatFrameRecorder
from cogmatch.engine.fruit_market.world import MAX_LEVEL, BareTree, Cog, RoundSnapshot, Trade, World
from cogmatch.engine.game import Event, Frame

HARVEST_STAMINA: Final = 1


@final
@mypyc_attr(acyclic=True)
class OfferPair:
    """Two cogs whose offers mirror each other. `a` has the lower slot."""

    def __init__(self, a: Cog, b: Cog, terms: Offer) -> None:
        self.a: Final = a
        self.b: Final = b
        self.terms: Final = terms


@final
class Round:
    """Plays one round on `world`, and holds the state that lasts only for that round."""

    def __init__(
        self,
        world: World,
        frames: list[Frame] | None,
        recorder: SeatFrameRecorder | None,
        log: list[Event] | None,
    ) -> None:
        self.world: Final = world
        self.rules: Final = world.rules
        self.cogs: Final = vec[Cog](world.cogs)
        self.frames: Final = frames
        self.recorder: Final = recorder
        self.log = log
        self.first_tick: i64 = world.tick
        self.pairs: list[OfferPair] = []
        self.funded_pairs: list[OfferPair] = []
        self.has_harvests = False
        """Whether any cog harvests in this tick."""
        self.has_stale_offers = False
        """Whether the stock of a cog with an offer has changed since `unfunded` was last updated."""

    def play_round(self, orders: list[Order]) -> None:
        self.set_orders(orders)
        for _ in range(self.rules.ticks_per_round):
            self.run_tick()
        self.close_round()

    def run_tick(self) -> None:
        self.regrow_trees()
        self.run_kernel()
        self.harvest_trees()
        self.move_cogs()
        self.update_offer_book()
        self.match_offers()
        self.eat_fruit()
        self.update_hunger_and_stamina()
        self.record_frame()

    def set_orders(self, orders: list[Order]) -> None:
        for cog in self.cogs:
            cog.order = orders[cog.slot]
            cog.traded_this_round = False
            if self.log is not None:
                self.log.append(events.build_order(self.world, cog))

    def close_round(self) -> None:
        self.world.round_snapshots.append(RoundSnapshot(self.world.cogs, self.world.get_last_rate_x100()))
        if self.log is not None:
            self.log.append(events.build_round(self.world))

    def regrow_trees(self) -> None:
        world = self.world
        while world.bare_trees and world.bare_trees[0].ripe_tick == world.tick:
            world.ripe_trees |= world.bare_trees.pop(0).tree.bit

    def run_kernel(self) -> None:
        self.has_harvests = False
        for cog in self.cogs:
            cog.action = choose_action(self.world, cog)
            if cog.action is cog.cell:
                self.has_harvests = True

    def harvest_trees(self) -> None:
        if not self.has_harvests:
            return
        for cog in self.cogs:
            if cog.action is cog.cell:
                for tree in cog.cell.trees:
                    if self.world.ripe_trees & tree.bit:
                        self._harvest_tree(cog, tree)
                        break

    def _harvest_tree(self, cog: Cog, tree: Tree) -> None:
        world, rules = self.world, self.rules
        is_own_fruit = tree.fruit == cog.farm
        yield_count: i64 = rules.yield_own if is_own_fruit else rules.yield_other
        free_capacity: i64 = rules.inv_cap - cog.get_stock(tree.fruit)
        kept_count = min(yield_count, free_capacity)
        self._add_stock(cog, tree.fruit, kept_count)
        cog.harvested += kept_count
        cog.stamina -= HARVEST_STAMINA
        cog.harvest_cooldown = rules.harvest_cooldown_own if is_own_fruit else rules.harvest_cooldown_other
        world.ripe_trees ^= tree.bit
        world.bare_trees.append(BareTree(tree, world.tick + rules.regrow_ticks))
        if self.log is not None:
            self.log.append(events.build_harvest(world, cog, tree, kept_count))
            if kept_count < yield_count:
                self.log.append(events.build_spill(world, cog, tree, yield_count - kept_count))

    def _add_stock(self, cog: Cog, fruit: i64, count: i64) -> None:
        cog.add_stock(fruit, count)
        if cog.offer is not None:
            self.has_stale_offers = True

    def move_cogs(self) -> None:
        for cog in self.cogs:
            target = cog.action
            if target is not None and target is not cog.cell and not self.world.occupied[target.index]:
                self._move_cog(cog, target)

    def _move_cog(self, cog: Cog, target: Cell) -> None:
        world, rules = self.world, self.rules
        stamina_cost: i64 = world.get_stamina_cost(target)
        if stamina_cost > cog.stamina:
            return
        world.occupied[cog.cell.index] = False
        world.occupied[target.index] = True
        cog.previous_cell = cog.cell
        cog.cell = target
        cog.stamina -= stamina_cost
        cog.move_cooldown = rules.water_move_cooldown if target.water else rules.move_cooldown
        if target.water:
            cog.crossings += 1
            cog.last_crossing_tick = world.tick
            if self.log is not None:
                self.log.append(events.build_cross(world, cog))

    def update_offer_book(self) -> None:
        if self.world.tick == self.first_tick:
            self._post_offers()
            self._pair_offers()
            self._update_funding()
            self._select_funded_pairs()
        elif self.has_stale_offers and self._update_funding():
            self._select_funded_pairs()

    def _update_funding(self) -> bool:
        """Return whether any cog's `unfunded` changed."""
        self.has_stale_offers = has_changed = False
        inv_cap: i64 = self.rules.inv_cap
        for cog in self.cogs:
            offer = cog.offer
            if offer is not None:
                lacks_stock = cog.get_stock(offer.give) < offer.give_n
                unfunded = lacks_stock or cog.get_stock(offer.want) + offer.want_n > inv_cap
                if self.log is not None and unfunded and not cog.unfunded:
                    self.log.append(
                        events.build_unfunded(self.world, cog, "stock" if lacks_stock else "full")
                    )
                if unfunded != cog.unfunded:
                    cog.unfunded = unfunded
                    has_changed = True
        return has_changed

    def _select_funded_pairs(self) -> None:
        self.funded_pairs = [
            pair for pair in self.pairs if _has_funded_offer(pair.a) and _has_funded_offer(pair.b)
        ]

    def _post_offers(self) -> None:
        for cog in self.cogs:
            offer = cog.order.offer
            if offer is not None:
                cog.offer = offer
                cog.unfunded = False
                if self.log is not None:
                    self.log.append(events.build_offer(self.world, cog, offer))
            elif cog.order.withdraws and cog.offer is not None:
                cog.offer = None
                if self.log is not None:
                    self.log.append(events.build_seat_event("withdraw", self.world, cog))

    def _pair_offers(self) -> None:
        """Offers are posted only in a round's first tick, so no other pair can trade in this round."""
        for a in self.cogs:
            terms = a.offer
            if terms is not None:
                for b in self.cogs:
                    if a.slot < b.slot and b.offer is not None and terms.is_mirror_of(b.offer):
                        self.pairs.append(OfferPair(a, b, terms))

    def match_offers(self) -> None:
        while (pair := self._find_best_pair()) is not None:
            self._execute_trade(pair)
            self._select_funded_pairs()

    def _find_best_pair(self) -> OfferPair | None:
        """Return the funded pair in range with the largest volume, then least distance, then lowest slots."""
        best: OfferPair | None = None
        best_volume: i64 = 0
        best_distance: i64 = 0
        radius: i64 = self.rules.trade_radius
        for pair in self.funded_pairs:
            distance = pair.a.cell.distance_to(pair.b.cell)
            volume = pair.terms.give_n + pair.terms.want_n
            if distance <= radius and (
                volume > best_volume or (volume == best_volume and distance < best_distance)
            ):
                best = pair
                best_volume = volume
                best_distance = distance
        return best

    def _execute_trade(self, pair: OfferPair) -> None:
        terms = pair.terms
        _settle_trade(pair.a, terms.give, terms.give_n, terms.want_n)
        _settle_trade(pair.b, terms.want, terms.want_n, terms.give_n)
        trade = Trade(self.world.tick, pair.a.slot, pair.b.slot, terms)
        self.world.trades.append(trade)
        if self.log is not None:
            self.log.append(events.build_trade(self.world, trade))

    def eat_fruit(self) -> None:
        for cog in self.cogs:
            if cog.eat_cooldown or cog.order.eat == EAT_NONE:
                continue
            if cog.get_stock(1 - cog.farm):
                cog.craved_eaten += 1
                self._eat_one(cog, 1 - cog.farm, self.rules.crave_nutrition, self.rules.crave_score)
            elif cog.order.eat == EAT_ANY and cog.get_stock(cog.farm):
                cog.own_eaten += 1
                self._eat_one(cog, cog.farm, self.rules.own_nutrition, self.rules.own_score)

    def _eat_one(self, cog: Cog, fruit: i64, nutrition: i64, points: i64) -> None:
        self._add_stock(cog, fruit, -1)
        cog.hunger = min(cog.hunger + nutrition, MAX_LEVEL)
        cog.score += points
        cog.eat_cooldown = self.rules.eat_cooldown
        if self.log is not None:
            self.log.append(events.build_eat(self.world, cog, fruit, points))

    def update_hunger_and_stamina(self) -> None:
        tick = self.world.tick
        hunger_falls = tick > 0 and tick % self.rules.hunger_drain_period == 0
        stamina_rises = tick % self.rules.stamina_regen_period == 0
        for cog in self.cogs:
            if hunger_falls and cog.hunger:
                self._drain_hunger(cog)
            if cog.hunger:
                cog.starve_logged = False
                if stamina_rises and cog.stamina < MAX_LEVEL:
                    cog.stamina += 1
            else:
                cog.stamina = max(cog.stamina - self.rules.starve_drain, 0)
                cog.starving_ticks += 1
            if self.log is not None and cog.stamina == 0 and not cog.exhausted:
                self.log.append(events.build_seat_event("exhausted", self.world, cog))
            cog.exhausted = cog.stamina == 0
            _decrement_cooldowns(cog)

    def _drain_hunger(self, cog: Cog) -> None:
        cog.hunger -= 1
        if cog.hunger == 0 and not cog.starve_logged:
            cog.starve_logged = True
            if self.log is not None:
                self.log.append(events.build_seat_event("starve", self.world, cog))

    def record_frame(self) -> None:
        if self.frames is not None:
            self.frames.append(convert_to_list(encode_full_frame(self.world, self.world.tick)))
        if self.recorder is not None:
            self.recorder.add_full_frame(encode_full_frame(self.world, self.world.tick))
        self.world.tick += 1


def _has_funded_offer(cog: Cog) -> bool:
    return cog.offer is not None and not cog.unfunded


def _settle_trade(cog: Cog, give_fruit: i64, give_count: i64, receive_count: i64) -> None:
    """Apply one side of a trade to `cog`."""
    cog.add_stock(give_fruit, -give_count)
    cog.add_stock(1 - give_fruit, receive_count)
    cog.offer = None
    cog.traded_this_round = True
    cog.trades += 1
    cog.volume += give_count


def _decrement_cooldowns(cog: Cog) -> None:
    cog.move_cooldown = max(cog.move_cooldown - 1, 0)
    cog.harvest_cooldown = max(cog.harvest_cooldown - 1, 0)
    cog.eat_cooldown = max(cog.eat_cooldown - 1, 0)
