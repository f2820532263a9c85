"""The discrete action space and the observation encoding, for search and reinforcement learning.

An action combines an offer, a job and an eat policy. Offers give the seat's own fruit, so an action has the
same meaning for both farm types.
"""

from typing import Final

from mypy_extensions import i64

from cogmatch.engine.features import FeatureWriter
from cogmatch.engine.fruit_market import shapes
from cogmatch.engine.fruit_market.baselines import find_best_bid
from cogmatch.engine.fruit_market.board import (
    APPLE,
    BANANA,
    COLS,
    FRUITS,
    ROWS,
    STALL_NAMES,
    TREES,
    find_trees_in_range,
)
from cogmatch.engine.fruit_market.determinization import restore_visible_world
from cogmatch.engine.fruit_market.orders import Offer
from cogmatch.engine.fruit_market.rules import Rules
from cogmatch.engine.fruit_market.state import FruitMarket
from cogmatch.engine.fruit_market.world import MAX_LEVEL, SEATS, Cog, World

_PRICES: Final[list[tuple[int, int]]] = [(3, 2), (1, 1), (3, 3), (6, 4)]
"""(apples, bananas) of each fixed offer. The first is the haulers' price."""
_MATCH: Final = 4
_OFFERS: Final = [f"{apples}:{bananas}" for apples, bananas in _PRICES] + ["match", "no offer"]
_NON_MARKET_JOBS: Final[list[shapes.Job]] = ["harvest", "trek", "rest"]
_JOBS: Final = [str(job) for job in _NON_MARKET_JOBS] + [f"market {stall}" for stall in STALL_NAMES]
_EAT_POLICIES: Final[list[shapes.Eat]] = ["any", "crave"]
_ACTIONS_PER_OFFER: Final = 14

ACTION_NAMES: Final = tuple(
    [f"{job}, eat {policy}, {offer}" for offer in _OFFERS for job in _JOBS for policy in _EAT_POLICIES]
)
_STALL_CYCLE: Final = 8
_MAX_STALL_COST: Final = 60


def _build_order(action: int, offer: shapes.Offer | None) -> shapes.Order:
    job = action % _ACTIONS_PER_OFFER // 2
    if job < len(_NON_MARKET_JOBS):
        return {"job": _NON_MARKET_JOBS[job], "eat": _EAT_POLICIES[action % 2], "offer": offer}
    stall = STALL_NAMES[job - len(_NON_MARKET_JOBS)]
    return {"job": "market", "stall": stall, "eat": _EAT_POLICIES[action % 2], "offer": offer}


def _build_offer(farm: int, give_n: int, want_n: int) -> shapes.Offer:
    return {"give": {"fruit": FRUITS[farm], "n": give_n}, "want": {"fruit": FRUITS[1 - farm], "n": want_n}}


