import asyncio
from types import SimpleNamespace

import pytest
from websockets.asyncio.server import serve

from cogmatch.clients.sdk import connection, play_seat
from cogmatch.clients.sdk.bot import Bot
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.wire import CONNECT_TIMEOUT_HEADER, SUBPROTOCOL, CloseCode
from tests.support import FakeClock, serve_session


async def test_the_handshake_states_the_connect_timeout():
    async with (
        serve_session("factory-commons", player_connect_timeout_seconds=900) as session,
        connection.open_socket(session.urls[0], SUBPROTOCOL, 10) as socket,
    ):
        assert connection.get_reconnect_timeout(socket) == 900


@pytest.mark.parametrize(("header", "expected_seconds"), [(None, 180), ("nan", 180), ("600", 600)])
async def test_a_seat_retries_for_as_long_as_the_server_would_wait(monkeypatch, header, expected_seconds):
    clock, rejection_times = FakeClock(), []
    monkeypatch.setattr(connection, "time", SimpleNamespace(monotonic=clock))
    monkeypatch.setattr(connection, "MAX_RETRY_DELAY_SECONDS", 0)
    restarting = asyncio.Event()

    def reject_while_restarting(socket, request):
        if restarting.is_set():
            clock.advance_time(30)
            rejection_times.append(clock.now)
            return socket.respond(503, "restarting")
        return None

    def add_header(socket, request, response):
        if header:
            response.headers[CONNECT_TIMEOUT_HEADER] = header

    async def begin_restart(socket):
        restarting.set()
        await socket.close(CloseCode.RESTARTING)

    hooks = {"process_request": reject_while_restarting, "process_response": add_header}
    async with serve(begin_restart, "127.0.0.1", 0, subprotocols=[SUBPROTOCOL], **hooks) as server:
        url = f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}/player"
        with pytest.raises(InvalidInputError, match=f"in {expected_seconds} s: HTTP 503"):
            await play_seat(Bot("steward", "steward"), url)
    assert len(rejection_times) == expected_seconds / 30
