"""A bot's page, for ladders and tournaments alike."""

from typing import Any

from fastapi import Request, Response

from cogmatch.server.arena.queries.paging import PageRequest, paginate_list
from cogmatch.server.arena.web.api.pools import load_bot_report
from cogmatch.server.arena.web.pages.rendering import render_page


async def render_bot_page(
    request: Request, pool: str, name: str, pagination: PageRequest, **context: Any
) -> Response:
    """`name` is a query parameter, because a browser removes a `..` path segment even when it is escaped."""
    report = await load_bot_report(request, pool, name, owner=None)
    by_frequency = sorted(report.by_companion, key=lambda bot: -report.by_companion[bot].distinct)
    co_players, next_cursor = paginate_list(by_frequency, pagination)
    by_co_player = {bot: report.by_companion[bot] for bot in co_players}
    return await render_page(
        request, "bot.html", report=report, by_co_player=by_co_player, next_cursor=next_cursor, **context
    )
