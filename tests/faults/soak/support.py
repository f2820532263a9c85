"""The soaks' match config, their check of one seat, and their measurement of resources."""

import contextlib
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

from cogmatch.protocol.text.parsing import MIB
from tests.faults.matches import build_short_config

BOT_PATH = Path(__file__).with_name("bot.py")
TURN_COUNT = 3
STALL_TIMEOUT_SECONDS = 120


class ResourceUsage(NamedTuple):
    """Of a process and its descendants."""

    memory_mib: int
    process_count: int
    thread_count: int
    descriptor_count: int
    file_count: int


def build_soak_config(game, order_timeout_seconds):
    timeouts = {"order_timeout_seconds": order_timeout_seconds, "player_connect_timeout_seconds": 60}
    return timeouts | build_short_config(game, TURN_COUNT)


def list_bot_names(count):
    """Return file names for `BOT_PATH`, without the suffix. Every fifth is faulty."""
    return [f"{'good' if index % 5 else 'faulty'}-{index}" for index in range(count)]


def verify_seat(turns, results, slot, name, is_good):
    """Check that every order in `slot` is from the bot `name`. Return its highest latency if `is_good`."""
    entries = [orders[slot] for orders in turns]
    assert {entry["order"]["say"] for entry in entries if entry["source"] != "fallback"} <= {name}, entries
    if not is_good:
        return 0
    assert (results["reason"], results["fallbacks"][slot]) == ("complete", 0), entries
    return max(entry["latency_ms"] for entry in entries)


def measure_usage(pid, *directories):
    root, rows = psutil.Process(pid), []
    for process in root, *root.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            rows.append((process.memory_info().rss, 1, process.num_threads(), process.num_fds()))
    memory_bytes, *counts = map(sum, zip(*rows))
    file_count = sum(len(names) for directory in directories for *_, names in directory.walk())
    return ResourceUsage(memory_bytes // MIB, *counts, file_count)


def measure_cpu_seconds(pid):
    """Includes the descendants, running or reaped."""
    root, seconds = psutil.Process(pid), 0
    for process in root, *root.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            seconds += sum(process.cpu_times()[:4])
    return seconds


def assert_flat(samples):
    """Compare the last third of `samples` with the middle one. The first third fills the caches and pools."""
    count = len(samples) // 3
    middle, last = samples[-2 * count : -count], samples[-count:]
    for field in ResourceUsage._fields:
        before, after = (median(getattr(sample, field) for sample in third) for third in (middle, last))
        assert after <= 1.1 * before, (field, samples)
