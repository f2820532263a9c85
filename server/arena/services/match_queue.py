"""Opens each requested rated match as soon as its remote bots and this node's sandboxes have capacity."""

import asyncio
import math
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import batched, starmap

from cogmatch.protocol.match.config import Config
from cogmatch.server.arena.models.lineup import Participant, RatedEntry
from cogmatch.server.arena.queries import bots
from cogmatch.server.arena.services.live_match import LiveMatch
from cogmatch.server.arena.services.match_manager import MatchLimitError, MatchManager
from cogmatch.server.arena.services.periodic_task import POLL_SECONDS, PeriodicTask
from cogmatch.server.arena.store.store import Store

OPEN_BATCH_SIZE = 16
"""The matches of one commit all start in one iteration of the event loop."""


@dataclass
class OfflineTimeout:
    """How long one tournament waits for an offline entrant. It runs once per outage, not once per match."""

    seconds: float
    expires_at: dict[str, float] = field(default_factory=dict)
    """By awaited bot, on the monotonic clock."""

    def set_awaited(self, bot_ids: Iterable[str]) -> float | None:
        """Start the timeouts of new `bot_ids` and cancel all others. Return the seconds until the first."""
        now = time.monotonic()
        self.expires_at = {bot_id: self.expires_at.get(bot_id, now + self.seconds) for bot_id in bot_ids}
        return min(self.expires_at.values()) - now if self.expires_at else None

    def has_expired(self, bot_id: str) -> bool:
        return time.monotonic() >= self.expires_at.get(bot_id, math.inf)


@dataclass
class MatchRequest:
    config: Config
    entry: RatedEntry
    offline_timeout: OfflineTimeout
    is_active: Callable[[], bool]
    result: asyncio.Future[LiveMatch | None] = field(default_factory=asyncio.Future)


class MatchQueue:
    def __init__(self, store: Store, match_manager: MatchManager) -> None:
        self.task = PeriodicTask(self._process_requests)
        self._store, self._match_manager = store, match_manager
        self._requests: list[MatchRequest] = []

    async def request_match(
        self,
        config: Config,
        entry: RatedEntry,
        offline_timeout: OfflineTimeout,
        is_active: Callable[[], bool],
    ) -> LiveMatch | None:
        """Return None if another match claims the fixture or a bot first, or `is_active()` becomes false."""
        if not is_active():
            return None
        self._requests.append(request := MatchRequest(config, entry, offline_timeout, is_active))
        self.task.request_run()
        return await request.result

    def close(self) -> None:
        for request in self._requests:
            request.result.cancel()

    async def _process_requests(self) -> float | None:
        for request in self._requests:
            if not request.is_active() and not request.result.done():
                request.result.set_result(None)
        self._requests = [request for request in self._requests if not request.result.done()]
        if not self._requests:
            return None
        available = await self._store.run_query(bots.list_available)
        suspended_ids = await self._store.run_query(bots.list_suspended_ids)
        ready, get_versions = [], cache(partial(bots.index_versions, available))
        for request in self._requests:
            if request.entry.get_sources("uploaded") and not self._match_manager.has_free_sandbox:
                continue
            online = get_versions(request.config.game.name)
            if not request.result.done() and (lineup := _reserve_lineup(request, online, suspended_ids)):
                ready.append((request, request.entry._replace(lineup=lineup)))
        outcomes = []
        for batch in batched(ready, OPEN_BATCH_SIZE, strict=False):
            outcomes += await asyncio.gather(*starmap(self._open_match, batch), return_exceptions=True)
        for outcome in outcomes:
            if isinstance(outcome, Exception) and not isinstance(outcome, MatchLimitError):
                raise outcome
        return POLL_SECONDS

    async def _open_match(self, request: MatchRequest, entry: RatedEntry) -> None:
        live_match = await self._match_manager.open_match(request.config, entry)
        if not request.result.done():
            request.result.set_result(live_match)


def _reserve_lineup(
    request: MatchRequest, online: Mapping[str, bots.AvailableBot], suspended_ids: set[str]
) -> tuple[Participant, ...] | None:
    """Resolve the remote bots and decrement their `free_capacity`. Return None if the request must wait."""
    lineup, reserved, must_wait = list(request.entry.lineup), [], False
    for slot, bot_id in request.entry.get_sources("uploaded").items():
        if bot_id in suspended_ids:
            lineup[slot] = lineup[slot]._replace(kind="absent")
    for slot, requested_id in request.entry.get_sources("remote").items():
        if bot := online.get(requested_id):
            lineup[slot] = lineup[slot]._replace(source=bot.id)
            reserved.append(bot)
            must_wait |= bot.free_capacity < 1
        else:
            lineup[slot] = lineup[slot]._replace(kind="absent")
            must_wait |= not request.offline_timeout.has_expired(requested_id)
    if must_wait:
        return None
    for bot in reserved:
        bot.free_capacity -= 1
    return tuple(lineup)
