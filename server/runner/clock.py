"""A clock that stops while the host does."""

import asyncio
import time
from typing import Self

HEARTBEAT_SECONDS = 0.1
STALL_SECONDS = 0.3
"""A longer gap between readings means that this process was suspended or starved of CPU."""


class StallFreeClock:
    """Monotonic time without the host's stalls, so that no local bot is charged for one. Use it in `with`.

    `MatchSession` notices only a stall that spans a deadline. That suffices for remote bots, which keep
    running, but a local bot is suspended with the host and loses any part of its turn.
    """

    def __enter__(self) -> Self:
        self._last_reading, self._stalled_seconds = time.monotonic(), 0.0
        self._schedule_heartbeat()
        return self

    def __exit__(self, *_: object) -> None:
        self._heartbeat.cancel()

    def __call__(self) -> float:
        reading = time.monotonic()
        if (gap := reading - self._last_reading) > STALL_SECONDS:
            self._stalled_seconds += gap
        self._last_reading = reading
        return reading - self._stalled_seconds

    def _schedule_heartbeat(self) -> None:
        self()
        self._heartbeat = asyncio.get_running_loop().call_later(HEARTBEAT_SECONDS, self._schedule_heartbeat)
