"""The entry point of a worker process, which plays the batches of jobs that it receives."""

import asyncio
import contextlib
import gc
import logging
import os
import signal
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection

import uvloop

from cogmatch.protocol.errors import InvalidInputError
from cogmatch.server.match.record import MatchRecord
from cogmatch.server.runner.launcher import Launcher
from cogmatch.server.runner.match import MatchJob, run_match

GC_THRESHOLD = 50_000
"""Frames are many objects and little garbage, so the default threshold collects for nothing."""


async def _serve_batches(parent: Connection) -> None:
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task is not None
    batches: asyncio.Queue[list[MatchJob]] = asyncio.Queue()

    def stop_worker() -> None:
        loop.remove_reader(parent.fileno())
        if not task.cancelling():  # A second cancellation would interrupt the stopping of its bots.
            task.cancel()

    def receive_batch() -> None:
        try:
            batches.put_nowait(parent.recv())
        except EOFError, ConnectionError:
            stop_worker()

    create_launcher: Callable[[], Launcher] = parent.recv()
    loop.add_signal_handler(signal.SIGTERM, stop_worker)
    loop.add_reader(parent.fileno(), receive_batch)
    os.set_blocking(parent.fileno(), True)  # `add_reader` clears it, and `Connection` needs it.
    async with create_launcher() as launcher:
        while True:
            parent.send(await _play_batch(await batches.get(), launcher))


async def _play_batch(jobs: list[MatchJob], launcher: Launcher) -> list[MatchRecord] | InvalidInputError:
    try:
        return [await run_match(job, launcher) for job in jobs]
    except InvalidInputError as error:
        return error


def _use_batch_scheduling() -> None:
    """Bots inherit it. A woken bot then does not preempt the worker, which saves most context switches."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            if os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def main() -> None:
    _use_batch_scheduling()
    logging.getLogger("cogmatch.server").setLevel(logging.CRITICAL)  # Faults are in the records.
    os.set_inheritable(descriptor := int(sys.argv[1]), False)  # A bot must not hold the pipe to the pool.
    gc.freeze()
    gc.set_threshold(GC_THRESHOLD)
    with contextlib.suppress(asyncio.CancelledError, EOFError, ConnectionError):
        uvloop.run(_serve_batches(Connection(descriptor)))
