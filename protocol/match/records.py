"""The schemas of a match's played orders, results and replay."""

from typing import Any, Literal, NotRequired, TypedDict

from pydantic import BaseModel, ConfigDict, Field

from cogmatch.protocol.text.parsing import FailFastList

REPLAY_VERSION = 1

Source = Literal["external", "scripted", "llm", "fallback"]
"""Who chose an order: a seat's bot, a baseline or model seated by the server, or the fallback."""
Cause = Literal["absent", "late", "invalid", "passed"]
"""Why the fallback played."""


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True, use_attribute_docstrings=True)


class PlayedOrder[OrderT = dict[str, Any]](TypedDict):
    order: OrderT
    source: Source
    latency_ms: int
    cause: NotRequired[Cause]


def extract_orders(played_orders: list[PlayedOrder]) -> list[dict[str, Any]]:
    return [entry["order"] for entry in played_orders]


def strip_notes(played_orders: list[PlayedOrder]) -> list[PlayedOrder]:
    """Return a turn's orders without `notes`, which stay private to the seat even after the match."""
    return [
        {**entry, "order": {key: value for key, value in entry["order"].items() if key != "notes"}}
        if "notes" in entry["order"]
        else entry
        for entry in played_orders
    ]


class Results(Model):
    """The fields that every game has; each game adds its own. Lists are by slot."""

    model_config = ConfigDict(extra="allow")

    game: str
    seed: int
    turns: int
    """Turns played."""
    reason: Literal["complete", "deadline", "forfeit"]
    ending: str
    names: FailFastList[str]
    aliases: FailFastList[str]
    scores: FailFastList[int]
    win: FailFastList[bool]
    fallbacks: FailFastList[int]
    """Turns that the fallback baseline played."""
    late: FailFastList[int]
    """Orders rejected because their turn had closed."""
    invalid: FailFastList[int]
    """Other messages rejected."""
    disconnects: FailFastList[int]
    roles: FailFastList[str] | None = Field(None, exclude_if=lambda roles: roles is None)
    """Each slot's role, in a game that assigns roles."""


class Setup[BoardT = dict[str, Any]](Model):
    """The constant, public properties of a match."""

    game: str
    variant: str
    turns: int
    """Turns in a full game."""
    aliases: FailFastList[str]
    board: BoardT
    rules: dict[str, int | bool]


class ReplayTurn[OrderT = dict[str, Any]](Model):
    orders: FailFastList[PlayedOrder[OrderT]]
    """By slot, without notes."""
    events: FailFastList[dict[str, Any]]


class Replay[OrderT = dict[str, Any], BoardT = dict[str, Any]](Model):
    format: Literal["cogmatch.replay"]
    version: Literal[1]
    setup: Setup[BoardT]
    config: dict[str, int | bool]
    """The seed and the rules. With the orders, they determine everything else."""
    opening: FailFastList[int]
    """The frame before the first tick."""
    turns: FailFastList[ReplayTurn[OrderT]]
    frames: FailFastList[FailFastList[int]]
    """A frame per tick, packed by position into runs of equal differences."""
    closing_events: FailFastList[dict[str, Any]]
    results: Results
