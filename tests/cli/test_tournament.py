import json
import re
import signal
import sqlite3
from pathlib import Path

import psutil
import pytest

from tests.arena import ADMIN_TOKEN, Arena, find_free_port
from tests.support import BackgroundCommand, require_program, run_cogmatch, wait_until, wait_until_gone

MAINTENANCE_BOT = 'def bot(view):\n    return {"job": "maintain", "cube": "pink"}\n'
THROTTLED_BOT = """
import os, time

def bot(view):
    time.sleep(0 if os.path.exists("unthrottled") else 0.005)
    return {"job": "maintain", "cube": "pink"}
"""


def write_tournament(directory, entrants, matches, extra_toml=""):
    text = f'game = "factory-commons"\nseed = 4\nmatches = {matches}\nentrants = {entrants}\n{extra_toml}'
    (directory / "cup.toml").write_text(text)


def run_tournament(directory, *args, **options):
    process = run_cogmatch("tournament", "cup.toml", "--json", *args, cwd=directory, **options)
    return {row["bot"]: row for row in json.loads(process.stdout)["standings"]}, process.stderr


def count_rows(directory, selection="count(*) FROM outcomes"):
    try:
        with sqlite3.connect(f"file:{directory}/cogmatch-data/arena.db?mode=ro", uri=True) as database:
            return database.execute(f"SELECT {selection}").fetchone()[0]
    except sqlite3.OperationalError:
        return 0


@pytest.mark.slow
def test_it_resumes_exactly_after_a_pause_and_after_a_kill(tmp_path):
    (tmp_path / "mender.py").write_text(THROTTLED_BOT)  # Otherwise it could finish before the signal.
    write_tournament(tmp_path, ["steward", "stripper", "freerider", "mender.py"], 600)
    for stop_signal in signal.SIGINT, signal.SIGKILL:
        initial_count = count_rows(tmp_path)
        with BackgroundCommand("tournament", "cup.toml", cwd=tmp_path) as process:
            wait_until(lambda initial_count=initial_count: count_rows(tmp_path) > initial_count)
            workers = psutil.Process(process.pid).children()
            process.send_signal(stop_signal)
            status = process.wait(15)
            if stop_signal is signal.SIGINT:
                assert status == 130
                assert (
                    f"Paused after {count_rows(tmp_path)} of 600 matches. The same command resumes it"
                    in process.output
                )
            assert "Traceback" not in process.output
        wait_until_gone(workers)
    initial_count = count_rows(tmp_path)
    assert initial_count < 600
    with BackgroundCommand("tournament", "cup.toml", cwd=tmp_path) as process:
        wait_until(lambda: count_rows(tmp_path) > initial_count)
        for worker in psutil.Process(process.pid).children():
            worker.kill()
        (tmp_path / "unthrottled").touch()
        assert process.wait(60) == 0
    resumed, _ = run_tournament(tmp_path)
    assert count_rows(tmp_path) == count_rows(tmp_path, "count(DISTINCT fixture) FROM matches") == 600
    assert resumed == run_tournament(tmp_path, "--data", "uninterrupted")[0]
    assert resumed["mender.py"]["fallback_rate"] == 0


@require_program("node")
@pytest.mark.slow
def test_a_changed_bot_starts_a_new_tournament_and_a_command_runs_from_the_files_directory(tmp_path):
    (directory := tmp_path / "the cup").mkdir()
    run_cogmatch("new", "factory-commons", "bot.mjs", cwd=directory)
    write_tournament(directory, '[{bot = "node bot.mjs", name = "js"}]', 3)
    command = "tournament", "the cup/cup.toml", "--csv", "standings.csv"
    assert "0 of 3 matches played" in run_cogmatch(*command, cwd=tmp_path).stderr
    assert re.search(r'"js",.*,0\.0,3,', (tmp_path / "standings.csv").read_text())
    assert "3 of 3 matches played" in run_cogmatch(*command, cwd=tmp_path).stderr
    (directory / "bot.mjs").write_text((directory / "bot.mjs").read_text() + "\n// Changed.\n")
    assert "0 of 3 matches played" in run_cogmatch(*command, cwd=tmp_path).stderr


