"""Tracks whether a browser has a live page open, so that a temporary node can serve its last refresh."""

import asyncio
import contextlib
import math
import time

REFRESH_INTERVAL_SECONDS = 3
"""How often a live page fetches itself."""
IDLE_TIMEOUT_SECONDS = 20
"""With no request for this long, every page is assumed to be closed."""


class PageActivity:
    def __init__(self, is_temporary: bool) -> None:
        self.is_temporary = is_temporary
        """Whether the node exits when its tournament ends."""
        self._last_request_at = -math.inf

    def record_request(self) -> None:
        self._last_request_at = time.monotonic()

    async def wait_for_last_refresh(self, stopped: asyncio.Event) -> None:
        """If a live page is open, wait until it has had time to refresh, or until `stopped` is set."""
        if time.monotonic() - self._last_request_at < IDLE_TIMEOUT_SECONDS:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(stopped.wait(), 3 * REFRESH_INTERVAL_SECONDS)
