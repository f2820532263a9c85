"""The platform's certifier and command line, run from the environment that COWORLD_PYTHON names."""

import contextlib
import json
import os
import shlex
import shutil
import subprocess

import pytest

from tests.docs import read_blocks
from tests.support import ROOT, BackgroundCommand, build_environment, run_cogmatch

COWORLD_PYTHON = os.environ.get("COWORLD_PYTHON")
CERTIFY_COMMANDS, PUBLISH_COMMANDS, SUBMIT_COMMANDS = (
    block.text.splitlines() for block in read_blocks("docs/hosted.md")
)
CERTIFIER_STEPS = """matriculate source-resolves images-reachable fixture-conforms smoke-episode
    results-conform replay-present replay-loadable players-run supporting-roles"""
PARSE_COMMANDS_SCRIPT = """
import json, sys, typer
from coworld.cli import app
for _, name, *arguments in json.loads(sys.argv[1]):
    typer.main.get_command(app).commands[name].make_context(name, arguments)
"""
BUILD_SCRIPT = """
from pathlib import Path
from coworld.bundle import build_coworld_manifest
names = "compose.yaml", "coworld_manifest_template.json"
build_coworld_manifest(*map(Path, names), "0.1.0", Path("dist/coworld_manifest.json"))
"""
FAKE_DOCKER_SCRIPT = """#!/bin/sh
case "$*" in
    compose*' config '*) shift; exec docker-compose "$@" ;;
    'image inspect'*) echo sha256:0123456789ab ;;
esac
"""

pytestmark = pytest.mark.skipif(not COWORLD_PYTHON, reason="needs COWORLD_PYTHON")


@pytest.mark.timeout(300)
def test_both_games_and_replay_mode_pass_all_ten_steps(tmp_path):
    (tmp_path / "hosted").symlink_to(ROOT / "hosted")
    with contextlib.ExitStack() as stack:
        processes = [
            stack.enter_context(BackgroundCommand(f"exec {line}", program=["bash", "-c"], cwd=tmp_path))
            for line in CERTIFY_COMMANDS
        ]
        for process in processes:
            assert process.wait() == 0, process.output
            assert process.output.splitlines() == [f"pass {step}" for step in CERTIFIER_STEPS.split()]
    assert "/client/replay" in (tmp_path / "out/replay-mode/episode/logs/replay-mode.log").read_text()
    for game in "factory-commons", "fruit-market":
        # The certifier would also pass an episode in which no seat connected, or that leaked its tokens.
        episode = tmp_path / "out" / game / "episode"
        tokens = json.loads((episode / "config.json").read_text())["tokens"]
        results = json.loads((episode / "results.json").read_text())
        assert (results["reason"], results["fallbacks"]) == ("complete", [0] * len(tokens))
        public_text = "".join(path.read_text() for path in [episode / "replay", *episode.glob("logs/*")])
        assert not any(token in public_text for token in tokens)
        run_cogmatch("replay", "replay", "--verify", cwd=episode)


def test_the_platforms_command_line_accepts_the_steps_to_publish_and_submit():
    commands = json.dumps([shlex.split(line) for line in PUBLISH_COMMANDS + SUBMIT_COMMANDS])
    subprocess.run([COWORLD_PYTHON, "-c", PARSE_COMMANDS_SCRIPT, commands], cwd=ROOT, check=True)


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose")
def test_the_platforms_build_fills_in_the_image_and_writes_the_viewer(tmp_path):
    shutil.copytree(
        ROOT / "hosted", tmp_path / "hosted", symlinks=True, ignore=shutil.ignore_patterns("dist")
    )
    for name in "src", "scripts", ".python-version":
        (tmp_path / name).symlink_to(ROOT / name)
    subprocess.run("git init -q && git remote add origin .", shell=True, cwd=tmp_path, check=True)
    (tmp_path / "docker").write_text(FAKE_DOCKER_SCRIPT)
    (tmp_path / "docker").chmod(0o755)
    env, project = build_environment(), tmp_path / "hosted/fruit-market"
    env["PATH"] = f"{tmp_path}{os.pathsep}{env['PATH']}"
    subprocess.run([COWORLD_PYTHON, "-c", BUILD_SCRIPT], cwd=project, env=env, check=True)
    manifest = json.loads((project / "dist/coworld_manifest.json").read_text())
    images = {runnable["image"] for runnable in [manifest["game"]["runnable"], *manifest["player"]]}
    assert images == {"cogmatch-hosted:coworld-0123456789ab"}
    assert (project / "dist" / manifest["game"]["replay_viewer"]["bundle"] / "index.html").is_file()
