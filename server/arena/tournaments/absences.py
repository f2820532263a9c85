"""Defers the matches of offline entrants until no other match is left, and announces their forfeit."""

import logging
import time
from functools import cache

from cogmatch.server.arena.models.lineup import RatedEntry
from cogmatch.server.arena.models.plan import Plan
from cogmatch.server.arena.queries import bots, matches, tournaments
from cogmatch.server.arena.services.match_queue import OfflineTimeout
from cogmatch.server.arena.store.store import Store

log = logging.getLogger(__name__)


class AbsenceTracker:
    """One node's view of one tournament. `timeout` runs only while every unplayed fixture has an absentee."""

    def __init__(self, tournament_id: str, plan: Plan) -> None:
        self.timeout = OfflineTimeout(plan.wait_seconds)
        self._tournament_id, self._plan = tournament_id, plan
        self._offline: frozenset[str] = frozenset()
        self._awaited: frozenset[str] | None = None
        self._playable_fixture: int | None = None
        self._get_remote_ids = cache(
            lambda index: tuple(plan.get_fixture(tournament_id, index)[1].get_sources("remote").values())
        )

    def is_deferred(self, entry: RatedEntry) -> bool:
        return self._playable_fixture is not None and not self._offline.isdisjoint(
            entry.get_sources("remote").values()
        )

    def refresh_state(self, store: Store, is_running: bool) -> None:
        """Read who is offline, and start or stop `timeout`. Blocks."""
        online = bots.index_versions(store.run_query_sync(bots.list_available), self._plan.game)
        offline = frozenset(
            entrant.source
            for entrant in self._plan.remote_entrants
            if is_running and entrant.source not in online
        )
        if not offline:
            playable = None
        elif offline != self._offline or self._is_played(store, self._playable_fixture):
            playable = self._find_playable_fixture(store, offline)
        else:
            return
        awaited = offline if playable is None else frozenset()
        if awaited != self._awaited:
            self._update_timeout(store, awaited)
        self._offline, self._awaited, self._playable_fixture = offline, awaited, playable

    def _update_timeout(self, store: Store, awaited: frozenset[str]) -> None:
        if added := sorted(awaited - self.timeout.expires_at.keys()):
            log.warning(
                "%s: the remaining matches need %s, and will be forfeited in %g s unless they connect",
                *(self._plan.name, ", ".join(added), self._plan.wait_seconds),
            )
        remaining_seconds = self.timeout.set_awaited(awaited)
        forfeit_at = None if remaining_seconds is None else time.time() + remaining_seconds
        store.commit_from_thread(
            lambda connection: tournaments.set_forfeit_time(connection, self._tournament_id, forfeit_at)
        )

    def _is_played(self, store: Store, fixture: int | None) -> bool:
        return fixture is not None and bool(
            store.run_query_sync(
                matches.list_finished_fixtures, self._tournament_id, range(fixture, fixture + 1)
            )
        )

    def _find_playable_fixture(self, store: Store, offline: frozenset[str]) -> int | None:
        """Return the last such fixture, which stays unplayed the longest."""
        fixtures = range(self._plan.matches)
        finished = store.run_query_sync(matches.list_finished_fixtures, self._tournament_id, fixtures)
        unplayed = (fixture for fixture in reversed(fixtures) if fixture not in finished)
        return next((each for each in unplayed if offline.isdisjoint(self._get_remote_ids(each))), None)
