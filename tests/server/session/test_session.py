"""`MatchSession`: persisting before publishing, timeouts, and slow readers."""

import asyncio
import json
import time

import pytest
from websockets.exceptions import ConnectionClosed

from cogmatch.protocol.wire import MAX_MESSAGES_PER_TURN
from cogmatch.server.session import routes, spectators
from cogmatch.server.transport import uvicorn_server, uvicorn_websocket
from tests.support import (
    FakeClock,
    async_wait_until,
    connect_seat,
    receive_message,
    send_order,
    serve_session,
)

IDLE = {"job": "idle"}


async def send_all_orders(seats, turn):
    for ws in seats:
        assert (await receive_message(ws, "turn"))["turn"] == turn
        await send_order(ws, turn, IDLE)
        await (await ws.ping())


async def test_a_turn_is_not_published_until_it_is_persisted():
    stored = asyncio.Event()
    async with serve_session(
        "factory-commons", on_turn=lambda session: stored.wait(), num_agents=1
    ) as session:
        await send_all_orders([await connect_seat(session.urls[0])], 1)
        reconnected, spectator = (
            await connect_seat(session.urls[0]),
            await connect_seat(f"ws://{session.address}/global"),
        )
        for ws, first in (reconnected, "welcome"), (spectator, "watching"):
            assert (await receive_message(ws))["type"] == first
            await (await ws.ping())
            assert len(ws.recv_messages.frames) == 0
        stored.set()
        assert ((await receive_message(reconnected))["turn"], (await receive_message(spectator))["turn"]) == (
            2,
            1,
        )


async def test_results_that_cannot_be_persisted_are_not_published():
    async def fail_write(session):
        raise OSError("disk full")

    async with serve_session("factory-commons", on_turn=fail_write, num_agents=1, shifts=1) as session:
        ws = await connect_seat(session.urls[0])
        await send_order(ws, (await receive_message(ws, "turn"))["turn"], IDLE)
        with pytest.raises(ConnectionClosed, match="could not store"):
            await ws.recv()


async def test_a_dropped_seat_costs_its_allowance_once_and_not_every_deadline():
    clock = FakeClock()
    async with serve_session("factory-commons", clock=clock, shifts=3) as session:
        dropped, *others = [await connect_seat(url) for url in session.urls]
        await dropped.close()
        await async_wait_until(lambda: 0 not in session.connections)
        await send_all_orders(others, 1)
        clock.advance_time(10)
        session.advance_match()
        await send_all_orders(others, 2)
        for ws in others:
            await send_order(ws, (await receive_message(ws, "turn"))["turn"], IDLE)
        results = (await receive_message(others[0], "end"))["results"]
    assert (results["fallbacks"], results["disconnects"]) == ([3, 0, 0], [1, 0, 0])


async def test_a_seat_that_answers_no_ping_is_closed_only_after_its_order_timeout(
    monkeypatch,
):
    monkeypatch.setattr(uvicorn_server, "PING_SECONDS", 0.01)
    monkeypatch.setattr(routes, "PING_MARGIN_SECONDS", 0.01)
    async with serve_session(
        "factory-commons", clock=FakeClock(), num_agents=1, order_timeout_seconds=0.5
    ) as session:
        started_at = time.monotonic()
        ws = await connect_seat(session.urls[0])
        ws.transport.pause_reading()
        await async_wait_until(lambda: session.match.seats[0].disconnects)
        assert time.monotonic() - started_at >= 0.5
        ws.transport.abort()


async def test_a_full_send_buffer_closes_the_connection_with_a_reason(monkeypatch):
    monkeypatch.setattr(uvicorn_websocket, "MAX_UNSENT_BYTES", 1000)
    monkeypatch.setattr(uvicorn_websocket, "CLOSE_TIMEOUT_SECONDS", 600)  # It has megabytes to read first.
    async with serve_session("factory-commons", num_agents=1) as session:
        ws = await connect_seat(session.urls[0])
        await receive_message(ws, "turn")
        ws.transport.pause_reading()
        server_socket = session.connections[0].socket
        for _ in range(400):
            server_socket.queue_text(b'{"type": "filler", "text": "%s"}' % (b"x" * 50_000))
        assert server_socket.transport.get_write_buffer_size() < 100_000
        ws.transport.resume_reading()
        with pytest.raises(ConnectionClosed, match=r"1008.*send buffer"):
            await receive_message(ws, "turn")


async def test_a_seat_that_flooded_the_last_turn_still_gets_the_end():
    async with serve_session("factory-commons", num_agents=2, shifts=1) as session:
        flooder, other = [await connect_seat(url, max_queue=None) for url in session.urls]
        for _ in range(MAX_MESSAGES_PER_TURN + 1):
            await send_order(flooder, 1, IDLE)
        await flooder.wait_closed()
        await send_order(other, 1, IDLE)
        await session.wait_closed()
        assert flooder.close_code == 1008
        assert await receive_message(await connect_seat(session.urls[0]), "end")


async def test_a_flood_of_pings_is_closed(monkeypatch):
    monkeypatch.setattr(uvicorn_websocket, "CLOSE_TIMEOUT_SECONDS", 600)
    async with serve_session("factory-commons") as session:
        ws = await connect_seat(session.urls[0])
        ws.transport.write(b"\x89\x80\0\0\0\0" * (uvicorn_websocket.MAX_IDLE_FRAMES + 1))
        with pytest.raises(ConnectionClosed, match="too many pings"):
            await receive_message(ws, "turn")


async def test_spectators_that_await_the_same_replay_each_get_it_once():
    async with serve_session("factory-commons", num_agents=1, shifts=1) as session:
        sockets = [await connect_seat(f"ws://{session.address}/global") for _ in range(3)]
        await receive_message(seat := await connect_seat(session.urls[0]), "turn")
        await send_order(seat, 1, IDLE)
        for ws in sockets:
            assert [json.loads(text)["type"] async for text in ws] == ["watching", "played", "finished"]


async def test_spectators_over_the_limit_are_rejected(monkeypatch):
    monkeypatch.setattr(spectators, "MAX_SPECTATORS", 1)
    async with serve_session("factory-commons") as session:
        await receive_message(_first := await connect_seat(f"ws://{session.address}/global"))
        with pytest.raises(ConnectionClosed, match="already has 1 spectators"):
            await receive_message(await connect_seat(f"ws://{session.address}/global"))


async def test_the_time_that_a_turn_is_queued_costs_no_order_and_no_episode_time():
    clock, queued = FakeClock(), []
    async with serve_session("factory-commons", clock=clock, num_agents=1) as session:
        session.queue_turn = queued.append
        ws = await connect_seat(session.urls[0])
        await send_all_orders([ws], 1)
        await send_order(ws, 1, IDLE)
        assert (await receive_message(ws))["code"] == "already_ordered"
        assert session.match.turns == []
        clock.advance_time(session.match.config.hosting.episode_timeout_seconds)
        (play_turn,) = queued
        play_turn()
        turn = await receive_message(ws)
        assert (turn["type"], turn["turn"], turn["last_source"]) == ("turn", 2, "external")
