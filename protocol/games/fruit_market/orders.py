"""Normalizes and validates a Fruit Market order."""

import re

from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.games.models import JsonObject, normalize_word, select_text_fields
from cogmatch.protocol.text import truncate_line

SAY_LIMIT = 80
NOTES_LIMIT = 320
# The engine clamps any quantity, but a stored one must fit the integers of every JSON parser.
INT32_MAX = 2**31 - 1
INTEGER_PATTERN = re.compile(r"[+-]?[0-9]{1,4000}")


def normalize_order(raw: JsonObject) -> JsonObject:
    order: JsonObject = select_text_fields(raw, ("say", "notes"))
    order["job"] = normalize_word(raw.get("job"))
    for key, value in select_text_fields(raw, ("fruit", "stall", "eat")).items():
        is_omitted = value == "" or (value.isspace() and key != "eat")  # A blank `eat` is invalid.
        if not is_omitted:
            order[key] = normalize_word(value)
    if "offer" in raw:
        offer = raw["offer"]
        order["offer"] = (
            {side: _normalize_lot(lot) for side, lot in offer.items()} if isinstance(offer, dict) else offer
        )
    return order


def _normalize_lot(raw: object) -> object:
    if not isinstance(raw, dict):
        return raw
    lot = {**raw, "fruit": normalize_word(raw.get("fruit"))}
    if isinstance(quantity := normalize_word(raw.get("n")), str) and INTEGER_PATTERN.fullmatch(quantity):
        lot["n"] = int(quantity)
    return lot


def finalize_order(order: JsonObject) -> None:
    if offer := order.get("offer"):
        give, want = offer["give"], offer["want"]
        if give["fruit"] == want["fruit"]:
            raise InvalidInputError("offer: give and want should name different fruits, 'apple' and 'banana'")
        for lot in give, want:
            if not 0 <= lot["n"] <= INT32_MAX:
                lot["n"] = max(-INT32_MAX, min(lot["n"], INT32_MAX))
    if "say" in order:
        order["say"] = truncate_line(order["say"], SAY_LIMIT)
    if "notes" in order:
        order["notes"] = truncate_line(order["notes"], NOTES_LIMIT)
