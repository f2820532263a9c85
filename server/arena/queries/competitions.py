"""Changes to competitions. Each is one transaction with its log entry, so a restart never splits one."""

from datetime import datetime
from typing import Any

from sqlalchemy import Connection, delete, exists, insert, select, update

from cogmatch.protocol.api.arena import IssuedKey
from cogmatch.protocol.api.competition import (
    Action,
    ActionKind,
    CompetitionRules,
    Extension,
    MatchAction,
    SavedCompetition,
    TeamAction,
)
from cogmatch.protocol.api.roster import derive_name
from cogmatch.protocol.errors import InvalidInputError, prefix_errors, quote_value
from cogmatch.protocol.text.times import format_time
from cogmatch.server.arena.models.competition import Competition, Team, make_final_plan
from cogmatch.server.arena.queries import competition_reads as queries
from cogmatch.server.arena.queries import keys, tournaments, versions
from cogmatch.server.arena.queries.matches import generate_id
from cogmatch.server.arena.queries.submissions import IS_PENDING
from cogmatch.server.arena.store import tables
from cogmatch.server.arena.store.tables import actions, competitions, matches, submissions, teams


def save_competition(
    connection: Connection, competition_id: str, rules: CompetitionRules, roster: dict[str, str], now: float
) -> SavedCompetition:
    """Create or update it, and issue the missing keys. `roster` has the teams' names by owner."""
    old_teams = queries.list_teams(connection, competition_id)
    if old := queries.get_competition(connection, competition_id):
        changes = [name for name, value in rules if value != getattr(old.rules, name)]
        if roster != {team.owner: team.name for team in old_teams.values()}:
            changes.append("roster")
        _check_update(old, rules, changes, now)
        for team in old_teams.values():
            if team.disqualified and team.owner not in roster:
                raise InvalidInputError(
                    f"roster: {team.name} is disqualified, and removing it would let it play again; "
                    "keep it in the roster, or run `cogmatch admin reinstate` first"
                )
        _update_competition(connection, competition_id, rules=rules.model_dump(mode="json"))
        if changes:
            _log_action(connection, competition_id, "update", _describe_changes(rules, changes), None, now)
    else:
        _check_game_is_free(connection, competition_id, rules.game)
        _check_in_future(rules.closes_at, now)
        values = {"id": competition_id, "game": rules.game, "created_at": now}
        connection.execute(insert(competitions).values(rules=rules.model_dump(mode="json"), **values))
        _log_action(connection, competition_id, "create", rules.name, None, now)

    connection.execute(delete(teams).where(teams.c.competition == competition_id))
    new_teams = [
        old_teams.get(owner, Team(owner, name, False, None))._replace(name=name)
        for owner, name in roster.items()
    ]
    connection.execute(
        insert(teams), [team._asdict() | {"competition": competition_id} for team in new_teams]
    )
    issued = {owner: keys.issue_key(connection, owner, only_first=True) for owner in roster}
    return SavedCompetition(
        competition=queries.build_info(connection, _load_competition(connection, competition_id), now),
        keys=[key for key in issued.values() if key],
        existing_owners=[owner for owner, key in issued.items() if not key and owner not in old_teams],
    )


def _check_update(old: Competition, rules: CompetitionRules, changes: list[str], now: float) -> None:
    if "game" in changes:
        raise InvalidInputError(f"game: {old.id} is played in {old.rules.game}; choose another name")
    if old.get_phase(now) not in ("scheduled", "open") and (
        fixed := [each for each in changes if each != "name"]
    ):
        raise InvalidInputError(
            f"{fixed[0]}: cannot change, as {old.rules.name} closed at {format_time(old.closes_at)}; "
            "`cogmatch admin extend` reopens it"
        )
    if "closes_at" in changes:
        _check_in_future(rules.closes_at, now)


def _describe_changes(rules: CompetitionRules, changes: list[str]) -> str:
    return ", ".join(
        f"{name} ({format_time(rules.closes_at)})" if name == "closes_at" else name for name in changes
    )


