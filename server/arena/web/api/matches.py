"""/api/matches"""

from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Request

from cogmatch.protocol.api.arena import CreatedMatch, MatchInfo, NewMatch, Page, SeatUrl
from cogmatch.protocol.errors import prefix_errors
from cogmatch.protocol.match.config import Config, read_config
from cogmatch.protocol.text.names import find_choice, find_game
from cogmatch.server.arena.node import Node
from cogmatch.server.arena.queries import match_reads, matches
from cogmatch.server.arena.services.lobby import build_socket_url
from cogmatch.server.arena.web.access import ADMIN_ONLY, CurrentNode, get_access_control
from cogmatch.server.arena.web.inputs import (
    BotFilter,
    Pagination,
    describe_body,
    make_not_found_error,
    read_body,
    validate_id,
)
from cogmatch.server.session.urls import build_seat_page_path

router = APIRouter(prefix="/matches", tags=["matches"])


@router.post("", dependencies=ADMIN_ONLY, openapi_extra=describe_body(NewMatch))
async def create_match(request: Request, node: CurrentNode) -> CreatedMatch:
    """Create an unrated match. A seat's URL is the credential for that seat."""
    body = await read_body(request, NewMatch)
    with prefix_errors("game"):
        game = find_game(body.game)
    if body.variant:
        with prefix_errors("variant"):
            find_choice("variant", body.variant, game.variants)
    with prefix_errors("config"):
        config = read_config(game, body.config, body.variant)
    live_match = await node.match_manager.open_match(config)
    assert live_match is not None
    base_url, match_id = get_access_control(request).get_base_url(request), live_match.id
    spectator_token = quote(config.spectator_token, safe="")
    return CreatedMatch(
        id=match_id,
        seats=[build_seat_urls(base_url, match_id, config, slot) for slot in range(config.seats)],
        spectator_url=f"{base_url}/matches/{match_id}/client/global?token={spectator_token}",
    )


@router.get("")
async def list_matches(
    node: CurrentNode,
    pagination: Pagination,
    status: match_reads.StatusFilter | None = None,
    game: str | None = None,
    tournament: str | None = None,
    bot: BotFilter = None,
) -> Page[MatchInfo]:
    """Newest first: by `finished_at` if the filters exclude live matches, else by `created_at`.

    `live` means waiting or running."""
    with prefix_errors("game"):
        game_name = find_game(game).name if game else None
    pool = validate_id("tournament", tournament) if tournament else None
    page = await node.store.run_query(match_reads.list_matches, pagination, status, game_name, pool, bot)
    page.items = [_apply_live_status(node, info) for info in page.items]
    return page


@router.get("/{match}")
async def get_match(node: CurrentNode, match: str) -> MatchInfo:
    for info in await node.store.run_query(match_reads.get_matches, [validate_id("match", match)]):
        return _apply_live_status(node, info)
    raise make_not_found_error("match")


@router.delete("/{match}", dependencies=ADMIN_ONLY)
async def void_match(node: CurrentNode, match: str) -> MatchInfo:
    """Void a live match. A tournament's match is then played again."""
    await node.store.commit_change(matches.void_match, validate_id("match", match))
    if (info := await get_match(node, match)).status != "void":
        raise HTTPException(409, "this match has finished")
    node.match_manager.abort_matches([match])
    return info


def build_seat_urls(base_url: str, match_id: str, config: Config, slot: int) -> SeatUrl:
    return SeatUrl(
        slot=slot,
        url=build_socket_url(base_url, matches.build_seat_path(match_id, config, slot)),
        browser_url=f"{base_url}/matches/{match_id}{build_seat_page_path(config, slot)}",
    )


def _apply_live_status(node: Node, info: MatchInfo) -> MatchInfo:
    """Correct `status`: a match's start is not stored until its turns are persisted."""
    if info.status == "waiting" and (live_match := node.match_manager.live.get(info.id)):
        info.status = live_match.status
    return info
