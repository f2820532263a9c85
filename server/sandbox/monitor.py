"""Measures a sandbox's processes from outside, and throttles them to one core's share."""

import contextlib
import os
import re
import signal
import time
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from cogmatch.server.sandbox.limits import MAX_TEMPORARY_FILES, Resource, SandboxLimits
from cogmatch.server.sandbox.pidfd import send_signal

SAMPLE_SECONDS = 0.025
MAX_SAMPLES_PER_SECOND = 320
"""For all of a process's sandboxes. A sample takes about 0.4 ms, and competes with the event loop."""
BURST_SECONDS = 1.0
"""The runnable time that a sandbox can save up, as for a runtime's parallel start-up."""
CPU_ROUNDING_SECONDS = 0.02
"""/proc counts user and system time in ticks of 10 ms."""
MAX_PAUSED_CPU_SECONDS = 1.0
"""A process can arrange its own SIGCONT. A sandbox that uses this much CPU in its pauses is killed."""
STATUS_MEMORY = re.compile(rb"^(?:RssAnon|RssShmem|VmPTE|VmSwap):\s+(\d+)", re.MULTILINE)
PROPORTIONAL_MEMORY = re.compile(rb"^(?:Pss_Anon|Pss_Shmem|SwapPss):\s+(\d+)", re.MULTILINE)
RESIDENT_MEMORY = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s+(\d+)", re.MULTILINE)


@dataclass
class Usage:
    memory_bytes: int = 0
    thread_count: int = 0
    runnable_count: int = 0
    cpu_seconds: float = 0


