"""Serves one match on loopback, for bots that connect by WebSocket."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable

from cogmatch.clients.sdk.bot_spec import BotSpec
from cogmatch.server.match.faults import FaultMonitor
from cogmatch.server.runner.launcher import Launcher
from cogmatch.server.runner.seats import BotSeat, WebSocketSeat
from cogmatch.server.session.app import create_match_app
from cogmatch.server.session.session import MatchSession
from cogmatch.server.session.urls import build_seat_url
from cogmatch.server.transport.uvicorn_server import create_listener, get_address, serve_app


@contextlib.asynccontextmanager
async def serve_session(session: MatchSession, port: int = 0) -> AsyncIterator[str]:
    """Serve `session` for the length of the block, and yield its host:port."""
    with create_listener(port=port) as listener:
        async with serve_app(create_match_app(session), listener):
            yield get_address(listener)


async def play_over_websocket(
    session: MatchSession, slot: int, bot: BotSpec, get_exit_timeout: Callable[[], float]
) -> BotSeat:
    """Play `bot`, whatever its kind, over a WebSocket, and wait up to `get_exit_timeout()` for its exit."""
    async with serve_session(session) as address:
        url = build_seat_url(session.match.config, address, slot)
        seat = WebSocketSeat(session, slot, bot, Launcher(echo_output=False), FaultMonitor(), url)
        seat.writes_notes = False
        task = asyncio.create_task(seat.run_bot())
        try:
            session.advance_match()
            await session.wait_closed()
            await asyncio.wait([task], timeout=get_exit_timeout())
        finally:
            session.interrupt_match()
            task.cancel()
            await asyncio.wait([task])
    return seat
