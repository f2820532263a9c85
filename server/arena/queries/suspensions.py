"""Queries on remote bots that are connected to a lobby but suspended."""

import time
from typing import NamedTuple

from sqlalchemy import Connection, select

from cogmatch.protocol.api.arena import Suspension
from cogmatch.server.arena.models.bot_ids import matches_bot_id
from cogmatch.server.arena.models.strikes import MAX_STRIKES, Strikes
from cogmatch.server.arena.queries.bots import SUSPENSION_SECONDS
from cogmatch.server.arena.store.tables import bots

REASON = f"it hung or failed to connect in {MAX_STRIKES} consecutive matches"
SELECT_WITH_STRIKES = (
    select(*bots.c["id", "games", "strikes", "last_strike_at"])
    .where(bots.c.node.is_not(None), bots.c.strikes > 0)
    .order_by(bots.c.connected_at)
)


class SuspendedBot(NamedTuple):
    games: list[str]
    suspension: Suspension


def list_suspended(connection: Connection) -> dict[str, SuspendedBot]:
    """Return the suspended bots by id, in order of connection."""
    since = time.time() - SUSPENSION_SECONDS
    return {
        row.id: SuspendedBot(
            row.games, Suspension(reason=REASON, until=row.last_strike_at + SUSPENSION_SECONDS)
        )
        for row in connection.execute(SELECT_WITH_STRIKES)
        if Strikes(row.strikes, row.last_strike_at).is_suspended(since)
    }


def find_suspension(requested_id: str, game: str, suspended: dict[str, SuspendedBot]) -> Suspension | None:
    for bot_id, bot in reversed(suspended.items()):
        if matches_bot_id(requested_id, bot_id) and game in bot.games:
            return bot.suspension
    return None
