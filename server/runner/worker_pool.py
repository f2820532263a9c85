"""Plays jobs on all cores. Workers hold the matches, and each starts its own bots' processes."""

import contextlib
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from itertools import islice
from multiprocessing.connection import Pipe, wait

from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.wire import FINISH_SECONDS
from cogmatch.server.match.record import MatchRecord
from cogmatch.server.processes import build_bot_environment, count_cores, describe_exit
from cogmatch.server.runner.launcher import Launcher
from cogmatch.server.runner.match import MatchJob

BATCH_SECONDS = 0.1
"""Quick matches are sent in batches of about this duration, so that this process seldom wakes."""
POLL_SECONDS = 0.1
EXIT_SECONDS = FINISH_SECONDS + 2
MAX_ATTEMPTS = 3
"""A job is abandoned when this many workers have died while they had it."""
WORKER_COMMAND = "from cogmatch.server.runner.worker_main import main; main()"

type LauncherFactory = Callable[[], Launcher]
"""Called once in each worker, so it must be picklable."""
create_reusing_launcher: LauncherFactory = partial(Launcher, reuse_processes=True)


def play_jobs(
    jobs: Iterable[MatchJob],
    process_count: int | None = None,
    create_launcher: LauncherFactory = create_reusing_launcher,
) -> Generator[tuple[MatchJob, MatchRecord]]:
    """As `WorkerPool.play_jobs`. Closing the generator ends every process."""
    with contextlib.closing(WorkerPool(process_count, create_launcher)) as pool:
        yield from pool.play_jobs(jobs)


class WorkerPool:
    """Workers start on demand, and persist between calls of `play_jobs`."""

    def __init__(
        self, process_count: int | None = None, create_launcher: LauncherFactory = create_reusing_launcher
    ) -> None:
        self._process_count, self._create_launcher = process_count or count_cores(), create_launcher
        self._workers: list[_Worker] = []

    def play_jobs(
        self, jobs: Iterable[MatchJob], should_stop: Callable[[], bool] = lambda: False
    ) -> Iterator[tuple[MatchJob, MatchRecord]]:
        """Yield each job with its record, as they finish. `jobs` is consumed as workers become free."""
        new_jobs, workers = iter(jobs), self._workers
        retried_jobs: deque[tuple[MatchJob, int]] = deque()
        """Each with the number of its next attempt."""

        def take_batch(size: int) -> tuple[list[MatchJob], int]:
            if retried_jobs:
                job, attempt = retried_jobs.popleft()
                return [job], attempt
            return list(islice(new_jobs, size)), 1

        for worker in workers:
            worker.batch_size = 1  # These bots may be far slower than the previous ones.
        try:
            while not should_stop():
                for worker in workers:
                    if not worker.batch:
                        worker.send_batch(*take_batch(worker.batch_size))
                while len(workers) < self._process_count and (batch := take_batch(1))[0]:
                    workers.append(_Worker(self._create_launcher))
                    workers[-1].send_batch(*batch)
                if not (busy_workers := [worker for worker in workers if worker.batch]):
                    return
                ready_pipes = wait([worker.pipe for worker in busy_workers], POLL_SECONDS)
                for worker in (worker for worker in busy_workers if worker.pipe in ready_pipes):
                    if finished := worker.receive_records():
                        if len(finished) > 1:  # Its matches are quick, so it must not wait for the caller.
                            worker.send_batch(*take_batch(worker.batch_size))
                        yield from finished
                    else:
                        workers.remove(worker)
                        retried_jobs.extend(worker.recover_batch())
        finally:
            if any(worker.batch for worker in workers):
                self.close()

    def close(self) -> None:
        workers, self._workers = self._workers, []
        for worker in workers:
            worker.pipe.close()  # It then stops its bots, and exits.
        for worker in workers:
            worker.wait_exit()


class _Worker:
    def __init__(self, create_launcher: LauncherFactory) -> None:
        self.batch: list[MatchJob] = []
        self.batch_size = 1
        self._attempt, self._sent_at = 1, 0.0
        self.pipe, worker_end = Pipe()
        with worker_end:
            self.pipe.send(create_launcher)
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", WORKER_COMMAND, str(worker_end.fileno())],
                pass_fds=[worker_end.fileno()],
                env=build_bot_environment(),
                stdin=subprocess.DEVNULL,
                stdout=sys.__stderr__,  # This process's stdout is for results.
                start_new_session=True,
            )

    def send_batch(self, batch: list[MatchJob], attempt: int) -> None:
        self.batch, self._attempt, self._sent_at = batch, attempt, time.monotonic()
        if batch:
            with contextlib.suppress(ConnectionError):  # `receive_records` detects a dead worker.
                self.pipe.send(batch)

    def receive_records(self) -> list[tuple[MatchJob, MatchRecord]]:
        """Return the batch's jobs with their records, or [] if the worker has died."""
        try:
            records = self.pipe.recv()
        except EOFError, OSError:
            return []
        if isinstance(records, InvalidInputError):
            raise records
        batch, self.batch = self.batch, []
        ideal_size = int(len(batch) * BATCH_SECONDS / (time.monotonic() - self._sent_at))
        self.batch_size = max(1, min(ideal_size, 2 * len(batch)))
        return list(zip(batch, records))

    def recover_batch(self) -> list[tuple[MatchJob, int]]:
        """Return the jobs of a dead worker, each with the number of its next attempt."""
        self.pipe.close()
        status = self.wait_exit()
        if self._attempt == MAX_ATTEMPTS:
            names = ", ".join(dict.fromkeys(bot.name for bot in self.batch[0].bots))
            raise InvalidInputError(
                f"a worker process {describe_exit(status)} in each of {MAX_ATTEMPTS} attempts "
                f"at a match of {names}"
            )
        return [(job, self._attempt + 1) for job in self.batch]

    def wait_exit(self) -> int:
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(EXIT_SECONDS)
        finally:
            self._process.kill()
        return self._process.wait()
