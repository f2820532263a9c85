"""Converts what a bot returns or raises into a message or a typed error, for any transport."""

import json
import os

from cogmatch.clients.sdk.bot import BotInstance, Pass, Turn
from cogmatch.clients.sdk.file_audit import detect_native_writes
from cogmatch.protocol.wire import MAX_MESSAGE_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Literal

MAX_CAUSE_LENGTH = 8000
"""Even with every character escaped, a cause of this length fits in one message."""


class BotError(Exception):
    """A failure of the bot's own code. The message is the cause, for the bot's author."""

    def __init__(self, cause: str, kind: Literal["raised", "invalid"] = "raised") -> None:
        super().__init__(cause[-MAX_CAUSE_LENGTH:].encode(errors="replace").decode())
        self.kind = kind


class DebuggerQuit(BaseException):
    """The user quit the debugger while it was stopped in a bot."""


def convert_bot_error(error: BaseException) -> BaseException:
    """Return the exception to raise for `error`, which came from a bot's code."""
    import traceback

    from cogmatch.protocol.errors import InvalidInputError

    if isinstance(error, KeyboardInterrupt | BotError):
        return error
    if isinstance(error, Pass):
        return BotError(error.explanation)
    if isinstance(error, InvalidInputError):
        return BotError(str(error))
    *_, (last_frame, _) = traceback.walk_tb(error.__traceback__)
    if last_frame.f_globals.get("__name__") in ("pdb", "bdb"):
        return DebuggerQuit()
    report = traceback.TracebackException.from_exception(error)
    runtime_prefixes = (os.path.dirname(__file__), os.path.join(os.path.dirname(os.__file__), "importlib"))
    report.stack[:] = [
        frame for frame in report.stack if not frame.filename.startswith((*runtime_prefixes, "<frozen"))
    ]
    return BotError("".join(report.format()).rstrip())


def encode_message(message: dict[str, Any]) -> bytes:
    return _ENCODER.encode(message).encode()


def request_order(
    instance: BotInstance, view: Any, turn: Turn, encode: Callable[[Any], bytes] = encode_message
) -> bytes:
    """Return the `order` message for `turn`, or raise BotError."""
    try:
        order = instance.choose_order(view, turn)
    except BaseException as error:
        raise convert_bot_error(error) from None
    if not isinstance(order, dict):
        from cogmatch.protocol.errors import quote_value

        raise BotError(f"it returned {quote_value(order)}, where an order is a dict", "invalid")
    try:
        message = encode({"type": "order", "turn": turn.number, "order": order})
    except (TypeError, ValueError, RecursionError) as error:
        raise BotError(f"its order cannot be sent as JSON ({error})", "invalid") from None
    if len(message) > MAX_MESSAGE_BYTES:
        raise BotError(f"its order is over the limit of {MAX_MESSAGE_BYTES} bytes", "invalid")
    return message


def send_results(instance: BotInstance, results: dict[str, Any]) -> None:
    """Call the bot's `finish`, or raise BotError."""
    try:
        with detect_native_writes():
            instance.finish_match(results)
    except BaseException as error:
        raise convert_bot_error(error) from None


def encode_pass(turn_number: int) -> bytes:
    return encode_message({"type": "pass", "turn": turn_number})


def format_fault(context: str, cause: str) -> str:
    """A traceback starts on its own line."""
    return f"{context}:{'\n' if '\n' in cause else ' '}{cause}"


def create_fast_encoder() -> Callable[[Any], bytes]:
    """Return an equivalent of `encode_message` for a process that lives long enough to import orjson."""
    from orjson import OPT_PASSTHROUGH_SUBCLASS, JSONEncodeError, dumps, loads

    def encode_fast(message: dict[str, Any]) -> bytes:
        try:
            encoded = dumps(message, option=OPT_PASSTHROUGH_SUBCLASS)
        except JSONEncodeError:
            return encode_message(message)
        may_hold_nan = b"null" in encoded and loads(encoded) != message  # orjson writes NaN as null.
        return encode_message(message) if may_hold_nan else encoded

    return encode_fast


def _convert_value(value: Any) -> Any:
    """Convert an enum, a dataclass, or a scalar or array of NumPy, PyTorch or JAX, to plain values."""
    import orjson

    return orjson.loads(orjson.dumps(value, default=lambda array: array.tolist()))


_ENCODER = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_convert_value
)
