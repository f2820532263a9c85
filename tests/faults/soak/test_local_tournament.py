"""Many matches of `cogmatch tournament`, with a fifth of the bots misbehaving. `-s` prints the progress."""

import json
import shutil
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import closing, suppress

import pytest

from cogmatch.server.arena.queries import matches
from cogmatch.server.arena.store.database import open_database
from cogmatch.server.match.replay import make_replay, verify_replay
from tests.arena import Arena
from tests.faults.matches import verify_tournament_records
from tests.faults.soak.support import (
    BOT_PATH,
    STALL_TIMEOUT_SECONDS,
    assert_flat,
    build_soak_config,
    list_bot_names,
    measure_cpu_seconds,
    measure_usage,
    verify_seat,
)
from tests.support import BackgroundCommand

SAMPLE_COUNT = 30


def count_stored_matches(data_directory):
    with closing(sqlite3.connect(f"file:{data_directory}/arena.db?mode=ro", uri=True)) as database:
        return database.execute("SELECT count(*) FROM matches").fetchone()[0]


def sample_until_exit(process, directory, match_count):
    """Return the resource usage at about SAMPLE_COUNT evenly spaced match counts."""
    samples, stored_count = [], 0
    started_at = progressed_at = time.monotonic()
    while process.poll() is None:
        if (count := count_stored_matches(directory / "data")) > stored_count:
            stored_count, progressed_at = count, time.monotonic()
        assert time.monotonic() < progressed_at + STALL_TIMEOUT_SECONDS, process.output[-4000:]
        if (len(samples) + 1) * match_count / SAMPLE_COUNT <= count < match_count:
            samples.append(measure_usage(process.pid, directory / "tmp", directory / "data"))
            seconds, cpu_seconds = time.monotonic() - started_at, measure_cpu_seconds(process.pid)
            print(f"{count} matches in {seconds:.0f} s; CPU {cpu_seconds:.0f} s; {samples[-1]}", flush=True)
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.5)
    return samples


@pytest.mark.long
@pytest.mark.timeout(4 * 3600)
@pytest.mark.parametrize(("game", "match_count"), [("factory-commons", 80_000), ("fruit-market", 10_000)])
def test_misbehaving_bots_cause_no_missed_turn_lost_result_or_leak(tmp_path, game, match_count):
    for name in (names := list_bot_names(10)):
        shutil.copy(BOT_PATH, tmp_path / f"{name}.py")
    (tmp_path / "soak.toml").write_text(
        f'game = "{game}"\nmatches = {match_count}\nseed = 7\n'
        f"entrants = {json.dumps([f'{name}.py' for name in names])}\n[config]\n"
        + "".join(
            f"{key} = {value}\n" for key, value in build_soak_config(game, order_timeout_seconds=5).items()
        )
    )
    (tmp_path / "tmp").mkdir()
    args, env = ["soak.toml", "--data", "data", "--port", 0], {"TMPDIR": str(tmp_path / "tmp")}
    with BackgroundCommand("tournament", *args, cwd=tmp_path, env=env) as process:
        process.wait_for("/tournaments/")
        samples = sample_until_exit(process, tmp_path, match_count)
    assert process.returncode == 0, process.output[-4000:]
    assert {path.name for path in (tmp_path / "tmp").iterdir()} <= {"left-by-bot"}

    with Arena(tmp_path, "--ladder-rate", 0) as arena:
        (tournament,) = arena.get_all_pages("/tournaments")
        stored_results = verify_tournament_records(arena, tournament["id"], match_count)
    seat_counts, max_good_latency_ms = Counter(), 0
    with open_database(tmp_path / "data", None) as engine, engine.connect() as connection:
        for match_id, results in stored_results.items():
            stored = matches.load_match(connection, match_id)
            verify_replay(make_replay(stored.config, turns := stored.snapshot.turns, results))
            for slot, bot in enumerate(results["names"]):
                name, is_good = bot.removesuffix(".py"), bot.startswith("good")
                max_good_latency_ms = max(
                    max_good_latency_ms, verify_seat(turns, results, slot, name, is_good)
                )
                seat_counts[name.partition("-")[0]] += 1
                seat_counts["with fallbacks"] += bool(results["fallbacks"][slot])
    print(f"{len(stored_results)} verified; slowest good order {max_good_latency_ms} ms; {seat_counts}")
    assert 0.5 < seat_counts["with fallbacks"] / seat_counts["faulty"] < 0.8, "a bot was suspended"
    assert_flat(samples)
