"""Plays a local bot in a remote arena, for as long as its content stays the same."""

import asyncio
import logging
import tempfile
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

from cogmatch.clients.sdk import Bot, play_seat
from cogmatch.clients.sdk.bot_spec import BotSpec, get_baseline_name
from cogmatch.clients.sdk.content import BotChangedError, compute_digest, track_content, verify_content
from cogmatch.engine import GAMES
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.server.runner.game_detection import detect_games, try_first_turn
from cogmatch.server.runner.launcher import Launcher

log = logging.getLogger(__name__)

VERIFY_SECONDS = 0.25


async def play_in_arena(
    bot: BotSpec, games: list[str], join_lobby: Callable[..., Coroutine[Any, Any, None]]
) -> None:
    """Run `join_lobby(play_seat, games=, digest=)`.

    If a file of `bot` changes, leave the lobby, finish the current matches and raise BotChangedError.
    """
    with tempfile.TemporaryDirectory(prefix="cogmatch-") as directory:
        bot = track_content(bot, Path(directory, "content.jsonl"))
        if not games:
            games = await detect_games(bot)
        elif bot.journal_path:  # A trial reveals the files that it reads.
            await asyncio.gather(*[try_first_turn(GAMES[game], bot) for game in games])
        await _TrackedBot(bot).serve_lobby(join_lobby, games)


class _TrackedBot:
    def __init__(self, bot: BotSpec) -> None:
        self._bot, self._launcher = bot, Launcher()
        self._seat_tasks: set[asyncio.Task[None]] = set()
        self._verify_lock = asyncio.Lock()
        self._has_changed = False

    async def serve_lobby(
        self, join_lobby: Callable[..., Coroutine[Any, Any, None]], games: list[str]
    ) -> None:
        await self._verify_content()
        lobby = asyncio.create_task(
            join_lobby(self._play_seat, games=games, digest=compute_digest(self._bot))
        )
        try:
            while not (await asyncio.wait([lobby], timeout=VERIFY_SECONDS))[0]:
                await self._verify_content()
            lobby.result()
        except BotChangedError:
            lobby.cancel()
            if self._seat_tasks:
                log.warning("%s has changed; finishing its current matches", self._bot.name)
                await asyncio.wait(self._seat_tasks)
            raise
        finally:
            # Cancelling `lobby` also cancels the seats, unless the bot has changed.
            for task in lobby, *(self._seat_tasks if self._has_changed else ()):
                task.cancel()
            await asyncio.gather(lobby, *self._seat_tasks, return_exceptions=True)

    async def _verify_content(self) -> None:
        async with self._verify_lock:
            try:
                await asyncio.to_thread(verify_content, self._bot)
            except BotChangedError:
                self._has_changed = True
                raise

    async def _play_seat(self, url: str) -> None:
        await self._verify_content()
        self._seat_tasks.add(task := asyncio.create_task(self._run_bot(url)))
        task.add_done_callback(self._seat_tasks.discard)
        try:
            await asyncio.shield(task)
        finally:
            if not self._has_changed:
                task.cancel()

    async def _run_bot(self, url: str) -> None:
        if baseline := get_baseline_name(self._bot):
            await play_seat(Bot(self._bot.name, baseline), url)
            return
        output = self._launcher.create_output(self._bot)
        running = await self._launcher.start_websocket_bot(self._bot, url, output)
        try:
            status = await running.process.wait_exit()
        finally:
            await running.stop_bot()
            output.flush_echo()
        if status:
            raise InvalidInputError(f"{self._bot.name} {running.process.describe_exit()}")
