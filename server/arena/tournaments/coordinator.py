"""Schedules the unfinished tournaments, and plays the batches that this node dequeues."""

import asyncio
import errno
import logging
import math
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError
from queue import SimpleQueue
from typing import NamedTuple

from cogmatch.clients.sdk.bot_spec import BotSpec
from cogmatch.engine import GAMES
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.server.arena.models.plan import Plan, QueueKind
from cogmatch.server.arena.models.settings import Settings
from cogmatch.server.arena.queries import matches, nodes, tournaments
from cogmatch.server.arena.services.metrics import Metrics
from cogmatch.server.arena.services.periodic_task import POLL_SECONDS, PeriodicTask
from cogmatch.server.arena.store.store import DatabaseUnavailableError, Store
from cogmatch.server.arena.tournaments.local_batch import play_local_batch
from cogmatch.server.arena.tournaments.remote_batch import RemoteBatchRunner
from cogmatch.server.arena.tournaments.run import TournamentRun
from cogmatch.server.processes import count_cores
from cogmatch.server.runner.worker_pool import LauncherFactory, WorkerPool, create_reusing_launcher

log = logging.getLogger(__name__)

BATCHES_PER_CORE = 16
"""Enough to distribute among nodes. DBOS's overhead for one batch equals about ten fast matches."""
MAX_LOCAL_BATCH_SIZE = 2000
REMOTE_BATCH_SIZE = 8
PAUSED_POLL_SECONDS = 0.25
RETRY_SECONDS = 1.0
MAX_BATCH_FAILURES = 3
"""Consecutive unexpected errors in one batch after which `cogmatch tournament` exits."""
SCHEDULE_INTERVAL_SECONDS = 5.0
ABSENCE_POLL_SECONDS = 0.5
"""With remote entrants. Their deferred batches are scheduled again at this interval too."""


class FileTournament(NamedTuple):
    """The one tournament that `cogmatch tournament` plays."""

    id: str
    plan: Plan
    bot_specs: Mapping[str, BotSpec]
    create_launcher: LauncherFactory | None = None
    """Starts `bot_specs`. By default they run with the user's rights."""


