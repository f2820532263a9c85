"""The app that serves one stored replay."""

import orjson
from fastapi import FastAPI
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.websockets import WebSocket

from cogmatch.protocol.wire import CloseCode
from cogmatch.server.session.app import create_base_app
from cogmatch.server.session.routes import PAGE_HEADERS, serve_viewer
from cogmatch.server.transport.uvicorn_websocket import Socket


def create_replay_app(replay_json: bytes, page: str | None = None) -> FastAPI:
    """`page` replaces the standard viewer page."""

    async def serve_page(request: Request) -> Response:
        return HTMLResponse(page, headers=PAGE_HEADERS) if page else await serve_viewer(request)

    async def redirect_to_viewer(request: Request) -> Response:
        return RedirectResponse("client/replay")

    async def download_replay(request: Request) -> Response:
        return Response(replay_json, media_type="application/json")

    async def send_replay(websocket: WebSocket) -> None:
        await websocket.accept()
        socket = Socket.from_websocket(websocket)
        socket.queue_text(orjson.dumps({"type": "finished", "replay": orjson.Fragment(replay_json)}))
        socket.close_connection(CloseCode.ENDED)

    app = create_base_app()
    app.add_route("/", redirect_to_viewer)
    app.add_route("/client/replay", serve_page)
    app.add_route("/replay.json", download_replay)
    app.router.add_websocket_route("/replay", send_replay)
    return app
