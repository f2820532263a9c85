"""The commands in docs/docker.md, in real containers, from a clone without symlinks."""

import contextlib
import json
import os
import shlex
import shutil
import signal
import sqlite3

import httpx
import pytest

from tests.arena import ADMIN_TOKEN
from tests.deploy.clones import (
    BUILD_CONTEXT_PATHS,
    COMPOSE_PATHS,
    copy_paths,
    replace_in_compose_file,
    replace_symlinks_with_text,
)
from tests.deploy.containers import REQUIRED_PROGRAMS, ComposeProject, ContainerEngine
from tests.docs import read_blocks
from tests.support import TIMEOUT_SECONDS, run_cogmatch, wait_until

(
    _,
    BOT_SOURCE,
    OWN_FILE_LINE,
    OWN_IMAGE_LINE,
    _,
    ARENA_COMMANDS,
    ARENA_BACKUP,
    ARENA_RESTORE,
    UPLOADS_BACKUP,
) = (block.text for block in read_blocks("docs/docker.md"))
ARENA_START_ARGS, ARENA_STOP_ARGS = (
    shlex.split(line, comments=True)[2:] for line in ARENA_COMMANDS.splitlines()
)
STEWARD_LINE, FREERIDER_LINE = "command: cogmatch bot steward\n", "command: cogmatch bot freerider\n"
MATCH_TIMEOUT_SECONDS = 300
NODE_URLS = ["http://127.0.0.1:8081", "http://127.0.0.1:8082"]

# Connects to slot 1 with its default token, prints the response, and then plays its own slot.
WRONG_SLOT_BOT = """
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

def bot(view):
    try:
        connect("ws://factory-commons:8080/player?slot=1&token=local-1")
    except InvalidStatus as error:
        print("slot 1 returned HTTP", error.response.status_code)
    return {"job": "operate"}
"""
BLOCKING_BOT = """
import itertools, threading
turns = itertools.count(1)

def bot(view):
    if next(turns) == 3:
        print("blocking in turn 3")
        threading.Event().wait()
    return {"job": "operate"}
"""
SANDBOX_PROBE_BOT = """
import os, socket
import numpy, six

def bot(view):
    assert "COGMATCH_ADMIN_TOKEN" not in os.environ and not os.path.exists("/home/cogmatch")
    assert socket.socket().connect_ex(("127.0.0.1", 8083))
    return {"job": "operate"}
"""
POSTGRES_17_OVERRIDE = """
services:
  database:
    image: postgres:17-trixie
    build: !reset null
    pull_policy: never
    volumes: !override [database:/var/lib/postgresql/data]
"""

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def engine():
    if missing_programs := [program for program in REQUIRED_PROGRAMS if not shutil.which(program)]:
        pytest.skip(f"needs {', '.join(missing_programs)}")
    if os.geteuid() != 0:
        pytest.skip("needs root")
    with ContainerEngine() as engine:
        yield engine


@pytest.fixture
def project(engine, tmp_path):
    replace_symlinks_with_text(copy_paths(BUILD_CONTEXT_PATHS + COMPOSE_PATHS, tmp_path))
    (tmp_path / ".env").write_text(f"COGMATCH_ADMIN_TOKEN={ADMIN_TOKEN}\n")
    with ComposeProject(engine, tmp_path) as project, engine.enter_network():
        yield project


def add_bot_file(project, source):
    (project.directory / "bots/mybot.py").write_text(source)
    replace_in_compose_file(project.directory, STEWARD_LINE, OWN_FILE_LINE)


def read_verified_results(project):
    run_cogmatch("replay", "out/replay.json", "--verify", cwd=project.directory)
    return json.loads((project.directory / "out/results.json").read_text())


def play_match(project, game, seat_count, *options):
    """Check that every seat plays every turn and that every container exits 0. Return Compose's output."""
    with project.start_services(*options) as compose:
        assert compose.wait(MATCH_TIMEOUT_SECONDS) == 0, compose.output
        assert list(project.get_exit_codes().values()) == [0] * (seat_count + 2), compose.output
    results = read_verified_results(project)
    assert (results["game"], results["reason"], results["fallbacks"]) == (game, "complete", [0] * seat_count)
    return compose.output


def test_factory_commons_plays_with_a_users_bot_file_and_bot_image(project):
    add_bot_file(project, BOT_SOURCE)
    project.build_images()
    dockerfile = 'FROM docker.io/library/cogmatch:local\nCMD ["cogmatch", "bot", "stripper"]\n'
    (project.directory / "bots/Dockerfile").write_text(dockerfile)
    project.engine.build_image("my-bot", project.directory / "bots")
    replace_in_compose_file(project.directory, FREERIDER_LINE, OWN_IMAGE_LINE)
    play_match(project, "factory-commons", 3)
    bots = "mybot.py", "steward", "stripper"
    (project.directory / "mybot.py").write_text(BOT_SOURCE)
    local = json.loads(run_cogmatch("play", "factory-commons", *bots, "--json", cwd=project.directory).stdout)
    assert read_verified_results(project)["scores"] == local["scores"]


def test_fruit_market_plays(project):
    play_match(project, "fruit-market", 8, "--profile", "fruit-market")


def test_a_container_cannot_use_another_seats_default_token(project):
    add_bot_file(project, WRONG_SLOT_BOT)
    assert play_match(project, "factory-commons", 3).count("slot 1 returned HTTP 403") == 15


