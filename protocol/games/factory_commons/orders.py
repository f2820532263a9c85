"""Normalizes and validates a Factory Commons order."""

from cogmatch.protocol.games.models import JsonObject, normalize_word, select_text_fields
from cogmatch.protocol.text import truncate_line, truncate_text

SAY_LIMIT = 90
NOTES_LIMIT = 320


def normalize_order(raw: JsonObject) -> JsonObject:
    order: JsonObject = select_text_fields(raw, ("say", "notes"))
    order["job"] = normalize_word(raw.get("job"))
    if raw.get("cube") is not None:
        order["cube"] = normalize_word(raw["cube"])
    return order


def finalize_order(order: JsonObject) -> None:
    if "say" in order:
        order["say"] = truncate_line(order["say"], SAY_LIMIT)
    if "notes" in order:
        order["notes"] = truncate_text(order["notes"], NOTES_LIMIT)
