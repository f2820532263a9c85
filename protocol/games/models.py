"""The types and functions that the protocol needs from one game."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import TypeAdapter, ValidationError

from cogmatch.protocol.errors import InvalidInputError, convert_validation_error
from cogmatch.protocol.reference import PLAIN, Dialect

JsonObject = dict[str, Any]
WIN_CONDITION = "The top score wins, and ties share the win."
"""A sentence for `describe_rules`. It is removed from the prompt of a model that has another objective."""


@dataclass(frozen=True)
class GameModels:
    order: Any
    view: Any
    board: Any
    results: Any
    finalize_order: Callable[[JsonObject], None]
    """Validate what the `order` type cannot express, and bound the order's size in place."""
    decode_frame: Callable[[list[int], int], Any]
    """(seat frame, seat count) -> the frame as named fields."""
    order_timeout_seconds: float
    """The default order timeout. The connect timeout and every turn must fit in the default deadline."""
    describe_rules: Callable[[Any], dict[str, str]]
    """(rules) -> the complete rules in English, by topic. Language models are prompted with it."""
    normalize_order: Callable[[JsonObject], JsonObject] = dict
    """Return a copy of an order in canonical form. It is called only if strict validation fails."""
    decode_frames: Callable[[list[list[int]], int], list[Any]] | None = None
    """Optional: `decode_frame` for all of a turn's frames, for a game in which that is faster."""

    # Only a game that has a reference server sets these.
    reference: Dialect = PLAIN
    reference_timeout: Callable[[float, float], float] = lambda llm_timeout, min_turn: llm_timeout
    """(`llm_timeout_seconds`, `min_turn_seconds`) -> the reference server's order timeout."""
    reference_llm_timeout_seconds: float = 0
    """The reference server's default `llm_timeout_seconds`."""
    reference_min_turn_seconds: float = 0
    """The reference server's default `min_turn_seconds`."""

    @cached_property
    def _order_validator(self) -> Callable[..., JsonObject]:
        return TypeAdapter(self.order).validator.validate_python

    def read_order(self, raw: object) -> JsonObject:
        """Return a valid copy of `raw`, or raise InvalidInputError with the field and its allowed values."""
        try:
            order = self._order_validator(raw, strict=True)
        except ValidationError:  # Most orders are canonical, so normalization is the slow path.
            try:
                order = self._order_validator(
                    self.normalize_order(raw) if isinstance(raw, dict) else raw, strict=True
                )
            except ValidationError as error:
                raise (
                    convert_validation_error(error)
                    if isinstance(raw, dict)
                    else InvalidInputError("an order is an object")
                ) from None
        self.finalize_order(order)
        return order

    def read_file_order(self, raw: object) -> JsonObject:
        """Like `read_order`, but integral floats such as 2.0 count as integers."""
        try:
            return self.read_order(raw)
        except InvalidInputError:
            return self.read_order(_convert_integral_floats(raw))

    def read_turn(self, raw: object, seats: int) -> list[JsonObject]:
        """Validate one turn's orders from a file."""
        return read_slots(raw, seats, self.read_file_order)


def read_slots(raw: object, seats: int, read_order: Callable[[Any], JsonObject]) -> list[JsonObject]:
    """Apply `read_order` to each of a turn's `seats` orders. An error names the slot."""
    if not isinstance(raw, list) or len(raw) != seats:
        raise InvalidInputError(f"should be a list of {seats} orders, one per slot")
    orders: list[JsonObject] = []
    try:
        for order in raw:
            orders.append(read_order(order))
    except InvalidInputError as error:
        raise InvalidInputError(f"slot {len(orders)}: {error}") from None
    return orders


def _convert_integral_floats(value: object) -> object:
    if isinstance(value, dict):
        return {key: _convert_integral_floats(item) for key, item in value.items()}
    return int(value) if isinstance(value, float) and value.is_integer() else value


def normalize_word(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def select_text_fields(raw: JsonObject, keys: Iterable[str]) -> dict[str, str]:
    """Return the `keys` of `raw` whose values are strings. Any other value counts as omitted."""
    return {key: raw[key] for key in keys if isinstance(raw.get(key), str)}
