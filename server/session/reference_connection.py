"""A seat connection that uses its game's reference dialect, which has no error messages."""

import asyncio
import contextlib
import logging
from typing import Any

from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.games import MODELS
from cogmatch.protocol.match.records import Source
from cogmatch.protocol.messages import read_object
from cogmatch.protocol.reference import EXTERNAL, Message, Registration, StateContext
from cogmatch.protocol.wire import CloseCode
from cogmatch.server.match.machine import MessageRejectedError, Phase
from cogmatch.server.session.connection import SeatConnection, SeatSocket
from cogmatch.server.session.reference_seats import get_reference_seat, get_state_constants
from cogmatch.server.session.session import MatchSession

log = logging.getLogger(__name__)

CLOSE_DELAY_SECONDS = 1.0


class ReferenceConnection(SeatConnection):
    def __init__(self, session: MatchSession, slot: int, socket: SeatSocket) -> None:
        super().__init__(session, slot, socket)
        self._dialect = MODELS[self.match.config.game.name].reference
        self._constants = get_state_constants(session)
        self._seat = get_reference_seat(session, slot)
        self._reported_turn_count = session.published_turn_count
        self._last_observed_turn = 0

    def handle_connect(self) -> None:
        self.send_message(self._dialect.build_welcome(self.match.config.setup, self.slot))
        if self._seat.registration is not None:
            self._apply_registration(self._seat.registration)
        else:  # The seat counts as connected only once it registers, even if it replaced a native bot.
            self.match.disconnect_seat(self.slot, self.session.now())

    def send_turn(self) -> None:
        self._seat.mark_turn_sent(self.match.turn)
        state = self._build_state_message()
        if self._consume_new_turn() or not self._dialect.build_observation:
            self.send_message(state)
        self._request_order(state)

    def send_end(self) -> None:
        results = self.match.results
        assert results is not None
        state = self._build_state_message()
        # Send the last turn's state, unless that would request an order that will not be played.
        if self._consume_new_turn() and (self._dialect.build_observation or results["reason"] == "complete"):
            self.send_message(state)
        self.send_message(state)
        self.send_message(self._dialect.build_final(results, self.slot))

    def close_connection(self, code: CloseCode, reason: str) -> None:
        # These bots resend their registration. If that send hit a closed socket, they would miss `final`.
        delay = CLOSE_DELAY_SECONDS if code is CloseCode.ENDED else 0
        asyncio.get_running_loop().call_later(delay, self.socket.close_connection, code, reason)

    def handle_message(self, text: str | None) -> None:
        try:
            message = self._dialect.parse_message(read_object(text))
        except InvalidInputError as error:
            self.match.reject_message(self.slot, "bad_message", str(error))
            return
        if not isinstance(message, Registration):
            with contextlib.suppress(MessageRejectedError):
                self._submit_order(*message)
        elif message != self._seat.registration:
            self._register_seat(message)

    def _register_seat(self, registration: Registration) -> None:
        self._seat.registration = registration
        if (
            registration.prompt is not None
            and not self.session.prompt_agent
            and not self._seat.has_logged_warning
        ):
            self._seat.has_logged_warning = True
            fallback = self.match.config.game.fallback
            log.warning("Slot %d gave only a prompt and no model is set up, so %s plays", self.slot, fallback)
        self._apply_registration(registration)

    def _apply_registration(self, registration: Registration) -> None:
        match = self.match
        match.connect_seat(self.slot, self.session.now())
        match.assign_baseline(self.slot, registration.baseline)
        if registration != EXTERNAL:
            match.mark_listener(self.slot)
        if match.is_open:
            if match.phase is Phase.LOBBY and self._seat.last_sent_turn != match.turn:
                self.send_turn()  # The match was waiting for a seat to reconnect.
            else:
                self._request_order(self._build_state_message())

    def _request_order(self, state: Message) -> None:
        """Request this turn's order from the bot or the prompt agent, or pass the turn."""
        seat, turn = self._seat, self.match.turn
        if seat.registration is None or not self.match.seats[self.slot].needs_order:
            return
        if seat.registration.prompt is not None:
            if not self.session.prompt_agent:
                self.match.pass_turn(self.slot, turn)
            elif seat.last_prompted_turn != turn:
                seat.last_prompted_turn = turn
                self.session.prompt_agent(self.session, self.slot, seat.registration.prompt)
        elif self._dialect.build_observation:
            if self._last_observed_turn != turn:
                self._last_observed_turn = turn
                seat.mark_turn_sent(turn)
                self.send_message(self._dialect.build_observation(state))
        elif seat.last_sent_turn != turn:
            # A seat that registers in mid-turn gets no state until the next turn.
            self.match.pass_turn(self.slot, turn)

    def _submit_order(self, turn: int, raw_order: object) -> None:
        match = self.match
        if self._seat.registration != EXTERNAL:
            raise match.reject_message(
                self.slot, "bad_message", "only a seat registered as external may answer"
            )
        replace = self._dialect.later_answer_wins and any(seat.needs_order for seat in match.seats)
        match.submit_order(
            self.slot, turn, raw_order, self.session.now(), replace=replace, check_order=self._check_order
        )

    def _check_order(self, order: Any) -> None:
        self._dialect.check_order(order, self.match.state.view(self.slot))

    def _consume_new_turn(self) -> bool:
        """Return whether a turn has been published since the previous call."""
        previous_count = self._reported_turn_count
        self._reported_turn_count = self.session.published_turn_count
        return previous_count < self._reported_turn_count

    def _build_state_message(self) -> Message:
        match = self.match
        view, done = match.state.view(self.slot), match.results is not None
        context = StateContext(match.config.setup, view, self._get_last_source(), done, self._constants)
        return self._dialect.build_state_message(context, self.slot)

    def _get_last_source(self) -> Source:
        turns, first_sent_turn = self.match.turns, self._seat.first_sent_turn
        source = turns[-1][self.slot]["source"] if turns else "scripted"
        # The reference servers report a fallback only after the seat has been sent a turn.
        return "scripted" if source == "fallback" and not 0 < first_sent_turn <= len(turns) else source
