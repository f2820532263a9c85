"""Reads competitions, and what they allow. A game's latest competition governs its ladder."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, func, select

from cogmatch.protocol.api.arena import Page
from cogmatch.protocol.api.competition import Action, CompetitionInfo, CompetitionRules
from cogmatch.protocol.api.tournament import RankBy
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.text.times import format_time
from cogmatch.server.arena.models.bot_ids import get_owner
from cogmatch.server.arena.models.competition import Competition, Team
from cogmatch.server.arena.queries.paging import PageRequest, paginate_query
from cogmatch.server.arena.store.tables import actions, competitions, matches, teams, tournaments

SELECT_COMPETITIONS = select(competitions, tournaments.c.status.label("final_status")).outerjoin(
    tournaments, tournaments.c.id == competitions.c.final
)


class PoolPolicy(NamedTuple):
    """The organiser's decisions that change a pool's standings."""

    void_match_ids: frozenset[str]
    """The matches that were voided after they finished."""
    disqualified_owners: frozenset[str] = frozenset()
    """On a ladder. No match with one of their bots counts."""
    ladder_rank_by: RankBy = "score"
    disqualified_finalists: frozenset[str] = frozenset()
    """In a final. These bots are not listed, but their matches count for the others."""
    admitted_owners: frozenset[str] | None = None
    """For a competition's own standings on a ladder: its teams. No match with another owner's bot counts."""

    def excludes_match(self, match_id: str, bots: Iterable[str]) -> bool:
        if match_id in self.void_match_ids:
            return True
        if not self.disqualified_owners and self.admitted_owners is None:
            return False
        owners = {get_owner(bot) for bot in bots if "/" in bot}
        is_admitted = self.admitted_owners is None or owners <= self.admitted_owners
        return not (is_admitted and owners.isdisjoint(self.disqualified_owners))


class LadderRules(NamedTuple):
    competition: CompetitionRules | None
    """Set only while a competition is open."""
    team_owners: set[str]
    excluded_owners: set[str]
    """The teams that may not play."""


def get_competition(connection: Connection, competition_id: str) -> Competition | None:
    row = connection.execute(SELECT_COMPETITIONS.where(competitions.c.id == competition_id)).first()
    return _build_competition(row) if row else None


def find_latest(connection: Connection, game: str) -> Competition | None:
    query = SELECT_COMPETITIONS.where(competitions.c.game == game).order_by(competitions.c.serial.desc())
    return _build_competition(row) if (row := connection.execute(query.limit(1)).first()) else None


def list_unfrozen(connection: Connection) -> list[Competition]:
    rows = connection.execute(SELECT_COMPETITIONS.where(competitions.c.frozen_at.is_(None)))
    return list(map(_build_competition, rows))


def list_competitions(connection: Connection, page_request: PageRequest, now: float) -> Page[CompetitionInfo]:
    rows, next_cursor = paginate_query(connection, SELECT_COMPETITIONS, competitions.c.serial, page_request)
    items = [build_info(connection, _build_competition(row), now) for row in rows]
    return Page[CompetitionInfo](items=items, next=next_cursor)


def build_info(connection: Connection, competition: Competition, now: float) -> CompetitionInfo:
    team_count = select(func.count()).where(teams.c.competition == competition.id)
    return CompetitionInfo(
        **competition.rules.model_dump(include=set(CompetitionInfo.model_fields) - {"opens_at", "closes_at"}),
        id=competition.id,
        phase=competition.get_phase(now),
        opens_at=competition.opens_at,
        closes_at=competition.closes_at,
        final=competition.final_id,
        team_count=connection.execute(team_count).scalar_one(),
    )


def list_teams(connection: Connection, competition_id: str) -> dict[str, Team]:
    """Return the teams by owner, in order of owner."""
    rows = connection.execute(select(*teams.c[Team._fields]).where(teams.c.competition == competition_id))
    return {team.owner: team for team in sorted(map(Team._make, rows))}


def get_frozen_bots(connection: Connection, game: str) -> dict[str, str | None]:
    """Return each team's entry by owner, from the freeze until an extension or the next competition."""
    if not ((competition := find_latest(connection, game)) and competition.is_frozen):
        return {}
    return {owner: team.frozen_bot for owner, team in list_teams(connection, competition.id).items()}


