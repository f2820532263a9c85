"""Per-client rate limiting, so that no client can starve the matches of CPU time."""

import math
import time
from collections import OrderedDict
from collections.abc import Callable

REQUESTS_PER_SECOND = 50
BURST_SIZE = 500
CLIENT_CACHE_SIZE = 10_000


class RateLimiter:
    """A token bucket per client, in bounded memory.

    The `limits` package has no token bucket, and its in-memory storage is unbounded and scanned by a thread.
    """

    def __init__(
        self, per_second: float, burst_size: int, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._interval, self._burst_size, self._clock = 1 / per_second, burst_size, clock
        self._refilled_at: OrderedDict[str, float] = OrderedDict()
        """By client: the time at which its bucket is full again."""

    def acquire_token(self, client: str) -> int:
        """Take a token and return 0, or return the seconds until `client` has one."""
        now = self._clock()
        refilled_at = max(self._refilled_at.get(client, now), now) + self._interval
        if (delay := refilled_at - now - self._burst_size * self._interval) > 1e-9:
            return math.ceil(delay)
        self._refilled_at[client] = refilled_at
        self._refilled_at.move_to_end(client)
        if len(self._refilled_at) > CLIENT_CACHE_SIZE:
            self._refilled_at.popitem(last=False)
        return 0
