"""The routes of one match. `host` mounts them at the root, and the arena under each match's id."""

import asyncio
import math
import secrets
from collections.abc import Awaitable, Callable
from functools import partial

from fastapi import APIRouter
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.types import Scope
from starlette.websockets import WebSocket

from cogmatch.protocol.wire import CONNECT_TIMEOUT_HEADER, SUBPROTOCOL
from cogmatch.server.match.machine import Phase
from cogmatch.server.session import spectators
from cogmatch.server.session.connection import SeatConnection
from cogmatch.server.session.native_connection import NativeConnection
from cogmatch.server.session.reference_connection import ReferenceConnection
from cogmatch.server.session.session import MatchSession
from cogmatch.server.transport.uvicorn_websocket import Socket

PING_MARGIN_SECONDS = 30.0
# The page's URL can hold a token, which must not leak through the Referer header.
PAGE_HEADERS = {"Referrer-Policy": "no-referrer", "X-Content-Type-Options": "nosniff"}


def has_token(scope: Scope) -> bool:
    """Return whether the query holds a token. FastAPI's telemetry must not export such a request."""
    return b"token=" in scope.get("query_string", b"")


class RequestDeniedError(Exception):
    """Rejects a request or a handshake. The response body gives `cause`, and never includes a token."""

    def __init__(self, status: int, cause: str) -> None:
        self.response = PlainTextResponse(cause + "\n", status, PAGE_HEADERS)


type SessionFinder = Callable[[HTTPConnection], Awaitable[MatchSession]]
"""Returns the session that a request addresses, or raises RequestDeniedError."""


def create_match_router(find_session: SessionFinder, prefix: str = "") -> APIRouter:
    """Use plain Starlette routes: these take no parameters, and FastAPI's dependency handling costs time."""
    router = APIRouter()

    def add_socket_route(path: str, serve: Callable[[WebSocket, MatchSession], Awaitable[None]]) -> None:
        async def handle_socket(websocket: WebSocket) -> None:
            try:
                await serve(websocket, await find_session(websocket))
            except RequestDeniedError as denial:
                await websocket.send_denial_response(denial.response)

        router.add_websocket_route(prefix + path, handle_socket)

    async def serve_replay(request: Request) -> Response:
        try:
            session = await find_session(request)
        except RequestDeniedError as denial:
            return denial.response
        if session.match.phase is not Phase.OVER:
            return RequestDeniedError(409, "this match has no replay until it has finished").response
        return Response(await session.load_replay_json(), media_type="application/json")

    add_socket_route("/player", _serve_seat)
    add_socket_route("/global", _serve_spectator)
    router.add_route(prefix + "/replay.json", serve_replay, include_in_schema=False)
    for page in ("player", "global", "replay"):
        router.add_route(f"{prefix}/client/{page}", serve_viewer, include_in_schema=False)
    return router


async def serve_viewer(request: Request) -> Response:
    return HTMLResponse(await asyncio.to_thread(_render_viewer), headers=PAGE_HEADERS)


def _render_viewer() -> str:
    from cogmatch.clients import viewer

    return viewer.render_page()


def matches_secret(candidate: str, secret: str) -> bool:
    return secrets.compare_digest(candidate.encode(), secret.encode())


async def _serve_seat(websocket: WebSocket, session: MatchSession) -> None:
    slot, socket = _authenticate_seat(websocket, session), Socket.from_websocket(websocket)
    offered = websocket.scope["subprotocols"]
    connection: SeatConnection
    if SUBPROTOCOL in offered:
        query = websocket.query_params
        # An arena's match keeps the id in its path across restarts. Any other match ends with its process.
        match_id = next(iter(websocket.path_params.values()), session.id)
        receives_frames = query.get("frames") != "0"
        session.match.record_frames |= receives_frames
        connection = NativeConnection(session, slot, socket, receives_frames, match_id)
        connection.client_id, connection.is_resuming = query.get("client", ""), query.get("resume") == "1"
    elif not offered:
        connection = ReferenceConnection(session, slot, socket)
    else:
        raise RequestDeniedError(
            400, f"unknown subprotocol; offer {SUBPROTOCOL}, or none for the reference dialect"
        )
    # A bot that computes its order in blocking code answers no ping, and must stay connected meanwhile.
    turn_seconds = session.match.turn_seconds
    socket.ping_timeout = None if turn_seconds == math.inf else turn_seconds + PING_MARGIN_SECONDS
    connect_timeout = f"{session.match.config.hosting.player_connect_timeout_seconds:g}"
    headers = [(CONNECT_TIMEOUT_HEADER.encode(), connect_timeout.encode())]
    await websocket.accept(SUBPROTOCOL if offered else None, headers)
    try:
        session.attach_connection(connection)
        await socket.receive_messages(partial(session.handle_message, connection))
    finally:
        session.detach_connection(connection)


def _authenticate_seat(websocket: WebSocket, session: MatchSession) -> int:
    tokens, query = session.match.config.tokens, websocket.query_params
    slots = [str(slot) for slot in range(len(tokens))]
    if query.get("slot") not in slots:
        raise RequestDeniedError(401, f"no such slot; this match has slots 0 to {slots[-1]}")
    slot = int(query["slot"])
    if not matches_secret(query.get("token", ""), tokens[slot]):
        raise RequestDeniedError(401, f"wrong or missing token for slot {slot}")
    return slot


async def _serve_spectator(websocket: WebSocket, session: MatchSession) -> None:
    config, token = session.match.config, websocket.query_params.get("token")
    is_authorized = bool(token and matches_secret(token, config.spectator_token))
    sees_all = is_authorized or config.hosting.open_spectating or session.match.phase is Phase.OVER
    if token and not sees_all:
        raise RequestDeniedError(401, "wrong spectator token; leave it out to watch what every seat may know")
    await websocket.accept(SUBPROTOCOL if SUBPROTOCOL in websocket.scope["subprotocols"] else None)
    socket = Socket.from_websocket(websocket)
    stream_task = asyncio.create_task(spectators.stream_match(session, socket, sees_all))
    try:
        await socket.receive_messages()
    finally:
        stream_task.cancel()
