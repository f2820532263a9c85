"""The messages of `cogmatch.v1`. Each is one JSON object in a text frame.

The server builds its own as plain dicts, for speed, and the tests validate those against these models.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal

from pydantic import ConfigDict, Field, StrictInt, TypeAdapter, ValidationError

from cogmatch.protocol.errors import InvalidInputError, convert_validation_error, quote_value
from cogmatch.protocol.match.records import Cause, Model, Replay, Results, Setup, Source
from cogmatch.protocol.text.parsing import parse_json

ErrorCode = Literal["bad_message", "invalid_order", "late", "wrong_turn", "already_ordered"]


class Welcome[BoardT = dict[str, Any]](Setup[BoardT]):
    type: Literal["welcome"]
    slot: int
    alias: str
    opening: list[int]
    """This seat's frame before the first tick."""


class Turn[ViewT = dict[str, Any]](Model):
    """Requests an order. Sent again on a reconnect."""

    type: Literal["turn"]
    turn: int
    """From 1."""
    deadline_ms: int | None
    """Time left; null in a match with no order timeout."""
    ordered: bool
    """Whether this seat's order has already been accepted."""
    last_source: Source | None
    """Who chose this seat's previous order."""
    view: ViewT
    frames: list[list[int]] = Field([])
    """What this seat saw of the previous turn, a frame per tick. Omitted under `frames=0`."""


class Error(Model):
    """A message was rejected. The socket stays open."""

    type: Literal["error"]
    code: ErrorCode
    message: str
    turn: int | None
    """The turn that the rejected message was for, if it named one."""


class End[ViewT = dict[str, Any]](Model):
    """The last message, before a normal close."""

    type: Literal["end"]
    results: Results
    view: ViewT
    frames: list[list[int]] = Field([])


class Order[OrderT = dict[str, Any]](Model):
    """A seat's first valid order for a turn is final. No error reply means that it was accepted."""

    model_config = ConfigDict(extra="ignore")

    type: Literal["order"]
    turn: StrictInt
    order: OrderT


class Pass(Model):
    """Skips a turn: the fallback plays it, and the server does not wait for the timeout."""

    model_config = ConfigDict(extra="ignore")

    type: Literal["pass"]
    turn: StrictInt


class Subscribe(Model):
    """Requests `status` messages on this connection, and marks the seat as a browser seat."""

    model_config = ConfigDict(extra="ignore")

    type: Literal["subscribe"]


class LobbyStatus(Model):
    missing: list[int]
    """The slots that are not connected."""
    needed: int
    """How many of them the lobby is waiting for."""


class LastPlayed(Model):
    turn: int
    order: dict[str, Any]
    source: Source
    latency_ms: int
    cause: Cause | None = None


class Status(Model):
    """What the server holds for this seat. Sent only after `subscribe`."""

    type: Literal["status"]
    match_id: str
    """The same after a restart that resumes the match, and different for any other match."""
    turn: int
    """The open turn, or else the last one; 0 before the first."""
    is_open: bool
    """Whether `turn` accepts orders."""
    deadline_ms: int | None
    """The time left in the lobby or the turn; null if there is no limit."""
    lobby: LobbyStatus | None
    """Null unless the match is waiting for seats to connect."""
    order: dict[str, Any] | None
    """The order that the server has accepted for `turn`."""
    last_played: LastPlayed | None
    fallback_count: int
    """How many turns the fallback has played for this seat."""


class Watching[BoardT = dict[str, Any]](Model):
    """A spectator's first message."""

    type: Literal["watching"]
    setup: Setup[BoardT]
    names: list[str]
    """The aliases, unless `sees_all`."""
    sees_all: bool
    roles: list[str] | None
    opening: list[int] | None
    """Null if the state is hidden from this spectator."""


class Played(Model):
    """One turn for a spectator. If the state is hidden, `orders`, `frames` and `events` are empty."""

    type: Literal["played"]
    turn: int
    public: dict[str, Any]
    """What every seat may know."""
    orders: list[dict[str, Any]]
    """As in a replay; only `order` is there unless the spectator sees all."""
    frames: list[list[int]]
    events: list[dict[str, Any]]


class Finished(Model):
    """A spectator's last message: by now everything is public."""

    type: Literal["finished"]
    replay: Replay


@cache
def _build_seat_validators() -> dict[str, Callable[[object], Order[Any] | Pass | Subscribe]]:
    models: dict[str, Any] = {"order": Order[Any], "pass": Pass, "subscribe": Subscribe}
    return {kind: TypeAdapter(model).validator.validate_python for kind, model in models.items()}


def read_object(text: str | None) -> dict[str, Any]:
    """Parse any client's message. `text` is None for a binary frame."""
    if text is None:
        raise InvalidInputError("a binary frame; send JSON in a text frame")
    raw = parse_json(text)
    if not isinstance(raw, dict):
        raise InvalidInputError(f"a message is a JSON object with a type, not {quote_value(raw)}")
    return raw


def read_seat_message(text: str | None) -> Order[Any] | Pass | Subscribe:
    """Parse a seat's message. An order's own fields are not validated here."""
    raw = read_object(text)
    if (kind := raw.get("type")) not in ("order", "pass", "subscribe"):
        raise InvalidInputError(f"type: should be 'order' or 'pass', not {quote_value(kind)}")
    try:
        return _build_seat_validators()[kind](raw)
    except ValidationError as error:
        raise convert_validation_error(error) from None
