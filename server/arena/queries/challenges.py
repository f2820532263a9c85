"""Queries on challenges: the unrated matches that owners start."""

import time

from sqlalchemy import Connection, func, insert, select

from cogmatch.protocol.api.arena import Page
from cogmatch.protocol.api.teams import Challenge
from cogmatch.server.arena.models.lineup import Participant
from cogmatch.server.arena.models.quota import QUOTA_WINDOW_SECONDS, QuotaError
from cogmatch.server.arena.queries import match_reads
from cogmatch.server.arena.queries.matches import IS_LIVE
from cogmatch.server.arena.queries.paging import PageRequest, paginate_query
from cogmatch.server.arena.store.tables import challenges, matches

MAX_LIVE_PER_OWNER = 2
LIVE_RETRY_SECONDS = 5


def add_challenge(connection: Connection, match_id: str, owner: str, hourly_limit: int) -> None:
    """Raise QuotaError if `owner` is at a limit. Call it in the transaction that inserts the match."""
    now, times = time.time(), _list_recent_times(connection, owner)
    if len(times) >= hourly_limit:
        retry_seconds = times[-hourly_limit] + QUOTA_WINDOW_SECONDS - now
        raise QuotaError(f"{hourly_limit} challenges per hour", retry_seconds)
    query = select(func.count()).join_from(matches, challenges, challenges.c.match == matches.c.id)
    live_count = connection.execute(query.where(IS_LIVE, challenges.c.owner == owner)).scalar_one()
    if live_count >= MAX_LIVE_PER_OWNER:
        raise QuotaError(f"{MAX_LIVE_PER_OWNER} challenges at once", LIVE_RETRY_SECONDS)
    connection.execute(insert(challenges).values(match=match_id, owner=owner, created_at=now))


def count_recent(connection: Connection, owner: str) -> int:
    return len(_list_recent_times(connection, owner))


def list_challenges(
    connection: Connection, owner: str | None, page_request: PageRequest, game: str | None = None
) -> Page[Challenge]:
    """Return the challenges of `owner`, or of all owners if it is None, newest first."""
    query = select(challenges, matches.c.lineup).join(matches, matches.c.id == challenges.c.match)
    if owner is not None:
        query = query.where(challenges.c.owner == owner)
    if game is not None:
        query = query.where(matches.c.game == game)
    rows, next_cursor = paginate_query(connection, query, challenges.c.serial, page_request)
    infos = match_reads.get_matches(connection, [row.match for row in rows])
    items = [
        Challenge(match=info, bots=[Participant(*fields).name for fields in row.lineup])
        for row, info in zip(rows, infos, strict=True)
    ]
    return Page[Challenge](items=items, next=next_cursor)


def _list_recent_times(connection: Connection, owner: str) -> list[float]:
    created_at = challenges.c.created_at
    query = select(created_at).where(
        challenges.c.owner == owner, created_at > time.time() - QUOTA_WINDOW_SECONDS
    )
    return list(connection.scalars(query.order_by(created_at)))
