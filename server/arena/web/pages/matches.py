"""/matches"""

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from cogmatch.server.arena.queries import match_reads, matches
from cogmatch.server.arena.web.access import CurrentNode
from cogmatch.server.arena.web.api.matches import get_match, list_matches
from cogmatch.server.arena.web.inputs import BotFilter, Pagination
from cogmatch.server.arena.web.pages.rendering import HEADERS, PageRoute, render_page

LIVE_STATUSES = ("waiting", "running")

router = APIRouter(prefix="/matches", route_class=PageRoute)


@router.get("")
async def show_matches(
    request: Request,
    node: CurrentNode,
    pagination: Pagination,
    status: match_reads.StatusFilter | None = None,
    game: str | None = None,
    tournament: str | None = None,
    bot: BotFilter = None,
) -> Response:
    page = await list_matches(node, pagination, status, game, tournament, bot)
    can_change = pagination.cursor is None or any(match.status in LIVE_STATUSES for match in page.items)
    return await render_page(
        request,
        "matches.html",
        live=can_change,
        page=page,
        by_finish=match_reads.is_sorted_by_finish(status, bot),
    )


@router.get("/{match}")
async def redirect_to_viewer(node: CurrentNode, match: str) -> Response:
    """A match's permanent URL. Redirects to its replay, or to the node that is playing it."""
    info = await get_match(node, match)
    if info.results:
        return RedirectResponse(f"{match}/client/replay", headers=HEADERS)
    if info.status == "void":
        raise HTTPException(410, "this match is void: it was aborted, so it has no result and no replay")
    stored = await node.store.run_query(matches.load_match, match)
    node_prefix = (
        f"{stored.node_url}/matches/" if stored and stored.node != node.id and stored.node_url else ""
    )
    return RedirectResponse(f"{node_prefix}{match}/client/global", headers=HEADERS)
