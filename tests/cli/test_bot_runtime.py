"""What ordinary bots do has the same outcome under every command that starts them."""

import contextlib
import csv
import json
import re
import shutil
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import httpx
import psutil
import pytest

from tests.arena import Arena
from tests.support import (
    ROOT,
    BackgroundCommand,
    require_program,
    run_cogmatch,
    wait_until,
    wait_until_gone,
)

GAME = "factory-commons"
# Any surprise raises, and so costs a turn. `finish` then records the match, after a delay like a slow save's.
TYPICAL_BOT = """
import atexit, json, logging, os, pickle, subprocess, sys, threading, time
from concurrent.futures import ProcessPoolExecutor
import random, tactics

HERE = os.path.dirname(__file__)

class Model:
    job = "eat"

def double(number):
    return 2 * number

class Bot:
    def __init__(self):
        assert sys.argv == [__file__] and sys.path[0] == HERE
        with open("model.pickle", "rb") as file:
            self.model = pickle.load(file)
        with ProcessPoolExecutor(1) as pool:
            assert pool.submit(double, 2).result() == 4
        logging.basicConfig(filename=f"{HERE}/bot.log", level=logging.INFO)
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        self.helper = subprocess.Popen(["sleep", "300"])
        atexit.register(self.save, "exits")
        self.turn_count, self.constructed_at = 0, time.monotonic()

    def act(self, view, turn):
        assert turn.deadline - TURN_SECONDS > self.constructed_at - 0.01, "construction used up the turn"
        assert (tactics.VERSION, random.choice([1])) == ("own", 1)
        self.turn_count += 1
        logging.info("turn %d", turn.number)
        if turn.number == turn.setup["turns"]:
            from cogmatch.clients import Pass
            raise Pass("done")
        return {"job": self.model.job}

    def finish(self, results):
        time.sleep(0.2)
        self.save("finishes")

    def save(self, name):
        with open(f"{HERE}/{name}.jsonl", "a") as file:
            print(json.dumps([self.turn_count, os.getpid(), self.helper.pid]), file=file)

TURN_SECONDS = 35
if __name__ == "__main__":
    with open(f"{HERE}/model.pickle", "wb") as file:
        pickle.dump(Model(), file)
"""
# It plays until its file `hold` exists, and then waits in its first turn until that file is removed.
HELD_BOT = """
import json, os, time
import brain

def bot(view):
    if view["turn"] == 1 and view["slot"] == 2 and os.path.exists("hold"):
        print("holding", flush=True)
        while os.path.exists("hold"): time.sleep(0.01)
    with open(os.path.dirname(__file__) + "/weights.json") as file:
        return {"job": json.load(file)["job"], "say": brain.SAY}
"""
LEARNING_BOT = """
import json, os, sqlite3, subprocess

class Bot:
    def __init__(self):
        self.table = json.load(open("table.json"))
        self.native = open("native.txt").read()
        self.database = sqlite3.connect("games.db", timeout=30, autocommit=True)
        self.database.execute("create table if not exists games (score)")

    def act(self, view):
        return {"job": "eat"}

    def finish(self, results):
        self.database.execute("insert into games values (1)")
        subprocess.run("echo saved >> native.txt", shell=True)
        with open(f"{os.getpid()}.tmp", "w") as file:
            json.dump(self.table + [1], file)
        os.replace(file.name, "table.json")
"""


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def write_tournament(directory, entrants, match_count, more=""):
    text = f'game = "{GAME}"\nseed = 4\nmatches = {match_count}\nentrants = {json.dumps(entrants)}\n{more}'
    (directory / "cup.toml").write_text(text)


def run_tournament(directory, *args):
    """Return the standings by bot, and how many matches had been played before."""
    done = run_cogmatch("tournament", "cup.toml", "--json", *args, cwd=directory)
    standings = {row["bot"]: row for row in json.loads(done.stdout)["standings"]}
    return standings, int(re.search(r"(\d+) of \d+ matches played", done.stderr)[1])


