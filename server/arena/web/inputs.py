"""Parses request bodies and parameters, with the same strictness and errors as files."""

import re
from typing import Annotated, Any

import jsonref
from fastapi import Depends, HTTPException, Query, params
from fastapi.dependencies.utils import get_flat_params
from pydantic import BaseModel, ValidationError
from starlette.requests import Request

from cogmatch.protocol.errors import InvalidInputError, convert_validation_error, quote_value
from cogmatch.protocol.match.config import MAX_CONFIG_BYTES
from cogmatch.protocol.text.parsing import decode_text, make_size_error, parse_json
from cogmatch.server.arena.queries.paging import MAX_PAGE_SIZE, PageRequest

MAX_BODY_BYTES = MAX_CONFIG_BYTES
MAX_BODY_VALUES = 10_000
"""Validation runs on the event loop. A tournament of 500 entrants has at most 4,500 keys and values."""
ID_PATTERN = re.compile(r"[0-9a-f]{16}")
"""The id of a match or a tournament."""


async def read_body[M: BaseModel](request: Request, model: type[M], max_bytes: int = MAX_BODY_BYTES) -> M:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > max_bytes:
            raise HTTPException(413, f"the body is {make_size_error(max_bytes)}", {"Connection": "close"})
    try:
        return model.model_validate(parse_json(decode_text(bytes(body)), MAX_BODY_VALUES))
    except ValidationError as error:
        raise convert_validation_error(error, model.model_fields) from None


def describe_body(model: type[BaseModel]) -> dict[str, Any]:
    """Return the `openapi_extra` of a route that calls `read_body` with `model`."""
    schema = jsonref.replace_refs(model.model_json_schema(), proxies=False, merge_props=True)
    schema.pop("$defs", None)
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


async def validate_query(request: Request) -> None:
    """Reject an unknown or repeated query parameter, which FastAPI would ignore."""
    if not request.query_params:
        return
    fields = get_flat_params(request.scope["route"].dependant)
    allowed = [field.alias for field in fields if isinstance(field.field_info, params.Query)]
    for name in request.query_params:
        if name not in allowed:
            choices = ", ".join(allowed) or "none"
            raise InvalidInputError(
                f"unknown query parameter {quote_value(name)}; this route takes {choices}"
            )
        if len(request.query_params.getlist(name)) > 1:
            raise InvalidInputError(f"{name}: is given twice")


def validate_id(resource: str, text: str) -> str:
    """Return `text`, or raise 404 if no `resource` can have it as its id."""
    if not ID_PATTERN.fullmatch(text):
        raise make_not_found_error(resource)
    return text


def make_not_found_error(resource: str) -> HTTPException:
    return HTTPException(404, f"no such {resource}")


async def _get_page_request(
    cursor: Annotated[int | None, Query(ge=0, lt=2**31, description="The previous page's `next`.")] = None,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)] = 50,
) -> PageRequest:
    return PageRequest(cursor, limit)


BotFilter = Annotated[
    str | None,
    Query(
        max_length=200,
        pattern=r"^[^\x00]*$",
        description="A name in the standings. Selects the finished rated matches of that bot.",
    ),
]
Pagination = Annotated[PageRequest, Depends(_get_page_request)]
