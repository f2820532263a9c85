"""Uploaded bots in a real arena: submission, validation, versions, the ladder, tournaments and output."""

import io
import json
import os
import shlex
import shutil
import subprocess
import zipfile

import psutil
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.arena import Arena, Postgres
from tests.support import require_program, run_cogmatch, wait_until, wait_until_gone
from tests.uploads import GAME, OPERATOR, Owner, start_tournament

pytestmark = require_program("bwrap")

SLOW_OPERATOR = 'import time\ndef bot(view):\n    time.sleep(0.1)\n    return {"job": "operate"}\n'


@pytest.fixture(scope="module")
def arena(tmp_path_factory):
    """It has no ladder, so each test decides which matches are played."""
    args = "--uploads", "--ladder-rate", 0, "--bot-memory", 128, "--submissions-per-hour", 12
    with Arena(tmp_path_factory.mktemp("arena"), *args) as arena:
        yield arena


def list_sandboxed_processes(arena):
    return psutil.Process(arena.process.pid).children(recursive=True)


def test_the_join_page_shows_how_to_upload(arena):
    assert "cogmatch submit mybot.py" in arena.anonymous.get("/join").text


def test_submit_accepts_a_directory_and_rejects_a_broken_bot_with_its_output(arena, tmp_path):
    owner = Owner(arena, "cli")
    (tmp_path / "My Bot").mkdir()
    (tmp_path / "My Bot/brain.py").write_text(
        "import numpy\nprint('loaded', numpy.ones(2).sum())\n" + OPERATOR
    )
    (tmp_path / "My Bot/bot.py").write_text("from brain import bot\n")
    accepted = owner.run("submit", "My Bot", "--game", "Factory Commons", cwd=tmp_path)
    assert accepted.stdout == "Accepted: cli/my-bot@1 is on the factory-commons ladder.\n"
    assert "loaded 2.0" in accepted.stderr

    (tmp_path / "broken.py").write_text("def bot(view):\n    print('\\x1b[2Jthinking')\n    return 1 / 0\n")
    rejected = owner.run(
        "submit", "broken.py", "--game", GAME, "--name", "my-bot", cwd=tmp_path, status=1
    ).stderr
    assert "thinking" in rejected
    assert "submit their directory" in rejected
    assert "\x1b" not in rejected
    assert "error: rejected, so your active version is unchanged: turn 1: Traceback" in rejected
    assert rejected.endswith("ZeroDivisionError: division by zero\n")
    assert owner.run("versions", "--game", GAME, cwd=tmp_path).stdout == "cli/my-bot@1\tuploaded\tactive\n"

    owner.key = "cog_unknown"
    assert "does not know this key" in owner.run("versions", "--game", GAME, cwd=tmp_path, status=1).stderr


@require_program("node")
@require_program("rustc")
def test_the_starters_play_alike_as_uploads(arena, tmp_path):
    owner = Owner(arena, "starters")
    for name in "a.py", "b.js", "c.rs":
        steps = run_cogmatch("new", GAME, name, cwd=tmp_path).stdout
    subprocess.run(shlex.split(steps.splitlines()[1]), cwd=tmp_path, check=True)
    with zipfile.ZipFile(tmp_path / "c.zip", "w") as archive:  # This loses the execute bit.
        archive.writestr("release\\c", (tmp_path / "c").read_bytes())
    owner.run("submit", "c.zip", "--game", GAME, "--command", "./c", cwd=tmp_path)
    for name in "a.py", "b.js":
        assert (
            owner.submit((tmp_path / name).read_bytes(), filename=name, name=name[0])["status"] == "accepted"
        )
    tournaments = [start_tournament(arena, f"starters/{name}", "stripper") for name in "abc"]
    rows = [arena.wait_for_standings(each)[f"starters/{name}"] for each, name in zip(tournaments, "abc")]
    assert [row["fallback_rate"] for row in rows] == [0, 0, 0]
    assert rows[0]["rating"] == rows[1]["rating"] == rows[2]["rating"] is not None


