"""The app that serves one match."""

from fastapi import FastAPI
from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse, RedirectResponse, Response

from cogmatch.server.session.routes import create_match_router, has_token
from cogmatch.server.session.session import MatchSession


def create_base_app() -> FastAPI:
    app = FastAPI(openapi_url=None, telemetry={"exclude": has_token})

    async def report_health(request: Request) -> Response:
        return JSONResponse({"ok": True})

    app.add_route("/healthz", report_health)
    return app


def create_match_app(session: MatchSession) -> FastAPI:
    async def find_session(connection: HTTPConnection) -> MatchSession:
        return session

    async def redirect_to_viewer(request: Request) -> Response:
        return RedirectResponse("client/global")

    app = create_base_app()
    app.add_route("/", redirect_to_viewer)
    app.router.routes += create_match_router(find_session).routes
    return app
