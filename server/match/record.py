"""The record of one finished match."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import orjson

from cogmatch.protocol.match.records import PlayedOrder
from cogmatch.server.match.faults import Fault


class MatchRecord(NamedTuple):
    results: dict[str, Any]
    turns_json: bytes
    """`turns`, serialized: few callers need the orders, and bytes are cheap to send between processes."""
    faults: list[Fault]
    outputs: Mapping[int, str] = {}
    """The captured stdout and stderr of each slot's bot."""
    score_totals: Sequence[int] = ()
    """The sum of all scores after each turn, if the job asked for it."""

    @property
    def turns(self) -> list[list[PlayedOrder]]:
        turns: list[list[PlayedOrder]] = orjson.loads(self.turns_json)
        return turns

    @classmethod
    def from_turns(
        cls,
        results: dict[str, Any],
        turns: list[list[PlayedOrder]],
        bot_names: Sequence[str],
        faults: list[Fault],
    ) -> Self:
        """`bot_names`, indexed by slot, replace the names in `results`."""
        return cls(results | {"names": list(bot_names)}, orjson.dumps(turns), faults)
