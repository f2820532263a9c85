"""The JSON schema that a model's orders must match, and the parser for its replies.

A strict schema has no optional fields. So null stands for a field that is omitted. Where null
already has a meaning, as it does for an offer, the string "keep" is used instead.
"""

import re
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.games import MODELS
from cogmatch.protocol.games.models import JsonObject
from cogmatch.protocol.text.parsing import parse_json

KEEP = "keep"
NULL = {"type": "null"}
CODE_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)


class OrderSchema:
    def __init__(self, game: str) -> None:
        self._models = MODELS[game]
        original = TypeAdapter(self._models.order).json_schema()
        self.json_schema: JsonObject = _make_strict(original, original.get("$defs", {}))
        self._omission_markers: dict[str, str | None] = {}
        fields = self.json_schema["properties"]
        for name in fields.keys() - set(original["required"]):
            choices = fields[name].get("anyOf", [fields[name]])
            self._omission_markers[name] = KEEP if NULL in choices else None
            fields[name] = {
                "anyOf": [*choices, {"type": "string", "enum": [KEEP]} if NULL in choices else NULL]
            }

    @property
    def instructions(self) -> str:
        exceptions = "".join(
            f' For `{name}`, write "{KEEP}" to leave it out, since null has its own meaning there.'
            for name, marker in self._omission_markers.items()
            if marker
        )
        return (
            "Each turn you are sent your view as JSON. Reply with your order as one JSON object, and "
            "nothing else. "
            f"To leave an optional field out, write null.{exceptions} "
            "You remember nothing between turns but `notes`; null keeps the notes that you have."
        )

    def parse_order(self, reply: str) -> JsonObject:
        """The whole `reply` must be the order: one that prose mentions may be one that the model rejected."""
        fenced = CODE_FENCE.fullmatch(reply.strip())
        raw = parse_json(fenced[1] if fenced else reply)
        if not isinstance(raw, dict):
            raise InvalidInputError("an order is a JSON object")
        fields = {
            name: value for name, value in raw.items() if value != self._omission_markers.get(name, ...)
        }
        return self._models.read_order(fields)


@cache
def get_order_schema(game: str) -> OrderSchema:
    return OrderSchema(game)


def _make_strict(schema: JsonObject, definitions: JsonObject) -> Any:
    """Return `schema` in the subset that both APIs enforce: no references, optional or extra fields."""
    if "$ref" in schema:
        return _make_strict(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        return {"anyOf": [_make_strict(choice, definitions) for choice in schema["anyOf"]]}
    strict: JsonObject = {key: schema[key] for key in ("type", "enum") if key in schema}
    if "items" in schema:
        strict["items"] = _make_strict(schema["items"], definitions)
    if "properties" in schema:
        fields = {name: _make_strict(field, definitions) for name, field in schema["properties"].items()}
        strict |= {"properties": fields, "required": list(fields), "additionalProperties": False}
    return strict
