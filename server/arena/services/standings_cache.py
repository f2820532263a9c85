"""Caches each pool's standings, updated from the stored outcomes. Every call blocks."""

import threading
from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from functools import lru_cache

from cogmatch.engine import GAMES
from cogmatch.protocol.api.arena import BotReport, Standing
from cogmatch.server.arena.queries import match_reads, outcomes, tournaments
from cogmatch.server.arena.queries.competition_reads import PoolPolicy, load_pool_policy
from cogmatch.server.arena.services.ladder_ratings import LadderRater
from cogmatch.server.arena.store.store import Store
from cogmatch.server.scheduling.tournament import find_inactive
from cogmatch.server.stats.ratings import Ratings, Roster
from cogmatch.server.stats.ties import build_tie_fields, renumber_ranges

POOL_CACHE_SIZE = 32
RECENT_COUNT = 20
"""The number of matches, and of faults, in a bot's report."""


class PoolStandings(ABC):
    """One pool's ratings. Hold `lock` while using it."""

    def __init__(self, store: Store, pool: str, policy: PoolPolicy) -> None:
        self.policy = policy
        self.lock = threading.Lock()
        self.ratings = Ratings()
        self.rows: dict[str, Standing] = {}
        self.standings: list[Standing] = []
        self.recent_matches: dict[str, deque[tuple[str, Sequence[int]]]] = defaultdict(
            lambda: deque(maxlen=RECENT_COUNT)
        )
        """By bot, oldest first: each match's id and rated scores."""
        self._store, self._pool = store, pool
        self._loaded_count = self._rated_count = 0
        self._has_only_version_1_outcomes = True

    def refresh_standings(self) -> None:
        for batch in outcomes.iter_batches(self._store, self._pool, self._loaded_count):
            self._loaded_count += len(batch)
            counted = {
                key: each for key, each in batch.items() if not self.policy.excludes_match(key, each.bots)
            }
            self.ratings.add_outcomes(counted.values())
            for match_id, outcome in counted.items():
                self._has_only_version_1_outcomes &= not outcome.repeats_missed_orders
                recent = match_id, outcome.rated_scores
                for bot in set(outcome.bots):
                    self.recent_matches[bot].append(recent)
        if self.recent_matches and (rows := self._compute_if_changed()):
            self.rows = {row.bot: row for row in rows}
            self.standings = rows
        self._rated_count = self._loaded_count

    @abstractmethod
    def _compute_if_changed(self) -> list[Standing] | None:
        """Return the standings, or None if the cached ones are current."""


class TournamentStandings(PoolStandings):
    _roster: Roster | None = None

    def _compute_if_changed(self) -> list[Standing] | None:
        if self._rated_count == self._loaded_count:
            return None
        if self._roster is None:
            plan = self._store.run_query_sync(tournaments.load_plan, self._pool)
            owners = {entrant.name: plan.owners.get(entrant.name) for entrant in plan.entrants}
            inactive = frozenset(find_inactive(owners, plan.owners))
            self._roster = Roster(owners, inactive, fillers=plan.house, rank_by=plan.rank_by)
        if self._has_only_version_1_outcomes:  # Its standings were published under that version's rules.
            return self.ratings.compute_joint_standings(self._roster)
        return _remove_bots(self.ratings.compute_standings(self._roster), self.policy.disqualified_finalists)


def _remove_bots(rows: list[Standing], bot_ids: frozenset[str]) -> list[Standing]:
    """The other rows keep their estimates, and their ranks are renumbered."""
    if not bot_ids:
        return rows
    kept = [row for row in rows if row.bot not in bot_ids]
    kept_ranks, bots = [row.rank for row in kept], [row.bot for row in kept]
    return [
        row.model_copy(
            update={"rank": rank, **build_tie_fields(renumber_ranges(row.tied_ranks, kept_ranks), bots)}
        )
        for rank, row in enumerate(kept, start=1)
    ]


class LadderStandings(PoolStandings):
    def __init__(self, store: Store, pool: str, policy: PoolPolicy) -> None:
        super().__init__(store, pool, policy)
        self._rater = LadderRater(
            store, pool, self.ratings, policy.ladder_rank_by, retires_versions=policy.admitted_owners is None
        )

    def _compute_if_changed(self) -> list[Standing] | None:
        return self._rater.compute_if_changed(self.recent_matches, self._rated_count < self._loaded_count)


class StandingsCache:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._get_entries: Callable[..., dict[PoolPolicy, PoolStandings]] = lru_cache(POOL_CACHE_SIZE)(
            lambda pool, admitted_owners: {}
        )
        """Returns a pool's one mutable dict. `lru_cache` makes it a thread-safe, bounded map."""

    def _get_pool(self, pool: str, admitted_owners: frozenset[str] | None = None) -> PoolStandings:
        """A changed policy replaces the pool's ratings, as outcomes can only be added to them."""
        policy = self._store.run_query_sync(load_pool_policy, pool)._replace(admitted_owners=admitted_owners)
        by_policy = self._get_entries(pool, admitted_owners)
        if cached := by_policy.get(policy):
            return cached
        for stale_policy in by_policy.keys() - {policy}:
            by_policy.pop(stale_policy, None)
        standings_class = LadderStandings if pool in GAMES else TournamentStandings
        return by_policy.setdefault(policy, standings_class(self._store, pool, policy))

    def get_standings(self, pool: str, admitted_owners: frozenset[str] | None = None) -> list[Standing]:
        with (cached := self._get_pool(pool, admitted_owners)).lock:
            cached.refresh_standings()
            return cached.standings

    def get_team_standings(self, game: str, team_owners: frozenset[str]) -> list[Standing]:
        """Return the standings of the ladder's matches among `team_owners` and house bots."""
        standings = self.get_standings(game)
        has_other_owners = any(row.owner and row.owner not in team_owners for row in standings)
        return self.get_standings(game, team_owners) if has_other_owners else standings

    def get_bot_report(self, pool: str, bot: str, with_causes: bool) -> BotReport | None:
        with (cached := self._get_pool(pool)).lock:
            cached.refresh_standings()
            if not (row := cached.rows.get(bot)):
                return None
            fields = {
                "standing": row,
                "history": [
                    {"time": time, "rating": each} for time, each in cached.ratings.compute_history(row)
                ],
                "by_slot": cached.ratings.split_by_slot(bot),
                "by_companion": cached.ratings.split_by_co_player(bot),
            }
            rated_scores = dict(reversed(cached.recent_matches[bot]))
        faults = self._store.run_query_sync(outcomes.list_latest_faults, pool, bot, RECENT_COUNT, with_causes)
        matches = self._store.run_query_sync(match_reads.get_matches, list(rated_scores))
        for match in matches:
            match.rated_scores = list(rated_scores[match.id])
        return BotReport.model_validate(fields | {"faults": faults, "matches": matches}, from_attributes=True)
