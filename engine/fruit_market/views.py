"""The only module that decides what a seat sees. Views and seat frames list their fields explicitly."""

from typing import Any, Final, final

from librt.vecs import vec
from mypy_extensions import i64

from cogmatch.engine.frames import FrameBuffer, JsonFrameWriter
from cogmatch.engine.fruit_market import shapes
from cogmatch.engine.fruit_market.board import FRUITS, TREE_COUNT, chebyshev_distance, find_trees_in_range
from cogmatch.engine.fruit_market.frames import (
    COG_WIDTH,
    COGS_OFFSET,
    OFFER_WIDTH,
    OFFERS_OFFSET,
    TREES_OFFSET,
)
from cogmatch.engine.fruit_market.orders import EAT_POLICIES, JOBS, NO_ORDER, Order
from cogmatch.engine.fruit_market.world import ALIASES, SEATS, Cog, Trade, World
from cogmatch.engine.game import Frame

TAPE_LENGTH: Final = 8
_NEIGHBOUR_WIDTH: Final = 3 + OFFER_WIDTH
_MAX_SEAT_FRAME_WIDTH: Final = COG_WIDTH + OFFER_WIDTH + 1 + _NEIGHBOUR_WIDTH * (SEATS - 1)


def build_seat_view(world: World, slot: i64) -> shapes.View:
    own_cog = world.cogs[slot]
    radius: i64 = world.rules.view_radius
    costs = world.route_cache.get_routes(own_cog.cell).stall_costs
    ripe_trees = world.ripe_trees & find_trees_in_range(own_cog.cell.x, own_cog.cell.y, radius)
    return {
        "slot": own_cog.slot,
        "turn": world.get_round_number(),
        "tick": world.tick,
        "you": _build_own_cog(own_cog),
        "cogs": [
            _build_neighbour(own_cog, cog)
            for cog in world.cogs
            if cog is not own_cog and own_cog.cell.distance_to(cog.cell) <= radius
        ],
        "ripe_trees": [index for index in range(i64(TREE_COUNT)) if ripe_trees >> index & 1],
        "stall_costs": {"north": costs[0], "east": costs[1], "south": costs[2], "west": costs[3]},
        "tape": _build_tape(world),
        "history": _build_history(world, own_cog),
        "notes": own_cog.order.notes,
    }


def build_public_view(world: World) -> dict[str, Any]:
    return {"turn": world.get_round_number(), "tick": world.tick, "tape": _build_tape(world)}


def build_seat_frames(frames: list[Frame], slot: i64, radius: i64) -> list[Frame]:
    seat_frame = FrameBuffer(_MAX_SEAT_FRAME_WIDTH)
    seat_frames: list[Frame] = []
    for values in frames:
        frame = vec[i64](values)
        _encode_seat_frame(seat_frame, frame, _find_ripe_trees(frame), slot, radius)
        seat_frames.append(seat_frame.to_list())
    return seat_frames


@final
class SeatFrameRecorder:
    """Writes every seat's frames as JSON."""

    def __init__(self, radius: i64) -> None:
        self._radius: Final = radius
        self._seat_frame: Final = FrameBuffer(_MAX_SEAT_FRAME_WIDTH)
        self._writers: Final = [JsonFrameWriter() for _ in range(SEATS)]

    def add_full_frame(self, frame: vec[i64]) -> None:
        ripe_trees = _find_ripe_trees(frame)
        for slot in range(i64(SEATS)):
            _encode_seat_frame(self._seat_frame, frame, ripe_trees, slot, self._radius)
            self._writers[slot].write_frame(self._seat_frame)

    def finish(self) -> list[bytes]:
        return [writer.finish() for writer in self._writers]


def _encode_seat_frame(
    seat_frame: FrameBuffer, frame: vec[i64], ripe_trees: i64, slot: i64, radius: i64
) -> None:
    """A seat frame is the seat's cog and offer, the visible ripe trees, then each visible cog and offer."""
    offset = COGS_OFFSET + COG_WIDTH * slot
    x, y = frame[offset], frame[offset + 1]
    seat_frame.clear()
    seat_frame.extend(frame, offset, COG_WIDTH)
    seat_frame.extend(frame, OFFERS_OFFSET + OFFER_WIDTH * slot, OFFER_WIDTH)
    seat_frame.append(ripe_trees & find_trees_in_range(x, y, radius))
    for other_slot in range(i64(SEATS)):
        offset = COGS_OFFSET + COG_WIDTH * other_slot
        if other_slot != slot and chebyshev_distance(frame[offset] - x, frame[offset + 1] - y) <= radius:
            seat_frame.append(other_slot)
            seat_frame.extend(frame, offset, 2)
            seat_frame.extend(frame, OFFERS_OFFSET + OFFER_WIDTH * other_slot, OFFER_WIDTH)


