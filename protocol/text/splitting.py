"""Splits JSON into the texts of its parts, so that a caller can parse each distinct text only once.

msgspec checks the syntax. The rest of what `parse_json` checks is left to the parsing of each part.
"""

from typing import Any

import msgspec
from msgspec import Raw

from cogmatch.protocol.errors import InvalidInputError, quote_value
from cogmatch.protocol.text.parsing import MAX_JSON_VALUES, check_value_count, parse_json


class _Key:
    """Compares by identity, so that decoding keeps both of two equal keys."""

    def __init__(self, key_type: type, name: str) -> None:
        self.name = name


_decode_members = msgspec.json.Decoder(dict[_Key, Raw], dec_hook=_Key).decode
_NotAnArray = dict[str, Raw] | str | int | float | bool | None
_decode_rows = msgspec.json.Decoder(list[list[Raw] | _NotAnArray]).decode


def split_object(text: str) -> dict[str, bytes]:
    """Return the JSON text of each value of the object in `text`, by key."""
    data = text.encode(errors="surrogatepass")
    if len(data) > MAX_JSON_VALUES:
        check_value_count(data)
    try:
        members = _decode_members(data)
    except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
        raise InvalidInputError(f"should be a JSON object, not {quote_value(parse_json(data))}") from None
    values: dict[str, bytes] = {}
    for key, value in members.items():
        if key.name in values:
            raise InvalidInputError(f"{quote_value(key.name)} is given twice")
        values[key.name] = bytes(value)
    return values


def split_rows(data: bytes) -> list[Any] | None:
    """Return the items of the array in `data`, or None if it is not an array.

    An item that is an array becomes a list of buffers, each with the JSON text of one element.
    """
    try:
        rows: list[Any] = _decode_rows(data)
    except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
        return None
    return rows
