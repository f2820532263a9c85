"""Drives one `Match` with a clock and WebSocket connections."""

import asyncio
import logging
import math
import secrets
import time
from collections.abc import Awaitable, Callable
from functools import cached_property, partial

import orjson

from cogmatch.protocol.wire import MAX_MESSAGES_PER_TURN, CloseCode
from cogmatch.server.match.faults import FaultMonitor
from cogmatch.server.match.machine import Match, Phase, Step
from cogmatch.server.match.replay import make_replay
from cogmatch.server.session.connection import SeatConnection

log = logging.getLogger(__name__)

STALL_SECONDS = 0.25

type TurnCallback = Callable[[MatchSession], Awaitable[object] | None]
"""Persists a played turn or the results. They are published only when the returned awaitable completes."""
type PromptAgent = Callable[[MatchSession, int, str], None]
"""Called with a slot and its prompt once in each turn in which the seat is connected. Must not block.

It later calls `match.submit_order(..., source="llm")` or `match.pass_turn`, and then `advance_match`.
"""


class MatchSession:
    """Call `advance_match` after constructing a session, and after changing `match` directly."""

    def __init__(
        self, match: Match, on_turn: TurnCallback | None = None, clock: Callable[[], float] = time.monotonic
    ):
        self.match, self.now = match, clock
        self.id = secrets.token_hex(8)
        self.connections: dict[int, SeatConnection] = {}
        self.prompt_agent: PromptAgent | None = None
        """Plays the seats that give only a prompt. Without one, the fallback does."""
        self.queue_turn: Callable[[Callable[[], None]], None] | None = None
        """If set, it receives the callback that plays a turn whose last order has arrived."""
        self.published_turn_count = len(match.turns)
        self.close_status: tuple[CloseCode, str] | None = (
            (CloseCode.ENDED, "") if match.phase is Phase.OVER else None
        )
        """The close code and reason, once the session has closed."""
        self._on_turn = on_turn
        self._removal_reasons: dict[int, str] = {}
        self._is_turn_queued = False
        self._pending_write: asyncio.Future[object] | None = None
        self._interrupted = False
        self._message_counts = [0] * len(match.seats)
        self._timer: asyncio.TimerHandle | None = None
        self._timer_deadline = math.inf
        self._expected_wake_time = math.inf
        """When the timer should fire, by `time.monotonic`."""
        self._changed, self._closed = asyncio.Event(), asyncio.Event()
        self._replay_lock = asyncio.Lock()

    # Connections

    def attach_connection(self, connection: SeatConnection) -> None:
        """Give the seat to `connection`, and close any previous connection of that seat."""
        if self.close_status is None:  # After that, any valid token receives the results.
            if not self._check_rate_limit(connection):
                return
            if reason := self._removal_reasons.get(connection.slot):
                connection.socket.close_connection(CloseCode.VOID, reason)
                return
        if previous := self.connections.get(connection.slot):
            if connection.client_id and connection.client_id == previous.client_id:
                # One client's handshakes can arrive out of order, so it may still be using `previous`.
                previous.socket.close_connection(CloseCode.RESTARTING, "this client connected again")
            else:
                replaced = connection if connection.is_resuming else previous
                replaced.socket.close_connection(CloseCode.REPLACED, "a newer connection took this seat")
                if replaced is connection:
                    return
        self.connections[connection.slot] = connection
        if self.close_status is None or self.match.phase is Phase.OVER:
            connection.handle_connect()
        if self.close_status:
            self._finish_connection(connection, *self.close_status)
        self.advance_match()

    def handle_message(self, connection: SeatConnection, text: str | None) -> None:
        if self.connections.get(connection.slot) is connection and self._check_rate_limit(connection):
            connection.handle_message(text)
            if self._is_turn_queued or self.match.is_awaiting_order(self.now()):
                return
            if self.queue_turn and self.match.phase is Phase.TURN:
                self._is_turn_queued = True
                self.queue_turn(partial(self._play_queued_turn, self.now()))
            else:
                self.advance_match()

    def detach_connection(self, connection: SeatConnection) -> None:
        if self.connections.get(connection.slot) is connection:
            del self.connections[connection.slot]
            self.match.disconnect_seat(connection.slot, self.now())
            self.advance_match()

    def remove_seat(self, slot: int, reason: str) -> None:
        """Disconnect `slot` permanently, and reject its later connections with `reason`."""
        self._removal_reasons[slot] = reason
        if connection := self.connections.pop(slot, None):
            connection.socket.close_connection(CloseCode.VOID, reason)
        self.match.remove_seat(slot, self.now())

    def review_faults(self, monitor: FaultMonitor) -> None:
        """Have `monitor` classify the last turn, and remove each seat with a fatal fault. For `on_turn`."""
        for fault in monitor.review_turn(self.match):
            if fault.is_fatal:
                self.remove_seat(fault.slot, "no answer for too long")

    def serialize_frames(self, slot: int) -> orjson.Fragment:
        """Return the last turn's frames as `slot` sees them."""
        return orjson.Fragment(self.match.get_last_frames(slot))

    # Running

    def advance_match(self) -> None:
        """Apply every step that is due, and set the timer for the next deadline."""
        if self.close_status is None:
            self._compensate_stall()
            self._apply_step(self.match.advance_time(self.now()))

    def interrupt_match(self) -> None:
        """End the match in its current state, and persist that result."""
        self._interrupted = True
        if self.close_status is None and self._pending_write is None:
            self._apply_step(self.match.end_early())

    def abort_match(self, code: CloseCode, reason: str) -> None:
        """Close the session with no result: the match is void, or will be resumed elsewhere."""
        if self.close_status is None:
            self._close_session(code, reason)

    async def wait_changed(self) -> None:
        """Wait until another turn is published or the session closes."""
        await self._changed.wait()

    async def wait_closed(self) -> None:
        if self.close_status is None:
            await self._closed.wait()

    @cached_property
    def replay_json(self) -> bytes:
        assert self.match.results is not None
        return orjson.dumps(make_replay(self.match.config, self.match.turns, self.match.results))

    def _play_queued_turn(self, queued_at: float) -> None:
        self._is_turn_queued = False
        self.match.exclude_time(self.now() - queued_at)
        self.advance_match()

    async def load_replay_json(self) -> bytes:
        """`replay_json`, built once and in a thread, because that simulates the whole match."""
        async with self._replay_lock:
            return await asyncio.to_thread(lambda: self.replay_json)

    def _apply_step(self, step: Step | None) -> None:
        while step is not None:
            if step is Step.PLAYED:
                if self._on_turn and (write := self._on_turn(self)) is not None:
                    self._pending_write = asyncio.ensure_future(write)
                    self._pending_write.add_done_callback(partial(self._handle_write_done, self.now()))
                    return
                step = self._release_turn()
            elif step is Step.OPENED:
                self._set_timer()  # First, so that it detects a stall after a seat has received the turn.
                self._publish_turn()
                self._compensate_stall()
                step = self.match.advance_time(self.now())
            else:
                shutdown_status = CloseCode.SHUTTING_DOWN, "the server is shutting down"
                self._close_session(*(shutdown_status if self._interrupted else (CloseCode.ENDED, "")))
                return
        self._set_timer()

    def _handle_write_done(self, held_at: float, write: asyncio.Future[object]) -> None:
        self._pending_write = None
        self.match.exclude_time(self.now() - held_at)
        if write.cancelled() or write.exception():
            log.error(
                "A match could not be stored: %s", "cancelled" if write.cancelled() else write.exception()
            )
            self.abort_match(CloseCode.SERVER_ERROR, "the server could not store this match")
        elif self.close_status is None:
            self._apply_step(self._release_turn())

    def _release_turn(self) -> Step:
        self.published_turn_count = len(self.match.turns)
        return (self._interrupted and self.match.end_early()) or self.match.release_turn(self.now())

    def _publish_turn(self) -> None:
        self._message_counts = [0] * len(self._message_counts)
        for connection in self.connections.values():
            connection.send_turn()
        self._notify_change()

    def _close_session(self, code: CloseCode, reason: str) -> None:
        self.close_status = code, reason
        self._on_turn = None  # Breaks the reference cycle with its owner, so the match is freed promptly.
        if self._timer:
            self._timer.cancel()
        for connection in list(self.connections.values()):
            self._finish_connection(connection, code, reason)
        self._notify_change()
        self._closed.set()

    def _finish_connection(self, connection: SeatConnection, code: CloseCode, reason: str) -> None:
        del self.connections[connection.slot]
        if self.match.phase is Phase.OVER:
            connection.send_end()
        connection.close_connection(code, reason)

    def _notify_change(self) -> None:
        self.match.discard_frames()
        self._changed.set()
        self._changed.clear()

    def _set_timer(self) -> None:
        # A timer that fires early is cheaper than rescheduling it at every order.
        if (deadline := self.match.get_next_deadline()) < self._timer_deadline:
            if self._timer:
                self._timer.cancel()
            self._timer_deadline = deadline
            self._expected_wake_time = time.monotonic() + (delay := max(deadline - self.now(), 0.001))
            self._timer = asyncio.get_running_loop().call_later(delay, self._handle_timer)

    def _handle_timer(self) -> None:
        self._compensate_stall()
        self._timer, self._timer_deadline, self._expected_wake_time = None, math.inf, math.inf
        self.advance_match()

    def _compensate_stall(self) -> None:
        """Extend the deadlines if the timer is overdue: the server stalled, and orders may be unread."""
        if (stall_seconds := time.monotonic() - self._expected_wake_time) > STALL_SECONDS:
            self.match.extend_deadlines(stall_seconds, self.now())

    def _check_rate_limit(self, connection: SeatConnection) -> bool:
        """Connections count as messages, so a flood cannot go on by reconnecting."""
        self._message_counts[connection.slot] += 1
        if self._message_counts[connection.slot] > MAX_MESSAGES_PER_TURN:
            connection.socket.close_connection(
                CloseCode.LIMIT_EXCEEDED, f"more than {MAX_MESSAGES_PER_TURN} messages in one turn"
            )
        return self._message_counts[connection.slot] <= MAX_MESSAGES_PER_TURN