def fetch_tournament(run):
    url = run.wait_for(r"Watch at (\S+)")[1].replace("/tournaments/", "/api/tournaments/")
    return httpx.get(url, trust_env=False, timeout=60).json()


@contextlib.contextmanager
def start_mixed_tournament(directory, config):
    """Yield a running tournament of `held.py` and a remote baseline, with `config` in TOML."""
    (directory / "cup.toml").write_text(
        f'game = "{GAME}"\nseed = 4\nmatches = 6\nconfig = {{{config}}}\n'
        'entrants = ["held.py", {remote = "otters/freerider"}]'
    )
    args = "cup.toml", "--port", 0, "--csv", "standings.csv"
    with BackgroundCommand("tournament", *args, cwd=directory, env={"TMPDIR": str(directory)}) as run:
        keys = Path(run.wait_for(r"keys are in (\S+)")[1]).read_text()
        key, url = re.search(r"COGMATCH_KEY=(\S+) .* --arena (\S+)", keys).groups()
        with BackgroundCommand("bot", "freerider", "--arena", url, cwd=directory, env={"COGMATCH_KEY": key}):
            yield run


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def run_under_play(directory):
    results = json.loads(run_cogmatch("play", GAME, "team", "--json", cwd=directory).stdout)
    assert (results["names"][0], results["fallbacks"][0]) == ("team", 1)


def run_under_eval(directory):
    args = "--games", 2, "--against", "cooperators", "--turn-seconds", 35, "--workers", 1, "--json"
    (bot,) = json.loads(run_cogmatch("eval", GAME, "team", *args, cwd=directory).stdout)["bots"]
    assert (bot["turns"], bot["fallbacks"]) == (30, 2)


def run_under_tournament(directory):
    write_tournament(directory, ["team"], 2)
    assert run_tournament(directory)[0]["team"]["fallback_rate"] == pytest.approx(1 / 15)


def run_under_check(directory):
    """`check` rightly fails a bot that passes."""
    bot_file = directory / "team/bot.py"
    bot_file.write_text(bot_file.read_text().replace('turn.setup["turns"]', "0"))
    run_cogmatch("check", GAME, "team", "--turn-seconds", 35, "--start-seconds", 60, cwd=directory)


def run_in_arena(directory):
    with Arena(directory, "--ladder-rate", 0) as arena:
        bot = arena.start_bot("otters", "team", "--game", GAME)
        tournament = arena.post("/tournaments", game=GAME, matches=1, entrants=[{"remote": "otters/team"}])
        standings = arena.wait_for_standings(tournament["id"])
        assert standings["otters/team"]["fallback_rate"] == pytest.approx(1 / 15)
        wait_until(lambda: len(read_lines(directory / "team/exits.jsonl")) == 2, lambda: bot.output)
        assert "[team] team: turn 15: passed, so the fallback plays: done" in bot.output


@pytest.mark.parametrize(
    "run_command",
    [
        run_under_play,
        run_under_eval,
        run_under_tournament,
        run_in_arena,
        pytest.param(run_under_check, marks=pytest.mark.long),
    ],
)
def test_a_directory_with_a_typical_bot_plays_finishes_and_leaves_nothing_running(
    tmp_path, monkeypatch, run_command
):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "project"), prepend=":")
    files = {"team/bot.py": TYPICAL_BOT, "team/tactics.py": "VERSION = 'own'"}
    write_files(tmp_path, files | {"project/tactics.py": "VERSION = 'other'"})
    subprocess.run([sys.executable, "team/bot.py"], cwd=tmp_path, check=True)
    run_command(tmp_path)
    finishes, exits = (read_lines(tmp_path / f"team/{name}.jsonl") for name in ("finishes", "exits"))
    assert sorted(finishes) == sorted(exits) and max(finishes)[0] == 15
    assert (tmp_path / "team/bot.log").read_text().count("\n") == sum(count for count, *_ in finishes)
    pids = {pid for _, *both in finishes for pid in both}
    wait_until_gone([process for process in psutil.process_iter() if process.pid in pids])


