import json
import re

import pytest

from cogmatch.clients.starters import render_starter
from cogmatch.engine import GAMES
from tests.support import require_program, run_cogmatch

RECORDING_BOT = """
import json, random
def bot(view, turn):
    with open("seen.jsonl", "a") as file:
        print(json.dumps([view, turn.raw_frames]), file=file)
    return {"job": random.choice(["harvest", "market"]), "notes": f"turn {turn.number}"}
"""
REPLAY = "replay", "bot1-worst1.json"


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """Holds a replay from `eval`, and in `first.jsonl` all the input of its bot."""
    directory = tmp_path_factory.mktemp("replay")
    (directory / "recorder.py").write_text(RECORDING_BOT)
    args = "recorder.py", "--games", 1, "--against", "cooperators", "--replays", "."
    run_cogmatch("eval", "fruit-market", *args, cwd=directory)
    (directory / "seen.jsonl").rename(directory / "first.jsonl")
    return directory


def test_a_bot_receives_its_recorded_views_up_to_a_turn_and_gives_the_same_orders(directory):
    stdout = run_cogmatch(*REPLAY, "--verify", "--bot", "recorder.py", "--turn", 7, cwd=directory).stdout
    first = (directory / "first.jsonl").read_text().splitlines()
    assert (directory / "seen.jsonl").read_text().splitlines() == first[:7]
    assert re.findall(r"^turn (\d+)", stdout, re.MULTILINE) == list("1234567")
    assert "the replay has" not in stdout
    assert f"  you: {json.dumps(json.loads(first[6])[0]['you'])}\n" in stdout
    assert '  notes: "turn 6"' in stdout


@require_program("node")
def test_a_program_is_shown_the_same_views_and_the_game_follows_the_replay(directory):
    stdout = []
    for suffix in ".py", ".mjs":
        (directory / f"new{suffix}").write_text(render_starter(GAMES["fruit-market"], suffix))
        stdout.append(
            run_cogmatch(*REPLAY, "--bot", f"new{suffix}", "--slot", 0, "--turn", 12, cwd=directory).stdout
        )
    last_view, _ = json.loads((directory / "first.jsonl").read_text().splitlines()[-1])
    assert stdout[0] == stdout[1]
    assert stdout[0].count("the replay has") == 12
    assert f"  you: {json.dumps(last_view['you'])}\n" in stdout[0]


def test_a_bot_can_be_stopped_in_the_debugger_and_its_exception_is_shown(directory):
    (directory / "buggy.py").write_text("def bot(view):\n    breakpoint()\n    return view['mood']\n")
    args = "--bot", "buggy.py", "--slot", 5, "--turn", 1
    stdout = run_cogmatch(*REPLAY, *args, cwd=directory, input="p 'slot', view['slot']\nc\n").stdout
    assert "('slot', 5)" in stdout
    assert "KeyError: 'mood'" in stdout


@pytest.mark.parametrize(("statement", "status"), [("breakpoint()", 0), ("signal.raise_signal(2)", 130)])
def test_quitting_the_debugger_or_ctrl_c_ends_it(directory, statement, status):
    (directory / "stops.py").write_text(
        f"import signal\nsignal.signal(2, signal.default_int_handler)\n"
        f"def bot(view):\n    print('called')\n    {statement}\n"
    )
    args = "--bot", "stops.py", "--slot", 0
    assert run_cogmatch(*REPLAY, *args, cwd=directory, input="q\n", status=status).stdout.count("called") == 1


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--bot", "hauler"], "say whose views to show, with --slot: 0 (recorder.py), 1 (hauler)"),
        (["--bot", "hauler", "--slot", 8], "slots 0 to 7, not 8"),
        (["--bot", "recorder.py", "--turn", 13], "this match has 12 turns"),
        (["--bot", "false", "--slot", 0], "false did not start: its process exited with status 1"),
        (["--turn", 1], "require --bot"),
    ],
)
def test_bad_arguments_get_one_line_that_names_the_cause(directory, args, cause):
    (line,) = run_cogmatch(*REPLAY, *args, cwd=directory, status=1).stderr.splitlines()
    assert cause in line