def _check_game_is_free(connection: Connection, competition_id: str, game: str) -> None:
    if (latest := queries.find_latest(connection, game)) and not latest.is_over:
        raise InvalidInputError(
            f"game: {latest.rules.name} has not finished, and a ladder serves one competition at a time; "
            f'to rename that one instead of creating {competition_id}, set id = "{latest.id}"'
        )


def _check_in_future(closes_at: datetime, now: float) -> None:
    if closes_at.timestamp() <= now:
        raise InvalidInputError(f"closes_at: {format_time(closes_at)} is in the past")


def is_ready_to_freeze(connection: Connection, competition: Competition, now: float) -> bool:
    """An upload that arrived before the deadline counts, so the freeze waits for its validation."""
    if competition.get_phase(now) != "closed":
        return False
    owners = select(teams.c.owner).where(teams.c.competition == competition.id)
    pending = exists().where(
        IS_PENDING, submissions.c.game == competition.rules.game, submissions.c.owner.in_(owners)
    )
    has_free_slot = len(tournaments.list_unfinished(connection)) < tournaments.MAX_UNFINISHED
    return has_free_slot and not connection.scalar(select(pending))


def freeze_competition(connection: Connection, competition_id: str, now: float) -> bool:
    """Freeze each team's active bot and start the final. Return False if it is not due, or already done."""
    competition = _load_competition(connection, competition_id)
    if not is_ready_to_freeze(connection, competition, now):
        return False
    entries: dict[str, str] = {}
    # A remote bot from before `uploads_only` applied may be active; the newest upload then takes its place.
    for version in sorted(
        versions.list_versions(connection, competition.rules.game), key=lambda each: not each.active
    ):
        if version.submission is not None or not competition.rules.uploads_only:
            entries.setdefault(version.owner, version.bot)
    for owner, bot_id in entries.items():
        _update_team(connection, competition_id, owner, frozen_bot=bot_id)
    _update_competition(connection, competition_id, frozen_at=now)
    entrant_count = _start_final(connection, competition)
    _log_action(connection, competition_id, "freeze", f"finalists: {entrant_count}", None, now)
    return True


def _start_final(connection: Connection, competition: Competition) -> int:
    """Create a tournament among the frozen bots, and return their number."""
    all_teams = queries.list_teams(connection, competition.id).values()
    final_id = None
    if bot_ids := [team.frozen_bot for team in all_teams if team.frozen_bot and not team.disqualified]:
        plan = versions.pin_uploaded_entrants(connection, make_final_plan(competition.rules, bot_ids))
        tournaments.create_tournament(connection, final_id := generate_id(), plan, from_file=False)
        # A suspension from the ladder would forfeit the bot's first matches.
        connection.execute(update(tables.bots).where(tables.bots.c.id.in_(bot_ids)).values(strikes=0))
    _update_competition(connection, competition.id, final=final_id)
    return len(bot_ids)


def extend_deadline(connection: Connection, competition_id: str, request: Extension, now: float) -> Action:
    """After the deadline, this reopens the competition and discards its final."""
    competition = _load_competition(connection, competition_id)
    if request.closes_at <= competition.closes_at:
        raise InvalidInputError(
            f"closes_at: should be after the deadline, {format_time(competition.closes_at)}"
        )
    _check_in_future(request.closes_at, now)
    if (latest := queries.find_latest(connection, competition.rules.game)) and latest.id != competition_id:
        raise InvalidInputError(
            f"{competition.rules.name} cannot reopen, as {latest.rules.name} has its ladder"
        )
    if competition.final_id:
        tournaments.set_status(connection, competition.final_id, "cancelled")
    _update_competition(
        connection, competition_id, extended_until=request.closes_at.isoformat(), frozen_at=None, final=None
    )
    connection.execute(update(teams).where(teams.c.competition == competition_id).values(frozen_bot=None))
    return _log_action(
        connection, competition_id, "extend", format_time(request.closes_at), request.reason, now
    )


def disqualify_team(connection: Connection, competition_id: str, request: TeamAction, now: float) -> Action:
    return _set_disqualified(connection, competition_id, request, now, disqualified=True)


