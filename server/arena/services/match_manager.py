"""Creates, resumes and closes this node's live matches."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Iterable

from sqlalchemy import Connection

from cogmatch.engine import GAMES
from cogmatch.protocol.match.config import Config
from cogmatch.protocol.wire import CloseCode
from cogmatch.server.arena.models.lineup import RatedEntry, UnratedEntry, get_sources
from cogmatch.server.arena.models.settings import Settings
from cogmatch.server.arena.queries import matches
from cogmatch.server.arena.services.live_match import LiveMatch
from cogmatch.server.arena.services.metrics import Metrics
from cogmatch.server.arena.services.turn_queue import TurnQueue
from cogmatch.server.arena.services.upload_runner import UploadRunner
from cogmatch.server.arena.store.store import DatabaseUnavailableError, Store
from cogmatch.server.session.session import PromptAgent

log = logging.getLogger(__name__)

PERSIST_DELAY_SECONDS = 1.0
"""The age from which a match's turns are stored. A match between fast bots ends sooner, in two commits."""
FLUSH_TIMEOUT_SECONDS = 3.0
SANDBOX_RETRY_SECONDS = 5.0


class MatchLimitError(Exception):
    """This node has reached `Settings.max_matches`, or has no free sandbox."""


class MatchManager:
    def __init__(
        self,
        store: Store,
        node_id: str,
        settings: Settings,
        metrics: Metrics,
        upload_runner: UploadRunner | None,
    ) -> None:
        self.upload_runner = upload_runner
        self.sandbox_count = 0
        """The sandboxes that rated matches are using."""
        self.live: dict[str, LiveMatch] = {}
        self.on_capacity_change: Callable[[], None] = lambda: None
        """Called when a match with a lineup opens or closes, which changes its bots' free capacity."""
        self._store, self._node_id, self._settings, self._metrics = store, node_id, settings, metrics
        self._pending_inserts: dict[str, asyncio.Event] = {}
        self._supervisors: dict[str, asyncio.Task[None]] = {}
        self._turn_queue = TurnQueue()
        self._closed = False
        self._create_prompt_agent: Callable[[], PromptAgent] | None = None
        if settings.llm_seats:
            from cogmatch.server.session.prompt_seats import PromptSeats

            self._create_prompt_agent = lambda: PromptSeats(trusts_config=False)

    @property
    def has_free_sandbox(self) -> bool:
        """One is enough for any match, so that matches with few seats cannot starve those with many."""
        return bool(self.upload_runner and self.sandbox_count < self.upload_runner.settings.max_sandboxes)

    async def open_match(self, config: Config, entry: RatedEntry | None = None) -> LiveMatch | None:
        """Create a match. Return None if `entry`'s fixture or one of its bots is no longer available."""
        return await self._open_match(
            lambda connection, match_id: matches.create_match(
                connection, match_id, self._node_id, config, entry
            ),
            config,
            entry,
        )

    async def open_unrated_match(
        self, config: Config, entry: UnratedEntry, insert_match: Callable[[Connection, str], bool]
    ) -> LiveMatch:
        """`insert_match` receives the match's id, and may raise. The caller limits the sandboxes."""
        live_match = await self._open_match(insert_match, config, None, entry)
        assert live_match is not None
        return live_match

    async def _open_match(
        self,
        insert_match: Callable[[Connection, str], bool],
        config: Config,
        entry: RatedEntry | None,
        unrated_entry: UnratedEntry | None = None,
    ) -> LiveMatch | None:
        if len(self.live) + len(self._pending_inserts) >= self._settings.max_matches:
            raise MatchLimitError(
                f"this node is at its limit of {self._settings.max_matches} live matches (--max-matches)"
            )
        if (sandbox_count := _count_uploaded_seats(entry)) and not self.has_free_sandbox:
            raise MatchLimitError("this node has no free sandbox (--max-sandboxes)")
        self.sandbox_count += sandbox_count
        match_id = matches.generate_id()
        self._pending_inserts[match_id] = asyncio.Event()
        try:
            created = await self._store.commit_change(insert_match, match_id)
            if self._closed:
                raise DatabaseUnavailableError("the server is stopping")
            return (
                self._start_match(LiveMatch(self._store, match_id, config, entry, None, unrated_entry))
                if created
                else None
            )
        except DatabaseUnavailableError:
            # The insert may have been committed without an acknowledgement, leaving an orphaned live row.
            self._store.commit_from_thread(lambda connection: matches.void_match(connection, match_id))
            raise
        finally:
            self._pending_inserts.pop(match_id).set()
            if match_id not in self.live:
                self.sandbox_count -= sandbox_count

    async def find_match(self, match_id: str) -> LiveMatch | None:
        """Waits for a pending insert, because a bot can connect before the commit is acknowledged."""
        if inserted := self._pending_inserts.get(match_id):
            await inserted.wait()
        return self.live.get(match_id)

    async def wait_for_outputs(self, match_id: str) -> None:
        """A match's results are published before its bots have exited and their output is stored."""
        if (live_match := self.live.get(match_id)) and live_match.session.match.results is not None:
            await asyncio.wait([self._supervisors[match_id]])

    def resume_match(self, stored: matches.StoredMatch) -> None:
        if stored.game not in GAMES:
            log.warning("Match %s stays stored, because the game %r is not available", stored.id, stored.game)
            return
        self._start_match(
            LiveMatch(
                self._store, stored.id, stored.config, stored.entry, stored.snapshot, stored.unrated_entry
            )
        )

    def abort_matches(self, void_match_ids: Iterable[str]) -> None:
        """Close the sessions of matches that are already void in the database."""
        for match_id in void_match_ids:
            if live_match := self.live.get(match_id):
                live_match.abort_as_void()
        self.on_capacity_change()

    async def close(self) -> None:
        """Persist every match, then close its connections with `CloseCode.RESTARTING`."""
        self._closed = True
        for live_match in self.live.values():
            live_match.start_persisting()
        # A session subscribed to its write first, so it has published the results when this wait returns.
        if writes := [live_match.last_write for live_match in self.live.values() if live_match.last_write]:
            await asyncio.wait(writes, timeout=FLUSH_TIMEOUT_SECONDS)
        for live_match in list(self.live.values()):
            live_match.session.abort_match(
                CloseCode.RESTARTING, "the server is restarting; reconnect to the same URL"
            )
        await asyncio.gather(*self._supervisors.values())

    def _start_match(self, live_match: LiveMatch) -> LiveMatch:
        live_match.session.queue_turn = self._turn_queue.add_turn
        if self._create_prompt_agent:
            live_match.session.prompt_agent = self._create_prompt_agent()
        self.live[live_match.id] = live_match
        task = self._supervisors[live_match.id] = asyncio.create_task(self._supervise_match(live_match))
        task.add_done_callback(lambda _: self._supervisors.pop(live_match.id))
        live_match.session.advance_match()
        if live_match.lineup:
            self.on_capacity_change()
        return live_match

    async def _supervise_match(self, live_match: LiveMatch) -> None:
        session = live_match.session
        timer = asyncio.get_running_loop().call_later(PERSIST_DELAY_SECONDS, live_match.start_persisting)
        if self.upload_runner and get_sources(live_match.lineup, "uploaded"):
            await self._play_uploaded_seats(self.upload_runner, live_match)
        await session.wait_closed()
        timer.cancel()
        assert session.close_status is not None
        close_code, _ = session.close_status
        if close_code is CloseCode.SERVER_ERROR and not self._closed:
            with contextlib.suppress(DatabaseUnavailableError):
                await self._store.commit_with_retry(matches.void_match, live_match.id)
        del self.live[live_match.id]
        if live_match.lineup:
            self.on_capacity_change()
        if close_code is not CloseCode.RESTARTING:
            results = session.match.results if close_code is CloseCode.ENDED else None
            game, ending = session.match.config.game.name, results["ending"] if results else "void"
            self._metrics.count_match(game, ending, results)
            log.info("Match over", extra={"match": live_match.id, "game": game, "ending": ending})

    async def _play_uploaded_seats(self, runner: UploadRunner, live_match: LiveMatch) -> None:
        bot_ids = get_sources(live_match.lineup, "uploaded")
        try:
            await runner.play_seats(live_match, bot_ids)
        except Exception as error:  # The host's failure voids the match, and is not charged to a bot.
            live_match.session.abort_match(CloseCode.SERVER_ERROR, "the server could not run a bot")
            if not self._closed and not isinstance(error, DatabaseUnavailableError):
                log.exception("Uploaded bots could not be run", extra={"match": live_match.id})
                await asyncio.sleep(SANDBOX_RETRY_SECONDS)
        finally:
            self.sandbox_count -= _count_uploaded_seats(live_match.entry)


def _count_uploaded_seats(entry: RatedEntry | None) -> int:
    return len(entry.get_sources("uploaded")) if entry else 0
