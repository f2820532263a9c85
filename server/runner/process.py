"""A bot's operating-system process, and all that it starts."""

import asyncio
import contextlib
import fcntl
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol, Self

from cogmatch.server.processes import describe_exit

TERMINATE_SECONDS = 1.0
"""Between SIGTERM and SIGKILL."""


class BotProcess(Protocol):
    async def wait_exit(self) -> int:
        """Return the exit status, which is negative for a signal. Cancelling this has no effect on it."""

    async def stop_process(self, wait_for_exit: bool = False) -> None:
        """End the process and its descendants, even if cancelled. `wait_for_exit` lets it exit first."""

    def describe_exit(self) -> str:
        """Return the cause of the exit, as in "exited with status 7"."""


class LocalProcess:
    """A process group with the user's rights. On Linux, it is killed if this process is."""

    def __init__(self, process: asyncio.subprocess.Process, parent_pipe: int) -> None:
        self._process, self._parent_pipe = process, parent_pipe

    @classmethod
    async def start_command(
        cls,
        argv: Sequence[str],
        environment: Mapping[str, str],
        pass_fds: Sequence[int],
        output: int | None,
        working_directory: str | None = None,
    ) -> Self:
        """With no `output` descriptor, the process shares this one's terminal, as a debugger needs to."""
        read_end, write_end = os.pipe()
        try:
            process = await asyncio.create_subprocess_exec(
                *argv,
                env=environment,
                cwd=working_directory,
                stdin=None if output is None else subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[*pass_fds, read_end],
                start_new_session=output is not None,
            )
            if hasattr(fcntl, "F_SETSIG"):  # When `write_end` closes, the kernel signals the owner.
                with contextlib.suppress(ProcessLookupError):
                    fcntl.fcntl(read_end, fcntl.F_SETOWN, process.pid if output is None else -process.pid)
                    fcntl.fcntl(read_end, fcntl.F_SETSIG, signal.SIGKILL)
                    fcntl.fcntl(read_end, fcntl.F_SETFL, os.O_ASYNC)
        except BaseException:
            os.close(write_end)
            raise
        finally:
            os.close(read_end)
        return cls(process, write_end)

    async def wait_exit(self) -> int:
        return await self._process.wait()

    async def stop_process(self, wait_for_exit: bool = False) -> None:
        descendants = self._list_descendants()
        try:
            if wait_for_exit:
                await self._process.wait()
        finally:
            try:
                descendants |= self._list_descendants()
                self._send_signal(signal.SIGTERM, descendants)
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._process.wait(), TERMINATE_SECONDS)
            finally:
                self._send_signal(signal.SIGKILL, descendants)
                os.close(self._parent_pipe)
            await self._process.wait()

    def describe_exit(self) -> str:
        assert self._process.returncode is not None
        return describe_exit(self._process.returncode)

    def _list_descendants(self) -> set[int]:
        """The process group misses those that started a session of their own."""
        return _list_descendants(self._process.pid) if self._process.returncode is None else set()

    def _send_signal(self, number: int, descendants: set[int]) -> None:
        running = [self._process.pid] if self._process.returncode is None else []
        for target in -self._process.pid, *running, *descendants:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(target, number)


def _list_descendants(pid: int) -> set[int]:
    """Empty on a system without Linux's /proc."""
    children: set[int] = set()
    with contextlib.suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            children.update(map(int, (thread / "children").read_bytes().split()))
    return children.union(*map(_list_descendants, children))
