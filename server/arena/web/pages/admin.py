"""/admin. Its forms call the API with the admin's browser session."""

from fastapi import APIRouter, Request, Response

from cogmatch.server.arena.queries import competition_reads
from cogmatch.server.arena.queries.paging import MAX_PAGE_SIZE, PageRequest
from cogmatch.server.arena.web.access import LOAD_SESSION, CurrentNode, get_access_control
from cogmatch.server.arena.web.api.competitions import find_competition, get_competition, list_competitions
from cogmatch.server.arena.web.pages.rendering import PageRoute
from cogmatch.server.arena.web.pages.sign_in import render_private_page, render_sign_in_page

LARGEST_PAGE = PageRequest(limit=MAX_PAGE_SIZE)

router = APIRouter(route_class=PageRoute, dependencies=[LOAD_SESSION])


@router.get("/admin")
async def show_admin_page(request: Request, node: CurrentNode, competition: str | None = None) -> Response:
    """`competition` defaults to the newest."""
    if not get_access_control(request).is_admin(request):
        return await render_sign_in_page(request, is_admin=True)
    if not (competitions := (await list_competitions(node, LARGEST_PAGE)).items):
        return await render_private_page(request, "admin.html", competition=None)
    found = await find_competition(node, competition or competitions[0].id)
    return await render_private_page(
        request,
        "admin.html",
        competitions=competitions,
        competition=await get_competition(node, found),
        now=node.competitions.clock(),
        teams=list((await node.store.run_query(competition_reads.list_teams, found.id)).values()),
        actions=await node.store.run_query(
            competition_reads.list_actions, found.id, LARGEST_PAGE, is_admin=True
        ),
    )