def _find_ripe_trees(frame: vec[i64]) -> i64:
    ripe_trees: i64 = 0
    for index in range(i64(TREE_COUNT)):
        if frame[TREES_OFFSET + index] == 0:
            ripe_trees |= 1 << index
    return ripe_trees


def _build_own_cog(own_cog: Cog) -> shapes.You:
    return {
        "cell": [own_cog.cell.x, own_cog.cell.y],
        "zone": own_cog.cell.zone,
        "farm_type": FRUITS[own_cog.farm],
        "craves": FRUITS[1 - own_cog.farm],
        "apples": own_cog.apples,
        "bananas": own_cog.bananas,
        "hunger": own_cog.hunger,
        "stamina": own_cog.stamina,
        "score": own_cog.score,
        "exhausted": own_cog.exhausted,
        "trades": own_cog.trades,
        "offer": _build_own_offer(own_cog),
        "last_order": _build_last_order(own_cog.order),
    }


def _build_own_offer(own_cog: Cog) -> shapes.OwnOffer | None:
    offer = own_cog.offer
    if offer is None:
        return None
    return {
        "give": _build_lot(offer.give, offer.give_n),
        "want": _build_lot(offer.want, offer.want_n),
        "unfunded": own_cog.unfunded,
        "posted_round": offer.posted_round,
    }


def _build_last_order(order: Order) -> shapes.LastOrder | None:
    if order is NO_ORDER:
        return None
    return {"job": JOBS[order.job], "stall": order.get_stall_name(), "eat": EAT_POLICIES[order.eat]}


def _build_neighbour(own_cog: Cog, cog: Cog) -> shapes.Neighbour:
    return {
        "slot": cog.slot,
        "alias": ALIASES[cog.slot],
        "cell": [cog.cell.x, cog.cell.y],
        "dist": own_cog.cell.distance_to(cog.cell),
        "offer": _build_standing_offer(cog),
        "mirrors_you": own_cog.offer is not None
        and cog.offer is not None
        and own_cog.offer.is_mirror_of(cog.offer),
    }


def _build_standing_offer(cog: Cog) -> shapes.StandingOffer | None:
    offer = cog.offer
    if offer is None:
        return None
    return {
        "give": _build_lot(offer.give, offer.give_n),
        "want": _build_lot(offer.want, offer.want_n),
        "unfunded": cog.unfunded,
    }


def _build_lot(fruit: i64, n: i64) -> shapes.Lot:
    return {"fruit": FRUITS[fruit], "n": n}


def _build_tape(world: World) -> list[shapes.Trade]:
    """Tape and history rows never change, and copying a dict is several times as fast as building it."""
    rows: list[shapes.Trade] = []
    for trade in world.trades[-TAPE_LENGTH:]:
        row = trade.cached_row
        if row is None:
            row = trade.cached_row = _build_tape_row(trade)
        rows.append(row.copy())
    return rows


def _build_tape_row(trade: Trade) -> shapes.Trade:
    return {
        "t": trade.tick,
        "a": ALIASES[trade.a],
        "b": ALIASES[trade.b],
        "give": FRUITS[trade.offer.give],
        "give_n": trade.offer.give_n,
        "want": FRUITS[trade.offer.want],
        "want_n": trade.offer.want_n,
        "rate_x100": trade.rate_x100,
    }


def _build_history(world: World, own_cog: Cog) -> list[shapes.HistoryRow]:
    rows: list[shapes.HistoryRow] = []
    before = Cog(own_cog.slot, own_cog.farm, own_cog.cell, 0)
    for snapshot in world.round_snapshots:
        after = snapshot.cogs[own_cog.slot]
        row = snapshot.cached_rows[own_cog.slot]
        if row is None:
            row = _build_history_row(len(rows) + 1, before, after, snapshot.rate_x100)
            snapshot.cached_rows[own_cog.slot] = row
        rows.append(row.copy())
        before = after
    return rows


def _build_history_row(round_number: i64, before: Cog, after: Cog, rate_x100: i64) -> shapes.HistoryRow:
    return {
        "round": round_number,
        "score": after.score - before.score,
        "hunger": after.hunger,
        "stamina": after.stamina,
        "trades": after.trades - before.trades,
        "harvested": after.harvested - before.harvested,
        "eaten": after.craved_eaten + after.own_eaten - before.craved_eaten - before.own_eaten,
        "crossings": after.crossings - before.crossings,
        "rate_x100": rate_x100,
    }