def test_entrants_that_hang_crash_or_raise_delay_no_other_and_are_reported(tmp_path):
    bots = {
        "hangs.py": "import time; time.sleep(600)",
        "exits.py": "import os; os._exit(3)",
        "raises.py": "1 / 0",
    }
    for name, code in bots.items():
        (tmp_path / name).write_text(f"def bot(view):\n    {code}\n")
    write_tournament(tmp_path, ["freerider", *bots], 24, "[config]\norder_timeout_seconds = 0.2")
    standings, stderr = run_tournament(tmp_path)
    assert {name: row["fallback_rate"] for name, row in standings.items()} == {
        "freerider": 0
    } | dict.fromkeys(bots, 1)
    assert standings["freerider"]["rank"] == 1
    assert "hangs.py is suspended for the rest of this run: hung" in stderr
    assert "ZeroDivisionError" in stderr


def test_a_file_may_mix_remote_and_local_bots(tmp_path):
    (tmp_path / "mender.py").write_text(MAINTENANCE_BOT)
    write_tournament(tmp_path, '["mender.py", {remote = "otters/freerider"}]', 6)
    port = find_free_port()
    with BackgroundCommand(
        "tournament", "cup.toml", "--json", "--port", port, cwd=tmp_path, env={"TMPDIR": str(tmp_path)}
    ) as host:
        line = Path(host.wait_for(r"keys are in (\S+)")[1]).read_text()
        key, url = re.fullmatch(r"otters: COGMATCH_KEY=(\S+) cogmatch bot BOT --arena (\S+)\n", line).groups()
        with BackgroundCommand("bot", "freerider", "--arena", url, cwd=tmp_path, env={"COGMATCH_KEY": key}):
            assert host.wait(60) == 0, host.output
        standings = json.loads(host.wait_for(r"\{.*")[0])["standings"]
        assert key not in host.output
    assert {row["bot"]: row["fallback_rate"] for row in standings} == dict.fromkeys(
        ["mender.py", "otters/freerider", "steward"], 0
    )


@pytest.mark.slow
def test_a_running_arena_plays_the_file_to_the_same_standings(tmp_path):
    write_tournament(tmp_path, ["steward", "stripper"], 12)
    with Arena(tmp_path) as arena:
        remote_standings, _ = run_tournament(
            tmp_path, "--arena", arena.url, env={"COGMATCH_ADMIN_TOKEN": ADMIN_TOKEN}
        )
    assert remote_standings == run_tournament(tmp_path)[0]


@pytest.mark.parametrize(
    ("entrants", "extra_toml", "cause"),
    [
        ("[", "", "not valid TOML"),
        (["steward", "steward"], "", "entrants.1: the name 'steward' is taken"),
        (["gone.py"], "", "entrants.0: gone.py: no such file"),
        ('[{remote = "otters"}]', "", "entrants.0: remote: should look like owner/bot"),
        (["steward"], "varients = []", "unknown key 'varients' (did you mean variants?)"),
        (["steward"], "[config]\nseed = 1", "config: seed is chosen for each match"),
    ],
)
def test_a_bad_file_is_rejected_with_the_field_name(tmp_path, entrants, extra_toml, cause):
    write_tournament(tmp_path, entrants, 3, extra_toml)
    assert f"cup.toml: {cause}" in run_cogmatch("tournament", "cup.toml", cwd=tmp_path, status=1).stderr


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--csv", "cup.toml"], "would overwrite the input cup.toml"),
        (["--results", "mender.py"], "would overwrite the input mender.py"),
        (["--csv", "cogmatch-data/arena.db"], "would overwrite the input"),
        (["--csv", "out.csv", "--results", "./out.csv"], "conflicts with the output"),
    ],
)
def test_an_output_never_replaces_an_input_or_another_output(tmp_path, args, cause):
    (tmp_path / "mender.py").write_text(MAINTENANCE_BOT)
    write_tournament(tmp_path, ["mender.py"], 3)
    contents = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert cause in run_cogmatch("tournament", "cup.toml", *args, cwd=tmp_path, status=1).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == contents
