"""/tournaments"""

from fastapi import APIRouter, Request, Response

from cogmatch.engine import GAMES
from cogmatch.server.arena.queries.paging import PageRequest
from cogmatch.server.arena.web.access import CurrentNode
from cogmatch.server.arena.web.api.matches import list_matches
from cogmatch.server.arena.web.api.tournaments import get_tournament, list_tournaments
from cogmatch.server.arena.web.inputs import Pagination
from cogmatch.server.arena.web.pages.bots import render_bot_page
from cogmatch.server.arena.web.pages.leaderboard import load_leaderboard
from cogmatch.server.arena.web.pages.rendering import PageRoute, render_page

RECENT_MATCHES = PageRequest(limit=10)

router = APIRouter(prefix="/tournaments", route_class=PageRoute)


@router.get("")
async def show_tournaments(request: Request, node: CurrentNode, pagination: Pagination) -> Response:
    page = await list_tournaments(node, pagination)
    can_change = pagination.cursor is None or any(info.is_unfinished for info in page.items)
    return await render_page(request, "tournaments.html", live=can_change, page=page)


@router.get("/{tournament}")
async def show_tournament(
    request: Request, node: CurrentNode, tournament: str, pagination: Pagination
) -> Response:
    # The status is read first, so a page that stops refreshing has the final standings.
    info = await get_tournament(node, tournament)
    return await render_page(
        request,
        "tournament.html",
        live=info.is_unfinished,
        tournament=info,
        board=await load_leaderboard(node, info.id, f"tournaments/{info.id}", pagination),
        recent=await list_matches(node, RECENT_MATCHES, tournament=info.id),
    )


@router.get("/{tournament}/bot")
async def show_entrant(
    request: Request, node: CurrentNode, tournament: str, name: str, pagination: Pagination
) -> Response:
    info = await get_tournament(node, tournament)
    context: dict[str, object] = {
        "pool_url": f"tournaments/{info.id}",
        "pool_name": info.name,
        "game": GAMES[info.game],
        "suspension": info.suspended.get(name),
    }
    return await render_bot_page(
        request,
        info.id,
        name,
        pagination,
        live=info.is_unfinished,
        match_filter={"tournament": info.id},
        **context,
    )
