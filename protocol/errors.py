"""The exception for invalid input, and the formatting of its messages."""

import reprlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError
    from pydantic_core import ErrorDetails

MAX_CAUSES = 5


class InvalidInputError(Exception):
    """Input that cannot be used. The message names the cause and its location, and holds no secret."""


@contextmanager
def prefix_errors(location: object) -> Iterator[None]:
    """Re-raise InvalidInputError and OSError as InvalidInputError, prefixed with `location`."""
    try:
        yield
    except InvalidInputError as error:
        raise InvalidInputError(f"{location}: {error}") from None
    except OSError as error:
        raise InvalidInputError(f"{location}: {error.strerror or error}") from None


def quote_value(value: object) -> str:
    """Return a truncated, printable representation of an untrusted value."""
    try:
        return reprlib.repr(value)
    except ValueError:  # Python will not format an integer of thousands of digits.
        return "a huge number"


def make_choice_error(kind: str, name: str, choices: Iterable[str]) -> InvalidInputError:
    return InvalidInputError(f"unknown {kind} {quote_value(name)}; choose from {', '.join(choices)}")


def convert_validation_error(error: ValidationError, keys: Iterable[str] = ()) -> InvalidInputError:
    """Name each invalid field and its allowed values. `keys` are the suggestions for an unknown key."""
    causes = [_format_cause(details, list(keys)) for details in error.errors(include_url=False)[:MAX_CAUSES]]
    return InvalidInputError("; ".join(causes))


def _format_key(key: str) -> str:
    return key if len(key) <= 40 and key.isprintable() else quote_value(key)[1:-1]


def _format_cause(details: ErrorDetails, keys: list[str]) -> str:
    location = ".".join(_format_key(str(part)) for part in details["loc"])
    if details["type"] == "extra_forbidden":
        suggestions = get_close_matches(location.lower()[:80], keys, n=1) if len(details["loc"]) == 1 else []
        return f"unknown key {quote_value(location)}" + (
            f" (did you mean {suggestions[0]}?)" if suggestions else ""
        )
    if details["type"] == "missing":
        return f"{location} is missing"
    message = details["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if details["type"] in ("dict_type", "model_type", "model_attributes_type"):
        message = "should be an object"
    if "token" not in location and not isinstance(details["input"], dict | list):
        message += f", not {quote_value(details['input'])}"
    return f"{location}: {message}" if location else message
