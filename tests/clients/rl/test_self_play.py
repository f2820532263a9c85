"""examples/train_self_play.py, and the bot that it saves."""

import re
import subprocess
import sys

import numpy as np
import pytest

from cogmatch.clients.rl import make_vector_env, single_env
from tests.arena import find_free_port
from tests.docs import read_blocks
from tests.support import ROOT, BackgroundCommand, build_environment, require_program, run_cogmatch

TEST_PATH = "tests/clients/rl/test_self_play.py"


def test_a_brief_run_saves_a_bot_that_plays_and_never_replaces_one(tmp_path):
    argv = [
        sys.executable,
        ROOT / "examples/train_self_play.py",
        "factory-commons",
        "bot",
        "--iterations",
        "1",
    ]
    subprocess.run(argv, cwd=tmp_path, check=True)
    env = single_env("factory-commons", others=tmp_path / "bot", config={"shifts": 1})
    env.reset()
    assert env.step(0)[4]["results"]["fallbacks"] == [0, 0, 0]
    with np.load(tmp_path / "bot/weights.npz") as weights:
        assert weights["output"].any()

    repeated = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)
    assert repeated.returncode == 2 and "bot already exists" in repeated.stderr


def test_the_gradients_equal_finite_differences_of_the_objective(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    import train_self_play as trainer

    random, envs = np.random.default_rng(0), make_vector_env("fruit-market", 2, config={"rounds": 3})
    initial = trainer.create_weights(envs.observation_space.shape[-1], len(envs.action_names), random)
    samples, _ = trainer.play_episodes(envs, initial, initial, 0.5, random)
    weights = {name: array + random.normal(0, 0.05, array.shape) for name, array in initial.items()}

    def compute_objective(weights):
        _, probabilities, values = trainer.run_network(weights, samples["observations"], samples["masks"])
        ratios = probabilities[np.arange(len(values)), samples["actions"]] / samples["probabilities"]
        clipped = ratios.clip(1 - trainer.CLIP_RANGE, 1 + trainer.CLIP_RANGE)
        assert 0 < np.mean(clipped != ratios) < 1
        advantages = (samples["advantages"] - samples["advantages"].mean()) / samples["advantages"].std()
        entropies = -(probabilities * np.log(probabilities + 1e-12)).sum(axis=1)
        value_errors = samples["values"] + samples["advantages"] - values
        surrogates = np.minimum(ratios * advantages, clipped * advantages)
        return np.mean(surrogates + trainer.ENTROPY_WEIGHT * entropies - value_errors**2 / 2)

    for name, gradient in trainer.compute_gradients(weights, samples).items():
        delta = random.normal(0, 1e-6, gradient.shape)
        after, before = (compute_objective(weights | {name: weights[name] + s * delta}) for s in (1, -1))
        assert (gradient * delta).sum() == pytest.approx((after - before) / 2, rel=1e-3)


@pytest.mark.long
@pytest.mark.timeout(1800)
@require_program("bwrap")
def test_the_manuals_policy_learns_and_an_arena_accepts_it(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (block,) = [block for block in read_blocks("docs/rl.md") if block.tested_by == TEST_PATH]
    port = find_free_port()
    with BackgroundCommand("serve", "--uploads", "--port", str(port), cwd=tmp_path) as arena:
        arena.wait_for("The arena is open")
        key = run_cogmatch("keys", "issue", "otters", "--arena", f"http://127.0.0.1:{port}", cwd=tmp_path)
        process = subprocess.run(
            ["bash", "-euc", block.text.replace("8080", str(port))],
            cwd=tmp_path,
            env=build_environment(COGMATCH_KEY=key.stdout.strip()),
            capture_output=True,
            text=True,
        )
    assert process.returncode == 0, process.stderr
    first_score, *_, last_score = map(float, re.findall(r"iteration \d+: mean score (\S+)", process.stdout))
    assert last_score > 3 * first_score
    assert "Accepted: otters/trained@1 " in process.stdout
