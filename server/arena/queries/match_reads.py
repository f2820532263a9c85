"""Queries on the public fields of matches."""

from collections.abc import Sequence
from typing import Any, Literal

from sqlalchemy import Connection, Row, exists, select

from cogmatch.engine import GAMES
from cogmatch.protocol.api.arena import MatchInfo, Page, fold_name
from cogmatch.server.arena.queries.matches import IS_LIVE
from cogmatch.server.arena.queries.paging import PageRequest, paginate_query
from cogmatch.server.arena.store.tables import match_players, matches

StatusFilter = Literal["live", "finished", "void"]
SELECT_PUBLIC = select(
    *matches.c["serial", "id", "game", "variant", "status", "pool", "created_at", "finished_at", "results"]
)


def get_matches(connection: Connection, match_ids: Sequence[str]) -> list[MatchInfo]:
    found = {
        row.id: _build_match_info(row)
        for row in connection.execute(SELECT_PUBLIC.where(matches.c.id.in_(match_ids)))
    }
    return [found[match_id] for match_id in match_ids if match_id in found]


def is_sorted_by_finish(status: StatusFilter | None, bot: str | None) -> bool:
    """Whether `list_matches` sorts by `finished_at` with these filters. Otherwise it sorts by creation."""
    return bool(bot) or status in ("finished", "void")


def list_matches(
    connection: Connection,
    page_request: PageRequest,
    status: StatusFilter | None = None,
    game: str | None = None,
    pool: str | None = None,
    bot: str | None = None,
) -> Page[MatchInfo]:
    """Return matches, newest first. `bot` selects only finished rated ones, as live line-ups are secret."""
    query, finished_at = SELECT_PUBLIC, matches.c.finished_at
    if status:
        query = query.where(IS_LIVE if status == "live" else matches.c.status == status)
    if game:
        query = query.where(matches.c.game == game)
    if pool:
        query = query.where(matches.c.pool == pool)
    if bot:
        query = query.join(match_players, match_players.c.match == matches.c.id)
        query = query.where(match_players.c.bot == _resolve_bot_name(connection, bot))
        finished_at = match_players.c.finished_at
    if is_sorted_by_finish(status, bot):
        query = query.order_by(finished_at.desc())
        if (cursor := page_request.cursor) is not None:
            start = connection.scalar(select(matches.c.finished_at).where(matches.c.serial == cursor)) or 0
            query = query.where(finished_at <= start, (finished_at < start) | (matches.c.serial <= cursor))
            page_request = page_request._replace(cursor=None)
    rows, next_cursor = paginate_query(connection, query, matches.c.serial, page_request)
    return Page[MatchInfo](items=list(map(_build_match_info, rows)), next=next_cursor)


def _resolve_bot_name(connection: Connection, bot: str) -> str:
    """A tournament's entrant may have any name, but a remote bot's name is folded."""
    is_known = connection.scalar(select(exists().where(match_players.c.bot == bot)))
    return bot if is_known else fold_name(bot)


def _build_match_info(row: Row[*tuple[Any, ...]]) -> MatchInfo:
    fields = {name: value for name, value in row._asdict().items() if name not in ("serial", "pool")}
    ladder = row.pool in GAMES
    return MatchInfo(**fields, ladder=ladder, tournament=None if ladder else row.pool)
