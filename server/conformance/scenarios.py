"""The scenarios of `cogmatch check`: real matches in which one bot's incoming messages are intercepted."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple

from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.games import MODELS
from cogmatch.protocol.match.config import Config
from cogmatch.protocol.messages import Order, Pass, read_object, read_seat_message
from cogmatch.protocol.reference import Registration
from cogmatch.server.match.faults import Fault, FaultMonitor
from cogmatch.server.match.machine import Match
from cogmatch.server.session.connection import SeatConnection
from cogmatch.server.session.native_connection import NativeConnection
from cogmatch.server.session.session import MatchSession
from cogmatch.server.transport.uvicorn_websocket import Socket

INJECTION_TURN = 2
MIN_TURNS = 3
PLAY_SECONDS = 3.0
"""A match ends early once the bot's response times add up to this, and MIN_TURNS have been played."""
RETRY_SECONDS = 0.5
RECONNECT_SECONDS = 4.0


class Answer(NamedTuple):
    turn: int
    is_order: bool
    """False for a pass."""
    keys: Collection[str] = ()
    """The order's keys, in `cogmatch.v1`."""


class Scenario:
    """A full game with baselines as co-players, which stops at the bot's first failure."""

    last_turn: int | None = None
    disconnect_description = "in the middle of the match, and did not reconnect"

    def __init__(self, title: str, config: Config, slot: int, co_players: Sequence[str]) -> None:
        self.title, self.slot = title, slot
        self.match = Match(config, time.monotonic(), quorum=config.seats)
        self.seat = self.match.seats[slot]
        self.session = _InterceptingSession(self)
        self.failures: list[str] = []
        self.note = ""
        self.latencies_ms: list[int] = []
        self.order_keys: set[str] = set()
        """Every key that the bot has sent in an order."""
        self.is_unresponsive = False
        self.exempt_turns: set[int] = set()
        """Turns that the bot may miss because of an injected fault."""
        self._monitor = FaultMonitor()
        for other_slot in set(range(config.seats)) - {slot}:
            self.match.assign_baseline(other_slot, co_players[other_slot % len(co_players)])

    def inject_fault(self, connection: SeatConnection) -> bool:
        """Called for each of the bot's orders in INJECTION_TURN. Return whether to discard that order."""
        return False

    def handle_message(
        self, connection: SeatConnection, text: str | None, deliver: Callable[[], None]
    ) -> None:
        """Call `deliver` to pass the message on to `connection`, unless the scenario discards it."""
        match, seat = self.match, self.seat
        if answer := _parse_answer(connection, text):
            self.order_keys.update(answer.keys)
            if answer.turn < match.turn and answer.turn in self.exempt_turns:
                return
            if (
                answer.is_order
                and answer.turn == match.turn == INJECTION_TURN
                and self.inject_fault(connection)
            ):
                return
        rejection_count = seat.late + seat.invalid
        deliver()
        if seat.late + seat.invalid > rejection_count and match.results is None and not self.failures:
            self.failures.append(f"turn {match.turn}: the server rejected a message: {seat.last_rejection}")
            self._skip_turn(match.turn)

    def review_turn(self, session: MatchSession) -> None:
        match = self.match
        if match.turns and match.turn not in self.exempt_turns and not self.failures:
            if faults := self._monitor.review_turn(match):
                self.is_unresponsive = faults[0].kind in ("start", "late", "hung")
                self.failures.append(self._describe_fault(faults[0]))
            else:
                self.latencies_ms.append(match.turns[-1][self.slot]["latency_ms"])
        is_slow = sum(self.latencies_ms) > PLAY_SECONDS * 1000 and match.turn >= MIN_TURNS
        if self.failures:
            match.end_early()
        elif is_slow or match.turn + 1 == self.last_turn:
            match.expire_play_time()

    def _describe_fault(self, fault: Fault) -> str:
        match fault.kind:
            case "start":
                return "it never connected: connect to the URL in COWORLD_PLAYER_WS_URL, offering cogmatch.v1"
            case "died":
                return f"turn {fault.turn}: it disconnected {self.disconnect_description}"
            case "late" | "hung":
                return f"turn {fault.turn}: {fault.cause}; if it only needs longer, raise --turn-seconds"
            case "raised" | "invalid":
                return f"turn {fault.turn}: {fault.cause}"

    def _skip_turn(self, turn: int) -> None:
        """Stop waiting for the bot's order, if `turn` is still open."""
        if self.match.is_open and self.match.turn == turn and self.seat.needs_order:
            self.match.pass_turn(self.slot, turn)
            self.session.advance_match()


class EarlyEnding(Scenario):
    """The episode times out."""

    last_turn = 2


class DroppedSocket(Scenario):
    """The connection is reset, and the order in transit is lost."""

    last_turn = INJECTION_TURN + 3
    _has_dropped = False

    def inject_fault(self, connection: SeatConnection) -> bool:
        if self._has_dropped:
            return False
        self._has_dropped = True
        self.disconnect_description = (
            f"when its socket was dropped; reconnect to the same URL within {RECONNECT_SECONDS:g} s, "
            "and answer the turn again"
        )
        self.seat.reconnect_allowance = RECONNECT_SECONDS
        assert isinstance(connection.socket, Socket)
        connection.socket.transport.abort()
        if not isinstance(connection, NativeConnection):
            self.note = "a reference-dialect bot need not reconnect"
            self.exempt_turns.update(range(INJECTION_TURN, self.match.state.turns + 1))
        return True


class ErrorReply(Scenario):
    """One valid order is rejected. The bot may retry, pass or stay silent, but must play the later turns."""

    last_turn = INJECTION_TURN + 3
    disconnect_description = "after an error message, and did not reconnect"

    def inject_fault(self, connection: SeatConnection) -> bool:
        if not isinstance(connection, NativeConnection):
            self.note = "the reference dialect has no error messages"
            return False
        if self.exempt_turns:
            return False
        self.exempt_turns.add(INJECTION_TURN)
        asyncio.get_running_loop().call_later(RETRY_SECONDS, self._skip_turn, INJECTION_TURN)
        cause = "cogmatch check rejects this order on purpose"
        connection.send_message(
            {"type": "error", "code": "invalid_order", "message": cause, "turn": INJECTION_TURN}
        )
        return True


class _InterceptingSession(MatchSession):
    """Routes each message through the scenario on its way to the connection."""

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario.match, scenario.review_turn)
        self._scenario = scenario

    def handle_message(self, connection: SeatConnection, text: str | None) -> None:
        self._scenario.handle_message(connection, text, partial(super().handle_message, connection, text))


def _parse_answer(connection: SeatConnection, text: str | None) -> Answer | None:
    """Return None for a message that is not a well-formed order or pass."""
    with contextlib.suppress(InvalidInputError):
        if isinstance(connection, NativeConnection):
            if isinstance(message := read_seat_message(text), Order | Pass):
                order = message.order if isinstance(message, Order) else None
                return Answer(
                    message.turn, isinstance(message, Order), list(order) if isinstance(order, dict) else ()
                )
        else:
            parsed = MODELS[connection.match.config.game.name].reference.parse_message(read_object(text))
            if not isinstance(parsed, Registration):
                return Answer(parsed[0], is_order=True)
    return None
