"""The state of one seat in a match."""

import math
from dataclasses import dataclass

from cogmatch.protocol.match.records import Cause, PlayedOrder

RECONNECT_ALLOWANCE_SECONDS = 10.0
"""How long turns wait for a disconnected bot, in each outage."""
BROWSER_ABSENT_TURNS = 2
"""How many consecutive turns wait until their deadline for a disconnected browser seat."""


@dataclass(slots=True)
class Seat:
    is_connected: bool = False
    has_connected: bool = False
    """Whether the seat has connected at any time since this process created or restored the match."""
    has_exited: bool = False
    """Whether the bot's process is known to have exited."""
    is_listener: bool = False
    """Whether the server chooses the seat's orders, so that no turn waits for it to reconnect."""
    is_human: bool = False
    """Whether the seat is awaited without limit, as under `play`."""
    is_browser: bool = False
    """Whether the seat has subscribed to its status, as the seat page does."""
    absent_turn_count: int = 0
    """Turns that the fallback has played in the current outage."""
    baseline: str | None = None
    """The name of the baseline that the server plays for the seat, if any."""
    reconnect_allowance: float = 0.0
    """Remaining seconds for which turns wait for the seat in the current outage."""
    waiting_since: float | None = None
    """Set while the seat is disconnected and using up `reconnect_allowance`."""
    order: PlayedOrder | None = None
    has_passed: bool = False
    was_rejected: bool = False
    """Whether a message from the seat was rejected as invalid in this turn."""
    last_rejection: str = ""
    """The error message of the latest rejection."""
    # The names of these three counters are keys of the results.
    late: int = 0
    invalid: int = 0
    disconnects: int = 0

    @property
    def needs_order(self) -> bool:
        return self.order is None and not self.has_passed and self.baseline is None

    @property
    def is_ready(self) -> bool:
        return self.is_connected or self.baseline is not None

    @property
    def is_occupied(self) -> bool:
        return self.is_ready or self.is_human

    @property
    def fallback_cause(self) -> Cause:
        if self.was_rejected:
            return "invalid"
        if self.has_passed:
            return "passed"
        return "late" if self.is_connected else "absent"

    def get_wait_deadline(self) -> float:
        """Return the time until which a turn waits for this seat, ignoring the turn's own deadline."""
        if self.is_connected or self.is_human:
            return math.inf
        if self.has_exited or self.is_listener or self.waiting_since is None or not self.has_connected:
            return -math.inf
        if self.is_browser:
            return math.inf if self.absent_turn_count < BROWSER_ABSENT_TURNS else -math.inf
        return self.waiting_since + self.reconnect_allowance

    def mark_connected(self, now: float) -> None:
        self.stop_waiting(now)
        self.is_connected, self.has_exited, self.is_listener = True, False, False
        self.has_connected = True
        self.reconnect_allowance, self.absent_turn_count = RECONNECT_ALLOWANCE_SECONDS, 0

    def start_waiting(self, now: float) -> None:
        self.waiting_since = now if self.needs_order and not self.is_connected else None

    def stop_waiting(self, now: float) -> None:
        if self.waiting_since is not None:
            self.reconnect_allowance = max(0.0, self.reconnect_allowance - (now - self.waiting_since))
        self.waiting_since = None
