"""The vector environment. Any warning fails a test."""

import os
import signal
import subprocess
import sys
from contextlib import closing

import numpy as np
import psutil
import pytest
from gymnasium.error import ClosedEnvironmentError, ResetNeeded
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.wrappers.vector import DictInfoToList, NormalizeObservation

from cogmatch.clients.rl import make_vector_env, parallel_env
from cogmatch.clients.rl.shards import Shard, WorkerError
from cogmatch.protocol.errors import InvalidInputError
from tests.support import TIMEOUT_SECONDS

pytestmark = pytest.mark.filterwarnings("error")
SHORT_GAME = {"shifts": 2, "ticks_per_shift": 30}


def stack_seats(values_by_agent):
    return np.array(list(values_by_agent.values()))


def start_with_worker():
    """Return a running environment of two games, and its worker's process."""
    earlier = set(psutil.Process().children())
    envs = make_vector_env("factory-commons", 2, num_workers=2, config=SHORT_GAME)
    envs.reset(seed=0)
    (worker,) = set(psutil.Process().children()) - earlier
    return envs, worker


@pytest.mark.parametrize(
    ("name", "options", "num_workers"),
    [
        ("factory-commons", {}, 1),
        ("factory-commons", {"variant": "either-or", "config": {"num_agents": 2, "shifts": 4}}, 1),
        ("fruit-market", {"variant": "open-market", "config": {"rounds": 5, "players": ["a", "b"]}}, 2),
    ],
)
def test_each_game_equals_a_pettingzoo_environment_step_for_step(name, options, num_workers):
    envs = make_vector_env(name, num_envs=3, num_workers=num_workers, **options)
    references = [parallel_env(name, **options) for _ in range(3)]
    random, episode_counts = np.random.default_rng(0), np.zeros(3)

    def check_game(index, expected_observations, expected_infos):
        np.testing.assert_equal(observations[index], stack_seats(expected_observations))
        np.testing.assert_equal(states[index], references[index].state())
        masks = [info["action_mask"] for info in expected_infos.values()]
        np.testing.assert_equal(infos["action_mask"][index], masks)
        assert infos.get("results", [None] * 3)[index] == expected_infos["seat_0"].get("results")

    with closing(envs):
        (observations, infos), states = envs.reset(seed=5), envs.state()
        for index, reference in enumerate(references):
            check_game(index, *reference.reset(seed=5 + index))
        for _ in range(34):
            actions = random.integers(len(envs.action_names), size=envs.action_space.shape)
            observations, rewards, terminations, truncations, infos = envs.step(actions)
            states = envs.state()
            assert observations in envs.observation_space and states in envs.state_space
            assert not truncations.any()
            assert infos.get("_results", np.zeros(3)).tolist() == terminations.tolist()
            episode_counts += terminations
            for index, reference in enumerate(references):
                if reference.agents:
                    expected = reference.step(dict(zip(reference.agents, actions[index])))
                    check_game(index, expected[0], expected[4])
                    assert rewards[index].tolist() == list(expected[1].values())
                else:
                    check_game(index, *reference.reset())
                    assert not rewards[index].any()
                assert terminations[index] == (not reference.agents)
    assert episode_counts.min() >= 2


def test_a_list_of_seeds_and_a_reset_mask_select_games():
    envs, zeros = make_vector_env("fruit-market", 2), np.zeros((2, 8), np.int32)
    initial = envs.reset(seed=[4, 3])[0]
    assert data_equivalence(envs.reset(seed=3)[0], initial[::-1], exact=True)
    stepped = envs.step(zeros)[0]
    observations = envs.reset(seed=[4, 4], options={"reset_mask": np.array([True, False])})[0]
    np.testing.assert_equal(observations, [initial[0], stepped[1]])


def test_unseeded_games_differ():
    observations = make_vector_env("fruit-market", 20).reset()[0]
    assert len({game.tobytes() for game in observations}) > 5