def list_actions(
    connection: Connection, competition_id: str, page_request: PageRequest, is_admin: bool
) -> Page[Action]:
    """Reasons can concern a person, so only the admin gets them, and the key rotations."""
    query = select(*actions.c[tuple(Action.model_fields)]).where(actions.c.competition == competition_id)
    if not is_admin:
        query = query.where(actions.c.kind != "rotate-key")
    rows, next_cursor = paginate_query(connection, query, actions.c.id, page_request)
    items = [Action.model_validate(row._asdict() | ({} if is_admin else {"reason": None})) for row in rows]
    return Page[Action](items=items, next=next_cursor)


def check_entry_allowed(
    connection: Connection, game: str, owner: str, now: float, is_remote: bool = False
) -> None:
    """Raise InvalidInputError if `owner` is a team that may not add or select a version in `game`.

    Call it in the transaction that makes the change, so that the change cannot race with the freeze.
    A remote bot may connect before the opening and after the final, when it affects no result.
    """
    competition = find_latest(connection, game)
    if not competition or not (team := list_teams(connection, competition.id).get(owner)):
        return
    name, phase = competition.rules.name, competition.get_phase(now)
    if is_remote and competition.rules.uploads_only and not competition.is_over:
        raise InvalidInputError(f"{name} takes only uploaded bots; use cogmatch submit")
    if is_remote and (phase == "scheduled" or competition.is_over):
        return
    if team.disqualified:
        raise InvalidInputError(f"{team.name} is disqualified from {name}")
    if phase == "scheduled":
        raise InvalidInputError(f"{name} opens at {format_time(competition.opens_at)}")
    if phase != "open":
        frozen = f"; your entry is {team.frozen_bot}" if team.frozen_bot else ""
        raise InvalidInputError(f"{name} closed at {format_time(competition.closes_at)}{frozen}")


def get_ladder_rules(connection: Connection, game: str, now: float) -> LadderRules:
    if not (competition := find_latest(connection, game)):
        return LadderRules(None, set(), set())
    all_teams = list_teams(connection, competition.id)
    if competition.get_phase(now) != "open":
        return LadderRules(None, set(all_teams), excluded_owners=set(all_teams))
    disqualified = {team.owner for team in all_teams.values() if team.disqualified}
    return LadderRules(competition.rules, set(all_teams), disqualified)


def load_pool_policy(connection: Connection, pool: str) -> PoolPolicy:
    is_voided = matches.c.pool == pool, matches.c.status == "void", matches.c.results.is_not(None)
    void_match_ids = frozenset(connection.scalars(select(matches.c.id).where(*is_voided)))
    if not (competition := find_latest(connection, pool)):
        finalists = select(teams.c.frozen_bot).join(competitions, competitions.c.id == teams.c.competition)
        bot_ids = connection.scalars(finalists.where(competitions.c.final == pool, teams.c.disqualified))
        return PoolPolicy(void_match_ids, disqualified_finalists=frozenset(filter(None, bot_ids)))
    disqualified = select(teams.c.owner).where(teams.c.competition == competition.id, teams.c.disqualified)
    return PoolPolicy(void_match_ids, frozenset(connection.scalars(disqualified)), competition.rules.rank_by)


def _build_competition(row: Row[*tuple[Any, ...]]) -> Competition:
    rules = CompetitionRules.model_validate(row.rules)
    extension = datetime.fromisoformat(row.extended_until) if row.extended_until else rules.closes_at
    return Competition(
        id=row.id,
        rules=rules,
        opens_at=rules.opens_at or datetime.fromtimestamp(int(row.created_at), rules.closes_at.tzinfo or UTC),
        closes_at=max(rules.closes_at, extension),
        is_frozen=row.frozen_at is not None,
        final_id=row.final,
        final_status=row.final_status,
    )
