"""Batches of a tournament with remote or uploaded entrants: each match is a live match of this node."""

import asyncio
import contextlib
import os
from functools import partial

from cogmatch.clients.bots.llm.ledger import verify_budget
from cogmatch.clients.sdk.content import verify_content
from cogmatch.engine import GAMES
from cogmatch.protocol.match.config import read_config
from cogmatch.server.arena.models.lineup import RatedEntry
from cogmatch.server.arena.queries import matches
from cogmatch.server.arena.services.live_match import LiveMatch
from cogmatch.server.arena.services.match_manager import MatchManager
from cogmatch.server.arena.services.match_queue import MatchQueue
from cogmatch.server.arena.services.periodic_task import POLL_SECONDS
from cogmatch.server.arena.store.store import Store
from cogmatch.server.arena.tournaments.run import TournamentRun
from cogmatch.server.processes import count_cores
from cogmatch.server.runner.launcher import Launcher
from cogmatch.server.runner.seats import launch_bots
from cogmatch.server.scheduling.lineups import Fixture


class RemoteBatchRunner:
    def __init__(
        self, store: Store, manager: MatchManager, queue: MatchQueue, address: str, launcher: Launcher
    ) -> None:
        self._store, self._manager, self._queue, self._address = store, manager, queue, address
        self._launcher = launcher
        self._local_match_limit = asyncio.Semaphore(count_cores())
        self._lookup_lock = asyncio.Lock()
        """Fixtures start one at a time, because a hundred at once would stall the event loop."""

    async def play_batch(self, run: TournamentRun, fixtures: list[tuple[Fixture, RatedEntry]]) -> bool:
        """Play `fixtures`, and return True if all of them are deferred instead.

        Once the tournament stops running, only started matches continue.
        """
        coroutines = [self._play_fixture(run, fixture, entry) for fixture, entry in fixtures]
        for outcome in (outcomes := await asyncio.gather(*coroutines, return_exceptions=True)):
            if isinstance(outcome, BaseException):
                raise outcome
        return all(outcomes)

    async def _play_fixture(self, run: TournamentRun, fixture: Fixture, entry: RatedEntry) -> bool:
        """Return True if the fixture is deferred."""
        async with self._lookup_lock:
            match_id = await self._store.run_query(matches.find_fixture_match, run.id, entry.fixture or 0)
        if match_id and (live := await self._manager.find_match(match_id)):  # Resumed after a restart.
            await self._run_local_bots(run, live)
        elif match_id:  # Another node has it, until it ends there or is voided.
            await asyncio.sleep(POLL_SECONDS)
        elif run.absences.is_deferred(entry):
            return True
        else:
            async with self._local_match_limit if entry.get_sources("local") else contextlib.nullcontext():
                await self._verify_entrants(run, entry, after_match=False)
                values = run.plan.configs[fixture.variant]
                config = read_config(GAMES[run.plan.game], values, seed=fixture.seed, players=entry.names)
                entry = run.suspensions.mark_absent(entry)
                if live := await self._queue.request_match(
                    config,
                    entry,
                    run.absences.timeout,
                    lambda: run.is_running and not run.absences.is_deferred(entry),
                ):
                    await self._run_local_bots(run, live)
        return False

    async def _run_local_bots(self, run: TournamentRun, live: LiveMatch) -> None:
        entry, session = live.entry, live.session
        assert entry is not None
        get_url = partial(live.build_seat_url, self._address)
        bots = {slot: run.bot_specs[entry.names[slot]] for slot in entry.get_sources("local")}
        if bots:
            live.before_results = lambda: self._verify_entrants(run, entry)
        async with launch_bots(session, bots, self._launcher, get_url, live.fault_monitor):
            await session.wait_closed()
        await self._verify_entrants(run, entry)
        run.suspensions.record_match(entry, live.faults)

    async def _verify_entrants(self, run: TournamentRun, entry: RatedEntry, after_match: bool = True) -> None:
        """Raise InvalidInputError if a local entrant's content has changed, or the model budget is spent."""
        for slot in entry.get_sources("local"):
            verify_budget(os.environ)
            await asyncio.to_thread(verify_content, run.bot_specs[entry.names[slot]], after_match)
            await asyncio.to_thread(run.journals.store_digests, self._store, [entry.names[slot]])
