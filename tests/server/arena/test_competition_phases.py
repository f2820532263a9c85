"""A competition's phases under a fake clock, on SQLite and PostgreSQL. Results are synthetic."""

import asyncio
import contextlib
import secrets
import threading
from datetime import UTC, datetime
from itertools import count
from random import Random
from time import monotonic
from types import SimpleNamespace

import pytest

from cogmatch.protocol.api.arena import Standing
from cogmatch.protocol.api.competition import CompetitionRules, Extension, TeamAction
from cogmatch.protocol.api.uploads import NewSubmission
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.server.arena.models.lineup import Participant, RatedEntry
from cogmatch.server.arena.queries import (
    bots,
    competition_reads,
    competitions,
    matches,
    retired_standings,
    submissions,
    tournaments,
    versions,
)
from cogmatch.server.arena.queries.keys import KeyOwner
from cogmatch.server.arena.queries.paging import PageRequest
from cogmatch.server.arena.services import ladder, submission_service
from cogmatch.server.arena.services.competition_service import CompetitionService
from cogmatch.server.arena.services.standings_cache import StandingsCache
from cogmatch.server.arena.store.database import open_database
from cogmatch.server.arena.store.store import Store
from cogmatch.server.match.record import MatchRecord
from cogmatch.server.sandbox.bundle import EntryPoint
from tests.support import TIMEOUT_SECONDS, FakeClock

GAME = "factory-commons"
OPENS_AT, CLOSES_AT = 2_200_000_000, 2_202_000_000
ROSTER = {"ann": "Ann", "bo": "Bo", "cy": "Cy"}


def to_datetime(seconds):
    return datetime.fromtimestamp(seconds, UTC)


class Cluster:
    """`store` and `services` of one node on SQLite, or two on PostgreSQL."""

    def __init__(self, directory, url, clock):
        self._directory, self._url, self.clock, self.stack = directory, url, clock, contextlib.ExitStack()

    def restart_node(self):
        self.stack.close()
        self.services = []
        for _ in range(2 if self._url else 1):
            self.store = Store(self.stack.enter_context(open_database(self._directory, self._url)))
            self.stack.callback(self.store.close)
            self.services.append(CompetitionService(self.store, StandingsCache(self.store), self.clock))

    async def poll_services(self):
        await asyncio.gather(*(service.freeze_due_competitions() for service in self.services * 2))
        return self.store.run_query_sync(competition_reads.get_competition, "cup")

    async def get_phase(self):
        return (await self.poll_services()).get_phase(self.clock())

    async def list_finalists(self):
        plan = self.store.run_query_sync(tournaments.load_plan, (await self.poll_services()).final_id)
        return [(entrant.name, entrant.kind) for entrant in plan.entrants]

    async def save_competition(self, competition_id="cup", roster=ROSTER, **changes):
        values = {"game": GAME, "opens_at": to_datetime(OPENS_AT), "closes_at": to_datetime(CLOSES_AT)}
        rules = CompetitionRules(**values | {"final_matches": 9} | changes)
        return await self.store.commit_change(
            competitions.save_competition, competition_id, rules, roster, self.clock()
        )

    async def apply_action(self, change, body):
        return await self.store.commit_change(change, "cup", body, self.clock())

    def list_active_bots(self):
        return self.store.run_query_sync(versions.list_active_and_newest, GAME)[0]

    async def upload_bot(self, owner, digest=None):
        bundle = submissions.StoredBundle(digest or secrets.token_hex(8), b"", EntryPoint("bot.py"))
        return (
            await self.store.commit_change(
                submissions.create_submission, KeyOwner(1, owner), GAME, "bot", bundle, self.clock()
            )
        ).id

    async def accept_upload(self, submission_id):
        self.clock.advance_time(1)
        await self.store.commit_change(
            submissions.finish_validation, submission_id, submissions.ValidationResult("", None, "")
        )

    async def connect_bot(self, bot_id, digest="aa", game=GAME):
        key_owner = KeyOwner(1, bot_id.partition("/")[0])
        registration = bots.Registration(bot_id, digest, key_owner, [game], 1, "node", "connection")
        return await self.store.commit_change(bots.register_bot, registration)


