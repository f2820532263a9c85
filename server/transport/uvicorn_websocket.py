"""uvicorn's WebSocket protocol, with the features that a match needs and ASGI lacks.

Under ASGI a send waits for the peer, a peer that never reads cannot be dropped, all connections share one
ping timeout, and every message wakes a task. So handlers accept through Starlette as usual, but receive,
send and close through `Socket`.
"""

import asyncio
from collections.abc import Callable

from starlette.websockets import WebSocket
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets import frames
from websockets.frames import Frame
from websockets.http11 import Request
from websockets.protocol import State

from cogmatch.protocol.text.parsing import MIB
from cogmatch.protocol.wire import MAX_MESSAGE_BYTES, MAX_MESSAGES_PER_TURN, CloseCode

MAX_UNSENT_BYTES = 2 * MIB
MAX_IDLE_FRAMES = 10_000
"""The limit on pings, pongs and fragments between two server pings. No handler sees these frames."""
READ_SLICE_BYTES = 2048
"""The input parsed in one iteration of the event loop. One read can hold 40,000 small frames."""
CLOSE_TIMEOUT_SECONDS = 5.0
SEND_BUFFER_FULL = f"send buffer exceeded {MAX_UNSENT_BYTES} bytes"
EXTENSION = "cogmatch.socket"


class Socket(WebSocketsSansIOProtocol):
    _idle_frame_count = _unexpected_message_count = 0
    _on_message: Callable[[str | None], None] | None = None

    @staticmethod
    def from_websocket(websocket: WebSocket) -> Socket:
        socket: Socket = websocket.scope["extensions"][EXTENSION]["socket"]
        return socket

    @property
    def is_open(self) -> bool:
        return self.conn.state is State.OPEN and not self.transport.is_closing()

    async def receive_messages(self, on_message: Callable[[str | None], None] | None = None) -> None:
        """Until the socket closes, call `on_message` with each message's text, or None if it is binary."""
        self._on_message = on_message
        try:
            await self.queue.get()
        finally:
            self._on_message = None

    def queue_text(self, text: bytes) -> None:
        """Send a text frame without blocking. If the send buffer is full, close the connection instead."""
        if not self.is_open:
            return
        if self.transport.get_write_buffer_size() > MAX_UNSENT_BYTES:
            self.close_connection(CloseCode.LIMIT_EXCEEDED, SEND_BUFFER_FULL)
        else:
            self.conn.send_text(text)
            self._flush_frames()

    def close_connection(self, code: int, reason: str = "") -> None:
        """Send a close frame, and abort the transport if it is still open after CLOSE_TIMEOUT_SECONDS."""
        if self.close_sent or self.transport.is_closing():
            return
        if self.conn.state is State.OPEN:
            self.conn.send_close(code, reason)
        self._flush_frames()
        self.close_sent = True
        self.queue.put_nowait({"type": "websocket.disconnect", "code": code, "reason": reason})
        self.close_timer = self.loop.call_later(CLOSE_TIMEOUT_SECONDS, self.transport.abort)

    def _flush_frames(self) -> None:
        for data in self.conn.data_to_send():
            if data:
                self.transport.write(data)
            else:
                self.transport.write_eof()

    def _parse_slice(self, data: bytes, offset: int) -> None:
        if self.transport.is_closing():
            return
        super().data_received(data[offset : (end := offset + READ_SLICE_BYTES)])
        if end < len(data):
            self.loop.call_soon(self._parse_slice, data, end)
        elif not self.transport.is_closing():
            self.transport.resume_reading()

    # uvicorn's hooks

    def data_received(self, data: bytes) -> None:
        if len(data) <= READ_SLICE_BYTES or not self.handshake_initiated:
            super().data_received(data)
        else:
            self.transport.pause_reading()
            self._parse_slice(data, 0)

    def handle_connect(self, event: Request) -> None:
        super().handle_connect(event)
        if hasattr(self, "scope"):
            self.scope["extensions"][EXTENSION] = {"socket": self}

    # These two break reference cycles, whose garbage collection would otherwise stall every match.

    def on_task_complete(self, task: asyncio.Task[None]) -> None:
        super().on_task_complete(task)
        del self.scope

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.conn.parser.close()
        self.conn.parser_exc = None

    def send_receive_event_to_app(self) -> None:
        data, self.frames = b"".join(self.frames), []
        if self.close_sent:
            return
        if self._on_message is None:
            self._unexpected_message_count += 1
            if self._unexpected_message_count > MAX_MESSAGES_PER_TURN:
                self.close_connection(CloseCode.LIMIT_EXCEEDED, "this socket does not accept messages")
            return
        try:
            text = data.decode() if self.curr_msg_data_type == "text" else None
        except UnicodeDecodeError:
            self.close_connection(frames.CloseCode.INVALID_DATA, "a text frame must hold UTF-8")
        else:
            self._on_message(text)

    def handle_parser_exception(self) -> None:
        # uvicorn closes immediately, and the resulting TCP reset can discard the close frame.
        self.close_connection(CloseCode.TOO_BIG, f"a message may hold {MAX_MESSAGE_BYTES} bytes")

    def handle_ping(self) -> None:
        super().handle_ping()
        self._count_idle_frame()

    def handle_pong(self, event: Frame) -> None:
        super().handle_pong(event)
        self._count_idle_frame()

    def handle_cont(self, event: Frame) -> None:
        super().handle_cont(event)
        self._count_idle_frame()

    def send_keepalive_ping(self) -> None:
        self._idle_frame_count = 0
        super().send_keepalive_ping()

    def keepalive_timeout(self) -> None:
        self.close_connection(CloseCode.SERVER_ERROR, "ping timeout")

    def _count_idle_frame(self) -> None:
        self._idle_frame_count += 1
        if self._idle_frame_count > MAX_IDLE_FRAMES:
            self.close_connection(CloseCode.LIMIT_EXCEEDED, "too many pings or fragments")
        if self._idle_frame_count > 2 * MAX_IDLE_FRAMES:
            self.transport.abort()
