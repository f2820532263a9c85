"""A seat connection that uses `cogmatch.v1`."""

import asyncio
import math
from typing import Any

from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.messages import read_seat_message
from cogmatch.server.match.machine import MessageRejectedError
from cogmatch.server.session.connection import SeatConnection, SeatSocket
from cogmatch.server.session.reference_seats import clear_registration
from cogmatch.server.session.seat_status import HEARTBEAT_SECONDS, build_status
from cogmatch.server.session.session import MatchSession


class NativeConnection(SeatConnection):
    def __init__(
        self, session: MatchSession, slot: int, socket: SeatSocket, receives_frames: bool, match_id: str = ""
    ) -> None:
        super().__init__(session, slot, socket)
        self._receives_frames, self._match_id = receives_frames, match_id
        self._is_subscribed = False

    def handle_connect(self) -> None:
        config, slot = self.match.config, self.slot
        (opening,) = self.match.state.seat_frames(slot, [config.opening])
        alias = config.game.aliases[slot]
        self.send_message(
            {"type": "welcome", "slot": slot, "alias": alias, **config.setup, "opening": opening}
        )
        clear_registration(self.session, slot)
        self.match.connect_seat(slot, self.session.now())
        if self.match.is_open:
            self.send_turn()

    def send_turn(self) -> None:
        match = self.match
        seconds_left = match.get_seconds_left(self.session.now())
        self._send_with_view(
            {
                "type": "turn",
                "turn": match.turn,
                "deadline_ms": None if seconds_left == math.inf else round(seconds_left * 1000),
                "ordered": match.seats[self.slot].order is not None,
                "last_source": match.turns[-1][self.slot]["source"] if match.turns else None,
            }
        )
        self._send_status()

    def send_end(self) -> None:
        self._send_status()
        self._send_with_view({"type": "end", "results": self.match.results})

    def handle_message(self, text: str | None) -> None:
        try:
            message = read_seat_message(text)
        except InvalidInputError as error:
            self._send_error(self.match.reject_message(self.slot, "bad_message", str(error)), None)
            return
        if message.type == "subscribe":
            self._subscribe_to_status()
            return
        try:
            if message.type == "order":
                self.match.submit_order(self.slot, message.turn, message.order, self.session.now())
            else:
                self.match.pass_turn(self.slot, message.turn)
        except MessageRejectedError as rejection:
            # Echo the turn only if every JSON parser can represent it.
            self._send_error(rejection, message.turn if message.turn.bit_length() < 32 else None)
        self._send_status()

    def _subscribe_to_status(self) -> None:
        if not self._is_subscribed:
            self._is_subscribed = True
            self.match.mark_browser(self.slot)
            asyncio.get_running_loop().call_later(HEARTBEAT_SECONDS, self._send_heartbeat)
        self._send_status()

    def _send_heartbeat(self) -> None:
        if self.session.connections.get(self.slot) is self:
            self._send_status()
            asyncio.get_running_loop().call_later(HEARTBEAT_SECONDS, self._send_heartbeat)

    def _send_status(self) -> None:
        if self._is_subscribed:
            self.send_message(build_status(self.session, self.slot, self._match_id))

    def _send_error(self, rejection: MessageRejectedError, turn: int | None) -> None:
        self.send_message({"type": "error", "code": rejection.code, "message": str(rejection), "turn": turn})

    def _send_with_view(self, message: dict[str, Any]) -> None:
        message["view"] = self.match.state.view(self.slot)
        if self._receives_frames:
            message["frames"] = self.session.serialize_frames(self.slot)
        self.send_message(message)
