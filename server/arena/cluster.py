"""Failure detection: nodes monitor each other's heartbeats, and take over a failed node's work.

Missed heartbeats are counted against the monitor's own successful heartbeats. Clocks therefore need no
synchronization, and no node is marked failed during a database outage.
"""

import logging
import secrets
from collections.abc import Callable

from cogmatch.server.arena.queries import matches, nodes
from cogmatch.server.arena.services.match_manager import MatchManager
from cogmatch.server.arena.store.store import Store
from cogmatch.server.arena.tournaments.coordinator import TournamentCoordinator

log = logging.getLogger(__name__)

MAX_MISSED_HEARTBEATS = 20


class HeartbeatMonitor:
    def __init__(
        self,
        store: Store,
        node_id: str,
        match_manager: MatchManager,
        coordinator: TournamentCoordinator,
        failover_seconds: float,
        on_replaced: Callable[[], None],
    ) -> None:
        """`on_replaced` is called if another process registers under `node_id`."""
        self.run_id = secrets.token_hex(8)
        self._store = store
        self._node_id = node_id
        self._match_manager = match_manager
        self._coordinator = coordinator
        self._interval_seconds = failover_seconds / MAX_MISSED_HEARTBEATS
        self._on_replaced = on_replaced
        self._last_heartbeats: dict[str, tuple[str, int]] = {}
        self._missed_counts: dict[str, int] = {}

    async def send_heartbeat(self) -> float:
        """Record this node's heartbeat, check the other nodes', and return the seconds until the next."""
        heartbeats = await self._store.commit_change(nodes.record_heartbeat, self._node_id, self.run_id)
        if heartbeats is None:
            self._on_replaced()
            return self._interval_seconds
        self._missed_counts = {
            node_id: self._missed_counts[node_id] + 1
            if heartbeat == self._last_heartbeats.get(node_id)
            else 0
            for node_id, heartbeat in heartbeats.items()
        }
        self._last_heartbeats = heartbeats
        for node_id, missed_count in self._missed_counts.items():
            if missed_count >= MAX_MISSED_HEARTBEATS:
                voided = await self._store.commit_change(nodes.mark_node_failed, node_id)
                log.warning("A node has failed", extra={"node": node_id, "void_matches": len(voided)})
        if match_ids := [match.id for match in self._match_manager.live.values() if match.lineup]:
            self._match_manager.abort_matches(await self._store.run_query(matches.filter_void, match_ids))
        self._coordinator.task.request_run()
        return self._interval_seconds
