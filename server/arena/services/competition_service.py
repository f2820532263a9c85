"""Freezes each competition at its deadline, and computes its team standings."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence

from cogmatch.engine import GAMES
from cogmatch.protocol.api.arena import Standing
from cogmatch.protocol.api.competition import TeamStanding, TeamStatus
from cogmatch.server.arena.models.competition import Competition, Team
from cogmatch.server.arena.queries import competition_reads, competitions, versions
from cogmatch.server.arena.services.periodic_task import PeriodicTask
from cogmatch.server.arena.services.standings_cache import StandingsCache
from cogmatch.server.arena.store.store import Store
from cogmatch.server.stats.ties import build_tie_fields, renumber_ranges

log = logging.getLogger(__name__)

POLL_SECONDS = 1.0
"""Polling finds other nodes' changes, and follows the wall clock across a suspend or an adjustment."""
STATUS_ORDER: Mapping[TeamStatus, int] = {
    "ranked": 0,
    "provisional": 0,
    "unrated": 1,
    "no bot": 2,
    "disqualified": 3,
}


class CompetitionService:
    def __init__(
        self, store: Store, standings_cache: StandingsCache, clock: Callable[[], float] = time.time
    ) -> None:
        self.task = PeriodicTask(self.freeze_due_competitions)
        self.on_final_start: Callable[[], None] = lambda: None
        self.has_unstored_upload: Callable[[float], bool] = lambda received_before: False
        """An upload that this node received before the deadline delays the freeze until it is stored."""
        self.clock = clock
        self._store, self._standings_cache = store, standings_cache

    async def freeze_due_competitions(self) -> float | None:
        unfrozen = await self._store.run_query(competition_reads.list_unfrozen)
        for competition in unfrozen:
            if (
                competition.rules.game in GAMES
                and competition.get_phase(now := self.clock()) == "closed"
                and not self.has_unstored_upload(competition.closes_at.timestamp())
                and await self._store.run_query(competitions.is_ready_to_freeze, competition, now)
                and await self._store.commit_change(competitions.freeze_competition, competition.id, now)
            ):
                log.info("%s has closed, and its bots are frozen", competition.rules.name)
                self.on_final_start()
        return POLL_SECONDS if unfrozen or self._store.is_shared else None

    def compute_standings(self, competition: Competition, use_ladder: bool = False) -> list[TeamStanding]:
        """Return a row for every team: from the final once it has started, unless `use_ladder`. Blocks."""
        game = competition.rules.game
        teams = self._store.run_query_sync(competition_reads.list_teams, competition.id)
        if competition.is_frozen:
            entries = {team.owner: team.frozen_bot for team in teams.values() if team.frozen_bot}
        else:
            all_versions = self._store.run_query_sync(versions.list_versions, game)
            entries = {version.owner: version.bot for version in all_versions if version.active}
        if competition.final_id and not use_ladder:
            standings = self._standings_cache.get_standings(competition.final_id)
        else:
            standings = (
                self._standings_cache.get_team_standings(game, frozenset(teams)) if game in GAMES else []
            )
        return rank_teams(teams, entries, standings)


def rank_teams(
    teams: Mapping[str, Team], entries: Mapping[str, str], standings: Sequence[Standing]
) -> list[TeamStanding]:
    """`entries` has each owner's bot. Teams keep the order of `standings`, with their own ranks."""
    team_names = {
        entries[team.owner]: team.name
        for team in teams.values()
        if team.owner in entries and not team.disqualified
    }
    by_bot = {row.bot: row for row in standings if row.bot in team_names}
    rated = [row for row in by_bot.values() if row.rating]
    rated_ranks, rated_teams = [row.rank for row in rated], [team_names[row.bot] for row in rated]
    rows = []
    for team in teams.values():
        standing = by_bot.get(entries.get(team.owner, ""))
        tied_ranks = renumber_ranges(standing.tied_ranks, rated_ranks) if standing else []
        rows.append(
            TeamStanding(
                team=team.name,
                owner=team.owner,
                status=_get_status(team, entries.get(team.owner), standing),
                rank=None,
                bot=entries.get(team.owner),
                standing=standing,
                **build_tie_fields(tied_ranks, rated_teams),
            )
        )
    rows.sort(key=lambda row: (STATUS_ORDER[row.status], row.standing.rank if row.standing else 0))
    for rank, row in enumerate(rows, start=1):
        if row.standing and row.standing.rating:
            row.rank = rank
    return rows


def _get_status(team: Team, bot: str | None, standing: Standing | None) -> TeamStatus:
    if team.disqualified:
        return "disqualified"
    if not (standing and standing.rating):
        return "unrated" if bot else "no bot"
    return "provisional" if standing.provisional else "ranked"