def test_ctrl_c_stops_every_container_and_saves_the_turns_played(project):
    add_bot_file(project, BLOCKING_BOT)
    with project.start_services() as compose:
        compose.wait_for("blocking in turn 3")
        assert httpx.get("http://127.0.0.1:8080/client/global", trust_env=False).status_code == 200
        compose.send_signal(signal.SIGINT)
        compose.wait(TIMEOUT_SECONDS)
    exit_codes = project.get_exit_codes()
    assert (exit_codes["factory-commons"], None in exit_codes.values()) == (0, False), compose.output
    results = read_verified_results(project)
    assert (results["ending"], results["turns"]) == ("interrupted", 2), compose.output


def start_arena(project):
    """Start the arena profile, and return an admin's API client for each node."""
    project.build_images("--profile", "arena")
    project.run(*ARENA_START_ARGS, "--no-build")
    headers = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
    return [httpx.Client(base_url=f"{url}/api", headers=headers, trust_env=False) for url in NODE_URLS]


def play_arena_match(project, api):
    """Play a one-seat match from the host, and return its path in the API."""
    match = api.post("/matches", json={"game": "factory-commons", "config": {"num_agents": 1}}).json()
    run_cogmatch("bot", "steward", "--url", match["seats"][0]["url"], cwd=project.directory)
    return f"/matches/{match['id']}"


def query_database(project, sql):
    return project.run("exec", "-T", "database", "psql", "--username=postgres", "-Atc", sql).strip()


def test_the_arenas_nodes_share_a_database_that_survives_a_restart(project):
    first_node, second_node = start_arena(project)
    path = play_arena_match(project, first_node)
    results = wait_until(lambda: second_node.get(path).json().get("results"))
    assert results["fallbacks"] == [0]
    assert "FATAL" not in project.run("logs", "database")
    project.run(*ARENA_STOP_ARGS)
    assert project.get_exit_codes() == {}
    assert start_arena(project)[0].get(path).json()["results"] == results


def test_the_arenas_backup_restores_its_keys_and_matches_into_a_new_volume(project):
    api, _ = start_arena(project)
    results = api.get(path := play_arena_match(project, api)).json()["results"]
    project.run_script(ARENA_BACKUP)
    assert (project.directory / "backup.dump").stat().st_mode & 0o777 == 0o600
    project.engine.run("podman", "volume", "create", "cogmatch_uploads")
    project.run(*ARENA_STOP_ARGS, "--volumes")
    assert project.engine.run("podman", "volume", "ls", "--quiet").split() == ["cogmatch_uploads"]
    project.engine.run("podman", "volume", "rm", "cogmatch_uploads")

    project.run_script(ARENA_RESTORE)
    _, api = start_arena(project)
    assert api.get(path).json()["results"] == results
    assert [key["owner"] for key in api.get("/keys").json()["items"]] == ["otters"]


def test_a_volume_of_a_killed_postgresql_17_is_upgraded_once(project):
    override = project.directory / "docker-compose.override.yml"
    override.write_text(POSTGRES_17_OVERRIDE)
    api, _ = start_arena(project)
    assert query_database(project, "SHOW server_version").startswith("17.")
    paths = [play_arena_match(project, api)]
    project.run("--profile", "arena", "kill")
    override.unlink()

    api, _ = start_arena(project)
    assert query_database(project, "SHOW server_version").startswith("18.")
    paths.append(play_arena_match(project, api))
    project.run(*ARENA_STOP_ARGS)

    api, _ = start_arena(project)
    assert [api.get(path).json()["status"] for path in paths] == ["finished", "finished"]


def test_the_uploads_profile_runs_bots_in_a_sandbox_and_keeps_them(project):
    [command] = (block.text for block in read_blocks("docs/uploads.md") if "docker compose" in block.text)
    start_args = [word.replace("--build", "--no-build") for word in shlex.split(command)[2:]]
    with (project.directory / ".env").open("a") as variables:
        variables.write("BOT_PACKAGES=six\nUNMASK_OPTION=unmask=ALL\n")
    project.build_images("--profile", "uploads")
    project.run(*start_args)
    url, directory = "http://127.0.0.1:8083", project.directory
    api = httpx.Client(
        base_url=f"{url}/api", headers={"Authorization": f"Bearer {ADMIN_TOKEN}"}, trust_env=False
    )
    run_cogmatch("new", "factory-commons", "starter.js", cwd=directory)
    (directory / "probe.py").write_text(SANDBOX_PROBE_BOT)
    for owner, file in ("python", "probe.py"), ("javascript", "starter.js"):
        env = {"COGMATCH_KEY": api.post("/keys", json={"owner": owner}).json()["key"]}
        run_cogmatch("submit", file, "--game", "factory-commons", "--arena", url, cwd=directory, env=env)

    project.run("--profile", "uploads", "down")
    project.run(*start_args)
    entrants = [{"remote": "python/probe"}, {"remote": "javascript/starter"}]
    body = {"game": "factory-commons", "entrants": entrants, "matches": 4}
    path = f"/tournaments/{api.post('/tournaments', json=body).json()['id']}"
    wait_until(lambda: api.get(path).json()["status"] == "finished")
    assert {row["fallback_rate"] for row in api.get(f"{path}/standings").json()["items"]} == {0}

    project.run_script(UPLOADS_BACKUP * 2)
    assert (directory / "backup.db").stat().st_mode & 0o777 == 0o600
    with contextlib.closing(sqlite3.connect(directory / "backup.db")) as backup:
        assert backup.execute("SELECT count(*) FROM bundles").fetchone() == (2,)
