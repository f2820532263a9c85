"""Handlers that ladders and tournaments share. A pool is a game's name or a tournament's id."""

import asyncio
from typing import Any

from fastapi import Request, Response
from starlette.responses import StreamingResponse

from cogmatch.protocol.api.arena import BotReport, Page, Standing
from cogmatch.server.arena.node import Node
from cogmatch.server.arena.queries.paging import PageRequest, paginate_list
from cogmatch.server.arena.tournaments.export import format_standings_csv, stream_results_csv
from cogmatch.server.arena.web.access import PRIVATE_HEADERS, get_access_control
from cogmatch.server.arena.web.inputs import make_not_found_error

CSV_MEDIA_TYPE = "text/csv"
CSV_ROUTE: dict[str, Any] = {
    # With a CSV response class, FastAPI would document the error responses as CSV too.
    "response_class": Response,
    "responses": {200: {"content": {CSV_MEDIA_TYPE: {"schema": {"type": "string"}}}}},
}


async def load_standings(node: Node, pool: str) -> list[Standing]:
    return await asyncio.to_thread(node.standings_cache.get_standings, pool)


async def load_standings_page(node: Node, pool: str, pagination: PageRequest) -> Page[Standing]:
    items, next_cursor = paginate_list(await load_standings(node, pool), pagination)
    return Page[Standing](items=items, next=next_cursor)


async def export_standings_csv(node: Node, pool: str) -> Response:
    content = await asyncio.to_thread(format_standings_csv, await load_standings(node, pool))
    return Response(content, media_type=CSV_MEDIA_TYPE)


def export_results_csv(node: Node, pool: str) -> Response:
    return StreamingResponse(
        stream_results_csv(node.store, pool), headers=PRIVATE_HEADERS, media_type=CSV_MEDIA_TYPE
    )


async def load_bot_report(request: Request, pool: str, bot: str, owner: str | None) -> BotReport:
    """The faults' causes are included only for the admin and for a key of `owner`."""
    access = get_access_control(request)
    key_owner = await access.find_key_owner(request)
    with_causes = access.is_admin(request) or bool(key_owner and key_owner.owner == owner)
    if report := await asyncio.to_thread(access.node.standings_cache.get_bot_report, pool, bot, with_causes):
        return report
    raise make_not_found_error("bot in these standings")