@pytest.fixture(params=["sqlite", "postgresql"])
def cluster(request, tmp_path, monkeypatch):
    url = None
    if request.param == "postgresql":
        url = request.getfixturevalue("shared_postgres").create_database(f"phases_{secrets.token_hex(4)}")
    clock = FakeClock()
    clock.now = OPENS_AT - 1
    for module in bots, ladder, submission_service, submissions, versions:
        monkeypatch.setattr(module, "time", SimpleNamespace(time=clock, monotonic=monotonic))
    cluster = Cluster(tmp_path, url, clock)
    with cluster.stack:
        cluster.restart_node()
        yield cluster


async def test_the_final_has_the_bots_of_the_deadline_however_late_the_freeze_runs(cluster):
    await cluster.save_competition()
    assert await cluster.get_phase() == "scheduled"
    with pytest.raises(InvalidInputError, match="opens at 2039-09-18 23:06:40 UTC"):
        await cluster.upload_bot("ann")
    assert cluster.store.run_query_sync(competition_reads.get_ladder_rules, GAME, cluster.clock()) == (
        None,
        {*ROSTER},
        {*ROSTER},
    )
    await cluster.connect_bot("bo/other@1", game="fruit-market")

    cluster.clock.now = OPENS_AT
    assert await cluster.get_phase() == "open"
    await cluster.connect_bot("bo/bot@1")
    await cluster.accept_upload(await cluster.upload_bot("ann"))
    cluster.clock.now = CLOSES_AT - 0.001
    last_upload = await cluster.upload_bot("ann")

    cluster.clock.now = CLOSES_AT
    cluster.restart_node()
    for attempt in (
        lambda: cluster.upload_bot("cy"),
        lambda: cluster.store.commit_change(versions.activate_version, GAME, "ann", "ann/bot@1"),
        lambda: cluster.connect_bot("bo/bot@1", digest="bb"),
        lambda: cluster.connect_bot("bo/other@1"),
        lambda: cluster.connect_bot("bo/bot@1", game="fruit-market"),
        lambda: cluster.save_competition(final_matches=10),
        lambda: cluster.save_competition(roster=ROSTER | {"di": "Di"}),
    ):
        with pytest.raises(InvalidInputError, match="closed at"):
            await attempt()
    assert await cluster.connect_bot("bo/bot@1") == "bo/bot@1"
    await cluster.upload_bot("outsider")
    assert await cluster.get_phase() == "closed"

    cluster.clock.advance_time(86400)
    await cluster.accept_upload(last_upload)
    assert await cluster.list_finalists() == [("ann/bot@2", "uploaded"), ("bo/bot@1", "remote")]
    cluster.restart_node()
    assert (await cluster.save_competition()).keys == []
    cluster.clock.now = CLOSES_AT - 60  # Another node's clock may be behind.
    assert await cluster.get_phase() == "final"
    assert len(cluster.store.run_query_sync(tournaments.list_tournaments, PageRequest()).items) == 1
    log = cluster.store.run_query_sync(competition_reads.list_actions, "cup", PageRequest(), True).items
    assert [action.kind for action in log] == ["freeze", "create"]


async def test_a_disqualification_restarts_the_final_and_an_extension_discards_it(cluster):
    await cluster.save_competition()
    for owner in "ann", "bo":
        await cluster.connect_bot(f"{owner}/bot@1")
    with pytest.raises(InvalidInputError, match='set id = "cup"'):
        await cluster.save_competition("renamed")
    cluster.clock.now = CLOSES_AT
    assert len(await cluster.list_finalists()) == 2
    await cluster.apply_action(competitions.disqualify_team, TeamAction(team="BO", reason="copied"))
    assert await cluster.list_finalists() == [("ann/bot@1", "remote")]
    await cluster.apply_action(competitions.reinstate_team, TeamAction(team="bo", reason="appeal"))
    assert len(await cluster.list_finalists()) == 2

    await cluster.apply_action(
        competitions.extend_deadline, Extension(closes_at=to_datetime(CLOSES_AT + 60), reason="outage")
    )
    await cluster.save_competition()  # The file's earlier deadline does not undo the extension.
    assert await cluster.get_phase() == "open"
    assert cluster.store.run_query_sync(tournaments.list_unfinished) == []
    await cluster.connect_bot("cy/bot@1")
    cluster.clock.advance_time(60)
    assert len(await cluster.list_finalists()) == 3
    assert len(cluster.store.run_query_sync(tournaments.list_unfinished)) == 1


