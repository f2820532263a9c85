"""/ladders"""

from fastapi import APIRouter, Request, Response

from cogmatch.engine import GAMES
from cogmatch.protocol.api.arena import fold_name
from cogmatch.server.arena.queries import suspensions
from cogmatch.server.arena.web.access import CurrentNode
from cogmatch.server.arena.web.api.ladders import find_ladder_pool
from cogmatch.server.arena.web.inputs import Pagination
from cogmatch.server.arena.web.pages.bots import render_bot_page
from cogmatch.server.arena.web.pages.leaderboard import load_leaderboard
from cogmatch.server.arena.web.pages.rendering import PageRoute, render_page

router = APIRouter(prefix="/ladders", route_class=PageRoute)


@router.get("/{game}")
async def show_ladder(request: Request, node: CurrentNode, game: str, pagination: Pagination) -> Response:
    pool = find_ladder_pool(game)
    board = await load_leaderboard(node, pool, f"ladders/{pool}", pagination)
    return await render_page(request, "ladder.html", live=True, game=GAMES[pool], board=board)


@router.get("/{game}/bot")
async def show_ladder_bot(
    request: Request, node: CurrentNode, game: str, name: str, pagination: Pagination
) -> Response:
    pool = find_ladder_pool(game)
    bot = fold_name(name)
    suspension = suspensions.find_suspension(
        bot, pool, await node.store.run_query(suspensions.list_suspended)
    )
    context = {
        "suspension": suspension,
        "pool_url": f"ladders/{pool}",
        "pool_name": f"{GAMES[pool].title} ladder",
        "game": GAMES[pool],
    }
    return await render_bot_page(
        request, pool, bot, pagination, live=True, match_filter={"game": pool}, **context
    )