def reinstate_team(connection: Connection, competition_id: str, request: TeamAction, now: float) -> Action:
    return _set_disqualified(connection, competition_id, request, now, disqualified=False)


def _set_disqualified(
    connection: Connection, competition_id: str, request: TeamAction, now: float, disqualified: bool
) -> Action:
    """An unfinished final starts again with the changed entrants."""
    competition = _load_competition(connection, competition_id)
    team = _find_team(connection, competition_id, request.team)
    if team.disqualified == disqualified:
        raise InvalidInputError(f"team: {team.name} is {'already' if disqualified else 'not'} disqualified")
    _update_team(connection, competition_id, team.owner, disqualified=disqualified)
    # The retired versions' stored ratings depend on whether this team's matches count.
    retired = tables.retired_standings
    connection.execute(delete(retired).where(retired.c.pool == competition.rules.game))
    if team.frozen_bot and competition.final_id and not competition.is_over:
        tournaments.set_status(connection, competition.final_id, "cancelled")
        _start_final(connection, competition)
    kind: ActionKind = "disqualify" if disqualified else "reinstate"
    return _log_action(connection, competition_id, kind, team.owner, request.reason, now)


def void_finished_match(
    connection: Connection, competition_id: str, request: MatchAction, now: float
) -> Action:
    """The match keeps its outcome and its fixture, so it is not played again. Readers skip the outcome."""
    competition, is_selected = _load_competition(connection, competition_id), matches.c.id == request.match
    row = connection.execute(select(*matches.c["pool", "status", "lineup"]).where(is_selected)).first()
    if not (row and row.pool and row.pool in (competition.rules.game, competition.final_id)):
        raise InvalidInputError(f"match: {request.match} is not in this competition's ladder or final")
    if row.status != "finished":
        raise InvalidInputError(f"match: {request.match} is {row.status}, not finished")
    connection.execute(update(matches).where(is_selected).values(status="void"))
    # A retired version's stored rating includes this match, so it is computed again.
    retired, names = tables.retired_standings, [name for name, *_ in row.lineup]
    connection.execute(delete(retired).where(retired.c.pool == row.pool, retired.c.bot.in_(names)))
    return _log_action(connection, competition_id, "void", request.match, request.reason, now)


def rotate_key(connection: Connection, competition_id: str, request: TeamAction, now: float) -> IssuedKey:
    """Revoke all of the team's keys, and issue a new one."""
    owner = _find_team(connection, competition_id, request.team).owner
    for key_id in connection.scalars(select(tables.keys.c.id).where(tables.keys.c.owner == owner)).all():
        keys.revoke_key(connection, key_id)
    issued = keys.issue_key(connection, owner)
    assert issued is not None
    _log_action(connection, competition_id, "rotate-key", owner, request.reason, now)
    return issued


def _load_competition(connection: Connection, competition_id: str) -> Competition:
    competition = queries.get_competition(connection, competition_id)
    assert competition is not None
    return competition


def _find_team(connection: Connection, competition_id: str, name: str) -> Team:
    with prefix_errors("team"):
        if team := queries.list_teams(connection, competition_id).get(derive_name(name)):
            return team
        raise InvalidInputError(f"{quote_value(name)} is not in the roster")


def _update_competition(connection: Connection, competition_id: str, **values: Any) -> None:
    connection.execute(update(competitions).where(competitions.c.id == competition_id).values(values))


def _update_team(connection: Connection, competition_id: str, owner: str, **values: Any) -> None:
    is_selected = teams.c.competition == competition_id, teams.c.owner == owner
    connection.execute(update(teams).where(*is_selected).values(values))


def _log_action(
    connection: Connection,
    competition_id: str,
    kind: ActionKind,
    subject: str,
    reason: str | None,
    now: float,
) -> Action:
    values = {
        "competition": competition_id,
        "kind": kind,
        "subject": subject,
        "reason": reason,
        "created_at": now,
    }
    statement = insert(actions).values(values).returning(*actions.c[tuple(Action.model_fields)])
    return Action(**connection.execute(statement).one()._asdict())
