"""The order and filters of the match list, on SQLite and PostgreSQL."""

import contextlib
import json
import shutil

import pytest
from sqlalchemy import update

from cogmatch.server.arena.models.lineup import Participant, RatedEntry
from cogmatch.server.arena.queries import match_reads, matches
from cogmatch.server.arena.queries.paging import PageRequest
from cogmatch.server.arena.store import tables
from cogmatch.server.arena.store.database import open_database
from cogmatch.server.match.record import MatchRecord
from tests.arena import Postgres
from tests.support import ROOT

GAME = "factory-commons"
SAMPLE = ROOT / "tests/samples/arena-v1.db"
SAMPLE_MATCHES = json.loads(SAMPLE.with_suffix(".json").read_text())["lists"]["/matches"]
RESULTS = next(match["results"] for match in SAMPLE_MATCHES if match["results"] and match["game"] == GAME)


@pytest.fixture(params=["sqlite", "postgres"])
def connection(request, tmp_path):
    with contextlib.ExitStack() as stack:
        url = stack.enter_context(Postgres()).url if request.param == "postgres" else None
        yield stack.enter_context(stack.enter_context(open_database(tmp_path, url)).begin())


def insert_matches(connection, fixtures, names):
    """Insert one finished ladder match per fixture, all with the same finish time."""
    lineup = tuple(Participant(name, "remote", name) for name in names)
    record = MatchRecord(RESULTS | {"names": names}, b"[]", [])
    completed = [
        matches.CompletedMatch(RatedEntry(GAME, index, lineup), GAME, {}, record) for index in fixtures
    ]
    matches.add_completed(connection, "local", completed)


def list_ids(connection, **filters):
    """Return the ids from all pages of two."""
    ids, page_request = [], PageRequest(limit=2)
    while True:
        page = match_reads.list_matches(connection, page_request, **filters)
        ids += [match.id for match in page.items]
        if page.next is None:
            return ids
        page_request = PageRequest(page.next, 2)


def test_finished_matches_are_sorted_by_finish_time_and_filtered_by_bot(connection):
    insert_matches(connection, range(3), ["otters/a@1", "steward", "steward"])
    insert_matches(connection, range(3, 7), ["Our bot", "otters/a@1", "steward"])
    by_creation = list_ids(connection)
    assert len(by_creation) == 7
    assert list_ids(connection, bot="steward") == list_ids(connection, bot="Otters/A@1") == by_creation
    assert list_ids(connection, bot="Our bot", game=GAME) == by_creation[:4]
    assert list_ids(connection, bot="nobody") == list_ids(connection, bot="steward", status="live") == []

    *others, slow_match = by_creation
    connection.execute(
        update(tables.matches).where(tables.matches.c.id == slow_match).values(finished_at=2e9)
    )
    assert list_ids(connection, status="finished") == [slow_match, *others]
    assert list_ids(connection) == by_creation


def test_the_bot_filter_finds_matches_stored_by_version_1(tmp_path):
    shutil.copyfile(SAMPLE, tmp_path / "arena.db")
    rated = [
        match for match in SAMPLE_MATCHES if match["results"] and (match["ladder"] or match["tournament"])
    ]
    bots = {name for match in rated for name in match["results"]["names"]}
    assert len(bots) > 1
    with open_database(tmp_path, None) as engine, engine.connect() as connection:
        for bot in bots:
            expected = [match["id"] for match in rated if bot in match["results"]["names"]]
            assert sorted(list_ids(connection, bot=bot)) == sorted(expected)
