"""Timing functions, and the rows that report their results."""

import contextlib
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import psutil

from cogmatch.engine import GAMES

COGMATCH = [sys.executable, "-P", "-m", "cogmatch"]
MIB = 2**20


@dataclass(frozen=True)
class Run:
    directory: Path
    quick: bool
    """Tiny sizes, which prove only that the benchmarks work."""

    @property
    def games(self) -> list[str]:
        return list(GAMES)[: 1 if self.quick else None]

    def get_size(self, full: int, quick: int) -> int:
        return quick if self.quick else full

    def get_sizes(self, usual: int, quick: int) -> list[int]:
        """Return the usual size and ten times it."""
        return [quick] if self.quick else [usual, usual * 10]


class Row(NamedTuple):
    label: str
    value: float
    unit: str
    baseline: float | None = None
    baseline_label: str = ""
    note: str = ""

    def __str__(self) -> str:
        ratio = (
            f"{self.value / self.baseline:.3g}x {self.baseline_label} ({self.baseline:.3g})"
            if self.baseline
            else ""
        )
        return f"{self.label:<58} {self.value:>8.4g} {self.unit:<4} {ratio} {self.note}".rstrip()


class Cost(NamedTuple):
    wall_ms: float
    cpu_ms: float
    peak_mib: float


def measure_command(
    argv: list[object],
    directory: Path,
    repeats: int = 1,
    cores: int | None = None,
    environment: dict[str, str] | None = None,
) -> Cost:
    """Return the cost of `argv` and its children: the minimum over `repeats`, as noise only adds."""

    def set_affinity() -> None:
        if cores and hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])

    def measure_once() -> Cost:
        start, peak = time.perf_counter(), 0
        with (directory / "stderr").open("w") as stderr:
            process = psutil.Popen(
                list(map(str, argv)),
                cwd=directory,
                env=os.environ | (environment or {}),
                stdout=subprocess.DEVNULL,
                stderr=stderr,
                preexec_fn=set_affinity,
            )
        # RSS is sampled, because ru_maxrss would include this process's memory from before the exec.
        with ThreadPoolExecutor(1) as executor:
            waiting = executor.submit(lambda: (*os.wait4(process.pid, 0), time.perf_counter()))
            while not wait([waiting], timeout=0.1).done:
                with contextlib.suppress(psutil.Error):
                    peak = max(peak, process.memory_info().rss)
        _, status, usage, end = waiting.result()
        if status:
            raise RuntimeError(f"{argv} failed: {(directory / 'stderr').read_text()}")
        return Cost((end - start) * 1000, (usage.ru_utime + usage.ru_stime) * 1000, peak / MIB)

    return Cost(*map(min, zip(*[measure_once() for _ in range(repeats)])))


def measure_cpu_ms(work: Callable[[], object], repeats: int) -> float:
    """Return this process's CPU time per call of `work`, after one warm-up call."""
    work()
    start = time.process_time()
    for _ in range(repeats):
        work()
    return (time.process_time() - start) * 1000 / repeats


def compute_percentile(values: list[float], fraction: float) -> float:
    return sorted(values)[min(len(values) - 1, int(fraction * len(values)))]


class Server(psutil.Popen):
    address: str

    def get_cpu_ms(self) -> float:
        return sum(self.cpu_times()[:2]) * 1000

    def get_memory_mib(self) -> float:
        return self.memory_info().rss / MIB


@contextlib.contextmanager
def start_server(argv: list[object], directory: Path, **environment: str) -> Iterator[Server]:
    """Start `argv`, and yield its process once it has printed its address."""
    log = directory / "server.log"
    with log.open("wb") as output:
        process = Server(
            list(map(str, argv)), cwd=directory, env=os.environ | environment, stdout=output, stderr=output
        )
    try:
        while not (found := re.search(r"http://(127\.0\.0\.1:\d+)", log.read_text())):
            if process.poll() is not None:
                raise RuntimeError(log.read_text())
            time.sleep(0.01)
        process.address = found[1]
        yield process
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
        process.wait()
