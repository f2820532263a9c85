import asyncio
import itertools
import re
import socket

import httpx
import pytest
from starlette.requests import Request
from starlette.responses import Response
from websockets.client import ClientProtocol
from websockets.uri import parse_uri

from cogmatch.server.transport import uvicorn_http
from cogmatch.server.transport.uvicorn_server import create_listener, serve_app
from tests.support import async_wait_until, connect_seat, receive_message, serve_session


async def fetch_status_line(session, request):
    reader, writer = await asyncio.open_connection(*session.address.split(":"))
    writer.write(request)
    status = await reader.readline()
    writer.close()
    return status.decode()


async def test_oversized_headers_are_rejected():
    async with serve_session("factory-commons") as session:
        assert "431" in await fetch_status_line(
            session, b"GET / HTTP/1.1\r\nx: " + b"y" * uvicorn_http.MAX_HEAD_BYTES
        )


@pytest.mark.parametrize("request_bytes", [b"", b"GET /healthz HTTP/1.1\r\n"])
async def test_an_incomplete_request_times_out_but_an_idle_seat_does_not(monkeypatch, request_bytes):
    monkeypatch.setattr(uvicorn_http, "REQUEST_SECONDS", 0.05)
    async with serve_session("factory-commons") as session:
        # Sent before the server can accept, the handshake is in time however slow the machine.
        with socket.create_connection(session.address.split(":")) as seat:
            handshake = ClientProtocol(parse_uri(session.urls[0]), subprotocols=["cogmatch.v1"]).connect()
            seat.sendall(handshake.serialize())
            await async_wait_until(lambda: session.connections)
            assert "408" in await fetch_status_line(session, request_bytes)
            assert session.connections[0].socket.is_open


@pytest.mark.long
async def test_an_idle_connection_stays_open_for_longer_than_httpx_reuses_it():
    async with serve_session("factory-commons") as session:
        reader, writer = await asyncio.open_connection(*session.address.split(":"))
        writer.write(b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n")
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(reader.read(), 2 * httpx.Limits().keepalive_expiry)
        writer.close()


async def test_the_connection_limit_rejects_new_connections_and_keeps_existing_ones(monkeypatch):
    monkeypatch.setattr(uvicorn_http, "get_connection_limit", lambda: 1)
    async with serve_session("factory-commons") as session:
        seat = await connect_seat(session.urls[0])
        assert "503" in await fetch_status_line(session, b"")
        assert (await receive_message(seat))["type"] == "welcome"


async def echo_body(scope, receive, send):
    await Response(b"<%s>" % await Request(scope, receive).body())(scope, receive, send)


def build_h2c_request(body_framing, connection=b"Upgrade, HTTP2-Settings"):
    return b"POST /?a=b HTTP/1.1\r\nHost: x\r\nUpgrade: h2c\r\nConnection: %s\r\n%s" % (
        connection,
        body_framing,
    )


@pytest.mark.parametrize("chunk_size", [1, 7, 10_000])
async def test_an_h2c_upgrade_is_ignored_and_the_body_is_read(chunk_size):
    requests = [
        build_h2c_request(b"Content-Length: 3\r\n\r\none"),
        build_h2c_request(b"\r\n"),
        build_h2c_request(b"Transfer-Encoding: chunked\r\n\r\n2\r\ntw\r\n1\r\no\r\n0\r\n\r\n"),
        build_h2c_request(b"Content-Length: 5\r\n\r\nthree", connection=b"close, Upgrade"),
    ]
    with create_listener() as listener:
        async with serve_app(echo_body, listener):
            reader, writer = await asyncio.open_connection(*listener.getsockname())
            for chunk in itertools.batched(b"".join(requests), chunk_size, strict=False):
                writer.write(bytes(chunk))
                await asyncio.sleep(0)  # Lets the server read each chunk separately.
            responses = await reader.read()
            writer.close()
    assert re.findall(rb"<(\w*)>", responses) == [b"one", b"", b"two", b"three"]
    assert responses.count(b"connection: close") == 1
