"""The match state machine.

The caller reports events: a seat connected, disconnected or sent an order. After each event, and at the time
that `get_next_deadline` returns, it calls `advance_time` and acts on the returned `Step`:

    LOBBY --OPENED--> TURN --PLAYED--> HELD --release_turn()--> TURN ... or OVER

A played turn is HELD, and must not be published, until the caller has persisted it and calls `release_turn`.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from cogmatch.protocol.errors import InvalidInputError, quote_value
from cogmatch.protocol.games import MODELS
from cogmatch.protocol.match.config import Config
from cogmatch.protocol.match.records import PlayedOrder, Source, extract_orders
from cogmatch.protocol.match.results import build_results
from cogmatch.protocol.messages import ErrorCode
from cogmatch.server.match.frames import record_turn
from cogmatch.server.match.results import SEAT_COUNTERS
from cogmatch.server.match.seat import Seat

PLAY_FRACTION = 0.6
"""No turn starts after this fraction of the episode timeout."""
WAIT_FRACTION = 0.9
"""No wait extends past this fraction. The remainder is for persisting the results and closing connections."""


class Phase(Enum):
    LOBBY = auto()
    TURN = auto()
    HELD = auto()
    OVER = auto()


class Step(Enum):
    OPENED = auto()
    """Send the turn to every seat."""
    PLAYED = auto()
    """Persist the snapshot, or the results if there are any, then call `release_turn`."""
    ENDED = auto()
    """Send the results to every seat."""


class MessageRejectedError(Exception):
    def __init__(self, code: ErrorCode, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass
class MatchSnapshot:
    """The JSON-serializable state from which a match resumes, given its config."""

    turns: list[list[PlayedOrder]] = field(default_factory=list)
    counts: dict[str, list[int]] = field(default_factory=dict)
    elapsed_seconds: float = 0.0
    results: dict[str, Any] | None = None


class Match:
    def __init__(
        self,
        config: Config,
        now: float,
        snapshot: MatchSnapshot | None = None,
        human_slots: Iterable[int] = (),
        quorum: int | None = None,
        rated: bool = False,
    ) -> None:
        """Open the lobby, which closes when `quorum` seats are ready (default: `num_agents`).

        With `human_slots`, turns and the episode have no timeout. With `snapshot`, the match resumes when its
        seats have reconnected. If `rated` is true, the match continues when no seat is connected, and a
        disconnect clears the seat's `baseline`.
        """
        self.config, self._is_rated = config, rated
        self.state = config.create_state()
        self.seats = [Seat() for _ in range(self.state.seats)]
        self.turns: list[list[PlayedOrder]] = []
        self.results: dict[str, Any] | None = None
        self.turn = 0
        """The number of the open turn, or else of the last one."""
        self.created_at = self._opened_at = now
        self._frames: list[bytes] | None = None
        self._deadline, self._deadline_extended = math.inf, False
        self.continues_when_empty = rated
        """Whether turns are played when no seat is connected. If false, the lobby reopens."""
        self.record_frames = False
        """Whether playing a turn builds its frames. If false, `get_last_frames` re-simulates the match."""
        self._play_time_expired = False
        self._read_order = MODELS[config.game.name].read_order
        for slot in human_slots:
            self.seats[slot].is_human = True
        is_timed = not any(seat.is_human for seat in self.seats)
        hosting = config.hosting
        self.turn_seconds = (
            max(config.order_timeout_seconds, hosting.min_turn_seconds) if is_timed else math.inf
        )
        self._episode_seconds = hosting.episode_timeout_seconds if is_timed else math.inf
        self._open_lobby(now, quorum or config.rules.num_agents)
        if snapshot:
            self._restore_snapshot(snapshot, now)

    # Events

    def connect_seat(self, slot: int, now: float) -> None:
        self.seats[slot].mark_connected(now)

    def disconnect_seat(self, slot: int, now: float) -> None:
        seat = self.seats[slot]
        if seat.is_connected and self.results is None:
            seat.is_connected = False
            seat.disconnects += 1
            if self._is_rated:
                seat.baseline = None
            if self.phase is Phase.TURN:
                seat.start_waiting(now)

    def mark_exited(self, slot: int) -> None:
        """Stop waiting for `slot` to connect, because its process has exited."""
        self.seats[slot].has_exited = True

    def remove_seat(self, slot: int, now: float) -> None:
        """Disconnect `slot` and stop waiting for it."""
        self.disconnect_seat(slot, now)
        self.mark_exited(slot)

    def mark_browser(self, slot: int) -> None:
        """Treat `slot` as a person's page from now on: see `Seat.is_browser`."""
        self.seats[slot].is_browser = True

    def mark_listener(self, slot: int) -> None:
        """Until `slot` next connects, turns do not wait for it after a disconnect. The lobby still does."""
        self.seats[slot].is_listener = True

    def assign_baseline(self, slot: int, baseline: str | None) -> None:
        """Make the server play `baseline` for `slot` from now on. None returns control to the seat."""
        self.seats[slot].baseline = baseline

    def submit_order(
        self,
        slot: int,
        turn: int,
        raw_order: object,
        now: float,
        source: Source = "external",
        replace: bool = False,
        check_order: Callable[[Any], None] | None = None,
    ) -> None:
        """Accept an order, or raise MessageRejectedError. Only with `replace` does it replace an earlier one.

        `check_order` receives the parsed order, and raises InvalidInputError to reject it.
        """
        seat = self._check_turn(slot, turn, replace)
        try:
            order = self._read_order(raw_order)
            if check_order:
                check_order(order)
        except InvalidInputError as error:
            raise self.reject_message(slot, "invalid_order", str(error)) from None
        seat.order = {"order": order, "source": source, "latency_ms": round((now - self._opened_at) * 1000)}

    def pass_turn(self, slot: int, turn: int) -> None:
        """Stop waiting for `slot` in this turn, or raise MessageRejectedError."""
        self._check_turn(slot, turn, replace=False).has_passed = True

    def reject_message(self, slot: int, code: ErrorCode, message: str) -> MessageRejectedError:
        """Count a rejected message against `slot`, and return the error to raise or send."""
        seat = self.seats[slot]
        seat.last_rejection = message
        if code == "late":
            seat.late += 1
        else:
            seat.invalid += 1
            seat.was_rejected = True
        return MessageRejectedError(code, message)

    def end_early(self) -> Step | None:
        """End the match in its current state, because its server must stop."""
        return self._end_match("deadline", "interrupted") if self.results is None else None

    def expire_play_time(self) -> None:
        """Make the next turn played the last, as the episode timeout would."""
        self._play_time_expired = True

    # Time

    def get_next_deadline(self) -> float:
        """Return the time at which `advance_time` next has work to do, if no event comes first."""
        if self.phase is Phase.LOBBY:
            return self._deadline if self.count_needed_seats() else -math.inf
        if self.phase is not Phase.TURN:
            return math.inf
        deadline = self._opened_at + self.config.hosting.min_turn_seconds
        for seat in self.seats:
            if seat.needs_order and (deadline := max(deadline, seat.get_wait_deadline())) == math.inf:
                break
        return min(deadline, self._deadline)

    def is_awaiting_order(self, now: float) -> bool:
        """Whether the open turn has time left for a connected seat. If so, `advance_time` has no work."""
        if self.phase is Phase.TURN and now < self._deadline:
            for seat in reversed(self.seats):  # Seats usually answer in the order of their slots.
                if seat.is_connected and seat.needs_order:
                    return True
        return False

    def advance_time(self, now: float) -> Step | None:
        if self.is_awaiting_order(now):
            return None
        if self.phase is Phase.TURN and self._is_abandoned() and any(seat.needs_order for seat in self.seats):
            self._open_lobby(now, quorum=1)
        if now < self.get_next_deadline():
            return None
        return self._close_lobby(now) if self.phase is Phase.LOBBY else self._play_turn(now)

    def extend_deadlines(self, stall_seconds: float, now: float) -> None:
        """Compensate the seats for a server stall of `stall_seconds`, at most once per lobby or turn."""
        if not self._deadline_extended:
            self._deadline_extended = True
            self.exclude_time(stall_seconds)
            self._deadline = max(self._deadline, now + min(stall_seconds, self.turn_seconds))
            for seat in self.seats:
                if seat.waiting_since is not None:
                    seat.waiting_since += stall_seconds

    def exclude_time(self, seconds: float) -> None:
        """Exclude `seconds` that the host lost from the episode timeout."""
        self.created_at += seconds

    def release_turn(self, now: float) -> Step:
        if self.results is None:
            return self._open_turn(now)
        self.phase = Phase.OVER
        return Step.ENDED

    # Queries

    @property
    def is_open(self) -> bool:
        """Whether `turn` accepts orders. It still does while the lobby waits for seats to reconnect."""
        return self.phase is Phase.TURN or (self.phase is Phase.LOBBY and self.turn > 0)

    def count_needed_seats(self) -> int:
        """Return how many more seats must be ready for the lobby to close before its deadline."""
        possible_count = sum(seat.is_occupied or not seat.has_exited for seat in self.seats)
        return max(0, min(self._quorum, possible_count) - sum(seat.is_ready for seat in self.seats))

    def get_phase_deadline(self) -> float:
        """Return the latest time at which the current lobby or turn closes."""
        return self._deadline

    def get_seconds_left(self, now: float) -> float:
        deadline = self._deadline if self.phase is Phase.TURN else self._cap_deadline(now + self.turn_seconds)
        return max(0.0, deadline - now)

    def collect_orders(self) -> list[PlayedOrder]:
        """Return the order that each slot plays if the turn closes now."""
        return [seat.order or self._choose_server_order(slot) for slot, seat in enumerate(self.seats)]

    def get_last_frames(self, slot: int) -> bytes:
        """Return what `slot` saw of the last turn played, as a JSON array of frames."""
        if not self.turns:
            return b"[]"
        if self._frames is None:
            state = self.config.create_state()
            for orders in self.turns[:-1]:
                state.play_turn(extract_orders(orders))
            self._frames = record_turn(self.config.game, state, extract_orders(self.turns[-1]))
        return self._frames[slot]

    def discard_frames(self) -> None:
        """Free the cached frames, which are most of a match's memory and cheap to recompute."""
        self._frames = None

    def create_snapshot(self, now: float) -> MatchSnapshot:
        return MatchSnapshot(self.turns, self._collect_counts(), now - self.created_at, self.results)

    # Transitions

    def _open_lobby(self, now: float, quorum: int) -> None:
        for seat in self.seats:
            seat.stop_waiting(now)
        self.phase, self._deadline_extended = Phase.LOBBY, False
        self._quorum = quorum
        self._deadline = self._cap_deadline(now + self.config.hosting.player_connect_timeout_seconds)

    def _close_lobby(self, now: float) -> Step | None:
        if self._is_abandoned():
            return self._end_match("forfeit", "forfeit")
        if self.turn == 0:
            return (
                self._end_match("deadline", "deadline") if self._is_out_of_time(now) else self._open_turn(now)
            )
        self._start_clock(now)  # Each seat was sent this turn when it reconnected.
        return self.advance_time(now)

    def _open_turn(self, now: float) -> Step:
        self.turn = len(self.turns) + 1
        for seat in self.seats:
            seat.order, seat.has_passed, seat.was_rejected = None, False, False
        self._start_clock(now)
        return Step.OPENED

    def _start_clock(self, now: float) -> None:
        self.phase, self._deadline_extended = Phase.TURN, False
        self._opened_at = now
        self._deadline = self._cap_deadline(now + self.turn_seconds)
        for seat in self.seats:
            seat.start_waiting(now)

    def _play_turn(self, now: float) -> Step:
        orders = self.collect_orders()
        for seat in self.seats:
            seat.stop_waiting(now)
            if not seat.is_connected and seat.needs_order:
                seat.absent_turn_count += 1
        if self.record_frames:
            self._frames = record_turn(self.config.game, self.state, extract_orders(orders))
        else:
            self._frames = None
            self.state.play_turn(extract_orders(orders))
        self.turns.append(orders)
        if ending := self.state.ending():
            return self._end_match("complete", ending)
        if self._is_out_of_time(now):
            return self._end_match("deadline", "deadline")
        self.phase = Phase.HELD
        return Step.PLAYED

    def _choose_server_order(self, slot: int) -> PlayedOrder:
        seat, game = self.seats[slot], self.config.game
        if self._is_rated and not seat.baseline:  # The bot could have sent this, so absence gains nothing.
            order = self.turns[-1][slot]["order"] if self.turns else dict(game.idle_order)
        else:
            order = game.policies[seat.baseline or game.fallback](self.state.view(slot))
        if seat.baseline:
            return {"order": order, "source": "scripted", "latency_ms": 0}
        if seat.is_browser:  # Other players would attribute the fallback's words to the person.
            order = {key: value for key, value in order.items() if key != "say"}
        return {"order": order, "source": "fallback", "latency_ms": 0, "cause": seat.fallback_cause}

    def _end_match(self, reason: str, ending: str) -> Step:
        self.results = build_results(
            self.config, self.state, reason, ending, self.turns, self._collect_counts()
        )
        self.phase = Phase.HELD
        return Step.PLAYED

    def _restore_snapshot(self, snapshot: MatchSnapshot, now: float) -> None:
        self.created_at = now - snapshot.elapsed_seconds
        self.turns = list(snapshot.turns)
        for orders in self.turns:
            self.state.play_turn(extract_orders(orders))
        for name, counts in snapshot.counts.items():
            for seat, count in zip(self.seats, counts):
                setattr(seat, name, count)
        if snapshot.results is not None:
            self.results, self.phase, self.turn = snapshot.results, Phase.OVER, len(self.turns)
        elif self.turns:
            self.turn = len(self.turns) + 1
            self._open_lobby(
                now, quorum=max(1, sum(entry.get("cause") != "absent" for entry in self.turns[-1]))
            )

    def _check_turn(self, slot: int, turn: int, replace: bool) -> Seat:
        seat = self.seats[slot]
        if turn == self.turn and self.is_open:
            if seat.order is not None and not replace:
                raise self.reject_message(slot, "already_ordered", f"your first order for turn {turn} stands")
            return seat
        if 1 <= turn <= self.turn:
            raise self.reject_message(
                slot, "late", f"turn {turn} has closed; it is now turn {len(self.turns) + 1}"
            )
        current = f"it is turn {self.turn}" if self.turn else "the match has not started"
        raise self.reject_message(slot, "wrong_turn", f"turn {quote_value(turn)} is not open; {current}")

    def _is_abandoned(self) -> bool:
        return not self.continues_when_empty and not any(seat.is_occupied for seat in self.seats)

    def _is_out_of_time(self, now: float) -> bool:
        return self._play_time_expired or now >= self.created_at + PLAY_FRACTION * self._episode_seconds

    def _cap_deadline(self, deadline: float) -> float:
        return min(deadline, self.created_at + WAIT_FRACTION * self._episode_seconds)

    def _collect_counts(self) -> dict[str, list[int]]:
        return {name: [getattr(seat, name) for seat in self.seats] for name in SEAT_COUNTERS}
