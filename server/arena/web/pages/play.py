"""/play: a visitor starts an unrated match."""

from fastapi import APIRouter, Request, Response

from cogmatch.engine import GAMES
from cogmatch.protocol.text.names import find_game
from cogmatch.server.arena.web.access import CurrentNode
from cogmatch.server.arena.web.api.teams import require_visitor_matches
from cogmatch.server.arena.web.pages.opponents import describe_seat_choices
from cogmatch.server.arena.web.pages.rendering import PageRoute
from cogmatch.server.arena.web.pages.sign_in import render_private_page

router = APIRouter(route_class=PageRoute)


@router.get("/play")
async def show_play_page(request: Request, node: CurrentNode, game: str | None = None) -> Response:
    require_visitor_matches(node)
    shown_game = find_game(game or next(iter(GAMES)))
    choices = await describe_seat_choices(node, shown_game, None)
    turn_seconds = node.settings.visitors.turn_seconds
    return await render_private_page(
        request, "play.html", game=shown_game, turn_seconds=turn_seconds, **choices
    )
