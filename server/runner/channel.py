"""The runner's end of a Python bot's socket pair. `clients/sdk/child.py` describes the messages."""

import asyncio
from collections.abc import Callable
from typing import cast

from cogmatch.protocol.wire import MAX_MESSAGE_BYTES


class Channel(asyncio.Protocol):
    """Splits the stream into lines. The peer is not trusted: lines are bounded, and no write blocks."""

    def __init__(self) -> None:
        self.on_line: Callable[[bytes], None] | None = None
        self.on_close: Callable[[], None] | None = None
        self.is_closed = False
        self.is_violated = False
        """Whether the channel was closed because the peer broke the protocol."""
        self._partial_line = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast("asyncio.Transport", transport)

    def data_received(self, data: bytes) -> None:
        *lines, self._partial_line = (self._partial_line + data).split(b"\n")
        for line in lines:
            if self.is_closed:
                return
            if self.on_line and len(line) <= MAX_MESSAGE_BYTES:
                self.on_line(line)
            else:
                self.reject_peer()
        if len(self._partial_line) > MAX_MESSAGE_BYTES:
            self.reject_peer()

    def connection_lost(self, error: Exception | None) -> None:
        self.close()

    def send_line(self, line: bytes) -> None:
        if not self.is_closed and not self._transport.is_closing():
            self._transport.write(line + b"\n")

    def reject_peer(self) -> None:
        self.is_violated = True
        self.close()

    def close(self) -> None:
        if not self.is_closed:
            self.is_closed = True
            self._transport.abort()
            if self.on_close:
                self.on_close()
