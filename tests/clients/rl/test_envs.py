"""The PettingZoo and Gymnasium environments. Any warning fails a test."""

import copy
import hashlib
import pickle
import subprocess
import sys
from random import Random

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env, data_equivalence
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, state_test
from pettingzoo.utils import parallel_to_aec

from cogmatch.clients import Turn
from cogmatch.clients.rl import as_bot, parallel_env, single_env
from cogmatch.engine import GAMES
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.games import MODELS
from cogmatch.protocol.match.config import read_config
from cogmatch.protocol.match.results import build_results
from cogmatch.testing.random_play import play_turns, sample_game

pytestmark = pytest.mark.filterwarnings("error")
every_game = pytest.mark.parametrize("name", GAMES)


@every_game
def test_pettingzoo_accepts_the_parallel_env(name):
    parallel_api_test(parallel_env(name), num_cycles=40)
    parallel_seed_test(lambda: parallel_env(name), num_cycles=20)
    api_test(parallel_to_aec(parallel_env(name)), num_cycles=20)
    state_test(parallel_to_aec(parallel_env(name)), parallel_env(name), num_cycles=5)


@every_game
def test_gymnasium_accepts_the_single_env(name):
    check_env(single_env(name))


@every_game
def test_sync_and_async_vectors_play_the_same_episodes(name):
    def record_trace(mode):
        envs = gymnasium.make_vec(single_env(name).spec.id, 2, vectorization_mode=mode)
        envs.reset(seed=3)
        envs.action_space.seed(0)
        steps = [envs.step(envs.action_space.sample()) for _ in range(20)]
        envs.close()
        assert any(terminated.any() for _, _, terminated, _, _ in steps)
        return [
            (observed.tolist(), reward.tolist(), info["action_mask"].tolist())
            for observed, reward, *_, info in steps
        ]

    assert record_trace("sync") == record_trace("async")


@every_game
def test_an_episode_is_the_match_with_that_seed_and_rewards_add_up_to_its_scores(name):
    game, variant = GAMES[name], list(GAMES[name].variants)[2]
    config = read_config(game, {"seed": 9}, variant)
    state, env = config.create_state(), parallel_env(name, variant=variant)
    env.reset(seed=9)
    random, totals = np.random.default_rng(0), np.zeros(state.seats)
    while env.agents:
        actions = random.integers(6, size=state.seats).tolist()
        state.play_turn(
            [game.actions.decode_action(state.view(slot), each) for slot, each in enumerate(actions)]
        )
        _, rewards, terminated, _, infos = env.step(dict(zip(env.agents, actions)))
        assert ("results" in infos["seat_0"]) == (state.ending() is not None)
        totals += list(rewards.values())
        assert set(terminated.values()) == {state.ending() is not None}
    assert totals.tolist() == state.scores()
    assert totals.sum() > 0
    expected = build_results(config, state, "complete", state.ending())
    assert all(info["results"] == expected for info in infos.values())


@pytest.mark.parametrize(
    ("name", "expected"), [("factory-commons", "23991fadbd0ab8b7"), ("fruit-market", "4b3aaa59b64dda05")]
)
def test_observations_masks_and_actions_keep_their_meaning_for_trained_policies(name, expected):
    env, digest, random = parallel_env(name), hashlib.sha256(), Random(0)
    for seed in range(8):
        env.reset(seed=seed)
        while env.agents:
            actions = {agent: random.randrange(len(env.action_names)) for agent in env.agents}
            observations, _, _, _, infos = env.step(actions)
            for agent, observation in observations.items():
                digest.update(observation.tobytes() + infos[agent]["action_mask"].tobytes())
    assert digest.hexdigest()[:16] == expected


def test_the_global_state_has_every_observation_and_what_no_seat_sees():
    env = parallel_env("fruit-market", config={"view_radius": 1, "inv_cap": 1})
    env.reset(seed=0)
    assert env.state()[-48:].all()
    action = env.action_names.index("harvest, eat any, 6:4")
    observations = env.step(dict.fromkeys(env.agents, action))[0]
    visible, offers, ripe_trees = np.split(env.state(), [-72, -48])
    assert env.state() in env.state_space
    assert visible.tolist() == np.concatenate(list(observations.values())).tolist()
    assert sorted((offers.reshape(8, 3) * [6, 6, 1]).round().tolist()) == [[4, 6, 1]] * 4 + [[6, 4, 1]] * 4
    assert 0 < ripe_trees.sum() < 48


@every_game
def test_a_policy_sees_as_a_bot_what_it_saw_in_training(name):
    game, observed = GAMES[name], []
    others = list(game.baselines)[:2]
    config, env = read_config(game, {"seed": 4}), single_env(name, slot=1, others=others)
    bot = as_bot(
        lambda observation, mask: observed.append((observation, mask)) or np.array(len(observed) % 8)
    )
    state, (observation, info), total = config.create_state(), env.reset(seed=4), 0
    policies = [game.baselines[other] for other in others * 4][: state.seats - 1]
    policies.insert(1, lambda view: bot(view, Turn(view["turn"], config.setup)))
    while not state.ending():
        state.play_turn([policy(state.view(slot)) for slot, policy in enumerate(policies)])
        np.testing.assert_equal(observed[-1], (observation, info["action_mask"]))
        observation, reward, _, _, info = env.step(len(observed) % 8)
        total += reward
    assert total == state.scores()[1]


