"""One bot's turns, faults and language-model usage over a run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cogmatch.clients.sdk.bot_spec import BotSpec
from cogmatch.protocol.match.transcript import Usage
from cogmatch.server.match.faults import Fault

MAX_FAULT_GROUPS = 8
MAX_CAUSE_LENGTH = 2000
MAX_FAILED_GAMES = 2
"""Each hang or crash costs seconds, so above this count a bot that fails in most games is dropped."""


class SeatAssignment(NamedTuple):
    """The field names are keys of `eval --json`."""

    population: str
    variant: str
    seed: int
    slot: int
    """With several copies of the bot under test, the lowest of their slots."""


@dataclass(eq=False)
class BotLog:
    bot: BotSpec
    faults: dict[tuple[str, str], dict[str, Any]] = field(default_factory=dict)
    """By fault kind and exception type: the first occurrence, with the count in `times`."""
    turns: int = 0
    fallbacks: int = 0
    dropped: str | None = None
    """The reason why its remaining games were skipped."""
    usage: Usage | None = None
    """Of language models, at all its seats in all its games, whether or not they were counted."""
    _finished_count: int = 0
    _failed_count: int = 0

    @property
    def has_failed(self) -> bool:
        """Whether the bot was dropped, or the fallback played all its turns."""
        return self.dropped is not None or 0 < self.fallbacks == self.turns

    def count_failures(self, faults: Sequence[Fault]) -> None:
        """Set `dropped` if the bot keeps failing. Call it with its faults of each game, in any order."""
        self._finished_count += 1
        self._failed_count += any(fault.is_fatal for fault in faults)
        always_failed = self._failed_count == self._finished_count
        if always_failed and any(fault.kind == "start" for fault in faults):
            self.dropped = self.dropped or "it does not start"
        elif self._failed_count > max(MAX_FAILED_GAMES, self._finished_count / 2):
            self.dropped = self.dropped or "it hung or died in most of its games"

    def add_fault(self, assignment: SeatAssignment, fault: Fault, turn_count: int) -> None:
        cause = fault.cause[-MAX_CAUSE_LENGTH:]
        group = fault.kind, cause.rpartition("\n")[2].partition(":")[0]
        if group not in self.faults and len(self.faults) >= MAX_FAULT_GROUPS:
            group = fault.kind, ""
        turn = None if fault.turn > turn_count else fault.turn
        details = fault.to_dict() | {"turn": turn, "cause": cause, "times": 0}
        self.faults.setdefault(group, assignment._asdict() | details)["times"] += 1

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.bot.name,
            "turns": self.turns,
            "fallbacks": self.fallbacks,
            "faults": list(self.faults.values()),
            "dropped": self.dropped,
            "usage": self.usage and self.usage.model_dump(),
        }
