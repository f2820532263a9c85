"""Determinization: builds a full state from one seat's view.

The hidden state (the deal, the other cogs' stocks, hunger and stamina, and everything outside the view
radius) comes from `prior` or, without one, from a simulated game of haulers on a deal that is consistent
with the view. The observed values then overwrite it.
"""

from itertools import combinations
from random import Random
from typing import Final

from cogmatch.engine.fruit_market import shapes
from cogmatch.engine.fruit_market.baselines import hauler
from cogmatch.engine.fruit_market.board import (
    APPLE,
    BANANA,
    FRUITS,
    SPAWNS,
    TREES,
    Cell,
    chebyshev_distance,
    has_rivers,
)
from cogmatch.engine.fruit_market.orders import NO_ORDER, Offer, Order
from cogmatch.engine.fruit_market.paths import get_route_cache
from cogmatch.engine.fruit_market.rules import Rules
from cogmatch.engine.fruit_market.state import FruitMarket, create_state
from cogmatch.engine.fruit_market.world import (
    ALIASES,
    MAX_LEVEL,
    SEATS,
    BareTree,
    Cog,
    RoundSnapshot,
    Trade,
    World,
    is_famine,
)
from cogmatch.engine.game import Frame

_DEALS: Final = [
    [APPLE if slot in apples else BANANA for slot in range(SEATS)] for apples in combinations(range(SEATS), 4)
]
_SCORE_OFFSET: Final = 6
"""The index of the score in a seat frame."""


def imagine(
    rules: Rules, view: shapes.View, frames: list[Frame], random: Random, prior: object
) -> FruitMarket:
    deals = _find_likeliest_deals(view)
    if isinstance(prior, FruitMarket) and [cog.farm for cog in prior.world.cogs] in deals:
        sample = prior.world
    else:
        sample = _simulate_haulers(rules, random.choice(deals), view["turn"] - 1)

    cogs = [cog.copy() for cog in sample.cogs]
    own_cog = cogs[view["slot"]]
    _set_own_cog(own_cog, view, sample)
    _infer_eat_cooldown(own_cog, frames, rules)
    for observed in view["cogs"]:
        _set_neighbour(cogs[observed["slot"]], observed, sample)
    _relocate_unseen_cogs(cogs, own_cog, view, sample)
    _rule_out_famine(cogs, own_cog, random)

    world = World(rules, sample.route_cache, cogs)
    world.tick = view["tick"]
    _set_trees(world, own_cog, view, sample, random)
    world.trades = [_decode_trade(row, rules) for row in view["tape"]]
    _set_history(world, own_cog, view["history"])
    return FruitMarket(world)


def restore_visible_world(rules: Rules, view: shapes.View) -> World:
    """Return a world of only the cogs, ripe trees and last trade in `view`. The seat's cog is its first.

    It cannot be played, but costs a small fraction of `imagine`.
    """
    world = World(rules, get_route_cache(has_rivers(rules)), [])
    world.tick = view["tick"]
    world.ripe_trees = sum([1 << index for index in view["ripe_trees"]])
    world.trades = [_decode_trade(row, rules) for row in view["tape"][-1:]]
    you = view["you"]
    own_cog = Cog(view["slot"], FRUITS.index(you["farm_type"]), _decode_cell(you["cell"], world), 0)
    _set_own_cog(own_cog, view, world)
    world.cogs.append(own_cog)
    for observed in view["cogs"]:
        world.cogs.append(Cog(observed["slot"], APPLE, own_cog.cell, 0))
        _set_neighbour(world.cogs[-1], observed, world)
    return world


def _find_likeliest_deals(view: shapes.View) -> list[list[int]]:
    """A spawn determines a farm type. Offers and trades are evidence: cogs tend to give their own fruit."""
    slot, you = view["slot"], view["you"]
    deals = [farms for farms in _DEALS if FRUITS[farms[slot]] == you["farm_type"]]
    if view["turn"] == 1:
        spawns = [(slot, you["cell"])] + [(cog["slot"], cog["cell"]) for cog in view["cogs"]]
        return [
            farms
            for farms in deals
            if all(_get_spawn(farms, other_slot) == cell for other_slot, cell in spawns)
        ]

    hints: list[tuple[int, int]] = []
    for row in view["tape"]:
        hints.append((ALIASES.index(row["a"]), FRUITS.index(row["give"])))
        hints.append((ALIASES.index(row["b"]), FRUITS.index(row["want"])))
    for cog in view["cogs"]:
        offer = cog["offer"]
        if offer is not None:
            hints.append((cog["slot"], FRUITS.index(offer["give"]["fruit"])))
    mismatch_counts = [
        len([other_slot for other_slot, farm in hints if farms[other_slot] != farm]) for farms in deals
    ]
    min_count = min(mismatch_counts)
    return [farms for farms, count in zip(deals, mismatch_counts) if count == min_count]


def _get_spawn(farms: list[int], slot: int) -> list[int]:
    x, y = SPAWNS[farms[slot]][farms[:slot].count(farms[slot])]
    return [x, y]


def _simulate_haulers(rules: Rules, farms: list[int], rounds: int) -> World:
    game = create_state(rules, farms)
    for _ in range(rounds):
        game.play_turn([hauler(game.view(slot)) for slot in range(SEATS)])
    return game.world


