"""Adapts the SDK, which calls a bot for each order, to an agent that asks for turns and submits orders."""

import asyncio
import contextlib
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from time import monotonic

from cogmatch.clients.sdk.bot import Bot, Pass, Turn
from cogmatch.clients.sdk.executor import BotExecutor
from cogmatch.clients.sdk.seat import Message, SeatClient
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.games.models import JsonObject


@dataclass
class OpenTurn:
    turn: Turn
    view: JsonObject
    last_source: str | None
    order: Future[JsonObject | None] = field(default_factory=Future)
    """None if the turn closed without one."""

    @property
    def needs_order(self) -> bool:
        return not self.order.done() and self.turn.seconds_left > 0


class AgentSeat:
    def __init__(self, expected_game: str | None = None) -> None:
        self.setup: Message | None = None
        self.current: OpenTurn | None = None
        self.end_message: Message | None = None
        self.server_errors: list[str] = []
        self._expected_game = expected_game
        self._failure: str | None = None
        self._changed = asyncio.Event()

    async def play_match(self, url: str) -> None:
        """If the seat cannot be played, `wait_until` raises the cause."""
        client = SeatClient(
            Bot("mcp", self._wait_for_order), BotExecutor.start_thread(), self._handle_message
        )
        try:
            await client.play_match(url)
        except InvalidInputError as error:
            self._failure = str(error)
        finally:
            self._close_turn()
            self._changed.set()

    async def wait_until(self, condition: Callable[[], object], timeout: float) -> None:
        """Return when `condition()` is true, the match has ended or `timeout` seconds have passed."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while not (condition() or self.end_message or self._failure):
                    self._changed.clear()
                    await self._changed.wait()
        if self._failure:
            raise InvalidInputError(self._failure)

    def _handle_message(self, message: Message) -> None:
        match message["type"]:
            case "welcome":
                if self._expected_game not in (None, message["game"]):
                    raise InvalidInputError(
                        f"the match at --url is {message['game']}, not {self._expected_game}"
                    )
                self.setup = message
            case "turn" if self.setup:
                turn = Turn.from_message(message, self.setup, monotonic())
                if self.current and self.current.turn.number == turn.number:  # A reconnect repeats it.
                    self.current.turn = turn
                else:
                    self._close_turn()
                    self.current = OpenTurn(turn, message["view"], message["last_source"])
                if message["ordered"]:
                    self._close_turn()
            case "error":
                self.server_errors.append(f"turn {message['turn']}: {message['code']}: {message['message']}")
            case "end":
                self._close_turn()
                self.end_message = message
        self._changed.set()

    def _close_turn(self) -> None:
        if self.current and not self.current.order.done():
            self.current.order.set_result(None)

    def _wait_for_order(self, view: JsonObject, turn: Turn) -> JsonObject:
        """Runs in the executor's thread."""
        current = self.current
        if current and current.turn.number == turn.number and (order := current.order.result()) is not None:
            return order
        raise Pass("the turn closed before the agent submitted an order")
