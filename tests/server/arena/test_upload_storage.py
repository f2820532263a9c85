"""The quotas on stored bundles and outputs, and a node's cache of unpacked bundles."""

import contextlib
import time

import pytest

from cogmatch.protocol.api.uploads import SeatOutput
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.server.arena.queries import outputs, submissions
from cogmatch.server.arena.queries.keys import KeyOwner
from cogmatch.server.arena.queries.paging import PageRequest
from cogmatch.server.arena.services import bundle_cache
from cogmatch.server.arena.store.database import open_database
from cogmatch.server.arena.store.store import Store
from cogmatch.server.sandbox.bundle import create_bundle


@pytest.fixture
def store(tmp_path):
    with open_database(tmp_path / "data", None) as engine, contextlib.closing(Store(engine)) as store:
        yield store


def add_submission(store, content, owner="ann"):
    bundle = create_bundle({"bot.py": content})
    stored = submissions.StoredBundle(bundle.digest, bundle.build_archive(), bundle.entry_point)
    return store.commit_change(
        submissions.create_submission, KeyOwner(1, owner), "factory-commons", "bot", stored, time.time()
    )


@pytest.mark.parametrize(
    ("limit_name", "limit", "cause"),
    [
        ("MAX_VERSIONS_PER_OWNER", 2, "2 bots and versions"),
        ("MAX_STORED_BYTES_PER_OWNER", 250, "of archives"),
    ],
)
async def test_a_quota_is_per_owner_and_a_rejection_frees_it(store, monkeypatch, limit_name, limit, cause):
    monkeypatch.setattr(submissions, limit_name, limit)
    first, _ = await add_submission(store, b"1"), await add_submission(store, b"2")
    with pytest.raises(InvalidInputError, match=cause):
        await add_submission(store, b"3")
    await add_submission(store, b"1", owner="bo")
    await store.commit_change(
        submissions.finish_validation, first.id, submissions.ValidationResult("id", "cause", "")
    )
    await add_submission(store, b"3")
    assert (await store.run_query(submissions.load_bundle, first.digest)).archive  # The other owner needs it.


async def test_only_an_owners_oldest_ladder_outputs_are_deleted(store, monkeypatch):
    monkeypatch.setattr(outputs, "MAX_LADDER_OUTPUTS_PER_OWNER", 2)
    for match, owner in [
        ("final", "ann"),
        ("0", "bo"),
        ("1", "ann"),
        ("2", "ann"),
        ("3", "ann"),
        ("3", "ann"),
    ]:
        seat = SeatOutput(match=match, slot=0, bot=f"{owner}/bot@1", output="", faults=[], created_at=0)
        await store.commit_change(outputs.add_outputs, [seat], can_expire=match != "final")
    page = await store.run_query(outputs.list_outputs, outputs.OutputFilter(), PageRequest())
    assert [seat.match for seat in page.items] == ["3", "2", "0", "final"]


async def test_only_an_owners_oldest_validation_outputs_are_cleared(store, monkeypatch):
    monkeypatch.setattr(submissions, "MAX_VALIDATION_OUTPUTS_PER_OWNER", 2)
    for index, owner in enumerate(["bo", "ann", "ann", "ann"]):
        submission = await add_submission(store, b"", owner)
        result = submissions.ValidationResult("id", "cause", str(index))
        await store.commit_change(submissions.finish_validation, submission.id, result)
    page = await store.run_query(submissions.list_submissions, None, PageRequest())
    assert [submission.output for submission in page.items] == ["3", "2", "", "0"]
    assert {submission.cause for submission in page.items} == {"cause"}


async def test_the_cache_evicts_only_unused_bundles(store, tmp_path, monkeypatch):
    monkeypatch.setattr(bundle_cache, "MAX_CACHED_BUNDLES", 2)
    digests = [(await add_submission(store, content)).digest for content in (b"0", b"1", b"2")]
    cache = bundle_cache.BundleCache(store, tmp_path / "cache")
    async with cache.use_bundle(digests[0]):
        for digest in digests[1:]:
            async with cache.use_bundle(digest):
                pass
        assert sorted(path.read_bytes() for path in tmp_path.glob("cache/*/bot.py")) == [b"0", b"2"]