async def test_a_frozen_bot_stays_active_until_an_extension(cluster):
    await cluster.save_competition()
    for owner in "ann", "bo":
        await cluster.connect_bot(f"{owner}/bot@1")
    cluster.clock.now = CLOSES_AT
    await cluster.store.commit_change(
        tournaments.set_status, (await cluster.poll_services()).final_id, "cancelled"
    )
    for owner in ROSTER:
        await cluster.connect_bot(f"{owner}/bot@2")
    await cluster.connect_bot("bo/bot@1", game="fruit-market")
    assert cluster.list_active_bots() == {"ann/bot@1", "bo/bot@1"}
    assert [each.active for each in cluster.store.run_query_sync(versions.list_versions, GAME, "ann")] == [
        False,
        True,
    ]
    await cluster.apply_action(
        competitions.extend_deadline, Extension(closes_at=to_datetime(CLOSES_AT + 60), reason="outage")
    )
    assert cluster.list_active_bots() == {f"{owner}/bot@2" for owner in ROSTER}


async def test_a_stored_bundle_is_read_back_unchanged(cluster):
    bundles = [
        submissions.StoredBundle(str(size), secrets.token_bytes(size), EntryPoint(argv=("./bot", "-v")))
        for size in (0, 100_000, 1)
    ]
    for bundle in bundles:
        await cluster.store.commit_change(
            submissions.create_submission, KeyOwner(1, "ann"), GAME, "a", bundle, cluster.clock()
        )
    assert [
        await cluster.store.run_query(submissions.load_bundle, each.digest) for each in bundles
    ] == bundles


async def test_with_uploads_only_no_remote_bot_enters_or_reaches_the_final(cluster):
    await cluster.accept_upload(await cluster.upload_bot("ann"))
    for owner in "ann", "bo":
        cluster.clock.advance_time(1)
        await cluster.connect_bot(f"{owner}/remote@1")
    cluster.clock.now = OPENS_AT
    await cluster.save_competition(uploads_only=True)
    with pytest.raises(InvalidInputError, match="takes only uploaded bots"):
        await cluster.connect_bot("cy/remote@1")
    await cluster.connect_bot("outsider/remote@1")
    cluster.clock.now = CLOSES_AT
    assert await cluster.list_finalists() == [("ann/bot@1", "uploaded")]


@pytest.mark.parametrize("digest", ["second", "new"])
async def test_the_last_action_before_the_deadline_wins_whenever_validation_finishes(cluster, digest):
    await cluster.save_competition()
    cluster.clock.now = OPENS_AT
    for owner in "ann", "bo":
        for content in "first", "second":
            await cluster.accept_upload(await cluster.upload_bot(owner, content))
    await cluster.store.commit_change(versions.activate_version, GAME, "bo", "bo/bot@1")
    pending_ids = [await cluster.upload_bot(owner, digest) for owner in ("bo", "cy", "ann")]
    await cluster.store.commit_change(versions.activate_version, GAME, "ann", "ann/bot@1")
    cluster.clock.advance_time(1)
    await cluster.connect_bot("cy/remote@1")
    cluster.clock.now = CLOSES_AT
    for submission_id in pending_ids:
        await cluster.accept_upload(submission_id)
    expected = ["ann/bot@1", "bo/bot@3" if digest == "new" else "bo/bot@2", "cy/remote@1"]
    assert [name for name, _ in await cluster.list_finalists()] == expected


async def test_an_upload_that_arrived_in_time_counts_however_long_it_waits_to_be_stored(cluster):
    class BlockingFile:
        def read(self):
            assert can_read.wait(TIMEOUT_SECONDS)
            return b"def bot(view): ..."

    can_read, service = threading.Event(), submission_service.SubmissionService(cluster.store, "node", None)
    for each in cluster.services:
        each.has_unstored_upload = service.has_unstored_upload
    details = NewSubmission(game=GAME, name="bot", filename="bot.py")
    await cluster.save_competition()
    uploads = []
    for owner, cluster.clock.now in ("ann", CLOSES_AT - 2), ("bo", CLOSES_AT - 1), ("cy", CLOSES_AT):
        uploads.append(asyncio.create_task(service.submit_bot(KeyOwner(1, owner), details, BlockingFile())))
        await asyncio.sleep(0)
    assert await cluster.get_phase() == "closed"
    can_read.set()
    *stored, rejection = await asyncio.gather(*uploads, return_exceptions=True)
    assert "closed at" in str(rejection)
    for submission in stored:
        await cluster.accept_upload(submission.id)
    assert await cluster.list_finalists() == [("ann/bot@1", "uploaded"), ("bo/bot@1", "uploaded")]