def test_one_entrants_global_settings_do_not_change_anothers_results(tmp_path):
    softmax = "import numpy\ndef bot(view):\n    numpy.exp(numpy.array([-1e4]))\n    return {'job': 'eat'}"
    intrusive = (
        "import numpy, signal, sys\nnumpy.seterr(all='raise')\nsys.stdout = open('log.txt', 'w')\n"
        "def ring(*_): raise TimeoutError\nsignal.signal(signal.SIGALRM, ring)\n"
        "def bot(view):\n    signal.alarm(30)\n    return {'job': 'operate'}\n"
        "bot.finish = lambda results: sys.stdout.close()"
    )
    observer = "import signal\ndef bot(view):\n    assert not signal.alarm(0)\n    print(end='')\n"
    files = {
        "softmax.py": softmax,
        "intrusive.py": intrusive,
        "observer.py": observer + "    return {'job': 'eat'}",
    }
    write_files(tmp_path, files)
    write_tournament(tmp_path, list(files), 6)
    standings, _ = run_tournament(tmp_path)
    assert [standings[name]["fallback_rate"] for name in files] == [0, 0, 0]


@pytest.fixture
def held_bot(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # With bytecode, an import opens no source.
    files = {
        "held.py": HELD_BOT,
        "brain.py": "SAY = 'old'",
        "weights.json": '{"job": "eat"}',
        "notes.txt": "",
    }
    write_files(tmp_path, files)
    write_tournament(tmp_path, ["held.py"], 6)


@pytest.mark.usefixtures("held_bot")
@pytest.mark.parametrize(
    ("command", "changed_file"),
    [
        (
            ["eval", GAME, "held.py", "--against", "cooperators", "--workers", 1, "--turn-seconds", 60],
            "brain.py",
        ),
        (["tournament", "cup.toml"], "weights.json"),
    ],
)
def test_a_run_stops_and_names_a_file_that_changes(tmp_path, command, changed_file):
    subprocess.run([sys.executable, "-c", "import brain"], cwd=tmp_path, check=True)
    (tmp_path / "hold").touch()
    with BackgroundCommand(*command, cwd=tmp_path) as run:
        run.wait_for("holding")
        (tmp_path / "notes.txt").write_text("unrelated")
        (tmp_path / changed_file).write_text(
            '{"job": "strip"}' if "json" in changed_file else "SAY = 'newer'"
        )
        (tmp_path / "hold").unlink()
        assert run.wait(60) == 1
    assert f"{tmp_path / changed_file} changed while held.py was playing" in run.output
    assert "Traceback" not in run.output


@pytest.mark.usefixtures("held_bot")
@pytest.mark.slow
def test_retrained_weights_start_a_new_tournament_and_the_old_ones_resume_the_old(tmp_path):
    eating, _ = run_tournament(tmp_path)
    (tmp_path / "weights.json").write_text('{"job": "idle"}')
    idling, played_before = run_tournament(tmp_path)
    assert played_before == 0 and idling != eating
    (tmp_path / "weights.json").write_text('{"job": "eat"}')
    assert run_tournament(tmp_path) == (eating, 6)


@pytest.mark.long
@pytest.mark.usefixtures("held_bot")
def test_a_restored_backup_resumes_a_paused_tournament_only_with_the_same_weights(tmp_path):
    write_tournament(tmp_path, ["held.py"], 300)
    with BackgroundCommand("tournament", "cup.toml", "--port", 0, cwd=tmp_path) as run:
        wait_until(lambda: fetch_tournament(run)["played"])
        (tmp_path / "hold").touch()
        run.wait_for("holding")
    paused_count = int(run.wait_for(r"Paused after (\d+) of 300")[1])
    (tmp_path / "hold").unlink()
    run_cogmatch("backup", "restored/arena.db", cwd=tmp_path)
    (tmp_path / "weights.json").write_text('{"job": "idle"}')
    assert run_tournament(tmp_path, "--data", "restored")[1] == 0
    (tmp_path / "weights.json").write_text('{"job": "eat"}')
    assert paused_count <= run_tournament(tmp_path, "--data", "restored")[1] < 300


@pytest.mark.long
@pytest.mark.usefixtures("held_bot")
def test_a_local_entrants_change_stops_a_tournament_with_a_remote_one_and_its_match_is_not_counted(tmp_path):
    (tmp_path / "held.py").write_text(HELD_BOT.replace('== 1 and view["slot"] == 2', "== 2"))
    (tmp_path / "hold").touch()
    with start_mixed_tournament(tmp_path, "order_timeout_seconds = 600") as run:
        run.wait_for("holding")
        (tmp_path / "weights.json").write_text('{"job": "strip"}')
        (tmp_path / "hold").unlink()
        assert run.wait(60) == 1
    assert f"{tmp_path / 'weights.json'} changed while held.py was playing" in run.output
    assert "Traceback" not in run.output
    with contextlib.closing(sqlite3.connect(tmp_path / "cogmatch-data/arena.db")) as database:
        statuses = {status for (status,) in database.execute("SELECT status FROM matches")}
    assert "void" in statuses and "finished" not in statuses


@pytest.mark.long
@pytest.mark.usefixtures("held_bot")
@pytest.mark.parametrize("has_remote_entrant", [False, True])
@pytest.mark.parametrize("suspends_descendants", [False, True])
def test_a_suspended_tournament_charges_no_bot_for_that_time(
    tmp_path, has_remote_entrant, suspends_descendants
):
    timeout_seconds = 4
    config = f"order_timeout_seconds = {timeout_seconds}"
    (tmp_path / "hold").touch()
    write_tournament(tmp_path, ["held.py"], 6, f"config = {{{config}}}")
    with (
        start_mixed_tournament(tmp_path, config)
        if has_remote_entrant
        else BackgroundCommand("tournament", "cup.toml", "--port", 0, "--csv", "standings.csv", cwd=tmp_path)
    ) as run:
        run.wait_for("holding")
        command = psutil.Process(run.pid)
        suspended = [command, *command.children(recursive=True)] if suspends_descendants else [command]
        try:
            for process in suspended:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.suspend()
            (tmp_path / "hold").unlink()
            time.sleep(2.5 * timeout_seconds)  # Long enough for a bot to count as hung.
        finally:
            for process in suspended:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.resume()
        assert run.wait(120) == 0, run.output
    rows = list(csv.DictReader((tmp_path / "standings.csv").read_text("utf-8-sig").splitlines()))
    assert {float(row["fallback_rate"]) for row in rows} == {0}, run.output
    assert [row["played"] for row in rows if row["bot"] == "held.py"] == ["6"]


@pytest.mark.slow
def test_files_that_a_bot_writes_are_not_part_of_its_identity(tmp_path):
    write_files(tmp_path, {"learner.py": LEARNING_BOT, "table.json": "[]", "native.txt": ""})
    write_tournament(tmp_path, ["learner.py"], 12)
    standings, _ = run_tournament(tmp_path)
    assert standings["learner.py"]["fallback_rate"] == 0
    assert (tmp_path / "native.txt").read_text() == "saved\n" * 12
    assert run_tournament(tmp_path) == (standings, 12)


@pytest.mark.slow
def test_deleting_a_temporary_copy_keeps_the_original_in_a_bots_identity(tmp_path):
    source = (
        "import shutil, tempfile\n"
        "with tempfile.TemporaryDirectory() as directory:\n"
        "    shutil.copy('weights.json', directory)\n"
        "def bot(view):\n"
        "    return {'job': 'idle'}\n"
    )
    write_files(tmp_path, {"copier.py": source, "weights.json": "1"})
    write_tournament(tmp_path, ["copier.py"], 1)
    run_tournament(tmp_path)
    assert run_tournament(tmp_path)[1] == 1
    (tmp_path / "weights.json").write_text("2")
    assert run_tournament(tmp_path)[1] == 0


@require_program("node")
@pytest.mark.slow
def test_a_javascript_bots_identity_has_what_it_reads_and_not_what_it_writes(tmp_path):
    run_cogmatch("new", GAME, "starter.mjs", cwd=tmp_path)
    prelude = (
        'import { readFileSync, createWriteStream } from "node:fs";\n'
        'readFileSync("weights.json");\nreadFileSync("log.txt");\n'
        'createWriteStream("log.txt", { flags: "a" }).end("played");\n'
    )
    starter = (tmp_path / "starter.mjs").read_text()
    write_files(tmp_path, {"bot.mjs": prelude + starter, "weights.json": "1", "log.txt": ""})
    write_tournament(tmp_path, ["bot.mjs"], 2)
    assert run_tournament(tmp_path)[0]["bot.mjs"]["fallback_rate"] == 0
    assert run_tournament(tmp_path)[1] == 2
    (tmp_path / "weights.json").write_text("2")
    assert run_tournament(tmp_path)[1] == 0


@pytest.mark.usefixtures("held_bot")
@pytest.mark.slow
def test_an_edit_takes_a_bot_out_of_the_arena_and_it_returns_as_another_version(tmp_path):
    with Arena(tmp_path, "--ladder-rate", 0) as arena:
        key = arena.issue_key("otters")

        def connect_until_edit(text):
            args = "bot", "held.py", "--arena", arena.url, "--game", GAME
            with BackgroundCommand(*args, cwd=tmp_path, env={"COGMATCH_KEY": key}) as bot:
                name = bot.wait_for(r"In the lobby as (\S+),")[1]
                (tmp_path / "weights.json").write_text(text)
                assert bot.wait(60) == 1
            assert "weights.json changed while held.py was playing" in bot.output
            return name

        first, second, third = map(connect_until_edit, ['{"job": "idle"}', '{"job": "eat"}', "{}"])
    assert first == third == "otters/held@1" != second


def test_a_tournament_paused_by_the_first_release_resumes_and_plays_each_fixture_once(tmp_path):
    shutil.copytree(ROOT / "tests/samples/paused-tournament-v1", tmp_path, dirs_exist_ok=True)
    (tmp_path / "cogmatch-data").mkdir()
    for database in tmp_path.glob("*.db"):
        database.move_into(tmp_path / "cogmatch-data")
    resumed, played_before = run_tournament(tmp_path)
    assert played_before >= 9
    # That release gave the matches of a round one seed, so the random bot's scores differ from a new run's.
    undisturbed, _ = run_tournament(tmp_path, "--data", "undisturbed")
    for key in "played", "fallback_rate":
        assert {bot: row[key] for bot, row in resumed.items()} == {
            bot: row[key] for bot, row in undisturbed.items()
        }
    assert run_tournament(tmp_path) == (resumed, 24)


@pytest.mark.parametrize(
    ("entrant", "more", "cause"),
    [
        ("fc.py --job eat", "", "fc.py is a Python bot file, which takes no arguments"),
        ("v 3/bot.py", "", "v 3/bot.py: no such file"),
        ("steward", 'house = ["fd.py"]', "house: fd.py: no such file"),
    ],
)
def test_a_mistaken_entrant_is_rejected_with_the_real_cause(tmp_path, entrant, more, cause):
    (tmp_path / "fc.py").touch()
    write_tournament(tmp_path, [entrant], 3, more)
    assert cause in run_cogmatch("tournament", "cup.toml", cwd=tmp_path, status=1).stderr
