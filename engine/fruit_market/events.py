"""Builds the events that replays and spectators receive."""

from mypy_extensions import i64

from cogmatch.engine.fruit_market.board import FRUITS, Tree
from cogmatch.engine.fruit_market.orders import EAT_POLICIES, JOBS, Offer
from cogmatch.engine.fruit_market.world import Cog, Trade, World
from cogmatch.engine.game import Event


def build_order(world: World, cog: Cog) -> Event:
    order = cog.order
    return {
        "k": "order",
        "t": world.tick,
        "seat": cog.slot,
        "round": world.get_round_number(),
        "job": JOBS[order.job],
        "fr": FRUITS[order.fruit],
        "stall": order.get_stall_name(),
        "eat": EAT_POLICIES[order.eat],
        "offer": None if order.offer is None else _encode_terms(order.offer),
        "say": order.say,
    }


def build_harvest(world: World, cog: Cog, tree: Tree, count: i64) -> Event:
    fruit = FRUITS[tree.fruit]
    return {
        "k": "harvest",
        "t": world.tick,
        "seat": cog.slot,
        "fr": fruit,
        "n": count,
        "x": tree.x,
        "y": tree.y,
    }


def build_spill(world: World, cog: Cog, tree: Tree, lost_count: i64) -> Event:
    return {"k": "spill", "t": world.tick, "seat": cog.slot, "fr": FRUITS[tree.fruit], "lost": lost_count}


def build_cross(world: World, cog: Cog) -> Event:
    cell = cog.cell
    return {"k": "cross", "t": world.tick, "seat": cog.slot, "x": cell.x, "y": cell.y, "stamina": cog.stamina}


def build_offer(world: World, cog: Cog, offer: Offer) -> Event:
    return {"k": "offer", "t": world.tick, "seat": cog.slot, **_encode_terms(offer), "clamped": offer.clamped}


def build_unfunded(world: World, cog: Cog, reason: str) -> Event:
    return {"k": "unfunded", "t": world.tick, "seat": cog.slot, "reason": reason}


def build_trade(world: World, trade: Trade) -> Event:
    cell = world.cogs[trade.a].cell
    return {
        "k": "trade",
        "t": world.tick,
        "a": trade.a,
        "b": trade.b,
        "aGive": FRUITS[trade.offer.give],
        "aGiveN": trade.offer.give_n,
        "bGive": FRUITS[trade.offer.want],
        "bGiveN": trade.offer.want_n,
        "applesPerBanana": trade.rate_x100,
        "x": cell.x,
        "y": cell.y,
        "dist": cell.distance_to(world.cogs[trade.b].cell),
    }


def build_eat(world: World, cog: Cog, fruit: i64, points: i64) -> Event:
    return {
        "k": "eat",
        "t": world.tick,
        "seat": cog.slot,
        "fr": FRUITS[fruit],
        "craved": fruit != cog.farm,
        "hunger": cog.hunger,
        "points": points,
    }


def build_seat_event(kind: str, world: World, cog: Cog) -> Event:
    """Return an event whose only field is its seat: `withdraw`, `starve` or `exhausted`."""
    return {"k": kind, "t": world.tick, "seat": cog.slot}


def build_round(world: World) -> Event:
    return {
        "k": "round",
        "t": world.tick,
        "round": len(world.round_snapshots),
        "scores": [cog.score for cog in world.cogs],
        "hunger": [cog.hunger for cog in world.cogs],
        "stamina": [cog.stamina for cog in world.cogs],
        "trades": sum(cog.trades for cog in world.cogs),
        "volume": sum(cog.volume for cog in world.cogs),
        "rateX100": world.get_last_rate_x100(),
    }


def build_closing_events(world: World, reason: str, ending: str) -> list[Event]:
    tick = max(world.tick - 1, 0)
    scores = [cog.score for cog in world.cogs]
    end: Event = {"k": "end", "t": tick, "reason": reason, "ending": ending, "scores": scores}
    return [{"k": "famine", "t": tick}, end] if ending == "famine" else [end]


def _encode_terms(offer: Offer) -> Event:
    return {
        "give": FRUITS[offer.give],
        "giveN": offer.give_n,
        "want": FRUITS[offer.want],
        "wantN": offer.want_n,
    }
