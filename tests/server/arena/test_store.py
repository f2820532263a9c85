"""Group commits, and the cache of a game's versions."""

import asyncio
import contextlib
import sqlite3
import threading
from types import SimpleNamespace

import orjson
import pytest
from sqlalchemy import select
from sqlalchemy.exc import ProgrammingError

from cogmatch.server.arena.queries import bots, versions
from cogmatch.server.arena.queries.keys import KeyOwner
from cogmatch.server.arena.store.database import ROWS_PER_STATEMENT, open_database
from cogmatch.server.arena.store.store import RowWrite, Store
from cogmatch.server.arena.store.tables import live_turns


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path):
    url = None
    if request.param == "postgresql":
        url = request.getfixturevalue("shared_postgres").create_database(request.node.originalname[:60])
    with open_database(tmp_path, url) as engine, contextlib.closing(Store(engine)) as store:
        yield store


async def test_a_failed_or_cancelled_write_loses_no_row_of_its_commit(store):
    def write_rows(match_id):
        rows = [
            RowWrite(live_turns, (match_id, number, orjson.dumps(progress).decode())) for number in numbers
        ]
        return [store.commit_row(row) for row in [*rows, rows[0]]]

    def read_rows(connection):
        return connection.execute(select(live_turns).order_by(*live_turns.primary_key)).all()

    numbers, progress = range(ROWS_PER_STATEMENT + 2), ["%s ? '\0"]
    is_queued = threading.Event()
    store.commit_from_thread(lambda _: is_queued.wait())
    cancelled, *writes = write_rows("a")
    cancelled.cancel()
    is_queued.set()
    await asyncio.gather(*writes)

    expected = [("a", number, progress) for number in numbers]
    numbers = range(2)
    is_queued.clear()
    store.commit_from_thread(lambda _: is_queued.wait())
    failed, writes = store.commit_change(lambda _: 1 / 0), write_rows("b")
    is_queued.set()
    await asyncio.gather(*writes)
    with pytest.raises(ZeroDivisionError):
        await failed
    assert store.run_query_sync(read_rows) == [*expected, ("b", 0, progress), ("b", 1, progress)]


async def test_a_failed_row_leaves_sqlite_open_so_that_reads_need_no_disk_space(tmp_path):
    """Closing the last connection deletes the shared-memory file, which a full disk cannot create again."""
    with open_database(tmp_path, None) as engine, contextlib.closing(Store(engine)) as store:
        with pytest.raises(ProgrammingError):
            await store.commit_row(RowWrite(live_turns, ("a", 1, object())))
        assert (tmp_path / "arena.db-shm").exists()
        await store.commit_row(RowWrite(live_turns, ("a", 1, "[]")))
        with contextlib.closing(sqlite3.connect(tmp_path / "arena.db")) as database:
            assert database.execute("SELECT * FROM live_turns").fetchall() == [("a", 1, "[]")]


async def test_cached_versions_follow_every_change_while_the_clock_runs_backwards(store, monkeypatch):
    async def register_bot(bot_id, game, now):
        monkeypatch.setattr(bots, "time", SimpleNamespace(time=lambda: now))
        registration = bots.Registration(bot_id, "", KeyOwner(1, "ann"), [game], 1, "node", "connection")
        await store.commit_change(bots.register_bot, registration)

    def read_ids():
        return store.run_query_sync(versions.list_active_and_newest, "fruit-market")

    await register_bot("ann/bot@1", "fruit-market", now=100)
    await register_bot("ann/bot@2", "fruit-market", now=200)
    assert read_ids() == ({"ann/bot@2"}, {"ann/bot@2"})
    assert read_ids()[0] is read_ids()[0]
    await store.commit_change(versions.activate_version, "fruit-market", "ann", "ann/bot@1")
    assert read_ids() == ({"ann/bot@1"}, {"ann/bot@2"})
    await register_bot("ann/bot@1", "factory-commons", now=50)
    assert read_ids() == ({"ann/bot@2"}, {"ann/bot@2"})
