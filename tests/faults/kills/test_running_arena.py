"""An arena is killed at random moments of successive competitions. `-s` prints the progress."""

import asyncio
import contextlib
import io
import itertools
import random
import sqlite3
import threading
import time
import zipfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import httpx
import pytest

from cogmatch.engine import GAMES
from tests.arena import Arena
from tests.faults.kills.seats import WORKLOADS, play_matches, verify_match
from tests.faults.matches import build_short_config, fetch_verified_replay, verify_tournament_records
from tests.support import TIMEOUT_SECONDS, require_program, wait_until
from tests.uploads import GAME

TEAMS = ["otters", "herons"]
WEIGHTS_BYTES = 256 * 1024


def build_bot_source(marker):
    return f'def bot(view):\n    return {{"job": "operate", "say": "{marker}"}}\n'


class CompetitionRun:
    """Records what the arena acknowledges, and counts the kills by the state in which each left it."""

    def __init__(self, arena, stage_kill_count, final_match_count):
        self.arena, self.rng = arena, random.Random(7)
        self.stage_kill_count, self.final_match_count = stage_kill_count, final_match_count
        self.kill_counts, self.verified_counts = Counter(), Counter()
        self.keys, self.markers, self.competition = {}, itertools.count(), None
        self.acknowledged = {}
        """By submission id: the response, and the marker in that bot's orders."""
        self.is_uploading, self.upload_started = False, threading.Event()
        self.start_seconds = self.upload_seconds = 0.5
        """The latest durations, which scale the random delays to this machine."""

    def query_database(self, query, *parameters):
        """Read-only, so that the recovery after a kill is left to the arena."""
        url = f"file:{self.arena.directory}/data/arena.db?mode=ro"
        with contextlib.closing(sqlite3.connect(url, uri=True)) as database:
            return database.execute(query, parameters).fetchall()

    def get_state(self, killed_at):
        query = "SELECT status FROM tournaments WHERE id = (SELECT final FROM competitions WHERE id = ?)"
        if final_rows := self.query_database(query, self.competition["id"]):
            return "in a final" if final_rows == [("running",)] else "other"
        if killed_at >= self.closes_at:
            return "at a deadline"
        has_pending = self.query_database("SELECT id FROM submissions WHERE status = 'pending'")
        return "in a validation" if has_pending else "other"

    def kill_after(self, seconds):
        """Every tenth restart is killed too, perhaps while it resumes matches."""
        time.sleep(max(0, seconds))
        killed_at, was_uploading = time.time(), self.is_uploading
        self.arena.kill_and_verify_server()
        state = self.get_state(killed_at)
        self.kill_counts["in an upload" if was_uploading and state != "at a deadline" else state] += 1
        if self.kill_counts.total() % 10 == 3:
            self.arena.spawn_process()
            time.sleep(self.start_seconds * self.rng.uniform(0.3, 1))
            self.arena.kill_and_verify_server()
            self.kill_counts["at start-up"] += 1
        started_at = time.monotonic()
        self.arena.start_server()
        self.start_seconds = time.monotonic() - started_at

    def save_competition(self, name, closes_in_seconds):
        self.closes_at = time.time() + closes_in_seconds
        body = {
            "name": name,
            "game": GAME,
            "roster": TEAMS,
            "closes_at": datetime.fromtimestamp(self.closes_at, UTC).isoformat(),
            "final_matches": self.final_match_count,
            "config": build_short_config(GAME, 3),
        }
        response = self.arena.api.post("/api/competitions", json=body)
        if response.status_code == 422 and time.time() >= self.closes_at:  # The request was too slow.
            return self.save_competition(name, 2 * closes_in_seconds)
        saved = response.raise_for_status().json()
        self.competition = saved["competition"]
        self.keys |= {key["owner"]: key["key"] for key in saved["keys"]}
        return None

    def upload_bot(self, team):
        """Upload new content, and return False if the arena was killed or the deadline had passed."""
        marker, buffer = f"{team}-{next(self.markers)}", io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.writestr("bot.py", build_bot_source(marker))
            archive.writestr("weights.bin", random.Random(marker).randbytes(WEIGHTS_BYTES))
        headers = {"Authorization": f"Bearer {self.keys[team]}"}
        self.is_uploading, started_at = True, time.monotonic()
        self.upload_started.set()
        try:
            response = self.arena.anonymous.post(
                "/api/submissions", params={"game": GAME}, content=buffer.getvalue(), headers=headers
            )
        except httpx.TransportError:
            return False
        finally:
            self.is_uploading = False
        if response.status_code == 422 and time.time() >= self.closes_at:
            return False
        submission = response.raise_for_status().json()
        self.acknowledged[submission["id"]] = submission, marker
        self.upload_seconds = time.monotonic() - started_at
        return True

    def kill_during_upload(self, delay_seconds):
        with ThreadPoolExecutor(1) as executor:
            self.upload_started.clear()
            upload = executor.submit(self.upload_bot, self.rng.choice(TEAMS))
            assert self.upload_started.wait(TIMEOUT_SECONDS)
            self.kill_after(delay_seconds)
            upload.result()

    def play_competition(self, name):
        self.save_competition(name, closes_in_seconds=3600)
        path, team = f"/competitions/{self.competition['id']}", self.rng.choice(TEAMS)
        revoked_key = self.keys[team]
        self.keys[team] = self.arena.post(f"{path}/rotate-key", team=team, reason="test")["key"]
        for team in TEAMS if not self.acknowledged else []:
            assert self.upload_bot(team)
        for _ in range(self.stage_kill_count):
            if self.rng.random() < 0.5:  # The kill then follows an acknowledgement closely.
                assert self.upload_bot(self.rng.choice(TEAMS))
            self.kill_during_upload(self.upload_seconds * self.rng.uniform(0, 1.3))

        assert self.upload_bot(self.rng.choice(TEAMS))  # The freeze waits for its validation.
        self.save_competition(name, closes_in_seconds=2 * self.upload_seconds)
        if self.stage_kill_count > 1:
            self.upload_bot(self.rng.choice(TEAMS))  # It races the deadline.
        for _ in range(self.stage_kill_count):
            self.kill_after(max(0, self.closes_at - time.time()) + self.rng.uniform(0, 0.4))

        final_id = wait_until(lambda: self.arena.get(path)["final"], lambda: self.arena.process.output)
        published = []
        for _ in range(self.stage_kill_count):
            # A kill before the first match starts would test only the start-up.
            started_count = self.count_final_matches(final_id)
            wait_until(
                lambda count=started_count: (
                    self.count_final_matches(final_id) > count or self.arena.get(path)["phase"] == "finished"
                )
            )
            time.sleep(self.rng.uniform(0, 1.5))
            published += self.arena.get_all_pages("/matches", tournament=final_id, status="finished")
            self.kill_after(0)
        wait_until(lambda: self.arena.get(path)["phase"] == "finished", lambda: self.arena.process.output)

        assert self.arena.get(path)["final"] == final_id
        actions = [action["kind"] for action in self.arena.get_all_pages(f"{path}/actions")]
        assert actions == ["freeze", "update", "rotate-key", "create"]
        headers = {"Authorization": f"Bearer {revoked_key}"}
        assert self.arena.anonymous.get("/api/submissions", headers=headers).status_code == 401
        self.verify_final(final_id, self.verify_submissions(), published)

    def count_final_matches(self, final_id):
        return self.query_database("SELECT count(*) FROM matches WHERE pool = ?", final_id)[0][0]

    def verify_submissions(self):
        """Return the marker of each team's last stored bot, by bot id. It may be unacknowledged."""
        stored = {each["id"]: each for each in self.arena.get_all_pages("/submissions")}
        assert {each["status"] for each in stored.values()} == {"accepted"}, stored
        assert len({each["bot"] for each in stored.values()}) == len(stored)
        assert max(each["created_at"] for each in stored.values()) < self.closes_at
        for submission_id, (submission, _) in self.acknowledged.items():
            assert stored[submission_id]["digest"] == submission["digest"]
        self.verified_counts["acknowledged uploads"] = len(self.acknowledged)
        self.verified_counts["stored uploads"] = len(stored)
        last_by_team = {stored[key]["owner"]: stored[key] for key in sorted(stored)}
        return {each["bot"]: self.read_marker(each["id"]) for each in last_by_team.values()}

    def read_marker(self, submission_id):
        """Return the marker in a stored bundle, after checking that the bundle is complete."""
        content = (
            self.arena.api.get(f"/api/submissions/{submission_id}/bundle.zip").raise_for_status().content
        )
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            marker = archive.read("bot.py").decode().split('"')[-2]
            assert archive.read("weights.bin") == random.Random(marker).randbytes(WEIGHTS_BYTES)
        return marker

    def verify_final(self, final_id, markers, published):
        assert set(self.arena.get(f"/tournaments/{final_id}")["entrants"]) == set(markers)
        house_bot = GAMES[GAME].fallback
        stored = verify_tournament_records(self.arena, final_id, self.final_match_count)
        assert [stored[match["id"]] for match in published] == [match["results"] for match in published]
        for match_id, results in stored.items():
            assert (results["reason"], sum(results["fallbacks"])) == ("complete", 0)
            for turn in fetch_verified_replay(self.arena, match_id)["turns"]:
                says = {bot: entry["order"]["say"] for bot, entry in zip(results["names"], turn["orders"])}
                assert {bot for bot in markers if says.get(bot) == markers[bot]} == says.keys() - {house_bot}
            outputs = self.arena.get("/outputs", match=match_id)["items"]
            assert {seat["bot"] for seat in outputs} == set(results["names"]) - {house_bot}
            self.verified_counts["final matches"] += 1

    def play_until_killed(self, kill_count, stopping):
        started_at = time.monotonic()
        for number in itertools.count(1):
            self.play_competition(f"cup-{number}")
            print(
                f"\n{self.kill_counts.total()} SIGKILLs in {time.monotonic() - started_at:.0f} s: "
                f"{dict(self.kill_counts)}; {number} competitions; {dict(self.verified_counts)}",
                flush=True,
            )
            if self.kill_counts.total() >= kill_count or stopping.is_set():
                break
        for submission_id, (_, marker) in self.acknowledged.items():
            assert self.read_marker(submission_id) == marker


