"""An arena is killed while it migrates its databases. `-s` prints the progress."""

import contextlib
import random
import shutil
import sqlite3
import time
from collections import Counter

import pytest

from tests.arena import Arena
from tests.faults.matches import verify_tournament_records
from tests.support import ROOT, TIMEOUT_SECONDS

SAMPLE_PATH = ROOT / "tests/samples/arena-v1.db"
COPY_COUNT = 3000
"""Copies of a rated match, which make the migration long enough to write pages before it commits."""


def connect_database(path, mode="ro"):
    return contextlib.closing(
        sqlite3.connect(f"file:{path}?mode={mode}", uri=True, timeout=0, autocommit=True)
    )


def write_version_1_database(path):
    with connect_database(shutil.copyfile(SAMPLE_PATH, path), "rw") as database:
        database.executescript(f"""
            PRAGMA journal_mode = WAL;
            CREATE TEMP TABLE copies AS
                WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT {COPY_COUNT})
                SELECT matches.* FROM numbers, matches WHERE serial = 1;
            UPDATE copies SET serial = 1000 + rowid, id = printf('%016x', rowid);
            INSERT INTO matches SELECT * FROM copies;
        """)


def read_state(path):
    """Return the schema version, and the copied matches."""
    with connect_database(path) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        (version,) = database.execute("SELECT version_num FROM alembic_version").fetchone()
        return version, database.execute("SELECT * FROM matches WHERE id LIKE '000000000000%'").fetchall()


def is_write_locked(path):
    try:
        with connect_database(path, "rw") as database:
            database.executescript("BEGIN IMMEDIATE; ROLLBACK")
    except sqlite3.OperationalError as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False


def get_queue_version(path):
    with contextlib.suppress(sqlite3.OperationalError), connect_database(path) as database:
        return database.execute("SELECT max(version) FROM dbos_migrations").fetchone()[0] or 0
    return 0


def kill_after_condition(arena, condition, delay_seconds):
    """Start `arena`, and kill it `delay_seconds` after `condition`. `wait_until` polls too seldom."""
    arena.spawn_process()
    try:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            assert time.monotonic() < deadline, arena.process.output
            time.sleep(0.002)
        time.sleep(delay_seconds)
        arena.kill_and_verify_server()
    finally:
        arena.kill_server()


def interrupt_migrations(directory, rng, arena_kill_count, queue_kill_count):
    """Return what each kill interrupted, after checking that the arena then works and has lost nothing."""
    (directory / "data").mkdir(parents=True)
    write_version_1_database(path := directory / "data/arena.db")
    queue_path, (_, expected_matches) = path.with_name("work.db"), read_state(path)
    assert len(expected_matches) == COPY_COUNT
    arena, states, queue_versions = Arena(directory, "--ladder-rate", 0), [], []
    for _ in range(arena_kill_count):
        kill_after_condition(arena, lambda: is_write_locked(path) or queue_path.exists(), rng.uniform(0, 0.2))
        version, stored_matches = read_state(path)
        assert stored_matches == expected_matches
        states.append("in the arena's migration" if version == "1" else "other")
    for _ in range(queue_kill_count):
        kill_after_condition(
            arena, lambda: is_write_locked(queue_path) or get_queue_version(queue_path), rng.uniform(0, 0.05)
        )
        queue_versions.append(get_queue_version(queue_path))

    with arena:
        (paused,) = (each for each in arena.get_all_pages("/tournaments") if each["status"] == "paused")
        arena.post(f"/tournaments/{paused['id']}/resume")
        arena.wait_for_standings(paused["id"])
        verify_tournament_records(arena, paused["id"], paused["matches"])
        assert "Traceback" not in arena.process.output
    assert read_state(path)[1] == expected_matches
    with connect_database(path) as database:
        query = "SELECT count(DISTINCT match) FROM match_players WHERE match LIKE '000000000000%'"
        assert database.execute(query).fetchall() == [(COPY_COUNT,)]
    last_version = get_queue_version(queue_path)
    return states + [
        "in the queue's migration" if each < last_version else "other" for each in queue_versions
    ]


@pytest.mark.long
def test_an_interrupted_migration_loses_nothing_and_is_repeated(tmp_path):
    rng, kill_counts = random.Random(7), Counter()
    for index in range(16):
        kill_counts.update(interrupt_migrations(tmp_path / str(index), rng, 3, 2))
        print(f"\n{kill_counts.total()} SIGKILLs: {dict(kill_counts)}", flush=True)
        shutil.rmtree(tmp_path / str(index))
    assert min(kill_counts[f"in the {name}'s migration"] for name in ("arena", "queue")) >= 5
