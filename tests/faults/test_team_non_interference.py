"""Nothing private of one team reaches another: no bundle, output, fault, note, session or transcript."""

import contextlib
import hashlib
import json
import re
import sqlite3
import zlib
from itertools import count

import pytest

from cogmatch.server.sandbox.bundle import create_bundle
from tests.arena import ADMIN_TOKEN, Arena
from tests.faults.crawling import crawl_pages, list_api_paths, mask_transcript, sign_in
from tests.model_server import ModelServer, TextReply
from tests.support import require_program, run_cogmatch
from tests.uploads import GAME, Owner, start_tournament

pytestmark = pytest.mark.long

SECRET_KINDS = "code", "file", "output", "note", "cause", "rejection", "reason"
VICTIM_BOT = """# canary-code
import pathlib
print("canary-" + "output")
pathlib.Path("/tmp/canary-" + "output").touch()
def bot(view, turn):
    assert (turn.number, turn.setup["turns"]) != (2, 3), "canary-" + "cause"
    return {"job": "operate", "notes": "canary-" + "note"}
"""
RIVAL_BOT = """import glob, os
def bot(view, turn):
    print(view, turn.setup, os.environ, glob.glob("/tmp/*"), glob.glob("/bot/*"))
    print([open(path).read() for path in glob.glob("/proc/[0-9]*/cmdline")])
    return {"job": "operate"}
"""
"""Prints what it receives and what its own sandbox shows."""


def build_victim_archive(weights):
    return create_bundle({"bot.py": VICTIM_BOT.encode(), "weights.txt": weights}).build_archive()


def replace_victim_secrets(database_path):
    """Give each private value of the victim another content and length."""
    with contextlib.closing(sqlite3.connect(database_path, autocommit=True)) as database:
        database.create_function("swap", 1, lambda text: text.replace("canary-", "another-secret-"))
        database.create_function(
            "swap_compressed",
            1,
            lambda data: zlib.compress(zlib.decompress(data).replace(b"canary-", b"another-secret-")),
        )
        (old,) = database.execute("SELECT digest FROM submissions WHERE bot = 'victim/bot@1'").fetchone()
        new, archive = hashlib.sha256(b"other").hexdigest(), build_victim_archive(b"another-secret-file")
        for statement, *parameters in (
            (
                "UPDATE bundles SET digest = ?, archive = ?, size = ? WHERE digest = ?",
                new,
                archive,
                len(archive),
                old,
            ),
            ("UPDATE bots SET digest = ? WHERE id = 'victim/bot@1'", f"bundle:{new}"),
            ("UPDATE submissions SET digest = ? WHERE digest = ?", new, old),
            ("UPDATE submissions SET cause = swap(cause) WHERE cause IS NOT NULL",),
            ("UPDATE submissions SET output = swap(output)",),
            ("UPDATE outputs SET output = swap_compressed(output), faults = swap(faults)",),
            ("UPDATE faults SET cause = swap(cause)",),
            ("UPDATE matches SET turns = swap_compressed(turns)",),
            ("UPDATE actions SET reason = swap(reason) WHERE reason IS NOT NULL",),
        ):
            assert database.execute(statement, parameters).rowcount, statement


