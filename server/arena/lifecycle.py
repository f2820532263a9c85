"""Starts and stops a node with its database and HTTP server."""

import asyncio
import contextlib
import gc
import socket
import sys
from collections.abc import AsyncIterator
from functools import cache

from starlette.types import ASGIApp, Receive, Scope, Send

from cogmatch.protocol.errors import InvalidInputError
from cogmatch.server.arena.models.settings import Settings
from cogmatch.server.arena.node import Node
from cogmatch.server.arena.store.database import open_database
from cogmatch.server.arena.store.store import DatabaseUnavailableError, Store
from cogmatch.server.arena.tournaments.coordinator import FileTournament
from cogmatch.server.transport.stop_signals import on_stop_signal
from cogmatch.server.transport.uvicorn_server import serve_app

GC_THRESHOLDS = 700, 0, 20_000
"""Garbage collection pauses every match. Young collections are therefore small, and full ones are rare and
skip the frozen, imported objects. Matches and sockets create almost no reference cycles."""
SWITCH_INTERVAL_SECONDS = 0.0005
"""While another thread computes, the event loop waits this long for the GIL before each of its callbacks."""


@contextlib.asynccontextmanager
async def start_node(
    settings: Settings, listener: socket.socket, file_tournament: FileTournament | None = None
) -> AsyncIterator[Node]:
    """Serve on `listener` until the block exits. SIGINT and SIGTERM set the node's `stopped` event."""
    with (
        open_database(settings.data_directory, settings.database) as engine,
        contextlib.closing(Store(engine)) as store,
    ):
        node = Node(settings, store, listener, file_tournament)
        has_only_pages = file_tournament and file_tournament.plan.queue_kind == "direct"
        app = _create_lazy_app(node) if has_only_pages else _create_app(node)
        gc.freeze()
        gc.set_threshold(*GC_THRESHOLDS)
        sys.setswitchinterval(SWITCH_INTERVAL_SECONDS)
        with on_stop_signal(node.stopped.set):
            try:
                await node.resume_matches()
            except DatabaseUnavailableError as error:
                raise InvalidInputError(str(error)) from None
            async with serve_app(app, listener), node.run_services():
                yield node


def _create_app(node: Node) -> ASGIApp:
    from cogmatch.server.arena.web.app import create_arena_app

    return create_arena_app(node)


def _create_lazy_app(node: Node) -> ASGIApp:
    """Create the app at the first request. That is a third of start-up, and few local tournaments need it."""

    @cache
    def start_creation() -> asyncio.Task[ASGIApp]:
        return asyncio.create_task(asyncio.to_thread(_create_app, node))

    async def handle_request(scope: Scope, receive: Receive, send: Send) -> None:
        app = await asyncio.shield(start_creation())
        await app(scope, receive, send)

    return handle_request
