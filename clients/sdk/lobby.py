"""Waits in an arena's lobby, and plays the seats that it is invited to."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any
from urllib.parse import urlencode, urlsplit

import orjson
from websockets.exceptions import ConnectionClosed

from cogmatch.clients.sdk.connection import open_socket
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.wire import LOBBY_SUBPROTOCOL, CloseCode

log = logging.getLogger("cogmatch.bot")

CONNECT_TIMEOUT_SECONDS = 60.0
PING_TIMEOUT_SECONDS = 60.0
"""Detects a dead connection while the lobby is idle."""
RECONNECT_DELAY_SECONDS = 0.2
CANCEL_DELAY_SECONDS = 5.0
"""Time for a bot to receive the results after its invitation is withdrawn."""
type SeatPlayer = Callable[[str], Awaitable[object]]
"""Plays the seat at a URL."""


def normalize_arena_url(text: str) -> str:
    """Convert an arena's address, with or without a scheme, to an http(s) URL with no trailing slash."""
    with contextlib.suppress(ValueError):
        url = urlsplit(text.strip() if "://" in text else f"http://{text.strip()}")
        if url.scheme in ("http", "https", "ws", "wss") and url.hostname and url.port != 0:
            return f"{url.scheme.replace('ws', 'http')}://{url.netloc}{url.path.rstrip('/')}"
    raise InvalidInputError("an arena's URL should look like http://HOST:PORT")


async def wait_in_lobby(
    arena: str,
    key: str,
    play_seat: SeatPlayer,
    *,
    bot: str,
    version: str,
    games: Sequence[str],
    matches: int,
    digest: str = "",
) -> None:
    """Run until cancelled. Raises InvalidInputError if `key` is rejected or the connection is replaced."""
    parameters = {"bot": bot, "version": version, "games": ",".join(games), "matches": matches}
    query = urlencode(parameters | ({"digest": digest} if digest else {}))
    url = f"{normalize_arena_url(arena).replace('http', 'ws', 1)}/lobby?{query}"
    if not (key := key.strip()).isascii() or not key.isprintable():
        raise InvalidInputError("the key holds non-ASCII or control characters; copy it again")
    seats, timeout = _SeatTasks(play_seat), CONNECT_TIMEOUT_SECONDS
    headers = {"Authorization": f"Bearer {key}"}
    last_suspension = None

    def handle_message(message: dict[str, Any]) -> None:
        nonlocal last_suspension
        if message["type"] == "welcome":
            log.info("In the lobby as %s, for %s", message["bot"], " and ".join(games))
            seats.forget_finished()
        elif message["type"] == "invitations":
            if message.get("suspension") not in (None, last_suspension):
                _log_suspension(last_suspension := message["suspension"])
            for result in message.get("results", ()):
                _log_result(result)
            seats.update_invitations({seat["url"]: seat["match"] for seat in message["seats"]})

    try:
        while True:
            async with open_socket(url, LOBBY_SUBPROTOCOL, timeout, headers) as socket:
                socket.ping_timeout = PING_TIMEOUT_SECONDS
                with contextlib.suppress(ConnectionClosed):
                    async for text in socket:
                        handle_message(orjson.loads(text))
            if socket.close_code in (CloseCode.REPLACED, CloseCode.REVOKED):
                raise InvalidInputError(f"the arena closed the lobby: {socket.close_reason!r}")
            log.warning(
                "Reconnecting after %s %r", socket.close_code, socket.close_reason or "connection lost"
            )
            timeout = math.inf
            await asyncio.sleep(RECONNECT_DELAY_SECONDS)
    finally:
        await seats.close()


def _log_result(result: dict[str, Any]) -> None:
    if result["status"] == "void":
        log.info("Match %s is void", result["match"])
        return
    scores, missed_count = result["scores"], result["fallbacks"]
    score = scores[result["slot"]]
    summary = f"scored {score}, rank {1 + sum(other > score for other in scores)} of {len(scores)}"
    if missed_count:
        summary += f", missed {missed_count} turn{'s' if missed_count > 1 else ''}"
    log.info("Match %s: %s. Replay: %s", result["match"], summary, result["replay_url"])


def _log_suspension(suspension: dict[str, Any]) -> None:
    until = time.strftime("%H:%M:%S %Z", time.localtime(suspension["until"]))
    log.warning("Suspended until %s: %s. Restart the bot to resume sooner.", until, suspension["reason"])


class _SeatTasks:
    def __init__(self, play_seat: SeatPlayer) -> None:
        self._play_seat = play_seat
        self._tasks_by_url: dict[str, asyncio.Task[None]] = {}
        self._running_tasks: set[asyncio.Task[None]] = set()

    def update_invitations(self, invitations: dict[str, str]) -> None:
        for url in self._tasks_by_url.keys() - invitations.keys():
            asyncio.get_running_loop().call_later(CANCEL_DELAY_SECONDS, self._tasks_by_url.pop(url).cancel)
        for url in invitations.keys() - self._tasks_by_url.keys():
            self._tasks_by_url[url] = task = asyncio.create_task(self._play_invitation(url, invitations[url]))
            self._running_tasks.add(task)
            task.add_done_callback(self._running_tasks.discard)

    def forget_finished(self) -> None:
        """Let a seat that timed out during an outage be played again, if its invitation is still open."""
        self._tasks_by_url = {url: task for url, task in self._tasks_by_url.items() if not task.done()}

    async def close(self) -> None:
        for task in self._running_tasks:
            task.cancel()
        await asyncio.gather(*self._running_tasks, return_exceptions=True)

    async def _play_invitation(self, url: str, match: str) -> None:
        log.info("Playing match %s", match)
        try:
            await self._play_seat(url)
        except (InvalidInputError, OSError) as error:
            log.warning("Match %s: %s", match, error)
