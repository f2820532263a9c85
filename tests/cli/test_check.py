import re

import pytest

from cogmatch.clients.starters import render_starter
from cogmatch.engine import GAMES
from tests.support import require_program, run_cogmatch

LONG_TIMEOUTS = "--start-seconds", 40, "--turn-seconds", 40


@pytest.mark.parametrize(
    ("suffix", "default_game"),
    [
        (".py", "factory-commons"),
        pytest.param(".js", "factory-commons", marks=require_program("node")),
        pytest.param(".mjs", "fruit-market", marks=require_program("node")),
    ],
)
def test_every_starter_passes(tmp_path, suffix, default_game, long):
    for game in GAMES if long else [default_game]:
        assert_starter_passes(tmp_path, game, suffix)


def assert_starter_passes(tmp_path, game, suffix):
    (tmp_path / f"bot{suffix}").write_text(render_starter(GAMES[game], suffix))
    stdout = run_cogmatch("check", game, f"bot{suffix}", *LONG_TIMEOUTS, cwd=tmp_path).stdout
    passed = re.findall(r"^ok +(.+)", stdout, re.MULTILINE)
    assert passed == [
        *(f"variant {name}" for name in GAMES[game].variants),
        *("among defectors", "among free-riders", "an early ending", "a dropped socket", "an error reply"),
    ]
    assert re.search(r"Response time: median \d+ ms", stdout)
    assert stdout.endswith(f"bot{suffix} passed all 9 checks.\n")
    assert "Warning" not in stdout


def test_a_misspelled_order_key_is_reported(tmp_path):
    (tmp_path / "bot.py").write_text("def bot(view):\n    return {'jobs': 'eat', 'cubes': 'blue', 'say': ''}")
    stdout = run_cogmatch("check", "factory-commons", "bot.py", *LONG_TIMEOUTS, cwd=tmp_path, status=1).stdout
    assert "ignores these keys of its orders: 'cubes', 'jobs'. An order's keys are job, cube, say" in stdout


def test_a_bot_that_does_not_import_fails_with_its_own_output_as_text(tmp_path):
    (tmp_path / "bot.py").write_text("raise ValueError('\\x1b[2Jno weights')")
    stdout = run_cogmatch("check", "fruit-market", "bot.py", *LONG_TIMEOUTS, cwd=tmp_path, status=1).stdout
    assert "it exited with status 1 before it connected" in stdout
    assert stdout.count("| ValueError: \ufffd[2Jno weights") == 1
    assert "bot.py failed" in stdout
