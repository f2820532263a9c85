"""/, /join and /docs"""

import asyncio
import shlex
import sys

from fastapi import APIRouter, Request, Response

from cogmatch.engine import GAMES
from cogmatch.server.arena.queries.paging import PageRequest
from cogmatch.server.arena.web.access import CurrentNode, get_access_control
from cogmatch.server.arena.web.api.competitions import find_competition, list_competitions
from cogmatch.server.arena.web.api.ladders import list_online_bots
from cogmatch.server.arena.web.api.matches import list_matches
from cogmatch.server.arena.web.api.tournaments import list_tournaments
from cogmatch.server.arena.web.pages.leaderboard import load_leaderboard
from cogmatch.server.arena.web.pages.rendering import CONTENT_SECURITY_POLICY, PageRoute, render_page

PREVIEW = PageRequest(limit=5)

router = APIRouter(route_class=PageRoute)


@router.get("/")
async def show_home(request: Request, node: CurrentNode) -> Response:
    competitions = await list_competitions(node, PREVIEW)
    final_standings = {
        info.id: await asyncio.to_thread(
            node.competitions.compute_standings, await find_competition(node, info.id)
        )
        for info in competitions.items
        if info.final and info.phase == "finished"
    }
    return await render_page(
        request,
        "home.html",
        live=True,
        competitions=competitions,
        final_standings=final_standings,
        now=node.competitions.clock(),
        ladders={game: await load_leaderboard(node, game, f"ladders/{game}", PREVIEW) for game in GAMES},
        live_matches=await list_matches(node, PREVIEW, "live"),
        finished_matches=await list_matches(node, PREVIEW, "finished"),
        tournaments=await list_tournaments(node, PREVIEW),
        online=(await list_online_bots(node, PageRequest(limit=sys.maxsize))).items,
        url=get_access_control(request).get_base_url(request),
        has_ladder=bool(node.settings.ladder_rate),
    )


@router.get("/join")
async def show_join_page(request: Request, node: CurrentNode) -> Response:
    url = shlex.quote(get_access_control(request).get_base_url(request))
    return await render_page(
        request,
        "join.html",
        url=url,
        open_registration=node.settings.open_registration,
        takes_uploads=node.submissions is not None,
        has_ladder=bool(node.settings.ladder_rate),
    )


@router.get("/docs")
async def show_api_docs(request: Request) -> Response:
    """Swagger UI. FastAPI's own page has an inline script, and links that break under a proxy's prefix."""
    page = await render_page(request, "docs.html")
    page.headers["Content-Security-Policy"] = CONTENT_SECURITY_POLICY.replace(
        "img-src 'self'", "img-src 'self' data:"
    )
    return page