class TournamentCoordinator:
    def __init__(
        self,
        store: Store,
        node_id: str,
        settings: Settings,
        remote_runner: RemoteBatchRunner,
        metrics: Metrics,
        file_tournament: FileTournament | None,
    ) -> None:
        self.task = PeriodicTask(self._refresh_runs)
        """Request a run when a tournament is created or changes status, or a node fails."""
        self.poll_task = PeriodicTask(self._poll_queues)
        self.on_failure: Callable[[Exception], None] = lambda error: None
        """Called on the event loop when the file tournament cannot continue."""
        self._store = store
        self._node_id = node_id
        self._settings = settings
        self._remote_runner = remote_runner
        self._metrics = metrics
        self._file_tournament = file_tournament
        self._queue_prefix = file_tournament.id if file_tournament else "arena"
        self._loop = asyncio.get_running_loop()
        self._runs: dict[str, TournamentRun] = {}
        self._failed_node_ids: set[str] = set()
        self._requeued_at = -math.inf
        self._is_queue_started = False
        self._queue_start_lock = threading.Lock()
        self._stopping = threading.Event()
        create_launcher = (file_tournament and file_tournament.create_launcher) or create_reusing_launcher
        self._all_workers = [WorkerPool(1, create_launcher) for _ in range(count_cores())]
        self._idle_workers: SimpleQueue[WorkerPool] = SimpleQueue()
        for workers in self._all_workers:
            self._idle_workers.put(workers)

    def stop_scheduling(self) -> None:
        self._stopping.set()

    def close(self) -> None:
        """Block until the worker processes have exited."""
        self._stopping.set()
        with self._queue_start_lock:
            if self._is_queue_started:
                from cogmatch.server.arena.tournaments import work_queue

                work_queue.stop_queue()
        for _ in self._all_workers:
            self._idle_workers.get().close()
        for workers in self._all_workers:
            self._idle_workers.put(workers)

    async def _refresh_runs(self) -> float | None:
        await asyncio.to_thread(self._refresh_runs_sync)
        self.poll_task.request_run()
        return min(map(_get_poll_interval, list(self._runs.values())), default=None)

    async def _poll_queues(self) -> float | None:
        kinds = {run.plan.queue_kind for run in list(self._runs.values()) if run.is_running}
        if not kinds or not self._is_queue_started:
            return None
        from cogmatch.server.arena.tournaments import work_queue

        for kind in kinds:
            work_queue.poll_queue(self._queue_prefix, kind)
        return POLL_SECONDS

    def _refresh_runs_sync(self) -> None:
        if self._file_tournament:
            tournament_ids = [self._file_tournament.id]
        else:
            tournament_ids = self._store.run_query_sync(tournaments.list_unfinished)
        for run in list(self._runs.values()):
            run.status = self._store.run_query_sync(matches.get_tournament_status, run.id)
            if run.id not in tournament_ids:
                del self._runs[run.id]
        if not tournament_ids:
            return
        from cogmatch.server.arena.tournaments import work_queue  # Importing DBOS takes half a second.

        with self._queue_start_lock:
            if self._stopping.is_set():
                return
            if not self._is_queue_started:
                work_queue.start_queue(
                    self._store.engine,
                    self._node_id,
                    self._queue_prefix,
                    self._play_batch,
                    self._list_queue_kinds(),
                )
                self._is_queue_started = True
        for run in map(self._get_run, tournament_ids):
            if run.plan.remote_entrants and run.plan.game in GAMES:
                run.absences.refresh_state(self._store, run.is_running)
            if run.is_running and (now := time.monotonic()) >= run.scheduled_at + _get_poll_interval(run):
                kind, batch_size = run.plan.queue_kind, _choose_batch_size(run.plan)
                work_queue.schedule_batches(self._queue_prefix, run.id, run.plan.matches, batch_size, kind)
                run.scheduled_at = now
        failed_node_ids = self._store.run_query_sync(nodes.list_failed_nodes)
        for node_id in failed_node_ids - self._failed_node_ids:
            work_queue.recover_batches(node_id)
        self._failed_node_ids = failed_node_ids
        if time.monotonic() >= self._requeued_at + SCHEDULE_INTERVAL_SECONDS:
            work_queue.requeue_abandoned_workflows([self._node_id, *failed_node_ids])
            self._requeued_at = time.monotonic()

    def _list_queue_kinds(self) -> list[QueueKind]:
        """Each queue is polled, so a node listens only to those that can have work for it."""
        if self._file_tournament:
            return [self._file_tournament.plan.queue_kind]
        return ["direct", "seated", "sandboxed"] if self._settings.uploads else ["direct", "seated"]

    def _get_run(self, tournament_id: str) -> TournamentRun:
        if run := self._runs.get(tournament_id):
            return run
        plan = self._store.run_query_sync(tournaments.load_plan, tournament_id)
        if plan.game not in GAMES:
            log.warning("Tournament %s waits, because the game %r is not available", tournament_id, plan.game)
        status = self._store.run_query_sync(matches.get_tournament_status, tournament_id)
        bot_specs = self._file_tournament.bot_specs if self._file_tournament else {}
        return self._runs.setdefault(
            tournament_id, TournamentRun(tournament_id, plan, bot_specs, self._stopping, status)
        )

    def _play_batch(self, tournament_id: str, fixtures: range) -> None:
        """Play `fixtures`, retrying after errors, until done or stopped. Runs on a DBOS thread."""
        from cogmatch.server.arena.tournaments.work_queue import BatchInterrupt

        failure_count = 0
        while not self._stopping.is_set():
            try:
                if self._advance_batch(self._get_run(tournament_id), fixtures):
                    return
                failure_count = 0
            except DatabaseUnavailableError, CancelledError:
                self._stopping.wait(RETRY_SECONDS)
            except Exception as error:
                failure_count += 1
                if not self._stopping.is_set():
                    self._handle_batch_error(error, failure_count)
                self._stopping.wait(RETRY_SECONDS)
        raise BatchInterrupt

    def _handle_batch_error(self, error: Exception, failure_count: int) -> None:
        """A file tournament stops on a permanent error, and stays resumable. An arena always retries."""
        is_disk_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        is_permanent = isinstance(error, InvalidInputError) or failure_count >= MAX_BATCH_FAILURES
        if self._file_tournament and is_permanent and not is_disk_full:
            self._stopping.set()
            self._loop.call_soon_threadsafe(self.on_failure, error)
        else:
            is_unexpected = not isinstance(error, InvalidInputError | OSError)
            log.error("Matches will be played again: %s", error, exc_info=is_unexpected)

    def _advance_batch(self, run: TournamentRun, fixtures: range) -> bool:
        """Play the `fixtures` that have no result yet. Return True if none can be played now."""
        if run.status in ("cancelled", "finished"):
            return True
        if run.status == "paused" or run.plan.game not in GAMES:
            self._stopping.wait(PAUSED_POLL_SECONDS)
            return False
        finished = self._store.run_query_sync(matches.list_finished_fixtures, run.id, fixtures)
        if not (remaining := [fixture for fixture in fixtures if fixture not in finished]):
            self._store.commit_from_thread(
                lambda connection: tournaments.finish_if_complete(connection, run.id, run.plan.matches)
            ).result()
            self._loop.call_soon_threadsafe(self.task.request_run)
            return True
        if run.plan.queue_kind != "direct":
            drawn = [run.plan.get_fixture(run.id, number) for number in remaining]
            return asyncio.run_coroutine_threadsafe(
                self._remote_runner.play_batch(run, drawn), self._loop
            ).result()
        workers = self._idle_workers.get()
        try:
            play_local_batch(run, remaining, workers, self._store, self._node_id, self._metrics)
        finally:
            self._idle_workers.put(workers)
        return False


def _get_poll_interval(run: TournamentRun) -> float:
    return ABSENCE_POLL_SECONDS if run.plan.remote_entrants else SCHEDULE_INTERVAL_SECONDS


def _choose_batch_size(plan: Plan) -> int:
    if plan.queue_kind != "direct":
        return REMOTE_BATCH_SIZE
    return min(math.ceil(plan.matches / (BATCHES_PER_CORE * count_cores())), MAX_LOCAL_BATCH_SIZE)
