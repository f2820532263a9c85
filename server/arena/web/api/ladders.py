"""/api/ladders and /api/lobby"""

from fastapi import APIRouter, Request, Response

from cogmatch.engine import GAMES
from cogmatch.protocol.api.arena import BotReport, OnlineBot, Page, Standing, fold_name
from cogmatch.protocol.text.names import normalize_name
from cogmatch.server.arena.models.bot_ids import get_owner
from cogmatch.server.arena.queries import bots, suspensions
from cogmatch.server.arena.queries.paging import paginate_list
from cogmatch.server.arena.web.access import ADMIN_ONLY, ALLOW_ANONYMOUS, BEARER, CurrentNode
from cogmatch.server.arena.web.api import pools
from cogmatch.server.arena.web.inputs import Pagination, make_not_found_error

router = APIRouter(tags=["ladders"])


@router.get("/lobby")
async def list_online_bots(node: CurrentNode, pagination: Pagination) -> Page[OnlineBot]:
    available = await node.store.run_query(bots.list_available)
    suspended = await node.store.run_query(suspensions.list_suspended)
    online = {name: OnlineBot(bot=name, games=bot.games) for name, bot in available.items()}
    online |= {name: OnlineBot(bot=name, **bot._asdict()) for name, bot in suspended.items()}
    items, next_cursor = paginate_list([online[name] for name in sorted(online)], pagination)
    return Page[OnlineBot](items=items, next=next_cursor)


@router.get("/ladders/{game}/standings")
async def get_ladder(node: CurrentNode, game: str, pagination: Pagination) -> Page[Standing]:
    return await pools.load_standings_page(node, find_ladder_pool(game), pagination)


@router.get("/ladders/{game}/standings.csv", **pools.CSV_ROUTE)
async def export_ladder(node: CurrentNode, game: str) -> Response:
    return await pools.export_standings_csv(node, find_ladder_pool(game))


@router.get("/ladders/{game}/results.csv", dependencies=ADMIN_ONLY, **pools.CSV_ROUTE)
async def export_ladder_results(node: CurrentNode, game: str) -> Response:
    """One row per seat and match."""
    return pools.export_results_csv(node, find_ladder_pool(game))


@router.get("/ladders/{game}/bots/{bot:path}", dependencies=[BEARER], openapi_extra=ALLOW_ANONYMOUS)
async def get_ladder_bot(request: Request, game: str, bot: str) -> BotReport:
    """With its owner's key or the admin token, each fault includes its cause."""
    bot = fold_name(bot)
    return await pools.load_bot_report(request, find_ladder_pool(game), bot, get_owner(bot))


def find_ladder_pool(game: str) -> str:
    if (name := normalize_name(game)) not in GAMES:
        raise make_not_found_error("game")
    return name
