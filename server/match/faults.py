"""The fault classifier: why the fallback played a seat's turn, and when a seat has failed permanently."""

from collections.abc import Collection
from typing import Any, Literal, NamedTuple

from cogmatch.server.match.machine import Match

type FaultKind = Literal["start", "raised", "invalid", "late", "hung", "died"]
"""These values are stored in the arena's database and shown by its API."""

FATAL_FAULTS: tuple[FaultKind, ...] = ("start", "hung", "died")
"""After one of these, the fallback plays the seat until the match ends."""
HUNG_AFTER_TURNS = 2
"""A bot that lets this many consecutive turns time out has hung."""
EXCLUDED_CAUSE = "excluded: it was offline, or timed out repeatedly"


class Fault(NamedTuple):
    slot: int
    turn: int
    """0 before the first turn, and one past the last turn while the bot handles the results."""
    kind: FaultKind
    cause: str
    """Text for the bot's author. No logic may depend on it."""
    start_timed_out: bool = False
    """For a `start` fault: whether the match waited for the bot until the connect timeout."""

    @property
    def is_fatal(self) -> bool:
        return self.kind in FATAL_FAULTS

    @property
    def is_stall(self) -> bool:
        """Whether the other seats waited for this one until a timeout."""
        return self.kind == "hung" or self.start_timed_out

    def to_dict(self) -> dict[str, Any]:
        """Return the fields that the database stores and the reports show."""
        return {"slot": self.slot, "turn": self.turn, "kind": self.kind, "cause": self.cause}


class FaultMonitor:
    """Collects one match's faults. Call `review_turn` after each `Step.PLAYED`, before `release_turn`."""

    def __init__(self, excluded_slots: Collection[int] = ()) -> None:
        """`excluded_slots` are seats whose bots were not started or invited."""
        self.faults = [Fault(slot, 0, "start", EXCLUDED_CAUSE) for slot in excluded_slots]
        self._failed_slots = set(excluded_slots)
        self._timed_out_turns: dict[int, list[int]] = {}
        self._pass_causes: dict[int, tuple[FaultKind, str]] = {}
        self._exit_causes: dict[int, str] = {}
        self._reviewed_turn_count = 0

    def report_pass(self, slot: int, cause: str, kind: Literal["raised", "invalid"] = "raised") -> None:
        """Record why `slot` passed the open turn, such as a traceback, if the caller knows."""
        self._pass_causes[slot] = kind, cause

    def report_exit(self, slot: int, cause: str) -> None:
        """Record why the bot of `slot` exited or failed to load, if the caller knows."""
        self._exit_causes[slot] = cause

    def review_turn(self, match: Match) -> list[Fault]:
        """Classify the last turn played, and return its faults. If one is fatal, the caller removes its seat.

        Returns [] if no turn has been played since the previous call.
        """
        if len(match.turns) == self._reviewed_turn_count:
            return []
        self._reviewed_turn_count = len(match.turns)
        new_faults = [
            self._escalate_timeouts(match, self._classify_fallback(match, slot))
            for slot, entry in enumerate(match.turns[-1])
            if "cause" in entry and slot not in self._failed_slots
        ]
        self._pass_causes.clear()
        self._failed_slots.update(fault.slot for fault in new_faults if fault.is_fatal)
        self.faults += new_faults
        return new_faults

    def _classify_fallback(self, match: Match, slot: int) -> Fault:
        seat, turn = match.seats[slot], len(match.turns)
        exit_cause = self._exit_causes.get(slot)
        match match.turns[-1][slot]["cause"]:
            case "absent" if not seat.has_connected and seat.has_exited:
                return Fault(slot, 0, "start", exit_cause or "exited before it connected")
            case "absent" if not seat.has_connected:
                return Fault(slot, 0, "start", "never connected", start_timed_out=True)
            case "absent" if seat.has_exited:
                return Fault(slot, turn, "died", exit_cause or "its process exited")
            case "absent":
                return Fault(slot, turn, "died", "disconnected, and did not reconnect")
            case "late":
                return Fault(slot, turn, "late", describe_timeout(match.turn_seconds))
            case "invalid":
                return Fault(slot, turn, "invalid", f"its order was rejected: {seat.last_rejection}")
            case "passed" if slot in self._pass_causes:
                return Fault(slot, turn, *self._pass_causes[slot])
            case "passed":
                return Fault(slot, turn, "raised", "passed, so the fallback plays; its own output says why")

    def _escalate_timeouts(self, match: Match, fault: Fault) -> Fault:
        """Return `fault`, or after HUNG_AFTER_TURNS timeouts a `hung` fault dated from the first."""
        slot, seat = fault.slot, match.seats[fault.slot]
        if not seat.is_connected or seat.has_passed:
            return fault
        (timed_out_turns := self._timed_out_turns.setdefault(slot, [])).append(fault.turn)
        first_turn = fault.turn - HUNG_AFTER_TURNS + 1
        if timed_out_turns[-HUNG_AFTER_TURNS:] != list(range(first_turn, fault.turn + 1)):
            return fault
        self.faults = [earlier for earlier in self.faults if earlier[:3] != (slot, first_turn, "late")]
        cause = describe_hang(HUNG_AFTER_TURNS * match.turn_seconds)
        if seat.was_rejected:
            cause += f", except a rejected message: {seat.last_rejection}"
        return Fault(slot, first_turn, "hung", cause)


def describe_timeout(seconds: float) -> str:
    return f"gave no order within {seconds:g} s"


def describe_hang(seconds: float) -> str:
    return f"hung: no answer in {seconds:g} s"
