"""/team: an owner's private pages. Their forms call the API."""

import asyncio

from fastapi import APIRouter, Request, Response
from sqlalchemy import Connection

from cogmatch.engine import GAMES
from cogmatch.engine.game import Game
from cogmatch.protocol.api.competition import CompetitionInfo
from cogmatch.protocol.api.teams import extract_match_id
from cogmatch.protocol.text.names import find_game
from cogmatch.server.arena.node import Node
from cogmatch.server.arena.queries import (
    bots,
    challenges,
    competition_reads,
    match_reads,
    submissions,
    versions,
)
from cogmatch.server.arena.queries.paging import PageRequest
from cogmatch.server.arena.services.seat_reports import build_seat_report
from cogmatch.server.arena.web.access import LOAD_SESSION, CurrentNode, get_access_control
from cogmatch.server.arena.web.api.pools import load_standings
from cogmatch.server.arena.web.api.teams import load_owned_seats
from cogmatch.server.arena.web.inputs import make_not_found_error
from cogmatch.server.arena.web.pages.opponents import describe_seat_choices
from cogmatch.server.arena.web.pages.rendering import CONTENT_SECURITY_POLICY, PageRoute
from cogmatch.server.arena.web.pages.sign_in import render_private_page, render_sign_in_page

PREVIEW = PageRequest(limit=8)

router = APIRouter(prefix="/team", route_class=PageRoute, dependencies=[LOAD_SESSION])


@router.get("")
async def show_team(
    request: Request, node: CurrentNode, game: str | None = None, bot: str | None = None
) -> Response:
    """`bot` selects the version whose matches and errors are listed. Default: the active one."""
    if not (key_owner := await get_access_control(request).find_key_owner(request)):
        return await render_sign_in_page(request)
    owner, read = key_owner.owner, node.store.run_query
    shown_game = find_game(game) if game else await _find_latest_game(node, owner)
    own_versions = await read(versions.list_versions, shown_game.name, owner)
    shown_bot = next((each.bot for each in own_versions if (each.bot == bot if bot else each.active)), None)
    if bot and not shown_bot:
        raise make_not_found_error("version of yours")
    own_submissions = (await read(submissions.list_submissions, owner, PREVIEW)).items
    own_challenges = (await read(challenges.list_challenges, owner, PREVIEW, shown_game.name)).items
    now = node.competitions.clock()
    report, rated_matches = None, []
    if shown_bot:
        report = await asyncio.to_thread(
            node.standings_cache.get_bot_report, shown_game.name, shown_bot, with_causes=True
        )
        rated_matches = (await read(match_reads.list_matches, PREVIEW, bot=shown_bot)).items
    return await render_private_page(
        request,
        "team.html",
        live=any(each.status == "pending" for each in own_submissions)
        or any(each.match.finished_at is None for each in own_challenges),
        owner=owner,
        game=shown_game,
        competition=await read(_find_competition, shown_game, owner, now),
        now=now,
        versions=own_versions,
        online=await read(bots.list_available, [each.bot for each in own_versions]),
        standings={row.bot: row for row in await load_standings(node, shown_game.name)},
        shown_bot=shown_bot,
        faults=report.faults if report else [],
        rated_matches=rated_matches,
        submissions=own_submissions,
        challenges=own_challenges,
        takes_uploads=node.submissions is not None,
        challenge_limit=node.settings.challenges_per_hour,
        challenge_count=await read(challenges.count_recent, owner),
        **await describe_seat_choices(node, shown_game, owner),
    )


@router.get("/report")
async def show_seat_report(
    request: Request, node: CurrentNode, match: str, slot: int | None = None
) -> Response:
    if not (key_owner := await get_access_control(request).find_key_owner(request)):
        return await render_sign_in_page(request)
    stored, slots = await load_owned_seats(node, extract_match_id(match), key_owner.owner)
    if slot not in (None, *slots):
        raise make_not_found_error("seat of yours in this match")
    report = await asyncio.to_thread(
        build_seat_report, node.store, stored, slots[0] if slot is None else slot
    )
    page = await render_private_page(
        request,
        "seat_report.html",
        report=report,
        game=GAMES[report.game],
        own_bots={slot: stored.lineup[slot].source for slot in slots},
    )
    page.headers["Content-Security-Policy"] = f"{CONTENT_SECURITY_POLICY}; frame-src 'self'"
    return page


def _find_competition(connection: Connection, game: Game, owner: str, now: float) -> CompetitionInfo | None:
    """Return the latest competition of `game`, if `owner` is one of its teams."""
    competition = competition_reads.find_latest(connection, game.name)
    if competition and owner in competition_reads.list_teams(connection, competition.id):
        return competition_reads.build_info(connection, competition, now)
    return None


async def _find_latest_game(node: Node, owner: str) -> Game:
    """Return the game of the owner's newest bot, else of its competition, else the first game."""
    events = [
        (version.created_at, game)
        for game in GAMES
        for version in await node.store.run_query(versions.list_versions, game, owner)
    ]
    latest = await node.store.run_query(submissions.list_submissions, owner, PageRequest(limit=1))
    events += [(each.created_at, each.game) for each in latest.items if each.game in GAMES]
    events += [
        (0, name)
        for name, game in GAMES.items()
        if await node.store.run_query(_find_competition, game, owner, 0)
    ]
    return GAMES[max(events, key=lambda event: event[0])[1] if events else next(iter(GAMES))]
