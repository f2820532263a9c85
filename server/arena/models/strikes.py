"""The strike rule, which suspends a bot that stalls its matches repeatedly."""

import math
from typing import NamedTuple, Self

MAX_STRIKES = 2


class Strikes(NamedTuple):
    consecutive_count: int = 0
    last_strike_at: float | None = None

    def record_match(self, stalled: bool, started_at: float, now: float) -> Self:
        """Return the strikes after a match. Stalls in matches that overlap in time are one strike."""
        if not stalled:
            return self._replace(consecutive_count=0)
        if self.last_strike_at is not None and started_at <= self.last_strike_at:
            return self
        return self._replace(consecutive_count=self.consecutive_count + 1, last_strike_at=now)

    def is_suspended(self, since: float = -math.inf) -> bool:
        """Whether the count has reached `MAX_STRIKES`, with the last strike later than `since`."""
        return self.consecutive_count >= MAX_STRIKES and (self.last_strike_at or 0) > since
