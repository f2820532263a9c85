"""Bots in the other seats of `single_env`."""

import copy
import sys

import numpy as np
import pytest

from cogmatch.clients import Pass
from cogmatch.clients.rl import as_bot, single_env
from cogmatch.engine import GAMES
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.match.config import read_config

pytestmark = pytest.mark.filterwarnings("error")
BASELINES = GAMES["factory-commons"].baselines
freerider = BASELINES["freerider"]


def play_episode(others, game="factory-commons", **config):
    env = single_env(game, others=others, slot=0, config=config or {"shifts": 3})
    env.reset(seed=1)
    is_terminated = False
    while not is_terminated:
        _, _, is_terminated, _, info = env.step(0)
    return info["results"]


async def act_asynchronously(view):
    return freerider(view)


class Freerider:
    def act(self, view):
        return freerider(view)


@pytest.mark.parametrize(
    "bot",
    [
        freerider,
        lambda view, turn: freerider(view),
        lambda view, *, turn: freerider(view),
        act_asynchronously,
        Freerider,
        Freerider(),
        "cogmatch.engine.factory_commons.baselines:freerider",
    ],
)
def test_every_form_of_bot_plays_as_its_baseline_does(bot):
    assert play_episode([bot, "steward"]) == play_episode(["freerider", "steward"]) != play_episode("steward")


def test_a_policy_is_a_co_player():
    assert play_episode(as_bot(lambda observation, mask: 6))["strips"][1] > 0


def test_a_bundled_bot_is_a_co_player():
    assert play_episode(["planner", "steward"], shifts=1)["scores"][1] > 0


def test_a_class_has_an_instance_per_seat_which_gets_the_turns_and_results_of_a_match():
    instances, orders = [], [{"job": "harvest", "eat": "any", "offer": None}] * 8

    class Recorder:
        def __init__(self):
            self.turns = []
            instances.append(self)

        def act(self, view, turn):
            self.turns.append((view, turn.number, turn.setup, turn.raw_frames))
            return {"job": "harvest", "offer": None, "notes": np.str_("")}

        def finish(self, results):
            self.results = results

    results = play_episode(Recorder, "fruit-market", rounds=3)
    config = read_config(GAMES["fruit-market"], {"seed": 1, "rounds": 3})
    state, frames = config.create_state(), []
    for number in 1, 2, 3:
        for slot, instance in enumerate(instances, start=1):
            setup = config.setup | {"slot": slot, "alias": config.game.aliases[slot]}
            expected = (state.view(slot), number, setup, state.seat_frames(slot, frames))
            assert instance.turns[number - 1] == expected
        own_order = config.game.actions.decode_action(state.view(0), 0)
        state.play_turn([own_order, *orders[1:]], frames := [])
    assert [instance.results for instance in instances] == [results] * 7


def test_a_copy_has_its_own_instances():
    class Counter:
        count = 0

        def act(self, view, *, turn):
            self.count += 1
            assert self.count == turn.number
            return {"job": "idle"}

    env = single_env("factory-commons", others=Counter)
    env.reset()
    for each in copy.deepcopy(env), env:
        each.step(0)


def test_the_fallback_plays_a_passed_turn():
    def pass_turn(view):
        raise Pass

    assert play_episode(pass_turn) == play_episode("steward") | {"fallbacks": [0, 3, 3]}


@pytest.mark.parametrize("order", [None, {"job": "dance"}, {"job": print}])
def test_an_invalid_order_is_an_error_that_names_the_bot(order):
    def invalid_bot(view):
        return order

    with pytest.raises(InvalidInputError, match="others: invalid_bot in slot 1 returned"):
        play_episode(invalid_bot)


def test_an_exception_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        play_episode(lambda view: 1 / 0)


def test_files_with_one_name_are_distinct_bots_and_never_share_a_module(tmp_path):
    for job in "strip", "idle":
        (tmp_path / job).mkdir()
        (tmp_path / job / "bot.py").write_text(f"def bot(view): return {{'job': {job!r}}}")
    strips = play_episode([tmp_path / "idle", str(tmp_path / "strip/bot.py")])["strips"]
    assert strips[1] == 0 < strips[2]

    for job in "strip", "idle":
        (tmp_path / job / "bot.py").rename(tmp_path / job / "co_player_logic.py")
        (tmp_path / job / "bot.py").write_text("from co_player_logic import bot")
    try:
        with pytest.raises(InvalidInputError, match=r"idle/co_player_logic\.py in place of"):
            play_episode([tmp_path / "idle", tmp_path / "strip"])
    finally:
        sys.modules.pop("co_player_logic", None)