@require_program("bwrap")
def test_a_teams_secrets_change_no_response_to_another_team(tmp_path):
    """Canaries find a secret that was stored elsewhere, and the comparison finds one that is only implied."""

    def fetch_responses(credential):
        headers = credential | {"X-Forwarded-For": f"10.0.0.{next(client_numbers)}"}
        return mask_transcript(crawl_pages(arena, [*paths, "/team", "/admin", "/"], headers), arena, [])

    def fetch_outsider_responses():
        return list(map(fetch_responses, [rival_session, {"Authorization": f"Bearer {rival.key}"}, {}]))

    client_numbers = count(1)
    with Arena(tmp_path, "--uploads", "--ladder-rate", 0) as arena:
        victim, rival = Owner(arena, "victim"), Owner(arena, "rival")
        rules = {
            "game": GAME,
            "closes_at": "2040-01-01T12:00:00Z",
            "final_matches": 3,
            "config": {"shifts": 3},
        }
        arena.post("/competitions", name="Cup", roster=["Victim", "Rival", "Third"], **rules)
        arena.post("/competitions/cup/disqualify", team="Third", reason="canary-reason")
        accepted = victim.submit(build_victim_archive(b"canary-file"), filename="bot.zip")
        rejected = victim.submit("raise RuntimeError('canary-rejection')")
        assert rival.submit(RIVAL_BOT)["status"] == accepted["status"] == "accepted"
        tournament_id = start_tournament(arena, "victim/bot", "rival/bot", matches=1, config={"shifts": 3})
        arena.wait_for_standings(tournament_id)
        for challenger, opponent in (rival, victim), (victim, rival):
            challenger.play_challenge(opponent.name)
        victim_session, rival_session = sign_in(arena, victim.key), sign_in(arena, rival.key)

        match_ids, bots = (
            [match["id"] for match in arena.get_all_pages("/matches")],
            ["victim/bot@1", "victim/bot"],
        )
        values = {"submission": "123", "competition": ["cup"], "tournament": [tournament_id], "game": [GAME]}
        paths = [*list_api_paths(arena, match=match_ids, bot=bots, **values), "/team?bot=victim/bot@1"]
        paths += [f"/api/{route}?owner=victim" for route in ("submissions", "outputs", "challenges")]
        paths += ["/api/outputs?bot=victim/bot@1", f"/api/versions?game={GAME}"]
        for match_id in match_ids:
            paths += [f"/matches/{match_id}/replay.json", f"/api/outputs?match={match_id}"]
            paths += [f"/api/reports/{match_id}?owner=victim"]
            paths += [f"/team/report?match={match_id}&slot={slot}" for slot in range(3)]

        # The crawl reaches every secret, given the credential that may read it.
        admin_text = "".join(crawl_pages(arena, paths, {"Authorization": f"Bearer {ADMIN_TOKEN}"}).values())
        assert set(re.findall(r"canary-(\w+)", admin_text)) == set(SECRET_KINDS)
        before = fetch_outsider_responses()
        assert "'/bot/bot.py'" in before[0]["/api/outputs"] and "rival/bot@1" in before[0]["/team"]
        secrets = ["canary-", accepted["digest"], rejected["digest"], victim.key, *victim_session.values()]
        leaks = [(path, each) for seen in before for path in seen for each in secrets if each in seen[path]]
        assert not leaks

        selection = {"json": {"game": GAME, "bot": "victim/bot@1"}}
        mixed_session = rival_session | {"Cookie": victim_session["Cookie"]}
        for headers, status in (rival_session, 404), (mixed_session, 403):
            assert (
                arena.anonymous.put("/api/versions/active", headers=headers, **selection).status_code
                == status
            )
        assert arena.anonymous.delete("/api/session", headers=victim_session).status_code == 204
        arena.kill_and_verify_server()
        replace_victim_secrets(tmp_path / "data/arena.db")
        arena.start_server()
        assert "another-secret-note" in json.dumps(victim.get(f"/reports/{match_ids[0]}"))
        for old, new in zip(before, fetch_outsider_responses()):
            assert {path: (old[path], new.get(path)) for path in old if old[path] != new.get(path)} == {}


def test_a_seats_reasoning_changes_no_other_seats_prompt_or_transcript(tmp_path):
    def play_match(directory, secret):
        """Return slot 0's requests and transcript and the replay, then slot 2's transcript."""
        directory.mkdir()
        (directory / "config.json").write_text('{"shifts": 3, "seed": 1}')

        def is_first_slot(call):
            return json.loads(call.messages[0])["slot"] == 0

        def build_reply(call):
            text = "own" if is_first_slot(call) else secret
            if text != "own" and len(call.messages) == 1:  # Its retries are private too.
                return TextReply(f"no order, {text}", reasoning=text)
            return TextReply(json.dumps({"job": "operate", "notes": text}), reasoning=text)

        with ModelServer(build_reply) as server:
            env = server.build_environment() | {"COGMATCH_LLM_TRANSCRIPTS": "out"}
            options = "--config", "config.json", "--replay", "match.json"
            run_cogmatch("play", GAME, "llm", "steward", "llm", *options, cwd=directory, env=env)
        replay, first, other = (
            re.sub(r'"(seconds|latency_ms)":[\d.e-]+', "", next(directory.glob(pattern)).read_text())
            for pattern in ("match.json", "out/*slot0*", "out/*slot2*")
        )
        return [call.body for call in server.calls if is_first_slot(call)], first, replay, other

    *first_visible, first_private = play_match(tmp_path / "first", "canary")
    *second_visible, second_private = play_match(tmp_path / "second", "another-secret")
    assert "canary" in first_private and "another-secret" in second_private
    assert len(first_visible[0]) == 3 and first_visible == second_visible
