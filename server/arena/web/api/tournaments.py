"""/api/tournaments"""

import asyncio
from difflib import get_close_matches
from typing import Literal

from fastapi import APIRouter, HTTPException, Request, Response
from starlette.convertors import StringConvertor, register_url_convertor

from cogmatch.protocol.api.arena import BotReport, Page, Standing, TournamentInfo, TournamentStatus
from cogmatch.protocol.api.tournament import NewTournament
from cogmatch.server.arena.models.plan import Plan, make_plan
from cogmatch.server.arena.queries import keys, tournaments, versions
from cogmatch.server.arena.queries.matches import generate_id
from cogmatch.server.arena.web.access import ADMIN_ONLY, ALLOW_ANONYMOUS, BEARER, CurrentNode
from cogmatch.server.arena.web.api import pools
from cogmatch.server.arena.web.inputs import (
    Pagination,
    describe_body,
    make_not_found_error,
    read_body,
    validate_id,
)

router = APIRouter(prefix="/tournaments", tags=["tournaments"])

STATUS_BY_ACTION: dict[str, TournamentStatus] = {
    "pause": "paused",
    "resume": "running",
    "cancel": "cancelled",
}


class _ActionConvertor(StringConvertor):
    """Matches only actions, so that a POST to a sibling route such as `standings` gets 405."""

    regex = "|".join(STATUS_BY_ACTION)


register_url_convertor("tournament_action", _ActionConvertor())


@router.post("", dependencies=ADMIN_ONLY, openapi_extra=describe_body(NewTournament))
async def create_tournament(request: Request, node: CurrentNode) -> TournamentInfo:
    """Start a tournament of baselines, remote and uploaded bots, from the keys of a tournament file."""
    plan, _ = await asyncio.to_thread(make_plan, await read_body(request, NewTournament))
    plan = await node.store.run_query(versions.pin_uploaded_entrants, plan)
    _check_owners(plan, await node.store.run_query(keys.list_valid_owners))
    if plan.uploaded_entrants and not node.submissions:
        cause = f"{plan.uploaded_entrants[0].source} is an uploaded bot, and this node runs without --uploads"
        raise HTTPException(422, f"entrants: {cause}")
    await node.store.commit_change(
        tournaments.create_tournament, tournament := generate_id(), plan, from_file=False
    )
    node.coordinator.task.request_run()
    return await get_tournament(node, tournament)


def _check_owners(plan: Plan, valid_owners: set[str]) -> None:
    """An owner with no key can never connect, so all its matches would be forfeited."""
    for entrant in plan.remote_entrants:
        if (owner := plan.owners[entrant.name]) not in valid_owners:
            similar = get_close_matches(owner, valid_owners, n=1)
            hint = f"did you mean {similar[0]}?" if similar else "issue one with `cogmatch keys issue`"
            raise HTTPException(422, f"entrants: the owner of {entrant.source} has no valid key; {hint}")


@router.get("")
async def list_tournaments(node: CurrentNode, pagination: Pagination) -> Page[TournamentInfo]:
    return await node.store.run_query(tournaments.list_tournaments, pagination)


@router.get("/{tournament}")
async def get_tournament(node: CurrentNode, tournament: str) -> TournamentInfo:
    if info := await node.store.run_query(tournaments.get_tournament, validate_id("tournament", tournament)):
        return info
    raise make_not_found_error("tournament")


@router.post("/{tournament}/{action:tournament_action}", dependencies=ADMIN_ONLY, name="steer_tournament")
async def change_tournament_status(
    node: CurrentNode, tournament: str, action: Literal["pause", "resume", "cancel"]
) -> TournamentInfo:
    """Pausing lets the live matches finish. Cancelling voids them, and is permanent."""
    voided = await node.store.commit_change(
        tournaments.set_status, validate_id("tournament", tournament), STATUS_BY_ACTION[action]
    )
    node.match_manager.abort_matches(voided)
    node.coordinator.task.request_run()
    if (info := await get_tournament(node, tournament)).status != STATUS_BY_ACTION[action]:
        needs_command = info.from_file and info.status == "paused"
        hint = (
            "; it was started from a file, so run `cogmatch tournament FILE` again" if needs_command else ""
        )
        raise HTTPException(409, f"this tournament is {info.status}{hint}")
    return info


@router.get("/{tournament}/standings")
async def get_standings(node: CurrentNode, tournament: str, pagination: Pagination) -> Page[Standing]:
    return await pools.load_standings_page(node, (await get_tournament(node, tournament)).id, pagination)


@router.get("/{tournament}/standings.csv", **pools.CSV_ROUTE)
async def export_standings(node: CurrentNode, tournament: str) -> Response:
    return await pools.export_standings_csv(node, (await get_tournament(node, tournament)).id)


@router.get("/{tournament}/results.csv", dependencies=ADMIN_ONLY, **pools.CSV_ROUTE)
async def export_results(node: CurrentNode, tournament: str) -> Response:
    """One row per seat and match."""
    return pools.export_results_csv(node, (await get_tournament(node, tournament)).id)


@router.get("/{tournament}/bots/{bot:path}", dependencies=[BEARER], openapi_extra=ALLOW_ANONYMOUS)
async def get_entrant(request: Request, node: CurrentNode, tournament: str, bot: str) -> BotReport:
    """With its owner's key or the admin token, each fault includes its cause."""
    plan = await node.store.run_query(tournaments.load_plan, (await get_tournament(node, tournament)).id)
    has_key = any(entrant.name == bot for entrant in plan.remote_entrants + plan.uploaded_entrants)
    return await pools.load_bot_report(request, tournament, bot, plan.owners[bot] if has_key else None)
