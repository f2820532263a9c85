"""A background job that runs repeatedly."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable

from cogmatch.server.arena.store.store import DatabaseUnavailableError

log = logging.getLogger(__name__)

POLL_SECONDS = 0.2
"""The interval at which a node polls for changes that other nodes have committed."""
RETRY_SECONDS = 0.5


class PeriodicTask:
    """Runs `job` on request, and after the seconds that `job` returns, if any. A failed run is retried."""

    def __init__(self, job: Callable[[], Awaitable[float | None]]) -> None:
        self._job = job
        self._run_requested = asyncio.Event()

    def request_run(self) -> None:
        self._run_requested.set()

    async def run(self) -> None:
        while True:
            self._run_requested.clear()
            try:
                delay_seconds = await self._job()
            except Exception as error:
                if not isinstance(error, DatabaseUnavailableError):  # The store logs outages.
                    log.exception("A background job failed and will be retried")
                await asyncio.sleep(RETRY_SECONDS)
                continue
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(delay_seconds):
                    await self._run_requested.wait()