async def test_a_disqualification_blocks_roster_removal_and_invalidates_retired_standings(cluster):
    async def apply_and_check(change):
        fields = dict.fromkeys(Standing.model_fields, 0) | dict.fromkeys(
            ["house", "active", "provisional"], False
        )
        fields |= dict.fromkeys(["rating", "effect", "welfare"])
        fields |= {"bot": "ann/bot@1", "owner": "ann", "tied_with": [], "tied_ranks": []}
        row = Standing.model_validate(fields)
        await cluster.store.commit_change(retired_standings.save_rows, GAME, {row.bot: row})
        await cluster.apply_action(change, TeamAction(team="bo", reason="review"))
        assert cluster.store.run_query_sync(retired_standings.load_rows, GAME) == {}

    await cluster.save_competition()
    await apply_and_check(competitions.disqualify_team)
    with pytest.raises(InvalidInputError, match="roster: Bo is disqualified"):
        await cluster.save_competition(roster={"ann": "Ann"})
    await apply_and_check(competitions.reinstate_team)
    assert (await cluster.save_competition(roster={"ann": "Ann"})).competition.team_count == 1


async def test_owners_outside_the_roster_change_no_teams_standing(cluster):
    rng, fixtures = Random(1), count()

    async def store_matches(lineups):
        completed = []
        for names in lineups:
            results = {"game": GAME, "turns": 1, "ending": "shift_limit", "fallbacks": [0] * 3}
            results["scores"] = [rng.randrange(50) for _ in names]
            entry = RatedEntry(
                GAME, next(fixtures), tuple(Participant(name, "remote", name) for name in names)
            )
            completed.append(matches.CompletedMatch(entry, GAME, {}, MatchRecord(results, b"[]", [])))
        await cluster.store.commit_change(matches.add_completed, "node", completed)

    await cluster.save_competition()
    cluster.clock.now = OPENS_AT
    team_bots = [await cluster.connect_bot(f"{owner}/bot@1") for owner in ROSTER]
    await store_matches(rng.sample([*team_bots, "steward"], 3) for _ in range(120))
    service, competition = cluster.services[0], await cluster.poll_services()
    expected = service.compute_standings(competition, use_ladder=True)
    assert [row.status for row in expected] == ["ranked"] * 3

    other_bots = [await cluster.connect_bot(f"{owner}/bot@1") for owner in ("x", "y")]
    await store_matches(rng.sample([*other_bots, "steward", team_bots[0]], 3) for _ in range(120))
    assert service.compute_standings(competition, use_ladder=True) == expected
    assert service.compute_standings(competition) == expected
    assert {row.bot for row in StandingsCache(cluster.store).get_standings(GAME)} > set(other_bots)


async def test_the_ladder_seats_teams_apart_from_other_owners(cluster):
    owner_groups = []

    async def open_match(config, entry):
        owner_groups.append({participant.owner for participant in entry.lineup} - {None})

    await cluster.save_competition()
    cluster.clock.now = OPENS_AT
    for owner in *ROSTER, "x", "y":
        await cluster.connect_bot(f"{owner}/bot@1")
    manager = SimpleNamespace(has_free_sandbox=False, open_match=open_match)
    service = ladder.Ladder(cluster.store, manager, StandingsCache(cluster.store), matches_per_minute=60)
    for _ in range(5):
        await service.start_round()
    assert [owners <= {*ROSTER} for owners in owner_groups] == [True, False] * 5
    assert all(owners <= {"x", "y"} for owners in owner_groups[1::2])


async def test_a_competition_with_no_bot_finishes_and_frees_its_game(cluster):
    await cluster.save_competition()
    cluster.clock.now = CLOSES_AT
    assert await cluster.get_phase() == "finished"
    with pytest.raises(InvalidInputError, match="is in the past"):
        await cluster.save_competition("next")
    saved = await cluster.save_competition(
        "next", {"ann": "Ann", "di": "Di"}, closes_at=to_datetime(CLOSES_AT + 60)
    )
    assert ([key.owner for key in saved.keys], saved.existing_owners) == (["di"], ["ann"])
