"""The JSON API, under /api. A route function's name is part of its OpenAPI operation id."""

from typing import Any

from fastapi import APIRouter, Depends

from cogmatch.protocol.api.arena import Problem
from cogmatch.server.arena.web.access import LOAD_SESSION, limit_request
from cogmatch.server.arena.web.api import (
    competitions,
    keys,
    ladders,
    matches,
    sessions,
    teams,
    tournaments,
    uploads,
)
from cogmatch.server.arena.web.inputs import validate_query

ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "The request was rejected"},
    503: {"model": Problem, "description": "The database is unavailable, or the node is at its match limit"},
}

router = APIRouter(
    dependencies=[Depends(limit_request), LOAD_SESSION, Depends(validate_query)],
    responses=ERROR_RESPONSES,
)
for module in matches, keys, ladders, tournaments, competitions, uploads, sessions, teams:
    router.include_router(module.router)
