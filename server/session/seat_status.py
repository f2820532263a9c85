"""The `status` message, which a seat receives after it sends `subscribe`."""

import math
from typing import Any

from cogmatch.server.match.machine import Phase
from cogmatch.server.session.session import MatchSession

HEARTBEAT_SECONDS = 1.0


def build_status(session: MatchSession, slot: int, match_id: str) -> dict[str, Any]:
    """Return a `messages.Status`. Outside the lobby, it reveals nothing about any seat but `slot`."""
    match = session.match
    held_order = match.seats[slot].order
    played = [orders[slot] for orders in match.turns[: session.published_turn_count]]
    seconds_left = match.get_phase_deadline() - session.now()
    lobby = None
    if match.phase is Phase.LOBBY:
        missing = [index for index, seat in enumerate(match.seats) if not seat.is_ready]
        lobby = {"missing": missing, "needed": match.count_needed_seats()}
    return {
        "type": "status",
        "match_id": match_id,
        "turn": match.turn,
        "is_open": match.is_open,
        "deadline_ms": None if seconds_left == math.inf else max(0, round(seconds_left * 1000)),
        "lobby": lobby,
        "order": held_order["order"] if held_order else None,
        "last_played": {"turn": len(played), **played[-1]} if played else None,
        "fallback_count": sum(entry["source"] == "fallback" for entry in played),
    }