@pytest.mark.timeout(4 * 3600)
@require_program("bwrap")
async def test_nothing_acknowledged_is_lost(tmp_path, long):
    seats_by_match, stopping = {}, threading.Event()
    (temporary_directory := tmp_path / "tmp").mkdir()
    options = "--uploads", "--ladder-rate", 0, "--submissions-per-hour", 1000, "--max-sandboxes", 2
    with Arena(tmp_path, *options, env={"TMPDIR": str(temporary_directory)}) as arena:
        run = CompetitionRun(arena, *((6, 8) if long else (1, 2)))
        async with asyncio.timeout(None) as timeout, asyncio.TaskGroup() as group:
            for turn_count, max_delay_seconds in WORKLOADS:
                group.create_task(
                    play_matches(arena, turn_count, max_delay_seconds, seats_by_match, stopping)
                )
            task = asyncio.create_task(asyncio.to_thread(run.play_until_killed, 420 if long else 1, stopping))
            try:
                await asyncio.shield(task)
            finally:  # Otherwise, after a failure, the thread could start an arena that is never stopped.
                stopping.set()
                await asyncio.wait([task])
            timeout.reschedule(asyncio.get_running_loop().time() + TIMEOUT_SECONDS)
        stored = {each["id"]: each for each in arena.get_all_pages("/matches")}
        outcomes = Counter(verify_match(arena, stored[key], seats) for key, seats in seats_by_match.items())
        assert "Traceback" not in arena.process.output
    turn_count = sum(len(seats[0].sent_texts) for seats in seats_by_match.values())
    print(f"{len(seats_by_match)} unrated matches: {dict(outcomes)}; {turn_count} turns checked")
    assert outcomes["resumed"]
    assert not list(temporary_directory.iterdir())
    if long:
        assert min(run.kill_counts[state] for state in ("in an upload", "at a deadline", "in a final")) >= 30