def test_returned_arrays_belong_to_the_caller():
    envs = make_vector_env("factory-commons", 2, config=SHORT_GAME)
    observations, infos = envs.reset()
    observations[:] = infos["action_mask"][:] = 7
    assert envs.step(envs.action_space.sample())[0].max() <= 1
    assert (observations == 7).all() and (infos["action_mask"] == 7).all()


def test_gymnasium_wrappers_accept_it():
    envs = DictInfoToList(NormalizeObservation(make_vector_env("factory-commons", 2, config=SHORT_GAME)))
    envs.reset(seed=7)
    infos = [envs.step(envs.action_space.sample())[4] for _ in range(2)][-1]
    assert [info["results"]["seed"] for info in infos] == [7, 8]


@pytest.mark.parametrize(
    ("actions", "expected"),
    [
        ([0, 0], r"shape \(2, 3\)"),
        ([[0, 0, 0], [0]], r"shape \(2, 3\)"),
        (np.zeros((2, 3)), "not float64"),
        ({"seat_0": 0}, "should be integers"),
        ([[0, 0, 0], [0, 0, 11]], "game 1: slot 2: an action is an integer from 0 to 10, not 11"),
        ([[0, -1, 0], [0, 0, 0]], "game 0: slot 1"),
    ],
)
def test_invalid_actions_are_named_and_change_nothing(actions, expected):
    envs = make_vector_env("factory-commons", 2, config=SHORT_GAME)
    envs.reset()
    before = envs.state()
    with pytest.raises(InvalidInputError, match=expected):
        envs.step(actions)
    np.testing.assert_equal(envs.state(), before)


@pytest.mark.parametrize(
    "options", [{"num_envs": 0}, {"num_envs": 10**9}, {"num_envs": 2.0}, {"num_workers": 0}]
)
def test_an_invalid_count_is_named(options):
    with pytest.raises(InvalidInputError, match=f"{next(iter(options))}: should be from 1 to"):
        make_vector_env("factory-commons", **options)


@pytest.mark.parametrize("seed", [-1, [1], "12", 1.5])
def test_an_invalid_seed_is_named(seed):
    with pytest.raises(InvalidInputError, match="seed: should be"):
        make_vector_env("factory-commons", 2).reset(seed=seed)


def test_stepping_needs_a_reset_and_an_open_environment():
    envs = make_vector_env("factory-commons", num_workers=8)
    with pytest.raises(ResetNeeded):
        envs.step([[0, 0, 0]])
    envs.reset()
    envs.close()
    with pytest.raises(ClosedEnvironmentError):
        envs.reset()


def test_a_dead_worker_is_reported_and_a_reset_replaces_it():
    envs, worker = start_with_worker()
    worker.kill()
    with closing(envs):
        with pytest.raises(WorkerError, match=f"{worker.pid} exited with status -9"):
            envs.step(envs.action_space.sample())
        with pytest.raises(ResetNeeded):
            envs.step(envs.action_space.sample())
        assert envs.reset()[0] in envs.observation_space


def test_ctrl_c_ends_a_step_and_its_workers_even_if_they_hang(monkeypatch):
    envs, worker = start_with_worker()
    worker.suspend()
    monkeypatch.setattr(Shard, "_convert_output", lambda *_: os.kill(os.getpid(), signal.SIGINT))
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            envs.step(envs.action_space.sample())
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    assert not worker.is_running()


def test_workers_need_no_main_guard_and_exit_quietly_when_the_caller_is_killed(tmp_path):
    (tmp_path / "train.py").write_text(
        "import os\n"
        "from cogmatch.clients.rl import make_vector_env\n"
        "envs = make_vector_env('factory-commons', 2, num_workers=2)\n"
        "print(envs.reset()[0].shape, flush=True)\n"
        "os.kill(os.getpid(), 9)\n"
    )
    # The worker inherits the pipes, so `run` returns only after it has exited.
    process = subprocess.run(
        [sys.executable, tmp_path / "train.py"], capture_output=True, text=True, timeout=TIMEOUT_SECONDS
    )
    assert (process.returncode, process.stdout, process.stderr) == (-9, "(2, 3, 48)\n", "")