@every_game
@pytest.mark.parametrize("number", range(5))
def test_under_any_rules_observations_fit_their_space_and_every_action_is_a_valid_order(name, number):
    game = GAMES[name]
    rules, seed, orders = sample_game(game, number)
    state, space = game.start(rules, seed), single_env(name).observation_space
    for _ in play_turns(state, orders):
        view = state.view(number % state.seats)
        assert np.array(game.encode_view(rules, view), np.float32) in space
        assert any(game.actions.build_mask(rules, view))
    for action in range(len(game.actions.names)):
        order = game.actions.decode_action(view, action)
        assert MODELS[name].read_order(order) == order


def test_a_strip_is_masked_once_the_machine_is_locked_against_it():
    env = single_env("factory-commons", variant="either-or")
    assert env.reset(seed=0)[1]["action_mask"].all()
    masks = [env.step(0)[4]["action_mask"] for _ in range(3)]
    masked = [name for name, allowed in zip(env.action_names, masks[-1]) if not allowed]
    assert masked == ["strip", "strip pink", "strip blue"]


def test_offers_are_masked_when_too_large_or_when_there_is_no_bid_to_match():
    env = single_env("fruit-market", config={"offer_max": 3})
    mask = env.reset(seed=0)[1]["action_mask"]
    assert {name.split(", ")[-1] for name, allowed in zip(env.action_names, mask) if not allowed} == {
        "6:4",
        "match",
    }


def test_what_a_seat_cannot_see_does_not_change_its_observation():
    env, first_observations, boards = parallel_env("fruit-market", render_mode="ansi"), set(), set()
    for seed in range(20):
        observations, _ = env.reset(seed=seed)
        if "0 Ash (apple)" in env.render():  # alone at the first spawn, whatever the others were dealt
            first_observations.add(observations["seat_0"].tobytes())
            boards.add(env.render())
    assert len(first_observations) == 1 < len(boards)


@every_game
def test_human_rendering_prints_what_ansi_rendering_returns(name, capsys):
    ansi, human = (parallel_env(name, render_mode=mode) for mode in ("ansi", "human"))
    ansi.reset(seed=0)
    human.reset(seed=0)
    assert capsys.readouterr().out.strip() == ansi.render()
    assert all(alias in ansi.render() for alias in GAMES[name].aliases)


@every_game
@pytest.mark.parametrize("make", [parallel_env, single_env])
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_continues_from_the_same_turn_and_does_not_change_the_original(name, make, duplicate):
    env = make(name, variant=list(GAMES[name].variants)[2], config={"move_cooldown": 3})
    env.reset(seed=1)
    action = dict.fromkeys(env.agents, 0) if make is parallel_env else 0
    env.step(action)
    first, second = ([each.step(action), each.reset(), each.step(action)] for each in (duplicate(env), env))
    assert data_equivalence(first, second, exact=True)


def test_copies_of_an_env_that_was_never_reset_draw_their_own_deals():
    env = parallel_env("fruit-market")
    first, second = ([each.reset() for _ in range(12)] for each in (copy.deepcopy(env), copy.deepcopy(env)))
    assert not data_equivalence(first, second, exact=True)


def test_a_learner_that_requests_rgb_array_by_default_can_still_train():
    with pytest.warns(UserWarning, match="rgb_array"):
        env = gymnasium.make("cogmatch/FactoryCommons-v0", render_mode="rgb_array").unwrapped
    env.reset(seed=0)
    env.step(0)
    with pytest.raises(InvalidInputError, match="ansi, human"):
        env.render()


def test_an_option_that_needs_a_wrapper_is_not_silently_ignored():
    with pytest.raises(TypeError, match="max_episode_steps"):
        single_env("factory-commons", max_episode_steps=1)


def test_there_is_no_mask_before_a_reset():
    with pytest.raises(ResetNeeded):
        single_env("factory-commons").action_masks()


@pytest.mark.parametrize("action", [-1, 11, 1.5, "eat", None])
def test_an_invalid_action_is_named(action):
    env = single_env("factory-commons", slot=2)
    env.reset()
    with pytest.raises(InvalidInputError, match="slot 2: an action is an integer from 0 to 10"):
        env.step(action)


def test_stepping_needs_a_running_game_and_an_action_for_each_seat():
    env = parallel_env("factory-commons", config={"shifts": 1})
    actions = dict.fromkeys(env.possible_agents, 0)
    with pytest.raises(ResetNeeded):
        env.step(actions)
    env.reset()
    with pytest.raises(InvalidInputError, match="no action for 'seat_1'"):
        env.step({"seat_0": 0})
    with pytest.raises(InvalidInputError, match="a dict by agent"):
        env.step(np.zeros(3, int))
    env.step(actions)
    with pytest.raises(ResetNeeded):
        env.step(actions)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"slot": 3}, "slot"),
        ({"others": "hauler"}, "steward"),
        ({"others": 3}, "steward"),
        ({"others": dict}, "a method `act`"),
        ({"others": "sleep 1"}, "not a Python bot"),
        ({"render_mode": "ansi_list"}, "ansi, human"),
        ({"config": "rules.json"}, "keys and values"),
        ({"variant": "x"}, "either-or"),
        ({"config": {"shifts": 0}}, "shifts"),
        ({"config": {"seed": 1}}, "reset"),
    ],
)
def test_an_invalid_option_is_named(options, expected):
    with pytest.raises(InvalidInputError, match=expected):
        single_env("factory-commons", **options)


def test_a_missing_extra_is_named_and_as_bot_does_not_need_it():
    script = (
        "import sys; sys.modules['gymnasium'] = None; from cogmatch.clients.rl import as_bot;"
        "print('imported'); from cogmatch.clients.rl import single_env"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.stdout == "imported\n"
    assert process.stderr.strip().endswith('run: pip install ".[rl]"')