def _set_own_cog(own_cog: Cog, view: shapes.View, sample: World) -> None:
    you, offer_max = view["you"], sample.rules.offer_max
    own_cog.cell = _decode_cell(you["cell"], sample)
    own_cog.apples = you["apples"]
    own_cog.bananas = you["bananas"]
    own_cog.hunger = you["hunger"]
    own_cog.stamina = you["stamina"]
    own_cog.score = you["score"]
    own_cog.exhausted = you["exhausted"]
    own_cog.trades = you["trades"]

    offer = you["offer"]
    own_cog.offer = None if offer is None else Offer(offer, offer_max, offer["posted_round"])
    own_cog.unfunded = offer is not None and offer["unfunded"]

    last_order = you["last_order"]
    own_cog.order = NO_ORDER
    if last_order is not None:
        order: shapes.Order = {"job": last_order["job"], "eat": last_order["eat"]}
        stall = last_order["stall"]
        if stall is not None:
            order["stall"] = stall
        own_cog.order = Order(order, own_cog.farm, offer_max, view["turn"] - 1)
        own_cog.order.notes = view["notes"]


def _infer_eat_cooldown(own_cog: Cog, frames: list[Frame], rules: Rules) -> None:
    for age in range(1, len(frames)):
        if age >= rules.eat_cooldown or frames[-age][_SCORE_OFFSET] != frames[-age - 1][_SCORE_OFFSET]:
            own_cog.eat_cooldown = rules.eat_cooldown - age
            return


def _set_neighbour(cog: Cog, observed: shapes.Neighbour, sample: World) -> None:
    cog.cell = _decode_cell(observed["cell"], sample)
    observed_offer = observed["offer"]
    if observed_offer is None:
        cog.offer = None
        return
    offer = Offer(observed_offer, sample.rules.offer_max, len(sample.round_snapshots))
    if cog.offer is None or cog.unfunded != observed_offer["unfunded"]:  # The sampled stock may be wrong.
        stock = cog.get_stock(offer.give)
        consistent_stock = (
            min(stock, offer.give_n - 1) if observed_offer["unfunded"] else max(stock, offer.give_n)
        )
        cog.add_stock(offer.give, min(consistent_stock, sample.rules.inv_cap) - stock)
    cog.offer = offer
    cog.unfunded = observed_offer["unfunded"]


def _relocate_unseen_cogs(cogs: list[Cog], own_cog: Cog, view: shapes.View, sample: World) -> None:
    """Move each cog that is within the view radius but not in `view` to the nearest free cell outside it."""
    radius = sample.rules.view_radius
    observed = [view["slot"]] + [cog["slot"] for cog in view["cogs"]]
    for cog in cogs:
        if cog.slot not in observed and own_cog.cell.distance_to(cog.cell) <= radius:
            occupied = {other.cell.index for other in cogs}
            free = [
                cell
                for cell in sample.route_cache.cells.values()
                if own_cog.cell.distance_to(cell) > radius and cell.index not in occupied
            ]
            distances = [cog.cell.distance_to(cell) for cell in free]
            cog.cell = free[distances.index(min(distances))]


def _rule_out_famine(cogs: list[Cog], own_cog: Cog, random: Random) -> None:
    """A seat is asked for an order only if the game has not ended, so some cog has stamina."""
    if is_famine(cogs):
        survivor = random.choice([cog for cog in cogs if cog is not own_cog])
        survivor.stamina = MAX_LEVEL // 2
        survivor.exhausted = False


def _set_trees(world: World, own_cog: Cog, view: shapes.View, sample: World, random: Random) -> None:
    ripe_ticks: dict[int, int] = {bare.tree.index: bare.ripe_tick for bare in sample.bare_trees}
    for tree in TREES:
        if tree.index in view["ripe_trees"]:
            ripe_ticks.pop(tree.index, 0)
        elif tree.index not in ripe_ticks and (
            chebyshev_distance(tree.x - own_cog.cell.x, tree.y - own_cog.cell.y) <= world.rules.view_radius
        ):
            ripe_ticks[tree.index] = world.tick + random.randrange(world.rules.regrow_ticks)
    for ripe_tick, index in sorted([(tick, tree) for tree, tick in ripe_ticks.items()]):
        world.ripe_trees ^= TREES[index].bit
        world.bare_trees.append(BareTree(TREES[index], ripe_tick))


def _decode_trade(row: shapes.Trade, rules: Rules) -> Trade:
    terms: shapes.Offer = {
        "give": {"fruit": row["give"], "n": row["give_n"]},
        "want": {"fruit": row["want"], "n": row["want_n"]},
    }
    return Trade(row["t"], ALIASES.index(row["a"]), ALIASES.index(row["b"]), Offer(terms, rules.offer_max, 0))


def _set_history(world: World, own_cog: Cog, rows: list[shapes.HistoryRow]) -> None:
    """The seat's own history is exact. The other cogs' totals are attributed to the first round."""
    cumulative = Cog(own_cog.slot, own_cog.farm, own_cog.cell, 0)
    for row in rows:
        cumulative.hunger = row["hunger"]
        cumulative.stamina = row["stamina"]
        cumulative.score += row["score"]
        cumulative.trades += row["trades"]
        cumulative.harvested += row["harvested"]
        cumulative.craved_eaten += row["eaten"]
        cumulative.crossings += row["crossings"]
        cogs = [cumulative if cog is own_cog else cog for cog in world.cogs]
        world.round_snapshots.append(RoundSnapshot(cogs, row["rate_x100"]))
    own_cog.harvested = cumulative.harvested
    own_cog.crossings = cumulative.crossings
    own_cog.own_eaten = min(own_cog.own_eaten, cumulative.craved_eaten)
    own_cog.craved_eaten = cumulative.craved_eaten - own_cog.own_eaten


def _decode_cell(position: shapes.Cell, world: World) -> Cell:
    return world.route_cache.cells[position[0], position[1]]
