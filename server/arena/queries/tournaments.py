"""Queries on tournaments: their plans, status and progress."""

import time
from typing import Any

from sqlalchemy import Connection, Row, exists, insert, select, update

from cogmatch.protocol.api.arena import Page, TournamentInfo, TournamentStatus
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.server.arena.models.plan import Plan
from cogmatch.server.arena.queries import bots, outcomes, suspensions
from cogmatch.server.arena.queries.matches import get_tournament_status, void_matches
from cogmatch.server.arena.queries.paging import PageRequest, paginate_query
from cogmatch.server.arena.store.tables import matches, nodes, tournaments

MAX_UNFINISHED = 16
IS_UNFINISHED = tournaments.c.status.in_(["running", "paused"])


def create_tournament(connection: Connection, tournament_id: str, plan: Plan, from_file: bool) -> None:
    """Do nothing if `tournament_id` exists."""
    if get_tournament_status(connection, tournament_id):
        return
    if not from_file and len(list_unfinished(connection)) >= MAX_UNFINISHED:
        raise InvalidInputError(f"an arena runs {MAX_UNFINISHED} tournaments at once; cancel one, or wait")
    row = {"id": tournament_id, "status": "running", "from_file": from_file, "created_at": time.time()}
    connection.execute(insert(tournaments), row | {"plan": plan.model_dump()})


def load_plan(connection: Connection, tournament_id: str) -> Plan:
    return Plan(
        **connection.execute(select(tournaments.c.plan).where(tournaments.c.id == tournament_id)).scalar_one()
    )


def get_seed(connection: Connection, tournament_id: str) -> int | None:
    """Return the tournament's secret seed, or None if there is no such tournament."""
    seed = connection.scalar(select(tournaments.c.plan["seed"]).where(tournaments.c.id == tournament_id))
    return None if seed is None else int(seed)


def set_status(connection: Connection, tournament_id: str, status: TournamentStatus) -> list[str]:
    """Change the status of an unfinished tournament, and return the ids of the matches that this voids."""
    connection.execute(
        update(tournaments).where(tournaments.c.id == tournament_id, IS_UNFINISHED).values(status=status)
    )
    return void_matches(connection, matches.c.pool == tournament_id) if status == "cancelled" else []


def set_forfeit_time(connection: Connection, tournament_id: str, forfeit_at: float | None) -> None:
    connection.execute(
        update(tournaments).where(tournaments.c.id == tournament_id).values(forfeit_at=forfeit_at)
    )


def finish_if_complete(connection: Connection, tournament_id: str, match_count: int) -> None:
    if outcomes.count_outcomes(connection, tournament_id) >= match_count:
        set_status(connection, tournament_id, "finished")


def list_unfinished(connection: Connection) -> list[str]:
    """Return the ids of running and paused tournaments, except those read from a file."""
    return list(connection.scalars(select(tournaments.c.id).where(IS_UNFINISHED, ~tournaments.c.from_file)))


def list_running_entrants(connection: Connection) -> set[str]:
    """Return the remote and uploaded entrants of running tournaments, except those read from a file."""
    running = select(tournaments.c.plan).where(tournaments.c.status == "running", ~tournaments.c.from_file)
    plans = [Plan(**plan) for plan in connection.scalars(running)]
    return {entrant.source for plan in plans for entrant in plan.remote_entrants + plan.uploaded_entrants}


def get_tournament(connection: Connection, tournament_id: str) -> TournamentInfo | None:
    row = connection.execute(select(tournaments).where(tournaments.c.id == tournament_id)).first()
    return _build_tournament_info(connection, row) if row else None


def list_tournaments(connection: Connection, page_request: PageRequest) -> Page[TournamentInfo]:
    rows, next_cursor = paginate_query(connection, select(tournaments), tournaments.c.serial, page_request)
    return Page[TournamentInfo](
        items=[_build_tournament_info(connection, row) for row in rows], next=next_cursor
    )


def _get_effective_status(connection: Connection, row: Row[*tuple[Any, ...]]) -> TournamentStatus:
    """A file tournament whose process was killed is still stored as running, but nothing plays it."""
    status: TournamentStatus = row.status
    if status == "running" and row.from_file:
        is_hosted = connection.scalar(select(exists().where(nodes.c.tournament == row.id, nodes.c.alive)))
        return "running" if is_hosted else "paused"
    return status


def _build_tournament_info(connection: Connection, row: Row[*tuple[Any, ...]]) -> TournamentInfo:
    plan = Plan(**row.plan)
    remote_entrants = plan.remote_entrants if row.status in ("running", "paused") else []
    online = bots.index_versions(bots.list_available(connection), plan.game) if remote_entrants else {}
    unavailable = [entrant for entrant in remote_entrants if entrant.source not in online]
    suspended_bots = suspensions.list_suspended(connection) if unavailable else {}
    suspended = {
        entrant.name: suspension
        for entrant in unavailable
        if (suspension := suspensions.find_suspension(entrant.source, plan.game, suspended_bots))
    }
    return TournamentInfo(
        id=row.id,
        name=plan.name,
        game=plan.game,
        variants=list(plan.configs),
        entrants=[entrant.name for entrant in plan.entrants],
        status=_get_effective_status(connection, row),
        from_file=row.from_file,
        matches=plan.matches,
        played=outcomes.count_outcomes(connection, row.id),
        offline=[entrant.name for entrant in unavailable if entrant.name not in suspended],
        suspended=suspended,
        forfeit_at=row.forfeit_at if unavailable and row.status == "running" else None,
        created_at=row.created_at,
    )
