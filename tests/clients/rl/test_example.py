import json
import re
import subprocess
from importlib.util import find_spec

import pytest

from tests.docs import read_blocks
from tests.support import ROOT, build_environment


@pytest.mark.long
def test_the_manuals_policy_learns_to_beat_random_play_and_then_plays_over_a_socket(tmp_path):
    if find_spec("stable_baselines3") is None:
        pytest.skip("needs examples/requirements.txt")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (block,) = [block for block in read_blocks("docs/rl.md") if block.tested_by and "train_ppo" in block.text]
    train, play = block.text.splitlines()

    def run(command):
        process = subprocess.run(
            command, shell=True, cwd=tmp_path, env=build_environment(), capture_output=True, text=True
        )
        assert process.returncode == 0, process.stderr
        return process.stdout

    report = run(train)
    (random, random_margin), (trained, margin) = (
        map(float, re.search(rf"{name}: (\S+) \+- (\S+)", report).groups()) for name in ("random", "trained")
    )
    assert trained - margin > random + random_margin + 10

    results = json.loads(run(f"{play} --json"))
    assert results["fallbacks"][0] == 0
    assert results["scores"][0] > random + 10
