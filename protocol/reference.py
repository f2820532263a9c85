"""The parts common to all reference dialects. Each game's own part is in its `reference.py`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from pydantic.alias_generators import to_camel

from cogmatch.protocol.errors import InvalidInputError, quote_value
from cogmatch.protocol.match.records import Source

MAX_PROMPT_LENGTH = 4000

Message = dict[str, Any]


class Registration(NamedTuple):
    """Who chooses a seat's orders: a baseline, a model with a prompt, or, with neither, its own bot."""

    baseline: str | None = None
    prompt: str | None = None


EXTERNAL = Registration()


class StateContext[ViewT](NamedTuple):
    """The inputs of a `state` message. They hold nothing that is hidden from the seat."""

    setup: Mapping[str, Any]
    view: ViewT
    last_source: Source
    done: bool
    constants: Message
    """The result of `Dialect.build_constants`."""


@dataclass(frozen=True)
class Dialect:
    protocol: str
    turn_key: str
    """The field by which an answer names its turn."""
    first_turn: int
    """The value of that field in the first turn."""
    answer_key: str
    """An answer's `type`, which is also the field that holds its order."""
    later_answer_wins: bool
    build_length_fields: Callable[[Mapping[str, Any]], Message]
    """The fields of `welcome` and `state` that give the game's length, from the rules."""
    build_welcome_fields: Callable[[Mapping[str, Any]], Message]
    build_state_fields: Callable[[StateContext[Any]], Message]
    """The game's own fields of a `state`."""
    resolve_baseline: Callable[[str], str | None]
    """Maps a trimmed, lower-case `scripted` value to a baseline's name."""
    build_observation: Callable[[Message], Message] | None = None
    """Wraps a `state` to request an order. If None, the `state` itself is the request."""
    check_order: Callable[[Message, Any], None] = lambda order, view: None
    """Raises InvalidInputError for an order that only this dialect rejects."""
    build_constants: Callable[[Mapping[str, Any], Mapping[str, str]], Message] = lambda setup, rules_text: {}
    """Builds the parts of a `state` that never change in a match, so that no turn repeats that work."""

    def build_welcome(self, setup: Mapping[str, Any], slot: int) -> Message:
        extras = self.build_welcome_fields(setup["rules"])
        return self._build_header("welcome", setup, slot) | {"variant": setup["variant"]} | extras

    def build_state_message(self, context: StateContext[Any], slot: int) -> Message:
        return self._build_header("state", context.setup, slot) | self.build_state_fields(context)

    def build_final(self, results: Mapping[str, Any], slot: int) -> Message:
        return {
            "type": "final",
            "done": True,
            "slot": slot,
            "scores": results["scores"],
            "names": results["aliases"],
            f"{self.turn_key}s": results["turns"],
            "reason": results["reason"],
            "ending": results["ending"],
        }

    def parse_message(self, message: Message) -> Registration | tuple[int, object]:
        """Return a registration, or an answer's turn (from 1) and its unvalidated order."""
        kind = message.get("type")
        if kind == self.answer_key:
            if type(turn := message.get(self.turn_key)) is not int:
                raise InvalidInputError(f"{self.turn_key}: should be an integer, not {quote_value(turn)}")
            return turn + 1 - self.first_turn, message.get(self.answer_key)
        if kind == "prompt":
            return self._read_prompt(message.get("prompt"), message.get("scripted"))
        if kind != "register":
            raise InvalidInputError(
                f"type: should be 'register', 'prompt' or {self.answer_key!r}, not {quote_value(kind)}"
            )
        if message.get("control") != "external":
            raise InvalidInputError(
                f"control: should be 'external', not {quote_value(message.get('control'))}"
            )
        return EXTERNAL

    def _read_prompt(self, prompt: object, scripted: object) -> Registration:
        name = "true" if scripted is True else scripted.strip().lower() if isinstance(scripted, str) else ""
        if baseline := self.resolve_baseline(name):
            return Registration(baseline=baseline)
        return Registration(prompt=prompt[:MAX_PROMPT_LENGTH] if isinstance(prompt, str) else "")

    def _build_header(self, kind: str, setup: Mapping[str, Any], slot: int) -> Message:
        seat = {"type": kind, "protocol": self.protocol, "slot": slot, "name": setup["aliases"][slot]}
        return seat | self.build_length_fields(setup["rules"])


PLAIN = Dialect(
    protocol="cogmatch.plain.v1",
    turn_key="turn",
    first_turn=1,
    answer_key="order",
    later_answer_wins=False,
    build_length_fields=lambda rules: {},
    build_welcome_fields=lambda rules: {},
    build_state_fields=lambda context: {
        "turn": context.view["turn"],
        "done": context.done,
        "view": context.view,
    },
    resolve_baseline=lambda name: None,
)
"""For a game that has no reference server: sends the seat's view unchanged."""


def select_camel_fields(source: Mapping[str, Any], names: str) -> Message:
    """Return the space-separated `names` of `source`, under the reference servers' camelCase keys."""
    return {camel_name: source[name] for camel_name, name in _build_key_pairs(names)}


@cache
def _build_key_pairs(names: str) -> list[tuple[str, str]]:
    return [(to_camel(name), name) for name in names.split()]
