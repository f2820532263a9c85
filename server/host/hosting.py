"""Serves one match to remote bots."""

import asyncio
import contextlib
import socket
import time
from collections.abc import Sequence
from typing import Any

from starlette.types import ASGIApp

from cogmatch.protocol.match.config import Config
from cogmatch.server.host.outputs import MatchOutputs
from cogmatch.server.host.seat_hosts import SeatHostMiddleware
from cogmatch.server.match.machine import Match
from cogmatch.server.session.app import create_match_app
from cogmatch.server.session.prompt_seats import PromptSeats
from cogmatch.server.session.session import MatchSession
from cogmatch.server.transport.stop_signals import on_stop_signal
from cogmatch.server.transport.uvicorn_server import serve_app

DEFAULT_SHUTDOWN_GRACE_SECONDS = 3.0


async def host_match(
    config: Config, listener: socket.socket, outputs: MatchOutputs, seat_hosts: Sequence[str]
) -> dict[str, Any] | None:
    """Play and save the match, and return its results. `seat_hosts` is empty, or has a host name per slot."""
    session = MatchSession(Match(config, time.monotonic()), outputs.save_if_finished)
    session.prompt_agent = prompt_seats = PromptSeats(trusts_config=True)
    stopped = asyncio.Event()

    def stop_match() -> None:
        stopped.set()
        session.interrupt_match()

    with on_stop_signal(stop_match):
        async with serve_app(SeatHostMiddleware(create_match_app(session), seat_hosts), listener):
            session.advance_match()
            await session.wait_closed()
            await prompt_seats.wait_finished()
            await wait_shutdown_grace(config, stopped)
    return session.match.results


async def serve_until_stopped(app: ASGIApp, listener: socket.socket) -> None:
    stopped = asyncio.Event()
    with on_stop_signal(stopped.set):
        async with serve_app(app, listener):
            await stopped.wait()


async def wait_shutdown_grace(config: Config, stopped: asyncio.Event) -> None:
    """Keep serving after the match, so that a disconnected seat gets `end` and a page gets the replay."""
    grace_seconds = config.hosting.shutdown_grace_seconds
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(
            DEFAULT_SHUTDOWN_GRACE_SECONDS if grace_seconds is None else grace_seconds
        ):
            await stopped.wait()
