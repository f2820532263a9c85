"""The arena's ASGI application."""

import re
from http import HTTPMethod
from urllib.parse import quote

from fastapi import Depends, FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Match, Route
from starlette.types import Receive, Scope, Send

from cogmatch import __version__
from cogmatch.plugins import GamePluginError
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.server.arena.models.quota import QuotaError
from cogmatch.server.arena.node import Node
from cogmatch.server.arena.services.match_manager import MatchLimitError
from cogmatch.server.arena.store.store import DatabaseUnavailableError
from cogmatch.server.arena.web import api, pages
from cogmatch.server.arena.web.access import AccessControl, limit_request
from cogmatch.server.arena.web.lobby_socket import serve_lobby
from cogmatch.server.arena.web.pages.rendering import render_error_page
from cogmatch.server.arena.web.session_finder import MatchSessionFinder
from cogmatch.server.session.routes import create_match_router, has_token

ERROR_STATUSES = {
    InvalidInputError: 422,
    RequestValidationError: 422,
    ClientDisconnect: 400,
    QuotaError: 429,
    GamePluginError: 503,
    MatchLimitError: 503,
    DatabaseUnavailableError: 503,
}


def create_arena_app(node: Node) -> FastAPI:
    app = FastAPIOffline(
        title="cogmatch arena",
        version=__version__,
        servers=[{"url": "."}],
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,  # Its absolute redirect would drop a proxy's path prefix.
        telemetry={"exclude": has_token},
    )
    app.state.access = access = AccessControl(node)
    session_finder = MatchSessionFinder(access)

    async def get_health(request: Request) -> Response:
        outage = node.store.outage
        return JSONResponse({"ok": False, "detail": outage}, 503) if outage else JSONResponse({"ok": True})

    async def get_metrics(request: Request) -> Response:
        access.limit_request(request)
        return Response(generate_latest(node.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    def get_schema(request: Request) -> Response:
        """Synchronous, so that Starlette runs it in a thread. FastAPI's route would stall the event loop."""
        return JSONResponse(app.openapi())

    # Routes are tried in order, and these get the most requests.
    app.router.routes[:0] = [
        *create_match_router(session_finder.find_session, "/matches/{match}").routes,
        Route("/openapi.json", get_schema, include_in_schema=False),
    ]
    app.router.add_websocket_route("/lobby", serve_lobby)
    app.add_route("/healthz", get_health)
    app.add_route("/metrics", get_metrics)
    # To include a router of routers without a prefix, FastAPI would build each route one more time.
    app.include_router(api.router, prefix="/api")
    for router in pages.ROUTERS:
        app.include_router(router, include_in_schema=False, dependencies=[Depends(limit_request)])
    app.router.default = _handle_unknown_route
    for error_type in ERROR_STATUSES:
        app.add_exception_handler(error_type, _handle_error)
    app.add_exception_handler(405, _handle_wrong_method)
    list(iter_route_contexts(app.routes))  # Otherwise FastAPI builds the routes during the first request.
    return app


async def _handle_unknown_route(scope: Scope, receive: Receive, send: Send) -> None:
    """Redirect a trailing slash, or respond 404 with a hint.

    Starlette would reject a WebSocket with 403, which suggests a wrong token.
    """
    if scope["type"] == "http" and (parts := re.fullmatch(r".*/([^/]+)/", scope["path"])):
        query = scope["query_string"].decode("latin-1")
        await RedirectResponse(f"../{quote(parts[1])}{'?' if query else ''}{query}")(scope, receive, send)
        return
    detail, accepts_html = "no such path; /docs lists the API", False
    if scope["type"] == "websocket":
        detail = "no such socket; a seat is at /matches/ID/player, and the lobby at /lobby"
    elif scope["path"].rpartition("/")[2] in ("lobby", "player", "global"):
        detail = "no such page; a WebSocket needs the Upgrade header, which a proxy must forward"
    elif "text/html" in Request(scope).headers.get("accept", ""):
        detail, accepts_html = "no such page", True
    json_response = JSONResponse({"detail": detail}, 404)
    response = await render_error_page(Request(scope), json_response) if accepts_html else json_response
    await response(scope, receive, send)


async def _handle_wrong_method(request: Request, error: Exception) -> Response:
    """Starlette's `Allow` header would list the methods of only the first route with this path."""
    allowed = [
        method
        for method in HTTPMethod
        if any(
            route.matches({**request.scope, "method": method})[0] is Match.FULL
            for route in request.app.routes
        )
    ]
    return JSONResponse({"detail": "Method Not Allowed"}, 405, {"Allow": ", ".join(allowed)})


async def _handle_error(request: Request, error: Exception) -> Response:
    detail = str(error)
    if isinstance(error, RequestValidationError):
        detail = "; ".join(
            f"{item['loc'][-1]}: {item['msg'].removeprefix('Input ')}" for item in error.errors()
        )
    status = next(status for error_type, status in ERROR_STATUSES.items() if isinstance(error, error_type))
    retry_seconds = error.retry_seconds if isinstance(error, QuotaError) else 1
    headers = {"Retry-After": str(retry_seconds)} if status in (429, 503) else None
    return JSONResponse({"detail": detail}, status, headers)