@pytest.mark.parametrize(
    ("owner_name", "source", "params", "cause"),
    [
        ("syntax", "def bot(:\n", {}, "SyntaxError"),
        ("order", "bot = lambda view: {'job': 'dance'}", {}, "turn 1: its order was rejected"),
        ("exit", "import os\nbot = lambda view: os._exit(7)", {}, "exited with status 7"),
        ("command", "", {"command": "no-such-program"}, "exited with status 127"),
        ("memory", "import time\nx = b'x' * (200 << 20)\ntime.sleep(20)", {}, "the memory limit of 128 MiB"),
        ("output", "import time\nprint('\\0' * (9 << 20))\ntime.sleep(20)", {}, "the output limit of 8 MiB"),
    ],
)
def test_a_rejection_names_its_cause(arena, owner_name, source, params, cause):
    owner = Owner(arena, owner_name)
    submission = owner.submit(source, **params)
    assert (submission["status"], submission["bot"]) == ("rejected", None)
    assert cause in submission["cause"]
    assert len(submission["output"]) < 300_000
    assert arena.get(f"/matches/{submission['match']}")["status"] == "finished"
    assert owner.list_active() == []


async def test_the_newest_version_is_active_unless_its_owner_selects_another(arena):
    owner, rival = Owner(arena, "versions"), Owner(arena, "versions-rival")
    pending = [owner.upload(source).json()["id"] for source in (SLOW_OPERATOR, OPERATOR)]
    assert [owner.wait_for_validation(each)["bot"] for each in pending] == [
        "versions/bot@1",
        "versions/bot@2",
    ]
    assert owner.list_active() == ["versions/bot@2"]

    selection = {"game": GAME, "bot": "versions/bot@1"}
    assert rival.request("PUT", "/versions/active", json=selection).status_code == 404
    assert owner.request("PUT", "/versions/active", json=selection | {"bot": "bot@2"}).json()["active"]
    assert owner.request("PUT", "/versions/active", json=selection).json()["active"]
    assert owner.list_active() == ["versions/bot@1"]
    assert owner.submit(OPERATOR)["bot"] == "versions/bot@2"  # The same content keeps its version.
    assert owner.submit(OPERATOR + "\n")["bot"] == "versions/bot@3"
    assert owner.list_active() == ["versions/bot@3"]

    digest = owner.get(f"/submissions/{pending[0]}")["digest"]
    async with arena.connect_lobby(owner.key, digest=digest) as lobby:
        remote_id = json.loads(await lobby.recv())["bot"]
    assert remote_id.startswith("versions/bot@1-")
    assert owner.list_active() == [remote_id]


def test_only_the_owner_and_the_admin_read_output_and_code(arena, tmp_path):
    first, second = Owner(arena, "first"), Owner(arena, "second")
    submission = first.submit("print('first-secret')\n" + OPERATOR)
    second.submit("print('second-secret')\n" + OPERATOR)
    tournament = start_tournament(arena, "first/bot", "second/bot@1", "steward", matches=1)
    arena.wait_for_standings(tournament)
    [match] = arena.get("/matches", tournament=tournament)["items"]

    assert [seat["output"] for seat in first.get("/outputs", match=match["id"])["items"]] == [
        "first-secret\n"
    ]
    assert len(arena.get("/outputs", match=match["id"])["items"]) == 2
    assert second.run("output", match["id"], cwd=tmp_path).stdout == "second-secret\n"
    bundle_path = f"/submissions/{submission['id']}/bundle.zip"
    assert b"first-secret" in zipfile.ZipFile(io.BytesIO(first.request("GET", bundle_path).content)).read(
        "bot.py"
    )
    for path in (
        *("/outputs", "/outputs?owner=first", "/outputs?bot=first/bot@1", "/submissions?owner=first"),
        *("/submissions", f"/submissions/{submission['id']}", bundle_path, f"/matches/{match['id']}"),
        f"/tournaments/{tournament}/bots/first/bot",
    ):
        for response in second.request("GET", path), arena.anonymous.get(f"/api{path}"):
            assert "first-secret" not in response.text
            assert response.headers["content-type"] == "application/json"
    assert (
        "first-secret"
        not in arena.anonymous.get(f"/matches/{match['id']}/replay.json").raise_for_status().text
    )
    assert "first-secret" not in arena.process.output