def _build_fixed_offer(farm: int, action: int) -> shapes.Offer | None:
    if action // _ACTIONS_PER_OFFER >= _MATCH:
        return None
    apples, bananas = _PRICES[action // _ACTIONS_PER_OFFER]
    return _build_offer(farm, apples, bananas) if farm == APPLE else _build_offer(farm, bananas, apples)


def _build_mask(offer_max: int, has_bid: bool) -> bytes:
    offers = [max(apples, bananas) <= offer_max for apples, bananas in _PRICES] + [has_bid, True]
    return b"".join([bytes([allowed]) * _ACTIONS_PER_OFFER for allowed in offers])


_FIXED_ORDERS: Final = [
    [_build_order(action, _build_fixed_offer(farm, action)) for action in range(len(ACTION_NAMES))]
    for farm in (APPLE, BANANA)
]
"""By farm and action: the order when there is no bid to match."""
_LARGEST_LOT: Final = max([max(price) for price in _PRICES])
_MASKS: Final = [[_build_mask(limit, False), _build_mask(limit, True)] for limit in range(_LARGEST_LOT + 1)]


def _get_mask(rules: Rules, has_bid: bool) -> bytes:
    return _MASKS[min(rules.offer_max, _LARGEST_LOT)][1 if has_bid else 0]


def decode_action(view: shapes.View, action: int) -> shapes.Order:
    farm = FRUITS.index(view["you"]["farm_type"])
    bid = find_best_bid(view) if action // _ACTIONS_PER_OFFER == _MATCH else None
    if bid is None:
        return _build_order(action, _build_fixed_offer(farm, action))
    return _build_order(action, _build_offer(farm, bid["want"]["n"], bid["give"]["n"]))


def decode_seat_action(state: FruitMarket, slot: int, action: int) -> shapes.Order:
    cog = state.world.cogs[slot]
    bid = _find_visible_bid(state.world, cog) if action // _ACTIONS_PER_OFFER == _MATCH else None
    if bid is None:
        return _FIXED_ORDERS[cog.farm][action]
    return _build_order(action, _build_offer(cog.farm, bid.want_n, bid.give_n))


def build_action_mask(rules: Rules, view: shapes.View) -> bytes:
    return _get_mask(rules, find_best_bid(view) is not None)


def build_seat_mask(state: FruitMarket, slot: int) -> bytes:
    world = state.world
    return _get_mask(world.rules, _find_visible_bid(world, world.cogs[slot]) is not None)


def list_candidate_actions(rules: Rules, view: shapes.View) -> list[int]:
    """Return the actions at the haulers' price, and those that match a bid at another price."""
    actions = list(range(_ACTIONS_PER_OFFER))
    first_match = _MATCH * _ACTIONS_PER_OFFER
    if find_best_bid(view) is not None and decode_action(view, first_match) != decode_action(view, 0):
        actions += [first_match + action for action in range(_ACTIONS_PER_OFFER)]
    return actions


def encode_view(rules: Rules, view: shapes.View) -> list[float]:
    world, features = restore_visible_world(rules, view), FeatureWriter()
    _write_features(world, world.cogs[0], features)
    return features.to_list()


def write_observation(state: FruitMarket, slot: int, features: FeatureWriter) -> None:
    _write_features(state.world, state.world.cogs[slot], features)


def write_hidden_state(state: FruitMarket, features: FeatureWriter) -> None:
    """docs/rl.md lists the features."""
    world = state.world
    rules = world.rules
    for cog in world.cogs:
        offer = cog.offer
        features.add_scaled(0 if offer is None else offer.give_n, rules.offer_max)
        features.add_scaled(0 if offer is None else offer.want_n, rules.offer_max)
        features.add_flag(offer is not None and cog.unfunded)
    for tree in TREES:
        features.add_flag(world.ripe_trees & tree.bit != 0)


def _write_features(world: World, own_cog: Cog, features: FeatureWriter) -> None:
    """docs/rl.md lists the features. They may depend only on what `restore_visible_world` restores."""
    rules = world.rules
    turns_played: i64 = world.tick // rules.ticks_per_round
    features.add_scaled(turns_played, rules.rounds)
    features.add_flag(own_cog.farm == APPLE)
    features.add_scaled(own_cog.cell.x, COLS)
    features.add_scaled(own_cog.cell.y, ROWS)
    features.add_scaled(own_cog.get_stock(own_cog.farm), rules.inv_cap)
    features.add_scaled(own_cog.get_stock(1 - own_cog.farm), rules.inv_cap)
    features.add_scaled(own_cog.hunger, MAX_LEVEL)
    features.add_scaled(own_cog.stamina, MAX_LEVEL)
    features.add_flag(own_cog.offer is not None)
    for cost in world.route_cache.get_routes(own_cog.cell).stall_costs:
        features.add_scaled(cost, _MAX_STALL_COST)
    ripe_trees: int = world.ripe_trees & find_trees_in_range(
        own_cog.cell.x, own_cog.cell.y, rules.view_radius
    )
    features.add_scaled(ripe_trees.bit_count(), 24)
    _write_neighbours(world, own_cog, features)
    bid = _find_visible_bid(world, own_cog)
    features.add_scaled(0 if bid is None else bid.give_n, rules.offer_max)
    features.add_scaled(0 if bid is None else bid.want_n, rules.offer_max)
    if world.trades:
        features.add_scaled(world.trades[-1].rate_x100, 600)
        features.add_scaled(world.tick - world.trades[-1].tick, 2 * rules.ticks_per_round)
    else:
        features.add_feature(0.0)
        features.add_feature(1.0)
    features.add_one_hot(turns_played % _STALL_CYCLE, _STALL_CYCLE)


def _write_neighbours(world: World, own_cog: Cog, features: FeatureWriter) -> None:
    out_of_range: i64 = world.rules.view_radius + 1
    neighbour_count: i64 = 0
    buyer_count: i64 = 0
    nearest_buyer = out_of_range
    for cog in world.cogs:
        if _is_visible(world, own_cog, cog):
            neighbour_count += 1
            offer = cog.offer
            if offer is not None and offer.want == own_cog.farm and not cog.unfunded:
                buyer_count += 1
                nearest_buyer = min(nearest_buyer, own_cog.cell.distance_to(cog.cell))
    features.add_scaled(neighbour_count, SEATS - 1)
    features.add_scaled(buyer_count, 4)
    features.add_scaled(nearest_buyer, out_of_range)


def _find_visible_bid(world: World, own_cog: Cog) -> Offer | None:
    """Return the offer that `find_best_bid` finds in the cog's view."""
    best: Offer | None = None
    for cog in world.cogs:
        bid = cog.offer
        if (
            bid is not None
            and bid.want == own_cog.farm
            and (best is None or bid.give_n > best.give_n)
            and _is_visible(world, own_cog, cog)
        ):
            best = bid
    return best


def _is_visible(world: World, own_cog: Cog, cog: Cog) -> bool:
    return cog is not own_cog and own_cog.cell.distance_to(cog.cell) <= world.rules.view_radius
