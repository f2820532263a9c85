"""Runs an app on uvicorn, with settings that suit matches."""

import asyncio
import contextlib
import errno
import logging
import socket
from collections.abc import AsyncIterator

import uvicorn
from starlette.types import ASGIApp

from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.wire import MAX_MESSAGE_BYTES
from cogmatch.server.transport.uvicorn_http import (
    REQUEST_SECONDS,
    LimitedHttpProtocol,
    raise_descriptor_limit,
)
from cogmatch.server.transport.uvicorn_websocket import CLOSE_TIMEOUT_SECONDS, Socket

BACKLOG = 4096
PING_SECONDS = 20.0


def create_listener(host: str = "127.0.0.1", port: int = 0) -> socket.socket:
    """Return a listening socket. Port 0 selects a free port."""
    raise_descriptor_limit()
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except (OSError, OverflowError, UnicodeError) as error:
        in_use = getattr(error, "errno", None) == errno.EADDRINUSE
        cause = "the port is in use; choose another with --port" if in_use else error
        raise InvalidInputError(f"cannot listen on {host}:{port}: {cause}") from None


def get_address(listener: socket.socket) -> str:
    """Return the host:port at which this machine reaches `listener`."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@contextlib.asynccontextmanager
async def serve_app(app: ASGIApp, listener: socket.socket) -> AsyncIterator[None]:
    """Serve `app` during the block. WebSockets closed inside it get CLOSE_TIMEOUT_SECONDS to drain."""
    logging.getLogger("uvicorn.error").addFilter(_should_log)
    config = uvicorn.Config(
        app,
        http=LimitedHttpProtocol,
        ws=Socket,
        ws_max_size=MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,
        ws_ping_interval=PING_SECONDS,
        ws_ping_timeout=PING_SECONDS,
        # The default equals httpx's 5 s, so a request could be sent on a connection that is being closed.
        timeout_keep_alive=int(REQUEST_SECONDS),
        backlog=BACKLOG,
        lifespan="off",
        log_config=None,
        log_level="error",  # Lower levels write query strings, and so tokens.
        access_log=False,
        server_header=False,
    )
    # Not `Server.serve`: it installs signal handlers, closes our sockets, and polls to start and stop.
    server = uvicorn.Server(config)
    config.load()
    server.lifespan = config.lifespan_class(config)
    await server.startup([listener])
    try:
        yield
    finally:
        for asyncio_server in server.servers:
            asyncio_server.close()
        connections = server.server_state.connections
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(CLOSE_TIMEOUT_SECONDS):
                while any(isinstance(connection, Socket) for connection in connections):
                    await asyncio.sleep(0.002)
        for connection in list(connections):
            connection.transport.abort()
        for task in server.server_state.tasks:
            task.cancel()


def _should_log(record: logging.LogRecord) -> bool:
    """Suppress the traceback that uvicorn logs for each request cancelled at shutdown."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))
