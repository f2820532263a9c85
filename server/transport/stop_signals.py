"""Turns SIGINT, SIGTERM and SIGHUP into an orderly stop of the event loop's work."""

import asyncio
import contextlib
import signal
from collections.abc import Callable, Coroutine, Iterator
from typing import Any

import uvloop


@contextlib.contextmanager
def on_stop_signal(callback: Callable[[], object]) -> Iterator[None]:
    """During the block, call `callback` on SIGINT, SIGTERM or SIGHUP instead of terminating."""
    loop = asyncio.get_running_loop()
    signals = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # It is ignored under nohup.
        signals.append(signal.SIGHUP)
    for signal_number in signals:
        loop.add_signal_handler(signal_number, callback)
    try:
        yield
    finally:
        for signal_number in signals:
            loop.remove_signal_handler(signal_number)


def run_until_stopped[T](coroutine: Coroutine[Any, Any, T]) -> T:
    """Run `coroutine` on a new loop. A stop signal cancels it, and then raises KeyboardInterrupt."""

    async def run_task() -> T:
        task = asyncio.create_task(coroutine)
        with on_stop_signal(task.cancel):
            return await task

    try:
        return uvloop.run(run_task())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
