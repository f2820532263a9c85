"""Connects a sandboxed command bot to its seat, and to nothing else that the seat's server offers."""

import asyncio
import contextlib
import re
import socket
from collections.abc import Callable, Iterator
from urllib.parse import parse_qsl, urlencode, urlsplit

from cogmatch.server.processes import HOST_ERRNOS
from cogmatch.server.sandbox.process import LISTENER_ADDRESS

MAX_CONNECTIONS = 500
"""In one match. Later ones are refused, so a bot cannot load the host by reconnecting."""
MAX_OPEN_CONNECTIONS = 4
PLACEHOLDER_TOKEN = "sandbox"
"""A bot could publish its real token in `say`, and its owner could then play the seat from outside."""
END_OF_HEAD = b"\r\n\r\n"
REQUEST_LINE = re.compile(r"GET ([^ ?]+)\??([^ ]*) HTTP/1\.1\r\n")
FORWARDED_HEADER = re.compile(r"(?<=\r\n)sec-websocket-(?:key|protocol|version):[ -~]*\r\n", re.IGNORECASE)

type FailureCallback = Callable[[OSError], None]


class SeatRelay:
    """Writes its own handshake for `seat_url`, and forwards the bot's bytes only after the upgrade."""

    def __init__(self, seat_url: str) -> None:
        self._url = urlsplit(seat_url)
        query = urlencode(dict(parse_qsl(self._url.query)) | {"token": PLACEHOLDER_TOKEN})
        self.sandbox_url = self._url._replace(netloc="{}:{}".format(*LISTENER_ADDRESS), query=query).geturl()

    async def serve_connections(self, listener: socket.socket, on_host_failure: FailureCallback) -> None:
        """Run until cancelled, and then close `listener` and every connection."""
        loop, open_limit = asyncio.get_running_loop(), asyncio.Semaphore(MAX_OPEN_CONNECTIONS)
        listener.setblocking(False)
        async with asyncio.TaskGroup() as tasks:
            with listener, _suppress_socket_errors(on_host_failure):
                for _ in range(MAX_CONNECTIONS):
                    await open_limit.acquire()
                    connection, _ = await loop.sock_accept(listener)
                    task = tasks.create_task(self._relay_connection(connection, on_host_failure))
                    task.add_done_callback(lambda _: open_limit.release())

    async def _relay_connection(self, connection: socket.socket, on_host_failure: FailureCallback) -> None:
        with (
            _suppress_socket_errors(on_host_failure),
            contextlib.suppress(asyncio.IncompleteReadError, asyncio.LimitOverrunError),
            contextlib.ExitStack() as stack,
        ):
            bot_reader, bot_writer = await asyncio.open_connection(sock=connection)
            stack.callback(bot_writer.transport.abort)
            if not (handshake := self._build_handshake(await bot_reader.readuntil(END_OF_HEAD))):
                return
            seat_reader, seat_writer = await asyncio.open_connection(self._url.hostname, self._url.port)
            stack.callback(seat_writer.transport.abort)
            seat_writer.write(handshake)
            response = await seat_reader.readuntil(END_OF_HEAD)
            if bot_writer.is_closing():
                return
            bot_writer.write(response)
            if response.startswith(b"HTTP/1.1 101"):
                await asyncio.gather(
                    _copy_stream(bot_reader, seat_writer), _copy_stream(seat_reader, bot_writer)
                )

    def _build_handshake(self, request_head: bytes) -> bytes | None:
        """Return None for another path. The bot may add parameters, but not change its slot or token."""
        head = request_head.decode("latin-1")
        if not (request := REQUEST_LINE.match(head)) or request[1] != self._url.path:
            return None
        query = urlencode(dict(parse_qsl(request[2][:1000])) | dict(parse_qsl(self._url.query)))
        return (
            f"GET {self._url.path}?{query} HTTP/1.1\r\nhost: {self._url.netloc}\r\n"
            f"upgrade: websocket\r\nconnection: upgrade\r\n{''.join(FORWARDED_HEADER.findall(head))}\r\n"
        ).encode()


@contextlib.contextmanager
def _suppress_socket_errors(on_host_failure: FailureCallback) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in HOST_ERRNOS:
            on_host_failure(error)


async def _copy_stream(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while (data := await reader.read(1 << 16)) and not writer.is_closing():
            writer.write(data)
            await writer.drain()
