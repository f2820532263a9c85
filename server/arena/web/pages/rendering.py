"""Renders templates and errors as HTML responses."""

import asyncio
from collections.abc import Callable, Coroutine
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any

import orjson
from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute

from cogmatch.engine import GAMES
from cogmatch.protocol.text.times import format_duration, format_time
from cogmatch.server.arena.services.page_activity import REFRESH_INTERVAL_SECONDS
from cogmatch.server.arena.web.access import get_access_control
from cogmatch.server.arena.web.pages.assets import build_asset_url
from cogmatch.server.reporting.templating import create_environment
from cogmatch.server.session.routes import PAGE_HEADERS
from cogmatch.server.stats.game_table import UNRATED_ENDINGS

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'self'; form-action 'self'; frame-ancestors 'none'"
)
HEADERS = PAGE_HEADERS | {"Content-Security-Policy": CONTENT_SECURITY_POLICY, "Cache-Control": "no-store"}

TEMPLATES = create_environment(__package__)
TEMPLATES.globals.update(GAMES=GAMES, UNRATED_ENDINGS=UNRATED_ENDINGS, build_asset_url=build_asset_url)
TEMPLATES.filters.update(duration=format_duration, zoned_time=format_time)
TEMPLATES.filters["utc"] = lambda timestamp: datetime.fromtimestamp(timestamp, UTC)


async def render_page(
    request: Request, template: str, *, live: bool = False, status: int = 200, **context: Any
) -> Response:
    """A `live` page refreshes itself. Links are relative to `root`, so they work under a proxy's prefix."""
    root = "../" * (request.scope["raw_path"].count(b"/") - 1) or "./"
    node = get_access_control(request).node
    context |= {
        "live": live,
        "root": root,
        "path": request.scope["path"][1:],
        "query": dict(request.query_params),
        "allows_visitors": bool(node.settings.visitors.max_matches),
        "is_temporary": node.page_activity.is_temporary,
        "refresh_seconds": REFRESH_INTERVAL_SECONDS,
    }
    if live:
        node.page_activity.record_request()
    html = await asyncio.to_thread(lambda: TEMPLATES.get_template(template).render(context))
    return HTMLResponse(html, status, HEADERS)


async def render_error_page(request: Request, json_response: Response) -> Response:
    status, detail = HTTPStatus(json_response.status_code), orjson.loads(json_response.body)["detail"]
    retry_after = json_response.headers.get("Retry-After")
    page = await render_page(
        request, "error.html", live=bool(retry_after), status=status, title=status.phrase, detail=detail
    )
    if retry_after:
        page.headers["Retry-After"] = retry_after
    return page


class PageRoute(APIRoute):
    """A route whose errors are HTML pages, with the status and detail that the API would give."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        base_handler = super().get_route_handler()

        async def handle_request(request: Request) -> Response:
            try:
                return await base_handler(request)
            except Exception as error:
                handlers = request.app.exception_handlers
                for error_type in type(error).__mro__:
                    if error_type in handlers:
                        return await render_error_page(request, await handlers[error_type](request, error))
                raise

        return handle_request
