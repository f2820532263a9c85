"""/api/challenges, /api/visitor-matches and /api/reports"""

import asyncio

from fastapi import APIRouter, HTTPException, Request

from cogmatch.protocol.api.arena import Page
from cogmatch.protocol.api.teams import Challenge, NewChallenge, NewVisitorMatch, SeatReport, VisitorMatch
from cogmatch.server.arena.models.lineup import get_sources
from cogmatch.server.arena.node import Node
from cogmatch.server.arena.queries import challenges, matches
from cogmatch.server.arena.services.seat_reports import build_seat_report, list_owned_slots
from cogmatch.server.arena.web.access import (
    BEARER,
    CurrentKeyOwner,
    CurrentNode,
    VisibleOwner,
    get_access_control,
)
from cogmatch.server.arena.web.api.matches import build_seat_urls, get_match
from cogmatch.server.arena.web.inputs import (
    Pagination,
    describe_body,
    make_not_found_error,
    read_body,
    validate_id,
)

MAX_REQUEST_BYTES = 16 * 1024

router = APIRouter(tags=["teams"])


@router.post("/challenges", dependencies=[BEARER], openapi_extra=describe_body(NewChallenge))
async def create_challenge(request: Request, node: CurrentNode, key_owner: CurrentKeyOwner) -> Challenge:
    """Start an unrated match against baselines, other owners' active bots or your own versions."""
    if not node.settings.challenges_per_hour:
        raise HTTPException(403, "this arena allows no challenges; its host sets --challenges-per-hour")
    body = await read_body(request, NewChallenge, MAX_REQUEST_BYTES)
    live_match = await node.unrated_matches.start_challenge(key_owner.owner, body)
    names = [participant.name for participant in live_match.lineup]
    return Challenge(match=await get_match(node, live_match.id), bots=names)


@router.get("/challenges", dependencies=[BEARER])
async def list_challenges(node: CurrentNode, owner: VisibleOwner, pagination: Pagination) -> Page[Challenge]:
    """The challenges that you started, newest first."""
    return await node.store.run_query(challenges.list_challenges, owner, pagination)


@router.post("/visitor-matches", openapi_extra=describe_body(NewVisitorMatch))
async def create_visitor_match(request: Request, node: CurrentNode) -> VisitorMatch:
    """Start an unrated match with seats for people. It needs no key, if the host allows it."""
    require_visitor_matches(node)
    access, body = get_access_control(request), await read_body(request, NewVisitorMatch, MAX_REQUEST_BYTES)
    live_match = await node.unrated_matches.start_visitor_match(
        body, lambda: access.limit_visitor_match(request)
    )
    config, base_url = live_match.session.match.config, access.get_base_url(request)
    slots = get_sources(live_match.lineup, "person")
    by_name = sorted(slots, key=lambda slot: live_match.lineup[slot].name)
    return VisitorMatch(
        id=live_match.id,
        seats=[build_seat_urls(base_url, live_match.id, config, slot) for slot in by_name],
        connect_timeout_seconds=config.hosting.player_connect_timeout_seconds,
    )


@router.get("/reports/{match}", dependencies=[BEARER])
async def list_seat_reports(node: CurrentNode, owner: VisibleOwner, match: str) -> list[SeatReport]:
    """Why each of your seats in a finished match scored what it did."""
    stored, slots = await load_owned_seats(node, match, owner)
    return [await asyncio.to_thread(build_seat_report, node.store, stored, slot) for slot in slots]


async def load_owned_seats(
    node: Node, match_id: str, owner: str | None
) -> tuple[matches.StoredMatch, list[int]]:
    await node.match_manager.wait_for_outputs(validate_id("match", match_id))
    if not (stored := await node.store.run_query(matches.load_match, match_id)):
        raise make_not_found_error("match")
    # This is checked first, because the line-up of a live match is secret from its own bots too.
    if stored.snapshot.results is None:
        raise HTTPException(409, f"this match {'is void' if stored.status == 'void' else 'has not finished'}")
    if not (slots := list_owned_slots(stored, owner)):
        raise make_not_found_error("match of your bots")
    return stored, slots


def require_visitor_matches(node: Node) -> None:
    if not node.settings.visitors.max_matches:
        raise HTTPException(403, "this arena allows no visitors' matches; its host sets --visitor-matches")
