import dataclasses
import sys
from pathlib import Path

import pytest

from cogmatch.clients.sdk.bot_spec import CommandBot, find_bot
from cogmatch.engine import GAMES
from cogmatch.server.conformance import check, scenarios

GAME = GAMES["factory-commons"]
REFERENCE_BOT = """
import contextlib, json, os
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

with contextlib.suppress(ConnectionClosed), connect(os.environ["COWORLD_PLAYER_WS_URL"]) as socket:
    socket.send(json.dumps({"type": "register", "control": "external"}))
    while (message := json.loads(socket.recv()))["type"] != "final":
        if message["type"] == "observation":
            socket.send(json.dumps({"type": "action", "shift": message["shift"], "action": {"job": "eat"}}))
"""


def create_flawed_bot(*flaws):
    return CommandBot("flawed", [sys.executable, str(Path(__file__).with_name("flawed.py")), *flaws])


@pytest.fixture(autouse=True)
def long_timeouts(monkeypatch):
    """A slow machine must not fail the bot."""
    monkeypatch.setattr(scenarios, "PLAY_SECONDS", 60)
    monkeypatch.setattr(scenarios, "RECONNECT_SECONDS", 60)
    monkeypatch.setattr(check, "FINISH_SECONDS", 60)


@pytest.fixture
def run_first_scenario(monkeypatch):
    """Run one normal scenario, for flaws that any match reveals."""
    monkeypatch.setattr(check, "FAULT_SCENARIOS", {})
    game = dataclasses.replace(GAME, variants={GAME.name: {}}, populations={})

    async def run_scenario(bot, turn_seconds=30, start_seconds=30, exit_seconds=30):
        monkeypatch.setattr(check, "FINISH_SECONDS", exit_seconds)
        (result,) = await check.check_bot(game, bot, turn_seconds, start_seconds)
        return result

    return run_scenario


async def test_each_flaw_fails_only_its_own_scenario():
    bot = create_flawed_bot("one-variant", "early-ending", "dropped-socket", "error-reply")
    results = {result.title: result for result in await check.check_bot(GAME, bot, 30, 30)}
    assert all(result.was_played for result in results.values())
    failed = {title: " / ".join(result.failures) for title, result in results.items() if result.failures}
    assert list(failed) == ["variant either-or", "an early ending", "a dropped socket", "an error reply"]
    assert "turn 9: it disconnected in the middle of the match" in failed["variant either-or"]
    assert "status 1 when the match ended (deadline, after 2 turns)" in failed["an early ending"]
    assert "turn 2: it disconnected when its socket was dropped" in failed["a dropped socket"]
    assert "it disconnected after an error message" in failed["an error reply"]
    assert results["an error reply"].output.endswith("token=TOKEN")


@pytest.mark.parametrize(
    ("flaw", "limits", "expected_failure"),
    [
        ("invalid", {}, "turn 2: the server rejected a message: job: should be"),
        ("wrong-turn", {"turn_seconds": 3600}, "turn 1: the server rejected a message: turn 2 is not open"),
        ("hangs", {"turn_seconds": 0.1}, "turn 1: gave no order within 0.1 s"),
        ("lingers", {"exit_seconds": 0.1}, "it was still running 0.1 s after the match ended"),
        ("never-connects", {"start_seconds": 0.2}, "it never connected"),
    ],
)
async def test_a_failure_names_its_cause(run_first_scenario, flaw, limits, expected_failure):
    result = await run_first_scenario(create_flawed_bot(flaw), **limits)
    assert result.failures[0].startswith(expected_failure)


@pytest.mark.parametrize(
    ("method", "expected_failure"), [("act", "turn 1: passed"), ("finish", "its `finish` raised")]
)
async def test_an_exception_that_the_sdk_catches_is_still_a_failure(
    run_first_scenario, tmp_path, method, expected_failure
):
    (tmp_path / "bot.py").write_text(
        f"class Bot:\n    def act(self, view): return {{'job': 'eat'}}\n    def {method}(self, _): 1 / 0\n"
    )
    result = await run_first_scenario(find_bot("bot.py", directory=tmp_path))
    assert result.failures[0].startswith(expected_failure)
    assert "ZeroDivisionError" in result.output


async def test_a_reference_dialect_bot_passes_without_reconnecting(tmp_path):
    (script := tmp_path / "reference_bot.py").write_text(REFERENCE_BOT)
    game = dataclasses.replace(GAME, variants={}, populations={})
    results = await check.check_bot(game, CommandBot("reference", [sys.executable, str(script)]), 30, 30)
    assert [(result.failures, bool(result.note)) for result in results] == [
        ([], False),
        ([], True),
        ([], True),
    ]
