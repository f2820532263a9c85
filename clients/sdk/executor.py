"""Runs a bot's code on a thread other than the socket's, so that a slow turn never delays a ping."""

import asyncio
import contextlib
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, Self


class BotExecutor:
    """A queue of jobs for the one thread that calls `run_jobs`."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()

    @classmethod
    def start_thread(cls) -> Self:
        """Return an executor with a daemon thread, so that a hung bot cannot keep the process alive."""
        executor = cls()
        threading.Thread(target=executor.run_jobs, name="bot", daemon=True).start()
        return executor

    def submit_job[T](self, job: Callable[[], T]) -> asyncio.Future[T]:
        """Jobs run in order, and must not raise. A job that is cancelled before it starts is skipped."""
        future: Future[T] = Future()
        self._jobs.put((job, future))
        return asyncio.wrap_future(future)

    def close(self) -> None:
        self._jobs.put(None)

    def run_jobs(self) -> None:
        """Block until `close` is called."""
        for job, future in iter(self._jobs.get, None):
            if future.set_running_or_notify_cancel():
                result = job()
                with contextlib.suppress(RuntimeError):  # The event loop may have closed.
                    future.set_result(result)
