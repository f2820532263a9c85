"""The game in examples/common-pot, installed as a separate package, works with every command."""

import json
import shlex

import pytest

from tests.docs import read_blocks
from tests.plugins.support import run_python
from tests.support import require_program, run_cogmatch

SDK_BOT = """
def bot(view, turn):
    assert [tuple(day) for day in turn.frames] == [(view["pot"], view["coins"])][: turn.number - 1]
    return {"give": turn.frames[0].pot % 3 if turn.frames else 1}
"""
PLAIN_BOT = """
import json, os
from websockets.sync.client import connect

with connect(os.environ["COWORLD_PLAYER_WS_URL"], proxy=None) as socket:
    socket.send(json.dumps({"type": "register", "control": "external"}))
    while (message := json.loads(socket.recv()))["type"] != "final":
        if message["type"] == "state" and not message["done"]:
            socket.send(json.dumps({"type": "order", "turn": message["turn"], "order": {"give": 2}}))
"""
RL_SCRIPT = """
import gymnasium
from pettingzoo.test import parallel_api_test
from cogmatch.clients.rl import make_vector_env, parallel_env

parallel_api_test(parallel_env("common-pot"))
env = gymnasium.make("cogmatch/CommonPot-v0")
for action in 0, 1:
    env.reset(seed=1)
    print(sum(env.step(action)[1] for _ in range(5)))

envs, all_seats = make_vector_env("common-pot", num_envs=2, num_workers=2), parallel_env("common-pot")
envs.reset(seed=0)
all_seats.reset(seed=1)
while all_seats.agents:
    observations, rewards, _, _, infos = envs.step([[0, 1, 0, 1]] * 2)
    expected = all_seats.step(dict(zip(all_seats.agents, [0, 1, 0, 1])))
    assert observations[1].tolist() == [each.tolist() for each in expected[0].values()]
    assert rewards[1].tolist() == list(expected[1].values())
    assert envs.state()[1].tolist() == all_seats.state().tolist() == observations[1].ravel().tolist()
assert infos["results"][1] == expected[4]["seat_0"]["results"]
"""


@pytest.fixture
def run_command(tmp_path, plugin_environment):
    return lambda *args, **options: run_cogmatch(*args, cwd=tmp_path, env=plugin_environment, **options)


def test_it_passes_the_conformance_suite(plugin_environment):
    run_python("from cogmatch.testing import check_game; check_game('common-pot')", plugin_environment)


def test_the_commands_of_the_manual(run_command, tmp_path):
    install, *commands = next(iter(read_blocks("docs/games.md"))).text.splitlines()
    assert install == "pip install ./examples/common-pot"  # The fixture does this.
    outputs = [run_command(*shlex.split(command)[1:]).stdout for command in commands]
    assert json.loads((tmp_path / "match.json").read_text())["results"]["fallbacks"] == [0] * 4
    assert "cooperators" in outputs[-1] and "defectors" in outputs[-1]


@require_program("node")
def test_every_kind_of_bot_plays_it_and_the_replay_verifies(run_command, tmp_path):
    (tmp_path / "sdk_bot.py").write_text(SDK_BOT)
    (tmp_path / "plain_bot.py").write_text(PLAIN_BOT)
    run_command("new", "common-pot", "starter.js")
    bots = "sdk_bot.py", "python plain_bot.py", "miser", "starter.js"
    run_command("play", "common-pot", *bots, "--replay", "replay.json")
    replay = json.loads((tmp_path / "replay.json").read_text())
    results = replay["results"]
    assert (results["ending"], results["turns"]) == ("day_limit", 5)
    assert results["fallbacks"] == results["invalid"] == [0] * 4
    pot = 1
    for turn in replay["turns"]:
        gifts = turn["events"][0]["gifts"]
        assert gifts[:3] == [pot % 3, 2, 0]
        pot = 2 * sum(gifts)
    assert results["last_pot"] == pot
    assert "Verified" in run_command("replay", "replay.json", "--verify").stdout

    results["last_pot"] += 1
    (tmp_path / "replay.json").write_text(json.dumps(replay))
    assert "results.last_pot" in run_command("replay", "replay.json", "--verify", status=1).stderr
    assert (
        "unknown game 'common-pot'"
        in run_cogmatch("replay", "replay.json", "--verify", cwd=tmp_path, status=1).stderr
    )


def test_its_suite_normalizes_the_reference_bots_to_0_and_1(run_command):
    summary = json.loads(
        run_command("eval", "common-pot", "giver", "miser", "--suite", "latest", "--json").stdout
    )
    normalized = [
        [row["normalized"]["mean"] for row in bot["populations"].values()] for bot in summary["bots"]
    ]
    assert normalized == [pytest.approx([0, 1], abs=0.002), pytest.approx([1, 0], abs=0.002)]


def test_analyze_finds_a_prisoners_dilemma(run_command):
    stdout = run_command("analyze", "common-pot", "miser", "giver", "--games", 16).stdout
    assert "A social dilemma (prisoner's dilemma): giver cooperates, and miser defects." in stdout


def test_a_tournament_ranks_the_miser_first(run_command, tmp_path):
    (tmp_path / "cup.toml").write_text(
        'game = "common-pot"\nmatches = 8\nseed = 1\nentrants = ["giver", "miser"]'
    )
    standings = json.loads(run_command("tournament", "cup.toml", "--json", "--port", 0).stdout)
    assert [row["bot"] for row in standings["standings"]] == ["miser", "giver"]


def test_the_rl_environments_reward_keeping_the_wage(plugin_environment):
    keep_reward, give_reward = map(float, run_python(RL_SCRIPT, plugin_environment).stdout.split()[-2:])
    assert keep_reward > give_reward > 0
