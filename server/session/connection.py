"""The interface between a match session and one seat's socket."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Protocol

import orjson

from cogmatch.protocol.wire import CloseCode

if TYPE_CHECKING:
    from cogmatch.server.session.session import MatchSession


class SeatSocket(Protocol):
    """The sending side of a seat's transport. Neither method blocks."""

    def queue_text(self, text: bytes) -> None: ...

    def close_connection(self, code: int, reason: str = "") -> None: ...


class SeatConnection(ABC):
    """One seat's connection. Each subclass implements one dialect."""

    def __init__(self, session: MatchSession, slot: int, socket: SeatSocket) -> None:
        self.session, self.match, self.slot, self.socket = session, session.match, slot, socket
        self.client_id = ""
        """Identifies one page across its reconnections."""
        self.is_resuming = False
        """If true, the connection does not take the seat from a connection with another `client_id`."""

    @abstractmethod
    def handle_connect(self) -> None:
        """Start the conversation. A turn may already be open."""

    @abstractmethod
    def handle_message(self, text: str | None) -> None:
        """Apply a message to the match. `text` is None for a binary frame."""

    @abstractmethod
    def send_turn(self) -> None: ...

    @abstractmethod
    def send_end(self) -> None: ...

    def send_message(self, message: dict[str, Any]) -> None:
        self.socket.queue_text(orjson.dumps(message))

    def close_connection(self, code: CloseCode, reason: str) -> None:
        """Close the socket because the session has closed."""
        self.socket.close_connection(code, reason)
