"""/competitions"""

import asyncio

from fastapi import APIRouter, Request, Response

from cogmatch.engine import GAMES
from cogmatch.server.arena.queries import competition_reads
from cogmatch.server.arena.queries.paging import PageRequest
from cogmatch.server.arena.web.access import CurrentNode
from cogmatch.server.arena.web.api.competitions import PathCompetition, get_competition, list_competitions
from cogmatch.server.arena.web.api.matches import list_matches
from cogmatch.server.arena.web.api.tournaments import get_tournament
from cogmatch.server.arena.web.inputs import Pagination
from cogmatch.server.arena.web.pages.rendering import PageRoute, render_page

RECENT_MATCHES = PageRequest(limit=10)
RECENT_ACTIONS = PageRequest(limit=200)

router = APIRouter(prefix="/competitions", route_class=PageRoute)


@router.get("")
async def show_competitions(request: Request, node: CurrentNode, pagination: Pagination) -> Response:
    page, now = await list_competitions(node, pagination), node.competitions.clock()
    return await render_page(request, "competitions.html", live=True, page=page, now=now)


@router.get("/{competition}")
async def show_competition(request: Request, node: CurrentNode, found: PathCompetition) -> Response:
    # The phase is read first, so a page that shows "finished" has the final standings.
    info = await get_competition(node, found)
    game = info.game if info.game in GAMES and not info.final else None
    return await render_page(
        request,
        "competition.html",
        live=True,
        competition=info,
        now=node.competitions.clock(),
        final=info.final and await get_tournament(node, info.final),
        pool_url=f"tournaments/{info.final}" if info.final else f"ladders/{info.game}",
        rows=await asyncio.to_thread(node.competitions.compute_standings, found),
        actions=await node.store.run_query(
            competition_reads.list_actions, found.id, RECENT_ACTIONS, is_admin=False
        ),
        recent=await list_matches(node, RECENT_MATCHES, "finished", game, info.final),
    )
