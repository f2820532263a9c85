"""Runs Coworld's certifier on one game, with processes on loopback in place of containers.

    COWORLD_PYTHON hosted/certify.py hosted/GAME WORKSPACE [--replay-mode]

It requires coworld 0.1.64, because it calls that version's private probe functions. The manifest's
commands are looked up in PATH. The certifier starts the game in replay mode only if the manifest
declares no viewer bundle, so --replay-mode omits the bundle.
"""

import argparse
import asyncio
import contextlib
import json
import os
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from coworld.certifier import certify_coworld
from coworld.replay_viewer import source_replay_viewer_bundle
from coworld.runner import runner

TIMEOUT_SECONDS = 60.0


def build_manifest(project: Path, output: Path, with_bundle: bool) -> Path:
    """Do the work of `coworld build`, except for building the image. Return the manifest's path."""
    template = (project / "coworld_manifest_template.json").read_text()
    manifest = json.loads(template.replace("{{COGMATCH_IMAGE}}", "cogmatch-hosted:local"))
    manifest["game"]["version"] = "0.0.0"
    output.mkdir(parents=True)
    if with_bundle:
        bundle = manifest["game"]["replay_viewer"]["bundle"]
        subprocess.run([project / "tools/build_replay_viewer.sh", output / bundle], cwd=project, check=True)
        source_replay_viewer_bundle(output, bundle)
    else:
        del manifest["game"]["replay_viewer"]
    path = output / "coworld_manifest.json"
    path.write_text(json.dumps(manifest))
    return path


@contextlib.contextmanager
def start_process(runnable: Any, variables: dict[str, str], stdout: Path, stderr: Path) -> Iterator[Any]:
    with stdout.open("a") as stdout_file, stderr.open("a") as stderr_file:
        environment = {**os.environ, **runnable.env, **variables}
        process = subprocess.Popen(
            runnable.run, env=environment, cwd=stdout.parent, stdout=stdout_file, stderr=stderr_file
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextlib.contextmanager
def start_game(
    game: Any, uri_paths: dict[str, Path], stdout: Path, stderr: Path
) -> Iterator[tuple[Any, int]]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    variables = {name: path.as_uri() for name, path in uri_paths.items()}
    variables |= {"COGAME_HOST": "127.0.0.1", "COGAME_PORT": str(port)}
    with start_process(game, variables, stdout, stderr) as process:
        runner._wait_for_health(port, process, stderr, timeout_seconds=TIMEOUT_SECONDS)
        yield process, port


def run_episode(job: Any, artifacts: Any, timeout_seconds: float) -> None:
    """Run one episode under the platform's probes, in the platform's order."""
    tokens = runner.generate_tokens(len(job.players))
    runner.write_coworld_game_config(job, artifacts, tokens)
    uri_paths = {
        "COGAME_CONFIG_URI": artifacts.config_path,
        "COGAME_RESULTS_URI": artifacts.results_path,
        "COGAME_SAVE_REPLAY_URI": artifacts.replay_path,
        "COGAME_PLAYER_FAILURE_URI": artifacts.player_failure_path,
    }
    logs = artifacts.game_stdout_path, artifacts.game_stderr_path
    with start_game(job.game_runnable, uri_paths, *logs) as (game, port), contextlib.ExitStack() as stack:
        base_url, players = f"ws://127.0.0.1:{port}", []

        def start_players() -> None:
            for slot, player in enumerate(job.players):
                url = f"{base_url}/player?{runner._player_query(slot, tokens[slot])}"
                log = artifacts.policy_log_path(slot)
                players.append(
                    stack.enter_context(start_process(player, {"COWORLD_PLAYER_WS_URL": url}, log, log))
                )

        runner._require_http_ok(runner._player_client_url(port, 0, tokens[0]))
        asyncio.run(runner._require_bad_player_rejected(f"{base_url}/player?slot=0&token=bad"))
        runner._require_http_ok(f"http://127.0.0.1:{port}/client/global")
        asyncio.run(
            runner._require_global_message(
                f"{base_url}/global",
                timeout_seconds=timeout_seconds,
                on_connected=start_players,
                require_pong=True,
            )
        )
        runner._wait_for_game_exit(game, artifacts.game_stderr_path, timeout_seconds=timeout_seconds)
        outputs = artifacts.results_path, artifacts.replay_path
        runner._raise_if_game_declared_player_failure(artifacts, outputs, player_count=len(players))
        for slot, player in enumerate(players):
            runner._wait_for_player_exit(player, artifacts.policy_log_path(slot), failed_policy_index=slot)


def check_replay_mode(package: Any, artifacts: Any) -> None:
    log = artifacts.logs_dir / "replay-mode.log"
    with start_game(package.game, {"COGAME_LOAD_REPLAY_URI": artifacts.replay_path}, log, log) as (_, port):
        runner._require_http_ok(runner.replay_client_url(port), allow_redirect=True)
        asyncio.run(runner._require_replay_message(f"ws://127.0.0.1:{port}/replay", timeout_seconds=10))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("project", type=Path, help="the directory of a manifest template")
    parser.add_argument("workspace", type=Path, help="a new directory for the manifest, logs and results")
    parser.add_argument("--replay-mode", action="store_true")
    options = parser.parse_args()
    if options.workspace.exists():
        parser.error(f"{options.workspace} exists; name a new directory")
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]  # The probes would send loopback traffic through it.
    workspace = options.workspace.resolve()
    certification = certify_coworld(
        build_manifest(options.project.resolve(), workspace / "dist", with_bundle=not options.replay_mode),
        workspace=workspace / "episode",
        timeout_seconds=TIMEOUT_SECONDS,
        episode_runner=run_episode,
        image_reachability_checker=lambda package: None,
        replay_loadable_checker=check_replay_mode,
    )
    for step in certification.step_results:
        print(step.status, step.id)


if __name__ == "__main__":
    main()
