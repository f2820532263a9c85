"""/api/competitions"""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from cogmatch.protocol.api.arena import MAX_NAME_LENGTH, IssuedKey, Page, fold_name
from cogmatch.protocol.api.competition import (
    Action,
    CompetitionInfo,
    CompetitionRules,
    Extension,
    MatchAction,
    NewCompetition,
    SavedCompetition,
    TeamAction,
    TeamStanding,
)
from cogmatch.protocol.api.roster import derive_name
from cogmatch.protocol.errors import prefix_errors
from cogmatch.server.arena.models.competition import Competition, make_ladder_plan
from cogmatch.server.arena.node import Node
from cogmatch.server.arena.queries import competition_reads, competitions, matches
from cogmatch.server.arena.queries.paging import paginate_list
from cogmatch.server.arena.store.store import Query
from cogmatch.server.arena.tournaments.export import format_grades_csv
from cogmatch.server.arena.web.access import (
    ADMIN_ONLY,
    ALLOW_ANONYMOUS,
    BEARER,
    PRIVATE_HEADERS,
    CurrentNode,
    get_access_control,
)
from cogmatch.server.arena.web.api import pools
from cogmatch.server.arena.web.inputs import Pagination, describe_body, make_not_found_error, read_body

router = APIRouter(prefix="/competitions", tags=["competitions"])


async def find_competition(node: CurrentNode, competition: str) -> Competition:
    competition_id = fold_name(competition)
    if competition_id.isprintable() and (
        found := await node.store.run_query(competition_reads.get_competition, competition_id)
    ):
        return found
    raise make_not_found_error("competition")


PathCompetition = Annotated[Competition, Depends(find_competition)]


@router.post("", dependencies=ADMIN_ONLY, openapi_extra=describe_body(NewCompetition))
async def save_competition(request: Request, node: CurrentNode) -> SavedCompetition:
    """Create a competition, or update the one with this `id`. The returned keys are shown only once."""
    body = await read_body(request, NewCompetition)
    plan, roster = await asyncio.to_thread(lambda: (make_ladder_plan(body), body.get_teams()))
    with prefix_errors("name"):
        competition_id = body.id or derive_name(body.name[:MAX_NAME_LENGTH])
    values = body.model_dump(exclude={"id", "roster"}) | {"game": plan.game, "variants": list(plan.configs)}
    rules, now = CompetitionRules.model_validate(values), node.competitions.clock()
    saved = await node.store.commit_change(competitions.save_competition, competition_id, rules, roster, now)
    node.competitions.task.request_run()
    return saved


@router.get("")
async def list_competitions(node: CurrentNode, pagination: Pagination) -> Page[CompetitionInfo]:
    return await node.store.run_query(
        competition_reads.list_competitions, pagination, node.competitions.clock()
    )


@router.get("/{competition}")
async def get_competition(node: CurrentNode, found: PathCompetition) -> CompetitionInfo:
    return await node.store.run_query(competition_reads.build_info, found, node.competitions.clock())


@router.get("/{competition}/standings")
async def get_team_standings(
    node: CurrentNode, found: PathCompetition, pagination: Pagination
) -> Page[TeamStanding]:
    """One row per team: from the ladder until the deadline, and then from the final."""
    rows = await asyncio.to_thread(node.competitions.compute_standings, found)
    items, next_cursor = paginate_list(rows, pagination)
    return Page[TeamStanding](items=items, next=next_cursor)


@router.get("/{competition}/grades.csv", dependencies=ADMIN_ONLY, **pools.CSV_ROUTE)
async def export_grades(node: CurrentNode, found: PathCompetition) -> Response:
    """One row per team in the roster."""
    service = node.competitions

    def format_grades() -> str:
        rows = service.compute_standings(found)
        ladder_rows = service.compute_standings(found, use_ladder=True)
        return format_grades_csv(rows, ladder_rows, found.get_phase(service.clock()))

    return Response(
        await asyncio.to_thread(format_grades), headers=PRIVATE_HEADERS, media_type=pools.CSV_MEDIA_TYPE
    )


@router.get("/{competition}/actions", dependencies=[BEARER], openapi_extra=ALLOW_ANONYMOUS)
async def list_actions(
    request: Request, node: CurrentNode, found: PathCompetition, pagination: Pagination
) -> Page[Action]:
    """The log, newest first. The reasons and the key rotations need the admin token."""
    is_admin = get_access_control(request).is_admin(request)
    return await node.store.run_query(competition_reads.list_actions, found.id, pagination, is_admin)


@router.post("/{competition}/extend", dependencies=ADMIN_ONLY, openapi_extra=describe_body(Extension))
async def extend_deadline(request: Request, node: CurrentNode, found: PathCompetition) -> Action:
    """After the deadline, this reopens the competition and discards its final."""
    return await apply_action(node, found, competitions.extend_deadline, await read_body(request, Extension))


@router.post("/{competition}/disqualify", dependencies=ADMIN_ONLY, openapi_extra=describe_body(TeamAction))
async def disqualify_team(request: Request, node: CurrentNode, found: PathCompetition) -> Action:
    """Its ladder matches stop counting, and an unfinished final starts again without it."""
    return await apply_action(node, found, competitions.disqualify_team, await read_body(request, TeamAction))


@router.post("/{competition}/reinstate", dependencies=ADMIN_ONLY, openapi_extra=describe_body(TeamAction))
async def reinstate_team(request: Request, node: CurrentNode, found: PathCompetition) -> Action:
    """Reverse a disqualification."""
    return await apply_action(node, found, competitions.reinstate_team, await read_body(request, TeamAction))


@router.post("/{competition}/void", dependencies=ADMIN_ONLY, openapi_extra=describe_body(MatchAction))
async def void_finished_match(request: Request, node: CurrentNode, found: PathCompetition) -> Action:
    """Remove a finished match of the ladder or the final from the standings. It is not played again."""
    return await apply_action(
        node, found, competitions.void_finished_match, await read_body(request, MatchAction)
    )


@router.post("/{competition}/rotate-key", dependencies=ADMIN_ONLY, openapi_extra=describe_body(TeamAction))
async def rotate_key(request: Request, node: CurrentNode, found: PathCompetition) -> IssuedKey:
    """Revoke all of a team's keys, and issue a new one."""
    return await apply_action(node, found, competitions.rotate_key, await read_body(request, TeamAction))


async def apply_action[B, T](
    node: Node, competition: Competition, change: Query[[str, B, float], T], body: B
) -> T:
    """Commit `change`, then make this node's services follow it. Other nodes poll."""
    result = await node.store.commit_change(change, competition.id, body, node.competitions.clock())
    node.match_manager.abort_matches(
        await node.store.run_query(matches.filter_void, list(node.match_manager.live))
    )
    for task in node.coordinator.task, node.competitions.task:
        task.request_run()
    return result
