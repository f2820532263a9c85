"""One node of the arena: its services, and the order in which they start and stop."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator

from cogmatch.engine import GAMES
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.server.arena.cluster import HeartbeatMonitor
from cogmatch.server.arena.models.lineup import get_sources
from cogmatch.server.arena.models.settings import Settings
from cogmatch.server.arena.queries import matches, nodes, tournaments
from cogmatch.server.arena.queries.paging import PageRequest
from cogmatch.server.arena.services.competition_service import CompetitionService
from cogmatch.server.arena.services.ladder import Ladder
from cogmatch.server.arena.services.lobby import Lobby
from cogmatch.server.arena.services.match_manager import MatchManager
from cogmatch.server.arena.services.match_queue import MatchQueue
from cogmatch.server.arena.services.metrics import Metrics
from cogmatch.server.arena.services.page_activity import PageActivity
from cogmatch.server.arena.services.periodic_task import PeriodicTask
from cogmatch.server.arena.services.standings_cache import StandingsCache
from cogmatch.server.arena.services.submission_service import SubmissionService
from cogmatch.server.arena.services.unrated_matches import UnratedMatchService
from cogmatch.server.arena.services.upload_runner import UploadRunner
from cogmatch.server.arena.store.store import Store
from cogmatch.server.arena.tournaments.coordinator import FileTournament, TournamentCoordinator
from cogmatch.server.arena.tournaments.remote_batch import RemoteBatchRunner
from cogmatch.server.runner.launcher import Launcher
from cogmatch.server.transport.uvicorn_server import get_address

PRELOADED_TOURNAMENTS = PageRequest(limit=3)


class Node:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        listener: socket.socket,
        file_tournament: FileTournament | None = None,
    ):
        self.settings, self.store, self._file_tournament = settings, store, file_tournament
        self.address = get_address(listener)
        host, port = listener.getsockname()[:2]
        named_address = f"{socket.gethostname()}:{port}"
        self.url = (
            settings.public_url or f"http://{named_address if host in ('0.0.0.0', '::') else self.address}"
        )
        """The base URL at which other machines reach this node."""
        self.id = (settings.public_url or named_address) if store.is_shared else "local"
        """Stable across restarts, because stored matches refer to it."""
        self.stopped = asyncio.Event()
        self.page_activity = PageActivity(is_temporary=file_tournament is not None)
        self._fatal_error: Exception | None = None
        self.metrics = Metrics()
        self.standings_cache = StandingsCache(store)
        upload_runner = (
            UploadRunner(store, self.id, self.address, settings, settings.uploads)
            if settings.uploads
            else None
        )
        self.submissions = upload_runner and SubmissionService(store, self.id, upload_runner)
        """None if this node takes no uploads."""
        self.match_manager = MatchManager(store, self.id, settings, self.metrics, upload_runner)
        self.unrated_matches = UnratedMatchService(store, self.id, settings, self.match_manager)
        self.lobby = Lobby(store, self.id)
        self._match_queue = MatchQueue(store, self.match_manager)
        launcher = ((file_tournament and file_tournament.create_launcher) or Launcher)()
        remote_runner = RemoteBatchRunner(
            store, self.match_manager, self._match_queue, self.address, launcher
        )
        self.coordinator = TournamentCoordinator(
            store, self.id, settings, remote_runner, self.metrics, file_tournament
        )
        self.coordinator.on_failure = self._stop_with_error
        self.competitions = CompetitionService(store, self.standings_cache)
        self.competitions.on_final_start = self.coordinator.task.request_run
        if self.submissions:
            self.competitions.has_unstored_upload = self.submissions.has_unstored_upload
        self._monitor = HeartbeatMonitor(
            store,
            self.id,
            self.match_manager,
            self.coordinator,
            settings.failover_seconds,
            self._handle_replaced,
        )
        self.match_manager.on_capacity_change = self.lobby.on_connect = self._request_matchmaking
        self._register_gauges()

    async def resume_matches(self) -> None:
        """Register this node and load its live matches. Call it before accepting connections."""
        tournament_id = self._file_tournament.id if self._file_tournament else None
        for match_id in await self.store.commit_change(
            nodes.register_node, self.id, self.url, self._monitor.run_id, tournament_id
        ):
            stored = self.store.run_query_sync(matches.load_match, match_id)
            assert stored is not None
            if get_sources(stored.lineup, "uploaded"):  # Those bots have lost their memory.
                await self.store.commit_change(matches.void_match, match_id)
            # An unrated match's URLs name the `serve` process, so `tournament` leaves it stored.
            elif stored.entry or not self._file_tournament:
                self.match_manager.resume_match(stored)
        if tournament := self._file_tournament:
            await self.store.commit_change(
                tournaments.create_tournament, tournament.id, tournament.plan, from_file=True
            )
            await self.store.commit_change(tournaments.set_status, tournament.id, "running")

    @contextlib.asynccontextmanager
    async def run_services(self) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(task.run()) for task in self._list_periodic_tasks()]
        try:
            yield
        finally:
            self.coordinator.stop_scheduling()
            for task in tasks:
                task.cancel()
            self._match_queue.close()
            self.lobby.close()
            # On a shared database, another node may still be playing it.
            if (tournament := self._file_tournament) and not self.store.is_shared:
                self.store.commit_from_thread(
                    lambda connection: tournaments.set_status(connection, tournament.id, "paused")
                )
            if self.submissions:
                await self.submissions.close()
            await self.match_manager.close()
            if upload_runner := self.match_manager.upload_runner:
                upload_runner.bundle_cache.delete_bundles()
            self.store.stop_retrying()
            await asyncio.to_thread(self.coordinator.close)
            if self._fatal_error:
                raise self._fatal_error

    def _register_gauges(self) -> None:
        add_gauge, live_matches = self.metrics.add_gauge, self.match_manager.live

        def count_sandboxes() -> int:
            return sum(len(get_sources(match.lineup, "uploaded")) for match in live_matches.values())

        add_gauge("live_matches", "Matches waiting or running", lambda: len(live_matches))
        add_gauge("bots_online", "Bots in the lobby", lambda: len(self.lobby.connections))
        add_gauge("sandboxes", "Uploaded bots in matches", count_sandboxes)
        add_gauge("tasks", "Tasks on the event loop", lambda: len(asyncio.all_tasks()))
        add_gauge("database_up", "0 while commits fail", lambda: self.store.outage is None)

    def _list_periodic_tasks(self) -> list[PeriodicTask]:
        tasks = [self.lobby.task, self._match_queue.task, self.coordinator.task, self.coordinator.poll_task]
        if self.store.is_shared:
            tasks.append(PeriodicTask(self._monitor.send_heartbeat))
        if not self._file_tournament:
            tasks.append(self.competitions.task)
        if self.submissions:
            tasks.append(self.submissions.task)
        if self.settings.ladder_rate:
            ladder = Ladder(self.store, self.match_manager, self.standings_cache, self.settings.ladder_rate)
            tasks.append(PeriodicTask(ladder.start_round))
        return [*tasks, PeriodicTask(self._preload_standings)]

    async def _preload_standings(self) -> None:
        """Fill the cache for the ladders and the latest tournaments, because a large pool loads slowly."""
        pools = list(GAMES)
        if not self._file_tournament:
            page = await self.store.run_query(tournaments.list_tournaments, PRELOADED_TOURNAMENTS)
            pools += [tournament.id for tournament in page.items]
        for pool in pools:
            await asyncio.to_thread(self.standings_cache.get_standings, pool)

    def _request_matchmaking(self) -> None:
        self.lobby.task.request_run()
        self._match_queue.task.request_run()

    def _handle_replaced(self) -> None:
        message = f"another node has started as {self.id}; give each node a unique --public-url"
        self._stop_with_error(InvalidInputError(message))

    def _stop_with_error(self, error: Exception) -> None:
        self._fatal_error = error
        self.stopped.set()