RELAY_PROBE = r"""
import json, os, socket, urllib.parse
from websockets.sync.client import connect
url = urllib.parse.urlsplit(os.environ["COWORLD_PLAYER_WS_URL"])
health_request = "GET /healthz HTTP/1.1\r\nhost: x\r\n\r\n"
for request in health_request, f"GET {url.path}?{url.query} HTTP/1.1\r\n\r\n" + health_request:
    with socket.create_connection((url.hostname, url.port)) as connection:
        connection.sendall(request.encode())
        print(connection.makefile().read().count("200 OK"), end=" ")
with connect(url.geturl() + "&frames=0&slot=1", subprotocols=["cogmatch.v1"]) as seat:
    for message in map(json.loads, seat):
        if message["type"] == "welcome":
            print(message["slot"] == int(urllib.parse.parse_qs(url.query)["slot"][0]))
        elif message["type"] == "turn":
            assert "frames" not in message
            seat.send(json.dumps({"type": "order", "turn": message["turn"], "order": {"job": "eat"}}))
"""


def test_a_command_bot_reaches_its_seat_and_no_other_route(arena):
    owner = Owner(arena, "relay")
    assert owner.submit(RELAY_PROBE, command="python bot.py")["output"] == "0 0 True\n"
    arena.wait_for_standings(start_tournament(arena, "relay/bot", "steward", matches=1))
    assert [seat["output"] for seat in wait_until(lambda: owner.get("/outputs")["items"])] == ["0 0 True\n"]


SAYS_ITS_QUERY = """
import json, os
from websockets.sync.client import connect
url = os.environ["COWORLD_PLAYER_WS_URL"]
with connect(url, subprotocols=["cogmatch.v1"]) as seat:
    for message in map(json.loads, seat):
        if message["type"] == "turn":
            order = {"job": "eat", "say": url.partition("?")[2]}
            seat.send(json.dumps({"type": "order", "turn": message["turn"], "order": order}))
"""


def test_an_upload_cannot_pass_its_seat_to_its_owner(arena):
    """Spectators see `say` during the match, so the URL that a sandbox knows must be useless outside it."""
    Owner(arena, "puppet").submit(SAYS_ITS_QUERY, command="python bot.py")
    tournament = start_tournament(arena, "puppet/bot", matches=1, config={"shifts": 1})
    arena.wait_for_standings(tournament)
    [match] = arena.get("/matches", tournament=tournament)["items"]
    slot = match["results"]["names"].index("puppet/bot")
    replay = arena.anonymous.get(f"/matches/{match['id']}/replay.json").json()
    query = replay["turns"][0]["orders"][slot]["order"]["say"]
    assert query.startswith(f"slot={slot}&token=")
    with pytest.raises(InvalidStatus, match="401"):
        connect(f"ws://127.0.0.1:{arena.port}/matches/{match['id']}/player?{query}", proxy=None).close()


