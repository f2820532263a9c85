"""Plays one seat over a WebSocket, from the first connection to the results."""

import asyncio
import contextlib
import logging
import os
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from functools import partial
from typing import Any

import orjson
import uvloop
from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed

from cogmatch.clients.sdk.bot import Bot, BotInstance, Turn
from cogmatch.clients.sdk.connection import get_reconnect_timeout, open_socket
from cogmatch.clients.sdk.executor import BotExecutor
from cogmatch.clients.sdk.importer import construct_bot
from cogmatch.clients.sdk.replies import (
    BotError,
    DebuggerQuit,
    encode_pass,
    format_fault,
    request_order,
    send_results,
)
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.wire import (
    DEFAULT_CONNECT_TIMEOUT_SECONDS,
    FINISH_SECONDS,
    SUBPROTOCOL,
    URL_VARIABLE,
    CloseCode,
)

log = logging.getLogger("cogmatch.bot")

RECONNECT_DELAY_SECONDS = 0.1
type Message = dict[str, Any]


def run(code: Callable[..., Any], url: str | None = None) -> Message:
    """Play a function or class at `url`, or at the URL in the environment, and return the results."""
    if not (url := url or os.environ.get(URL_VARIABLE)):
        raise InvalidInputError(f"no seat to play: give a URL, or set {URL_VARIABLE}")
    results = start_socket_thread(play_seat(Bot(getattr(code, "__name__", "bot"), code), url))
    try:
        return results.result()
    finally:
        results.cancel()


def start_socket_thread[T](coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    """Run `coroutine` in a new thread, since the caller's may be running an event loop, as in a notebook."""
    loop = uvloop.new_event_loop()
    result = asyncio.run_coroutine_threadsafe(coroutine, loop)

    async def wait_for_result() -> None:
        await asyncio.gather(asyncio.wrap_future(result), return_exceptions=True)

    def run_loop() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(wait_for_result())

    threading.Thread(target=run_loop, name="socket", daemon=True).start()
    return result


async def play_seat(bot: Bot, url: str) -> Message:
    """Return the match's results. Raises InvalidInputError if the seat is rejected, taken or unreachable."""
    return await SeatClient(bot, None if bot.is_baseline else BotExecutor.start_thread()).play_match(url)


class SeatClient:
    """The state that persists across connections: the bot's instance, and its reply to the current turn."""

    def __init__(
        self, bot: Bot, executor: BotExecutor | None, on_message: Callable[[Message], None] | None = None
    ) -> None:
        """`executor` runs the bot's code, and is closed after the match. A baseline needs none.

        `on_message` receives each of the server's messages before it is handled.
        """
        self._on_message = on_message
        self.has_finish_error = False
        self._bot, self._executor = bot, executor
        self._instance: BotInstance | None = None
        self._setup: Message = {}
        self._turn_number = 0
        self._reply: asyncio.Future[bytes] | None = None
        self._send_task: asyncio.Task[None] | None = None

    async def play_match(self, url: str) -> Message:
        try:
            if self._executor and not self._bot.is_baseline:  # Before connecting, so that it costs no turn.
                await self._executor.submit_job(self._construct_bot)
            return await self._connect_until_end(url)
        finally:
            for pending in self._send_task, self._reply:
                if pending:
                    pending.cancel()
            if self._executor:
                self._executor.close()

    async def _connect_until_end(self, url: str) -> Message:
        if not self._bot.takes_turn and "frames=" not in url:
            url += "&frames=0" if "?" in url else "?frames=0"
        timeout: float = DEFAULT_CONNECT_TIMEOUT_SECONDS
        while True:
            async with open_socket(url, SUBPROTOCOL, timeout) as socket:
                if results := await self._handle_messages(socket):
                    return results
            close_status = f"{socket.close_code} {socket.close_reason or 'connection lost'!r}"
            if socket.close_code in (CloseCode.REPLACED, CloseCode.VOID):
                raise InvalidInputError(f"the server closed the seat: {close_status}")
            log.warning("%s: reconnecting after %s", self._bot.name, close_status)
            timeout = get_reconnect_timeout(socket)
            is_over_limit = socket.close_code == CloseCode.LIMIT_EXCEEDED
            await asyncio.sleep(RECONNECT_DELAY_SECONDS * (10 if is_over_limit else 1))

    async def _handle_messages(self, socket: ClientConnection) -> Message | None:
        """Return the results, or None if the connection closes first."""
        with contextlib.suppress(ConnectionClosed):
            async for text in socket:
                message = _parse_message(text)
                if self._on_message:
                    self._on_message(message)
                if message["type"] == "welcome" and not self._setup:
                    self._setup = message
                    if self._bot.is_baseline:
                        self._instance = self._bot.create_instance(message["game"])
                elif message["type"] == "turn" and not message["ordered"]:
                    await self._handle_turn(socket, message)
                elif message["type"] == "error":
                    await self._handle_error(socket, message)
                elif message["type"] == "end":
                    if self._executor:
                        finished = self._executor.submit_job(partial(self._finish_match, message["results"]))
                        await asyncio.wait([finished], timeout=FINISH_SECONDS)
                    return dict(message["results"])
        return None

    async def _handle_turn(self, socket: ClientConnection, message: Message) -> None:
        turn = Turn.from_message(message, self._setup, time.monotonic())
        if self._executor is None:
            await socket.send(self._build_reply(message["view"], turn), text=True)
            return
        if self._reply is None or turn.number != self._turn_number:  # A reconnect repeats the turn message.
            if self._reply and self._reply.cancel():
                log.warning(
                    "%s: turn %d: too slow, so the fallback played", self._bot.name, self._turn_number
                )
            self._turn_number = turn.number
            self._reply = self._executor.submit_job(partial(self._build_reply, message["view"], turn))
        self._send_task = asyncio.create_task(_send_when_ready(socket, self._reply))

    async def _handle_error(self, socket: ClientConnection, error: Message) -> None:
        log.warning("%s: turn %s: %s: %s", self._bot.name, error["turn"], error["code"], error["message"])
        if error["code"] == "invalid_order":
            await socket.send(encode_pass(error["turn"]), text=True)

    def _log_fault(self, context: str, error: BotError) -> None:
        log.error("%s: %s", self._bot.name, format_fault(context, str(error)))

    # The executor runs these three.

    def _construct_bot(self) -> None:
        try:
            self._instance = construct_bot(self._bot)
        except BotError as error:
            self._log_fault("could not start, so the fallback plays", error)

    def _build_reply(self, view: Any, turn: Turn) -> bytes:
        try:
            if self._instance:
                return request_order(self._instance, view, turn)
        except BotError as error:
            self._log_fault(f"turn {turn.number}", error)
        except DebuggerQuit:
            self._instance = None
        return encode_pass(turn.number)

    def _finish_match(self, results: Message) -> None:
        try:
            if self._instance:
                send_results(self._instance, results)
        except BotError as error:
            self.has_finish_error = True
            self._log_fault("finish failed", error)


async def _send_when_ready(socket: ClientConnection, reply: asyncio.Future[bytes]) -> None:
    with contextlib.suppress(ConnectionClosed):
        await socket.send(await reply, text=True)


def _parse_message(text: str | bytes) -> Message:
    with contextlib.suppress(orjson.JSONDecodeError):
        if isinstance(message := orjson.loads(text), dict) and "type" in message:
            return message
    raise InvalidInputError(f"the server does not implement {SUBPROTOCOL}")
