"""Prepares and runs a node in this process, for `serve` and `tournament`."""

import contextlib
import os
import sys
from collections.abc import Coroutine, Iterator
from pathlib import Path
from typing import Any

from cogmatch.cli.terminal import print_status
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.server.sandbox.limits import MIB, SandboxLimits

EXIT_TIMEOUT_SECONDS = 5.0
BLAS_THREADS_VARIABLE = "OPENBLAS_NUM_THREADS"


def prepare_sandbox(data_directory: Path, memory_mib: int, cpu_seconds: float) -> SandboxLimits:
    """Return the limits, or raise InvalidInputError with the cause if the sandbox fails its self-test."""
    from cogmatch.server.sandbox.self_test import check_sandbox

    check_sandbox(private_paths=[data_directory])
    return SandboxLimits(memory_bytes=memory_mib * MIB, cpu_seconds=cpu_seconds)


@contextlib.contextmanager
def require_arena_extra() -> Iterator[None]:
    """Wrap imports of the arena. Also limits BLAS to one thread, which leaves the cores to the matches."""
    was_set = BLAS_THREADS_VARIABLE in os.environ
    os.environ.setdefault(BLAS_THREADS_VARIABLE, "1")
    try:
        yield
    except ModuleNotFoundError as error:
        raise InvalidInputError(
            f'{error.name} is missing; in a clone of cogmatch, run: pip install ".[arena]"'
        ) from None
    finally:
        if not was_set:
            del os.environ[BLAS_THREADS_VARIABLE]  # Bots must not inherit the limit.


def run_node(main: Coroutine[Any, Any, None]) -> None:
    """Run `main`, then exit within `EXIT_TIMEOUT_SECONDS` even if a thread is blocked on the database."""
    import asyncio
    import threading

    import uvloop

    def force_exit() -> None:
        print_status("error: stopped without waiting for the database; uncommitted work will be repeated")
        os._exit(1)

    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        try:
            runner.run(main)
        finally:
            timer = threading.Timer(EXIT_TIMEOUT_SECONDS, force_exit)
            timer.daemon = True
            timer.start()


def configure_json_logging() -> None:
    """Format each log line as a JSON object, unless stderr is a terminal."""
    import logging

    from cogmatch.server.arena.logs import JsonFormatter

    if not sys.stderr.isatty():
        logging.root.handlers[0].setFormatter(JsonFormatter())