def test_a_bot_that_exceeds_a_limit_loses_only_its_own_turns(arena):
    hog, busy, steady = (Owner(arena, name) for name in ("hog", "busy", "steady"))
    # Validation uses the default rules, so these misbehave only in this tournament's short game.
    template = (
        "import os, time\ndef bot(view, turn):\n    if turn.setup['turns'] == 5 and turn.number == 2:\n{}\n"
    )
    template += "    return {{'job': 'operate'}}\n"
    hog.submit(template.format("        data = b'x' * (200 << 20); time.sleep(20)"))
    spin = (
        "        for _ in range(40):\n            if not os.fork():\n                end = time.time() + 20\n"
    )
    busy.submit(
        template.format(spin + "                while time.time() < end: pass\n                os._exit(0)")
    )
    work = "        pass\n    end = time.process_time() + 0.2 * (turn.setup['turns'] == 5)\n"
    steady.submit(template.format(work + "    while time.process_time() < end: pass"))
    config = {"shifts": 5, "order_timeout_seconds": 3}
    tournament = start_tournament(arena, "hog/bot", "busy/bot", "steady/bot", matches=1, config=config)
    assert arena.wait_for_standings(tournament)["steady/bot"]["fallback_rate"] == 0
    [seat] = wait_until(lambda: hog.get("/outputs")["items"])
    assert seat["faults"] == [
        {"turn": 2, "kind": "died", "cause": "its process exceeded the memory limit of 128 MiB"}
    ]
    assert list_sandboxed_processes(arena) == []


def test_bad_uploads_and_too_many_are_rejected(arena):
    owner = Owner(arena, "limits")
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as opened:
        opened.writestr("../canary.py", "")
    for response, status, cause in [
        (owner.upload(archive.getvalue(), "a.zip"), 422, "'../canary.py' has '..'"),
        (owner.upload(OPERATOR, game="chess"), 422, "unknown game 'chess'"),
        (owner.upload(OPERATOR, name="a/b"), 422, "name"),
        (owner.upload(bytes((32 << 20) + 1)), 413, "32 MiB"),
        (arena.anonymous.post("/api/submissions", params={"game": GAME}), 401, "key is required"),
    ]:
        assert (response.status_code, cause in response.json()["detail"]) == (status, True), response.text
    # The three uploads whose bodies were read count towards the limit.
    last_id = [owner.upload("raise SystemExit").raise_for_status().json()["id"] for _ in range(9)][-1]
    rejected = owner.upload(OPERATOR)
    assert (rejected.status_code, int(rejected.headers["retry-after"]) > 3000) == (429, True)
    assert "12 submissions per hour" in rejected.text
    owner.wait_for_validation(last_id)


def test_uploads_play_the_ladder_beside_a_remote_bot_and_survive_a_kill(tmp_path):
    with Arena(tmp_path, "--uploads", "--ladder-rate", 120) as arena:
        owner = Owner(arena, "offline")
        submission_id = owner.upload(SLOW_OPERATOR).json()["id"]
        processes = wait_until(lambda: list_sandboxed_processes(arena))
        arena.kill_server()
        wait_until_gone(processes)
        arena.start_server()
        assert owner.wait_for_validation(submission_id)["bot"] == "offline/bot@1"
        arena.start_bot("online", "steward", "--name", "remote")

        def find_shared_match():
            results = [match["results"] for match in arena.get("/matches", status="finished")["items"]]
            return next(
                (each for each in results if {"offline/bot@1", "online/remote@1"} <= {*each["names"]}), None
            )

        assert wait_until(find_shared_match)["fallbacks"] == [0, 0, 0]


@pytest.mark.slow
def test_another_node_finishes_a_killed_nodes_tournament(tmp_path):
    args = "--uploads", "--ladder-rate", 0, "--failover-seconds", 2, "--max-sandboxes", 2
    with Postgres() as postgres, Arena(tmp_path, *args, "--database", postgres.url) as first:
        Owner(first, "team").submit(SLOW_OPERATOR)
        tournament = start_tournament(first, "team/bot", "steward", matches=6, config={"shifts": 5})
        wait_until(
            lambda: first.get(f"/tournaments/{tournament}")["played"] and list_sandboxed_processes(first)
        )
        first.kill_server()
        with Arena(tmp_path, *args, "--database", postgres.url) as second:
            row = second.wait_for_standings(tournament)["team/bot"]
            assert second.get(f"/tournaments/{tournament}")["played"] == 6
            assert (row["played"] >= 3, row["fallback_rate"]) == (True, 0)


