"""Rates a ladder, whose roster changes as owners add and select versions."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import partial

from cogmatch.engine import GAMES
from cogmatch.protocol.api.arena import Standing
from cogmatch.protocol.api.tournament import RankBy
from cogmatch.server.arena.models.bot_ids import get_owner
from cogmatch.server.arena.queries import retired_standings, versions
from cogmatch.server.arena.store.store import Store
from cogmatch.server.stats.eligibility import MIN_RANKED_MATCHES
from cogmatch.server.stats.ratings import Ratings, Roster


class LadderRater:
    def __init__(
        self, store: Store, game: str, ratings: Ratings, rank_by: RankBy, retires_versions: bool
    ) -> None:
        """A ladder has one set of stored retired rows, so only one of its raters `retires_versions`."""
        self._store, self._game, self._ratings = store, game, ratings
        self._retires_versions = retires_versions
        self._roster = Roster({}, fillers=list(GAMES[game].policies), rank_by=rank_by, is_ladder=True)
        self._replaced: Collection[str] = frozenset()
        """The inactive versions that have a newer version of the same name."""
        self._last_rows: dict[str, Standing] | None = None
        self._seats_when_rated: dict[str, int] = {}
        """The `played` count at which each of `_last_rows` got its estimates."""

    def compute_if_changed(self, bots: Iterable[str], has_new_outcomes: bool) -> list[Standing] | None:
        """`bots` have played, oldest first. Return None if the previous standings are current."""
        roster, replaced = self._load_roster(bots)
        if not has_new_outcomes and (roster.inactive, replaced) == (self._roster.inactive, self._replaced):
            return None
        if self._last_rows is None:
            self._last_rows = self._store.run_query_sync(retired_standings.load_rows, self._game)
            self._seats_when_rated = {bot: row.played for bot, row in self._last_rows.items()}
        new_rows = self._rate_deactivated(roster, replaced)
        # A replaced version that keeps playing is rated again, as a candidate.
        seat_counts = self._ratings.count_seats()
        retired = new_rows | {
            bot: row
            for bot, row in self._last_rows.items()
            if bot in replaced and seat_counts[bot] < self._seats_when_rated[bot] + MIN_RANKED_MATCHES
        }
        rows = self._ratings.compute_standings(replace(roster, retired=retired))
        new_rows |= {row.bot: row for row in rows if row.bot in replaced and row.bot not in retired}
        if new_rows:
            self._seats_when_rated |= {bot: row.played for bot, row in new_rows.items()}
            self._store.commit_from_thread(
                partial(retired_standings.save_rows, pool=self._game, rows=new_rows)
            )
        self._roster, self._replaced = roster, replaced
        self._last_rows = {row.bot: row for row in rows if row.bot in replaced}
        return rows

    def _load_roster(self, bots: Iterable[str]) -> tuple[Roster, Collection[str]]:
        active, newest = self._store.run_query_sync(versions.list_active_and_newest, self._game)
        owners = {bot: get_owner(bot) for bot in bots if bot not in self._roster.fillers}
        # An owner whose bots have since registered for other games keeps its newest here.
        active_by_owner = {get_owner(bot): bot for bot in (*owners, *active)}
        inactive = frozenset(owners).difference(active_by_owner.values())
        replaced = inactive - newest if self._retires_versions else frozenset()
        return replace(self._roster, owners=owners, inactive=inactive), replaced

    def _rate_deactivated(self, roster: Roster, replaced: Collection[str]) -> dict[str, Standing]:
        """The last rows of the versions that were active until now, rated as if they still were."""
        previous = self._roster
        deactivated = {bot for bot in replaced if bot in previous.owners and bot not in previous.inactive}
        if not deactivated:
            return {}
        owners = set(map(get_owner, deactivated))
        successors = {bot for bot, owner in roster.owners.items() if owner in owners}
        before = replace(
            roster, inactive={*roster.inactive, *successors} - deactivated, retired=self._last_rows or {}
        )
        return {row.bot: row for row in self._ratings.compute_standings(before) if row.bot in deactivated}