class ResourceMonitor:
    """Reads the sandbox's own /proc, which lists all of its processes and no others.

    An address-space rlimit would stop Node.js from starting, and cgroups need privileges.
    """

    _open_monitors: ClassVar[set[ResourceMonitor]] = set()

    def __init__(self, init_pid: int, limits: SandboxLimits) -> None:
        self._limits = limits
        root = Path(f"/proc/{init_pid}/root")
        self._proc_fd = os.open(root / "proc", os.O_RDONLY)
        self._tmp_fd = os.open(root / "tmp", os.O_RDONLY)
        self._sampled_at = time.monotonic()
        self._credit_seconds = BURST_SECONDS
        self._cpu_seconds = self._paused_cpu_seconds = 0.0
        self._was_over_memory = False
        self._is_first_paused_sample = False
        """That sample includes CPU time from before SIGSTOP arrived."""
        self._open_monitors.add(self)

    @property
    def interval_seconds(self) -> float:
        return max(SAMPLE_SECONDS, len(self._open_monitors) / MAX_SAMPLES_PER_SECOND)

    def close(self) -> None:
        self._open_monitors.remove(self)
        os.close(self._proc_fd)
        os.close(self._tmp_fd)

    def enforce_limits(self) -> Resource | None:
        """Take a sample, pause or resume the sandbox, and return the resource that is over its limit."""
        usage, limits = self._measure_usage(), self._limits
        self._throttle_cpu(usage)
        # One sample is not enough: a child of vfork reports its parent's memory until it calls exec.
        is_over_memory = usage.memory_bytes > limits.memory_bytes
        if is_over_memory and self._was_over_memory:
            return Resource.MEMORY
        self._was_over_memory = is_over_memory
        if usage.thread_count > limits.process_count:
            return Resource.PROCESSES
        if self._cpu_seconds > limits.cpu_seconds or self._paused_cpu_seconds > MAX_PAUSED_CPU_SECONDS:
            return Resource.CPU
        return Resource.DISK if self.is_disk_full() else None

    def is_disk_full(self) -> bool:
        """Also works after the sandbox has exited."""
        disk = os.fstatvfs(self._tmp_fd)
        return disk.f_bavail == 0 or disk.f_files - disk.f_ffree > MAX_TEMPORARY_FILES

    def _throttle_cpu(self, usage: Usage) -> None:
        """A token bucket that allows one runnable thread on average.

        The kernel shares cores among threads, so this charges for runnable threads and not for CPU time:
        on a busy host, 60 threads that together get one core still starve a rival's single thread.
        """
        now, was_paused = time.monotonic(), self._credit_seconds < 0
        elapsed_seconds, self._sampled_at = now - self._sampled_at, now
        used_seconds = max(0.0, usage.cpu_seconds - self._cpu_seconds)
        self._cpu_seconds += used_seconds
        if was_paused:  # A thread stays runnable until it gets a core on which to stop, so it is not charged.
            self._credit_seconds += elapsed_seconds
            self._paused_cpu_seconds += 0 if self._is_first_paused_sample else used_seconds
        else:
            elapsed_seconds = min(elapsed_seconds, BURST_SECONDS)
            # CPU time covers the threads that ran only between two samples.
            cost = max(usage.runnable_count * elapsed_seconds, used_seconds - CPU_ROUNDING_SECONDS)
            self._credit_seconds = min(BURST_SECONDS, self._credit_seconds + elapsed_seconds - cost)
        self._is_first_paused_sample = not was_paused
        if self._credit_seconds < 0:
            self._signal_processes(signal.SIGSTOP)
        elif was_paused:
            self._signal_processes(signal.SIGCONT)

    def _signal_processes(self, signal_number: int) -> None:
        for pid in self._list_pids():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                process_fd = os.open(pid, os.O_RDONLY, dir_fd=self._proc_fd)
                try:
                    send_signal(process_fd, signal_number)
                finally:
                    os.close(process_fd)

    def _measure_usage(self) -> Usage:
        usage, live_tasks = Usage(), []
        for pid in self._list_pids():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                fields = self._read_stat(pid)
                usage.cpu_seconds += sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
                if pid == "1":  # The init process, which has the CPU time of the orphans that it reaped.
                    continue
                states = {pid: fields[0]} if fields[17] == b"1" else self._read_thread_states(pid)
                usage.thread_count += len(states)
                usage.runnable_count += list(states.values()).count(b"R")
                # A main thread that has exited reports no memory, though the other threads still hold it.
                live_tasks += [task for task, state in states.items() if state != b"Z"][:1]
        statuses = {task: self._read_file(f"{task}/status") for task in live_tasks}
        usage.memory_bytes = sum(_sum_sizes(STATUS_MEMORY, status) for status in statuses.values())
        if usage.memory_bytes > self._limits.memory_bytes and len(statuses) > 1:
            # Count the pages that forked processes share once. This walks the page tables, so it is slower.
            for task, status in statuses.items():
                if size := _sum_sizes(PROPORTIONAL_MEMORY, self._read_file(f"{task}/smaps_rollup")):
                    usage.memory_bytes += size - _sum_sizes(RESIDENT_MEMORY, status)
        return usage

    def _list_pids(self) -> list[str]:
        return [name for name in os.listdir(self._proc_fd) if name.isdigit()]  # noqa: PTH208

    def _read_thread_states(self, pid: str) -> dict[str, bytes]:
        states = {}
        for thread_id in os.listdir(f"/proc/self/fd/{self._proc_fd}/{pid}/task"):  # noqa: PTH208
            with contextlib.suppress(ProcessLookupError):
                task = f"{pid}/task/{thread_id}"
                states[task] = self._read_stat(task)[0]
        return states

    def _read_stat(self, task: str) -> list[bytes]:
        """Return the fields after the command name: state at index 0, CPU ticks at 11-14, threads at 17."""
        if fields := self._read_file(f"{task}/stat").rpartition(b")")[2].split():
            return fields
        raise ProcessLookupError

    def _read_file(self, path: str) -> bytes:
        """Return b"" if the process has exited, or has made the file private."""
        try:
            fd = os.open(path, os.O_RDONLY, dir_fd=self._proc_fd)
            try:
                return os.read(fd, 1 << 16)
            finally:
                os.close(fd)
        except FileNotFoundError, ProcessLookupError, PermissionError:
            return b""


def _sum_sizes(pattern: re.Pattern[bytes], text: bytes) -> int:
    return 1024 * sum(map(int, pattern.findall(text)))