@pytest.mark.slow
def test_a_failing_sandbox_is_never_charged_to_a_bot(tmp_path, monkeypatch):
    fault_flag = tmp_path / "fail"
    fail_if_flagged = f"[ -e {fault_flag} ] && echo injected >&2 && exit 1"
    (tmp_path / "bwrap").write_text(f'#!/bin/sh\n{fail_if_flagged}\nexec {shutil.which("bwrap")} "$@"\n')
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    with Arena(tmp_path, "--uploads", "--ladder-rate", 0) as arena:
        owner = Owner(arena, "team")
        owner.submit(OPERATOR)
        fault_flag.touch()
        submission_id = owner.upload(SLOW_OPERATOR).json()["id"]
        tournament = start_tournament(arena, "team/bot", "steward", matches=1)
        arena.process.wait_for("A validation match failed")
        arena.process.wait_for("Uploaded bots could not be run.*injected")
        fault_flag.unlink()
        assert owner.wait_for_validation(submission_id)["status"] == "accepted"
        assert arena.wait_for_standings(tournament)["team/bot"]["fallback_rate"] == 0
        wait_until(lambda: "cogmatch_sandboxes 0.0" in arena.api.get("/metrics").text)


@pytest.mark.slow
def test_an_arena_without_uploads_or_without_a_sandbox_says_so(tmp_path):
    args = "serve", "--uploads", "--port", 0
    failed = run_cogmatch(*args, cwd=tmp_path, env={"PATH": str(tmp_path)}, status=1)
    assert "the sandbox cannot run: `bwrap` is not on the PATH" in failed.stderr
    with Arena(tmp_path, env={"PATH": str(tmp_path)}) as arena:
        rejected = Owner(arena, "team").upload(OPERATOR)
        assert (rejected.status_code, "--uploads" in rejected.text) == (403, True)


@pytest.mark.long
def test_memory_descriptors_and_processes_stay_flat_over_5000_matches(tmp_path):
    """The bots leave a daemon behind, crash, or use the relay."""
    daemon = "import subprocess\nsubprocess.Popen(['sleep', '60'], start_new_session=True)\n" + OPERATOR
    crasher = (
        "import os\nbot = lambda view, turn: os._exit(3) if turn.setup['turns'] == 5 else {'job': 'eat'}"
    )
    match_count, samples = int(os.environ.get("COGMATCH_SOAK_MATCHES", 5000)), []
    with Arena(tmp_path, "--uploads", "--ladder-rate", 0) as arena:
        run_cogmatch("new", GAME, "bot.js", cwd=tmp_path)
        Owner(arena, "node").submit((tmp_path / "bot.js").read_bytes(), filename="bot.js")
        Owner(arena, "daemon").submit(daemon)
        Owner(arena, "crasher").submit(crasher)
        node = psutil.Process(arena.process.pid)
        for _ in range(10):
            entrants = "node/bot", "daemon/bot", "crasher/bot", "steward", "stripper", "freerider"
            tournament = start_tournament(arena, *entrants, matches=match_count // 10, config={"shifts": 5})
            for played in range(0, match_count // 10, 20):
                wait_until(lambda: arena.get(f"/tournaments/{tournament}")["played"] > played)  # noqa: B023
            rows = arena.wait_for_standings(tournament)
            assert rows["node/bot"]["fallback_rate"] == rows["daemon/bot"]["fallback_rate"] == 0
            wait_until(lambda: not node.children(recursive=True))
            samples.append((node.memory_info().rss >> 20, node.num_fds(), node.num_threads()))
    print("MiB, descriptors and threads after each tenth:", samples)
    for values, tolerance in zip(zip(*samples), (20, 10, 10)):
        assert values[-1] <= max(values[:3]) + tolerance, samples
