"""Parses JSON and text from sockets and from files, within size limits."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

from jiter import from_json
from pydantic import BeforeValidator, Field

from cogmatch.protocol.errors import InvalidInputError, quote_value
from cogmatch.protocol.text import truncate_line

T = TypeVar("T")  # A `type` statement would add a named definition to each JSON Schema.

MIB = 1024 * 1024
ERROR_EXCERPT_LENGTH = 200
MAX_JSON_VALUES = 1_000_000
"""A value of one byte can take a hundred in memory, so a limit on bytes does not bound memory."""

FailFastList = Annotated[list[T], Field(fail_fast=True)]
"""For untrusted input: without `fail_fast`, pydantic records an error for each of a million items."""


def _reject_bool(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


NOT_A_BOOL = BeforeValidator(_reject_bool)
"""pydantic reads 12.0 and "12" as 12, which we want, and true as 1, which we do not."""


def normalize_keys(raw: Any) -> Any:
    """For a model's validator: lower-case an object's keys, and reject two spellings that disagree."""
    if not isinstance(raw, dict):
        return raw
    keys: dict[str, Any] = {}
    for given, value in raw.items():
        if keys.setdefault(key := given.strip().lower().replace("-", "_"), value) != value:
            raise ValueError(f"{quote_value(key)} is given twice")
    return keys


def parse_json(text: str | bytes, max_values: int = MAX_JSON_VALUES) -> Any:
    """Parse strictly: no duplicate key, NaN or lone surrogate, and at most 200 levels of nesting."""
    data = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    if len(data) > max_values:
        check_value_count(data, limit=max_values)
    try:
        return from_json(data, allow_inf_nan=False, catch_duplicate_keys=True)
    except ValueError as error:  # The message can quote a key of any length.
        raise InvalidInputError(
            f"not valid JSON: {truncate_line(str(error), ERROR_EXCERPT_LENGTH)}"
        ) from None


def check_value_count(data: bytes, line_count: int = 0, limit: int = MAX_JSON_VALUES) -> None:
    """The count is an upper bound: each key and nested value follows one of these characters."""
    if line_count + sum(map(data.count, b",:[{")) > limit:
        raise InvalidInputError(f"holds more than the limit of {limit:,} values")


def decode_text(data: bytes) -> str:
    """Decode a file in UTF-8, with or without a byte-order mark, or in UTF-16."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise _make_encoding_error(error) from None


def read_bytes(path: Path, limit: int) -> bytes:
    with path.open("rb") as file:
        return _read_limited(file, limit)


def decompress_gzip(data: bytes, limit: int) -> bytes:
    """Decompress `data` if it is gzip, and otherwise return it unchanged."""
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        return _read_limited(gzip.GzipFile(fileobj=io.BytesIO(data)), limit)
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidInputError(f"its gzip is cut short or damaged ({error})") from None


def read_lines(file: io.BufferedReader, limit: int) -> Iterator[tuple[int, str]]:
    """Yield the number and text of each line that is not blank, each of at most `limit` characters."""
    text = io.TextIOWrapper(file, encoding=json.detect_encoding(file.peek(4)[:4]))
    try:
        for number, line in enumerate(iter(lambda: text.readline(limit + 1), ""), start=1):
            if len(line) > limit:
                raise InvalidInputError(f"line {number}: {make_size_error(limit)}")
            if not line.isspace():
                yield number, line
    except UnicodeDecodeError as error:
        raise _make_encoding_error(error) from None


def make_size_error(limit: int) -> InvalidInputError:
    size = f"{limit / MIB:g} MiB" if limit >= MIB else f"{limit / 1024:g} KiB"
    return InvalidInputError(f"larger than the limit of {size}")


def _read_limited(file: io.BufferedIOBase, limit: int) -> bytes:
    if len(data := file.read(limit + 1)) > limit:
        raise make_size_error(limit)
    return data


def _make_encoding_error(error: UnicodeDecodeError) -> InvalidInputError:
    return InvalidInputError(f"not UTF-8 or UTF-16 text ({error.reason}); save it as UTF-8")
