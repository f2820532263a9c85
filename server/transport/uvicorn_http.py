"""uvicorn's HTTP protocol, with limits on connection count, header size and request time.

Every connection, WebSockets included, starts with this protocol.
"""

import asyncio
import resource
from functools import cache
from http import HTTPStatus

from httptools import HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from cogmatch.protocol.errors import InvalidInputError

MAX_HEAD_BYTES = 64 * 1024
REQUEST_SECONDS = 20.0
BODY_BYTES_PER_TIMEOUT = 1024 * 1024
MAX_DESCRIPTORS = 2**16
MACOS_DESCRIPTOR_LIMIT = 10_240
RESERVED_DESCRIPTORS = 64
"""File descriptors that connections may not use: for the database, outputs and bots' pipes."""
MIN_CONNECTIONS = 16


def get_connection_limit() -> int:
    return raise_descriptor_limit() - RESERVED_DESCRIPTORS


@cache
def raise_descriptor_limit() -> int:
    """Raise RLIMIT_NOFILE as far as allowed, and return the new limit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for target in (MAX_DESCRIPTORS, MACOS_DESCRIPTOR_LIMIT):
        target = target if hard == resource.RLIM_INFINITY else min(target, hard)
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, target), hard))
        except ValueError, OSError:
            continue
        soft = max(soft, target)
        break
    if soft < RESERVED_DESCRIPTORS + MIN_CONNECTIONS:
        raise InvalidInputError(
            f"only {soft} files may be open, which is too few; raise the limit with ulimit -n"
        )
    return soft


class LimitedHttpProtocol(HttpToolsProtocol):
    _head_bytes: int | None = 0
    """Bytes received of the current request's line and headers; None while its body is read."""
    _body_bytes = 0
    _request_timer: asyncio.TimerHandle | None = None
    _must_close = False
    """Whether a request that `_restart_without_upgrade` rewrote had asked to close the connection."""

    # asyncio's callbacks

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if len(self.connections) > get_connection_limit():
            cause = f"the server is at its limit of {get_connection_limit()} connections (ulimit -n)"
            self._reject_request(HTTPStatus.SERVICE_UNAVAILABLE, cause)
        self._start_request_timer()

    def data_received(self, data: bytes | memoryview) -> None:
        self._start_request_timer()
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        super().data_received(data)
        if self._must_close and self.cycle:
            self.cycle.keep_alive = False
        if (self._head_bytes or 0) > MAX_HEAD_BYTES:
            cause = f"a request's line and headers may hold {MAX_HEAD_BYTES} bytes"
            self._reject_request(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, cause)

    def connection_lost(self, exc: Exception | None) -> None:
        self._cancel_request_timer()
        super().connection_lost(exc)

    # httptools' callbacks

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        if not self._is_unsupported_upgrade():
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        """Each BODY_BYTES_PER_TIMEOUT restarts the timer, so that an upload can use a slow link."""
        self._body_bytes += len(body)
        if self._body_bytes >= BODY_BYTES_PER_TIMEOUT and not self.cycle.response_complete:
            self._body_bytes = 0
            self._cancel_request_timer()
            self._start_request_timer()
        super().on_body(body)

    def on_message_complete(self) -> None:
        if self._is_unsupported_upgrade():
            self._restart_without_upgrade()
            return
        self._head_bytes = 0
        self._cancel_request_timer()
        super().on_message_complete()

    # uvicorn's hook

    def handle_websocket_upgrade(self) -> None:
        super().handle_websocket_upgrade()
        # The parser references this protocol, and `connection_lost` now goes to the WebSocket protocol.
        self.parser = None  # type: ignore[assignment]

    def _is_unsupported_upgrade(self) -> bool:
        if not self.parser.should_upgrade() or self.parser.get_method() == b"CONNECT":
            return False
        return dict(self.headers).get(b"upgrade", b"").lower() != b"websocket"

    def _restart_without_upgrade(self) -> None:
        """Parse the request's head again, without its upgrade, on a new parser that then receives the body.

        httptools skips the body of any upgrade request, and HTTP/2 clients add `Upgrade: h2c` to every one.
        uvicorn passes on the remaining bytes only for a keep-alive request, hence `_must_close`.
        """
        self._must_close = not self.parser.should_keep_alive()
        lines = [b"%s %s HTTP/1.1" % (self.parser.get_method(), self.url)]
        lines += [
            b"%s: %s" % header for header in self.headers if header[0] not in (b"upgrade", b"connection")
        ]
        self.parser = HttpRequestParser(self)
        self.parser.feed_data(b"\r\n".join([*lines, b"", b""]))

    def _start_request_timer(self) -> None:
        if self._request_timer is None:
            cause = f"a request must arrive within {REQUEST_SECONDS:g} s"
            self._request_timer = self.loop.call_later(
                REQUEST_SECONDS, self._reject_request, HTTPStatus.REQUEST_TIMEOUT, cause
            )

    def _cancel_request_timer(self) -> None:
        if self._request_timer:
            self._request_timer.cancel()
            self._request_timer = None

    def _reject_request(self, status: HTTPStatus, cause: str) -> None:
        if not self.transport.is_closing():
            head = f"HTTP/1.1 {status.value} {status.phrase}\r\nconnection: close\r\n"
            self.transport.write(f"{head}content-length: {len(cause)}\r\n\r\n{cause}".encode())
            self.transport.close()
