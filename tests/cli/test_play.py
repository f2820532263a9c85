import json
import signal
import sys

import psutil
import pytest

from tests.support import BackgroundCommand, run_cogmatch, wait_until, wait_until_gone

STRIPPER = "def bot(view):\n    print('thinking')\n    return {'job': 'strip'}\n"
BARE_CLIENT = """
import json, os
from websockets.sync.client import connect
assert "COGMATCH_ADMIN_TOKEN" not in os.environ and "COGAME_CONFIG_URI" not in os.environ
with connect(os.environ["COWORLD_PLAYER_WS_URL"], subprotocols=["cogmatch.v1"], proxy=None) as ws:
    for message in map(json.loads, ws):
        if message["type"] == "turn":
            ws.send(json.dumps({"type": "order", "turn": message["turn"], "order": {"job": "strip"}}))
"""


def test_it_ends_with_a_score_table_and_a_replay_that_verifies(tmp_path):
    stdout = run_cogmatch("play", "Fruit-Market", "HAULER", "--seed", 1, cwd=tmp_path).stdout
    assert "round_limit after 12 turns" in stdout
    assert ["4", "Elm", "hauler", "banana", "135", "winner"] in [line.split() for line in stdout.splitlines()]
    assert "Verified" in run_cogmatch("replay", stdout.split()[-1], "--verify", cwd=tmp_path).stdout


def test_a_bot_is_a_file_a_module_or_a_command_and_inherits_no_secret(tmp_path):
    (tmp_path / "my bøts").mkdir()
    (tmp_path / "my bøts/json.py").write_text(STRIPPER, encoding="utf-8-sig", newline="\r\n")
    (tmp_path / "mine.py").write_text(STRIPPER)
    (tmp_path / "server.py").write_text(BARE_CLIENT)
    bots = "my bøts/json.py", "mine:bot", f"{sys.executable} server.py"
    secrets = {"COGMATCH_ADMIN_TOKEN": "x", "COGAME_CONFIG_URI": "x"}
    results = json.loads(
        run_cogmatch("play", "factory-commons", *bots, "--json", cwd=tmp_path, env=secrets).stdout
    )
    assert (results["scores"], results["fallbacks"]) == ([7, 5, 3], [0, 0, 0])
    assert results["names"][:2] == ["json.py", "mine:bot"]


def test_a_bot_that_cannot_start_or_dies_is_reported_and_not_waited_for(tmp_path):
    (tmp_path / "broken.py").write_text("import nothing_of_the_kind\n")
    (tmp_path / "dies.py").write_text("import os\ndef bot(view): os._exit(9)\n")
    done = run_cogmatch("play", "factory-commons", "broken.py", "dies.py", cwd=tmp_path)
    assert "broken.py could not be imported" in done.stderr
    assert "[dies.py, slot 1] its process exited with status 9" in done.stderr
    assert "fallbacks" in done.stdout


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_stopping_it_leaves_no_process_behind(tmp_path, stop):
    ignores_signals = "sh -c 'trap \"\" TERM INT; sleep 300 & sleep 300'"
    with BackgroundCommand("play", "factory-commons", ignores_signals, cwd=tmp_path) as play:
        descendants = wait_until(
            lambda: len(found := psutil.Process(play.pid).children(recursive=True)) > 1 and found
        )
        play.send_signal(stop)
        assert play.wait(20) == 130
    wait_until_gone(descendants)
    assert "Traceback" not in play.output


def test_names_stay_text_in_the_table_in_any_locale(tmp_path):
    (tmp_path / "c.json").write_text(json.dumps({"shifts": 1, "players": ["[/bold]\x1b[2J:fire:Å"]}))
    env = {"PYTHONIOENCODING": "ascii"}
    stdout = run_cogmatch("play", "factory-commons", "--config", "c.json", cwd=tmp_path, env=env).stdout
    assert "[/bold]\ufffd[2J:fire:Å" in stdout


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["chess"], "unknown game 'chess'; choose from factory-commons, fruit-market"),
        (["fruit-market", "steward"], "'steward' is not a bot: give one of hauler, homesteader, mirror"),
        (["fruit-market", "nowhere.py"], "nowhere.py: no such file"),
        (["fruit-market", "--variant", "either-or"], "unknown variant 'either-or'"),
        (["fruit-market", "--config", "c.json"], "c.json: not valid JSON: trailing comma at line 2"),
        (["factory-commons", "--config", "ok.json", "--seed", -1], "error: seed: should be greater"),
        (["fruit-market", "--replay", "mybot.py"], "mybot.py: would overwrite source code"),
        (
            ["fruit-market", "--config", "ok.json", "--replay", "./ok.json"],
            "would overwrite the input ok.json",
        ),
        (["factory-commons", *["steward"] * 4], "3 seats, and 4 bots"),
    ],
)
def test_bad_arguments_get_one_line_that_names_the_cause(tmp_path, args, cause):
    (tmp_path / "c.json").write_text('{"rounds": 2,\n}')
    (tmp_path / "ok.json").write_text("{}")
    (tmp_path / "mybot.py").touch()
    (line,) = run_cogmatch("play", *args, cwd=tmp_path, status=1).stderr.splitlines()
    assert cause in line
