"""A bot's code: a function or a class, sync or async, that maps a view to an order."""

import math
import time
from collections.abc import Callable, Mapping
from functools import cached_property
from types import CoroutineType, FunctionType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import Runner
    from inspect import Parameter
    from typing import Any, Self


class Pass(Exception):
    """A bot raises this, with its reason, to leave one turn to the fallback."""

    @property
    def explanation(self) -> str:
        return "passed, so the fallback plays" + (f": {self}" if str(self) else "")


class Turn:
    """A seat's information other than its view. A bot receives it by taking a second argument."""

    def __init__(
        self,
        number: int,
        setup: Mapping[str, Any],
        deadline: float = math.inf,
        raw_frames: list[list[int]] | None = None,
    ) -> None:
        self.number = number
        self.setup = setup
        """The constants: `game`, `variant`, `turns`, `aliases`, `board`, `rules`, `slot` and `alias`."""
        self.deadline = deadline
        """On the clock of `time.monotonic`."""
        self.raw_frames = raw_frames or []

    def __repr__(self) -> str:
        return f"Turn(number={self.number}, deadline={self.deadline})"

    @classmethod
    def from_message(cls, message: Mapping[str, Any], setup: Mapping[str, Any], sent_at: float) -> Self:
        """Parse a `turn` message, whose `deadline_ms` counts from the monotonic time `sent_at`."""
        deadline = math.inf if message["deadline_ms"] is None else sent_at + message["deadline_ms"] / 1000
        return cls(message["turn"], setup, deadline, message.get("frames", []))

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    @cached_property
    def frames(self) -> list[Any]:
        """The seat's frames of the previous turn, a named tuple per tick."""
        from cogmatch.protocol.games import MODELS

        models, seat_count = MODELS[self.setup["game"]], len(self.setup["aliases"])
        if models.decode_frames:
            return models.decode_frames(self.raw_frames, seat_count)
        return [models.decode_frame(frame, seat_count) for frame in self.raw_frames]


class Bot:
    """A loaded Python bot. `code` is a function, a class with an `act` method, or a baseline's name."""

    def __init__(self, name: str, code: Callable[..., Any] | str) -> None:
        self.name, self.code = name, code
        self.is_baseline = isinstance(code, str)
        self._turn_parameter = None if self.is_baseline else _find_turn_parameter(code)
        self.takes_turn = self._turn_parameter is not None
        """Whether the bot takes a `Turn`. If not, it needs no frames."""

    def create_instance(self, game: str | None = None) -> BotInstance:
        """Prepare the bot for one match, which instantiates a class. Only a baseline needs `game`."""
        if isinstance(self.code, str):
            from cogmatch.engine import GAMES
            from cogmatch.protocol.text.names import find_choice

            assert game is not None
            return BotInstance(find_choice("baseline", self.code, GAMES[game].policies), None)
        return BotInstance(self.code() if isinstance(self.code, type) else self.code, self._turn_parameter)


def _find_turn_parameter(code: Any) -> Parameter | None:
    """Return the second parameter, unless it has a default, as in `memory={}`, and is not named `turn`."""
    act = getattr(code, "act", code)
    takes_self = isinstance(code, type) and isinstance(_get_class_attribute(code, "act"), FunctionType)
    if isinstance(act, FunctionType) and not vars(act):  # Undecorated, so its code object is enough to count.
        parameter_count = act.__code__.co_argcount + act.__code__.co_kwonlyargcount
        if parameter_count <= 1 + takes_self:
            return None
    from annotationlib import Format
    from inspect import Parameter, signature

    try:
        second = list(signature(act, annotation_format=Format.STRING).parameters.values())[1 + takes_self]
    except TypeError, ValueError, IndexError:
        return None
    is_single = second.kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    return second if is_single and (second.default is Parameter.empty or second.name == "turn") else None


def _get_class_attribute(cls: type, name: str) -> object:
    """Like `getattr`, but a `staticmethod` or `classmethod` is returned as such."""
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)


class BotInstance:
    """A bot in one match, with one calling convention for every form of bot. Its exceptions propagate."""

    def __init__(self, code: Any, turn_parameter: Parameter | None) -> None:
        self.takes_turn = turn_parameter is not None
        self._act = getattr(code, "act", code)
        self._turn_keyword = None
        if turn_parameter and turn_parameter.kind is turn_parameter.KEYWORD_ONLY:
            self._turn_keyword = turn_parameter.name
        self._finish = getattr(code, "finish", None)
        self._runner: Runner | None = None

    def choose_order(self, view: Any, turn: Turn) -> Any:
        if self._turn_keyword:
            order = self._act(view, **{self._turn_keyword: turn})
        else:
            order = self._act(view, turn) if self.takes_turn else self._act(view)
        return order if type(order) is dict else self._await_result(order)

    def finish_match(self, results: Mapping[str, Any]) -> None:
        """Call the bot's optional `finish(results)`."""
        try:
            if self._finish:
                self._await_result(self._finish(results))
        finally:
            if self._runner:
                self._runner.close()

    def _await_result(self, result: Any) -> Any:
        if not isinstance(result, CoroutineType):
            return result
        # An async bot has its own event loop, so that its blocking calls cannot delay the socket.
        if self._runner is None:
            import asyncio

            self._runner = asyncio.Runner()
        return self._runner.run(result)
