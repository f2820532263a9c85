"""Faults of the host machine. Each command names the cause, with no traceback."""

import asyncio
import contextlib
import json
import random
import resource
import socket
import sqlite3
import threading
import time
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import pytest
from websockets.exceptions import InvalidStatus

from cogmatch.engine import GAMES
from cogmatch.server.transport.uvicorn_http import MIN_CONNECTIONS, RESERVED_DESCRIPTORS
from cogmatch.server.transport.uvicorn_server import create_listener
from tests.arena import ADMIN_TOKEN, Arena
from tests.faults.matches import build_order_message, build_short_config, fetch_verified_replay
from tests.support import (
    BackgroundCommand,
    connect_seat,
    play_until_end,
    receive_message,
    run_cogmatch,
    start_host,
    wait_until,
)

GAME = "factory-commons"
STEWARD = GAMES[GAME].baselines["steward"]
SERVE = "serve", "--port", 0, "--data", "data"
PAGE_BYTES = 4096
MIN_DESCRIPTORS = RESERVED_DESCRIPTORS + MIN_CONNECTIONS

requires_prlimit = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="prlimit is Linux's")


def limit_resource(kind, limit):
    return {"preexec_fn": partial(resource.setrlimit, kind, (limit, limit))}


def get_error_line(*args, cwd, **options):
    """Run a command that must fail, and return its one error line."""
    output = run_cogmatch(*args, cwd=cwd, status=1, **options).stderr
    assert "Traceback" not in output
    (line,) = [line for line in output.splitlines() if line.startswith("error: ")]
    return line


async def start_solo_match(arena, turns, **config_values):
    """Start a one-seat match, and return its id, the seat's socket and the first turn."""
    match, (url,) = arena.open_match(GAME, num_agents=1, **build_short_config(GAME, turns), **config_values)
    return match, (connection := await connect_seat(url)), await receive_message(connection, "turn")


async def has_unread_message(connection):
    await (await connection.ping())
    return len(connection.recv_messages.frames) > 0


# A full disk


@contextlib.contextmanager
def simulate_full_disk(process):
    """Limit file sizes to two pages, which only the log stays below."""
    original_limits = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (2 * PAGE_BYTES, original_limits[1]))
    yield
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, original_limits)


def get_health_status(arena):
    return arena.anonymous.get("/healthz").status_code


@requires_prlimit
async def test_a_full_disk_holds_matches_with_their_clocks_stopped_until_space_is_free(tmp_path, long):
    with Arena(tmp_path) as arena:
        for outage in range(1, 11 if long else 2):
            # No turn starts after 60% of the episode's timeout, which is less than the wait below.
            persisted_match = await start_solo_match(arena, 3, episode_timeout_seconds=8)
            arena.wait_until_persisted(persisted_match[0])
            new_match = await start_solo_match(arena, 1)
            with simulate_full_disk(arena.process):
                for _, connection, turn in persisted_match, new_match:
                    await connection.send(build_order_message(GAME, turn))
                wait_until(lambda: get_health_status(arena) == 503)
                assert "cannot be written" in arena.anonymous.get("/healthz").json()["detail"]
                assert arena.api.post("/api/matches", json={"game": GAME}).status_code == 503
                assert arena.get(f"/matches/{new_match[0]}")["results"] is None
                await asyncio.sleep(5)  # The arena's clock cannot be faked.
                assert not any(
                    [
                        await has_unread_message(connection)
                        for _, connection, _ in (persisted_match, new_match)
                    ]
                )
            for match, connection, _ in persisted_match, new_match:
                results = (await play_until_end(connection, STEWARD))["results"]
                assert (results["reason"], results["fallbacks"]) == ("complete", [0])
                assert fetch_verified_replay(arena, match)["results"] == results
            assert get_health_status(arena) == 200
            assert arena.process.output.count("Matches are held") == outage
    assert "Traceback" not in arena.process.output


@requires_prlimit
def test_an_idle_arena_is_unhealthy_for_exactly_as_long_as_its_disk_is_full(tmp_path):
    with Arena(tmp_path) as arena:
        for path, body in ("keys", {"owner": "ann"}), ("matches", {"game": GAME}):
            with simulate_full_disk(arena.process):
                assert arena.api.post(f"/api/{path}", json=body).status_code == 503
                time.sleep(0.6)  # Spans two retries. An empty commit must not end the outage.
                assert get_health_status(arena) == 503
            wait_until(lambda: get_health_status(arena) == 200)
        assert arena.get("/matches")["items"] == []
    assert "Traceback" not in arena.process.output


@requires_prlimit
async def test_an_arena_that_is_stopped_on_a_full_disk_loses_nothing_that_it_published(tmp_path):
    with Arena(tmp_path) as arena:
        match, (url,) = arena.open_match(GAME, num_agents=1, **build_short_config(GAME, 1))
        turn = await receive_message(connection := await connect_seat(url), "turn")
        arena.wait_until_persisted(match)
        resource.prlimit(arena.process.pid, resource.RLIMIT_FSIZE, (2 * PAGE_BYTES,) * 2)
        await connection.send(build_order_message(GAME, turn))
        wait_until(lambda: get_health_status(arena) == 503)
        arena.process.terminate()
        await connection.wait_closed()
        assert (connection.close_code, len(connection.recv_messages.frames)) == (1012, 0)
        assert await asyncio.to_thread(arena.process.wait, 30) == 0
        assert "Traceback" not in arena.process.output
        arena.start_server()
        results = (await play_until_end(await connect_seat(url), STEWARD))["results"]
        assert arena.get(f"/matches/{match}")["results"] == results


@requires_prlimit
def test_a_tournament_continues_after_the_disk_fills_while_its_batches_are_being_enqueued(tmp_path):
    def count_workflows():
        if (path := tmp_path / "data/work.db").exists():
            with contextlib.closing(sqlite3.connect(path)) as database, contextlib.suppress(sqlite3.Error):
                return database.execute("SELECT count(*) FROM workflow_status").fetchone()[0]
        return 0

    with Arena(tmp_path, "--ladder-rate", 0) as arena:
        arena.issue_key("a")
        request = {
            "entrants": [{"remote": "a/b"}],
            "matches": 240,
            "wait_seconds": 0,
            "config": {"shifts": 1},
        }
        tournament_id = arena.post("/tournaments", game=GAME, **request)["id"]
        wait_until(lambda: count_workflows() > 1)
        with simulate_full_disk(arena.process):
            assert arena.api.post("/api/matches", json={"game": GAME}).status_code == 503
            time.sleep(1)  # Every running workflow needs time to attempt a write.
        arena.wait_for_standings(tournament_id)
        assert arena.get(f"/tournaments/{tournament_id}")["played"] == 240


def test_an_arena_that_cannot_start_on_a_full_disk_starts_once_space_is_free(tmp_path, long):
    for limit in (0, 1, 2, 8, 16) if long else (8,):
        line = get_error_line(
            *SERVE, cwd=tmp_path, **limit_resource(resource.RLIMIT_FSIZE, limit * PAGE_BYTES)
        )
        assert "admin-token: File too large" in line or "arena.db: the database cannot be opened" in line
    with Arena(tmp_path) as arena:
        arena.open_match()


def test_play_on_a_full_disk_shows_the_results_and_leaves_no_partial_replay(tmp_path):
    options = {"env": {"TMPDIR": str(tmp_path)}} | limit_resource(resource.RLIMIT_FSIZE, 100)
    done = run_cogmatch("play", GAME, "--replay", "r.json", "--json", cwd=tmp_path, status=1, **options)
    assert json.loads(done.stdout)["reason"] == "complete"
    assert done.stderr.splitlines() == [
        "error: the replay could not be saved to r.json: File too large; "
        "writing a temporary copy also failed (File too large)"
    ]
    assert list(tmp_path.iterdir()) == []


# Directories and ports


@pytest.mark.parametrize(
    ("args", "token"),
    [
        (["serve", "--port", 0, "--data"], ""),
        (["serve", "--port", 0, "--data"], ADMIN_TOKEN),
        (["play", GAME, "--replay"], ""),
    ],
)
@pytest.mark.slow
def test_a_directory_that_cannot_be_written_is_named(tmp_path, args, token):
    (tmp_path / "file").touch()
    line = get_error_line(*args, "file/inner/path", cwd=tmp_path, env={"COGMATCH_ADMIN_TOKEN": token})
    assert line.startswith("error: file/inner/path")
    assert line.endswith("Not a directory")


def test_a_data_directory_in_use_is_rejected_and_its_arena_is_not_disturbed(tmp_path):
    with Arena(tmp_path) as arena:
        match, _ = arena.open_match()
        assert "data: another cogmatch is using this directory" in get_error_line(*SERVE, cwd=tmp_path)
        assert arena.get(f"/matches/{match}")["status"] == "waiting"


@pytest.mark.parametrize("command", [["serve"], ["play", GAME]])
def test_a_port_in_use_is_named(tmp_path, command):
    with create_listener() as listener:
        port = listener.getsockname()[1]
        assert f"{port}: the port is in use" in get_error_line(*command, "--port", port, cwd=tmp_path)


# A damaged database


@pytest.fixture(scope="module")
def valid_database(tmp_path_factory):
    """The bytes of an arena.db, and the ids of its finished match and of its match in progress."""

    async def create_matches(arena):
        finished, connection, turn = await start_solo_match(arena, 1)
        await connection.send(build_order_message(GAME, turn))
        await receive_message(connection, "end")
        running, connection, turn = await start_solo_match(arena, 3)
        await connection.send(build_order_message(GAME, turn))
        await receive_message(connection, "turn")
        await connection.close()
        return finished, running

    with Arena(directory := tmp_path_factory.mktemp("valid_database")) as arena:
        matches = asyncio.run(create_matches(arena))
    return (directory / "data/arena.db").read_bytes(), *matches


def install_database(directory, data, statement=None):
    (directory / "data").mkdir(parents=True)
    (path := directory / "data/arena.db").write_bytes(data)
    if statement:
        with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.execute(statement)
    return path


def corrupt_page(data, page_index):
    start = page_index * PAGE_BYTES
    return data[:start] + random.Random(page_index).randbytes(PAGE_BYTES) + data[start + PAGE_BYTES :]


def get_root_page(directory, data, table):
    with contextlib.closing(sqlite3.connect(install_database(directory / "probe", data))) as database:
        return database.execute("SELECT rootpage - 1 FROM sqlite_master WHERE name = ?", [table]).fetchone()[
            0
        ]


@pytest.mark.parametrize("damage", ["not a database", "truncated", "a page", "a turn"])
@pytest.mark.slow
def test_a_damaged_database_is_named_at_the_start_and_is_not_replaced(tmp_path, valid_database, damage):
    data = valid_database[0]
    variants = {
        "not a database": [b"plain text,\n" * 100],
        "truncated": [data[: len(data) // 2]],
        "a page": [corrupt_page(data, get_root_page(tmp_path, data, "matches"))],
        "a turn": [data, "UPDATE live_turns SET progress = '[{'"],
    }
    size = (path := install_database(tmp_path, *variants[damage])).stat().st_size
    assert "arena.db is damaged" in get_error_line(*SERVE, cwd=tmp_path)
    assert path.stat().st_size == size


def test_a_damaged_match_is_named_when_it_is_read_and_the_others_continue(tmp_path, valid_database):
    data, finished, running = valid_database
    install_database(tmp_path, data, "UPDATE matches SET turns = x'00ff' WHERE status = 'finished'")
    with Arena(tmp_path) as arena:
        response = arena.anonymous.get(f"/matches/{finished}/replay.json")
        assert (response.status_code, "arena.db is damaged" in response.text) == (503, True)
        assert (arena.get(f"/matches/{running}")["status"], get_health_status(arena)) == ("running", 200)
    assert "Traceback" not in arena.process.output


def test_damage_to_any_page_is_named_or_does_no_harm(tmp_path, valid_database, long):
    data, finished, _ = valid_database
    for page_index in range(len(data) // PAGE_BYTES) if long else [get_root_page(tmp_path, data, "keys")]:
        install_database(directory := tmp_path / str(page_index), corrupt_page(data, page_index))
        with BackgroundCommand(*SERVE, cwd=directory, env={"COGMATCH_ADMIN_TOKEN": ADMIN_TOKEN}) as serve:
            if url := serve.wait_for(r"open at (http://[\d.:]+)|arena.db is damaged")[1]:
                headers = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
                with httpx.Client(base_url=url, headers=headers, trust_env=False) as api:
                    responses = [
                        api.post("/api/keys", json={"owner": "ann"}),
                        api.post("/api/matches", json={"game": GAME}),
                        *map(api.get, ["/api/keys", "/api/matches", "/api/tournaments"]),
                        api.get(f"/matches/{finished}/replay.json"),
                    ]
                for response in responses:
                    assert response.is_success or "arena.db is damaged" in response.text, page_index
        assert "Traceback" not in serve.output, page_index


# A failing results URL


@contextlib.contextmanager
def serve_results_url(statuses):
    """Respond with each of `statuses` in turn, or close the connection for None. Records `(time, body)`."""

    class Handler(BaseHTTPRequestHandler):
        def do_PUT(self):
            received.append((time.monotonic(), self.rfile.read(int(self.headers["Content-Length"]))))
            if status := statuses[len(received) - 1]:
                self.send_response_only(status)
                self.end_headers()

    received = []
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/results", received
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("statuses", "cause"), [([429, None, 204], None), ([500, 502, 503], "HTTP 503"), ([403], "HTTP 403")]
)
@pytest.mark.slow
async def test_a_failing_results_url_is_retried_with_backoff_and_then_a_copy_is_saved(
    tmp_path, statuses, cause
):
    env = {"TMPDIR": str(tmp_path), "no_proxy": "127.0.0.1"}
    with (
        serve_results_url(statuses) as (url, received),
        start_host(tmp_path, GAME, "--results", f"{url}?key=secret", env=env, num_agents=1, shifts=1) as host,
    ):
        results = (await play_until_end(await connect_seat(host.urls[0]), STEWARD))["results"]
        assert await asyncio.to_thread(host.wait) == (1 if cause else 0)
    assert [json.loads(body) for _, body in received] == [results] * len(statuses)
    for (before, _), (after, _), delay_seconds in zip(received, received[1:], (0.5, 1)):
        assert after - before >= delay_seconds
    if cause:
        copy = host.wait_for(rf"results could not be saved to {url}: PUT failed: {cause}; a copy is in (\S+)")
        assert json.loads(Path(copy[1]).read_text()) == results
    assert "Traceback" not in host.output
    assert "secret" not in host.output


# Too few file descriptors


@pytest.mark.parametrize("command", [SERVE, ["play", GAME]])
def test_too_few_file_descriptors_are_named_before_a_match_starts(tmp_path, command, long):
    for limit in (8, 12, 16, 20, 40, MIN_DESCRIPTORS - 1) if long else (20,):
        line = get_error_line(*command, cwd=tmp_path, **limit_resource(resource.RLIMIT_NOFILE, limit))
        assert "ulimit -n" in line or (limit < 20 and "Too many open files" in line)


async def test_connections_over_the_descriptor_limit_are_rejected_and_a_match_continues(tmp_path):
    with Arena(tmp_path, **limit_resource(resource.RLIMIT_NOFILE, MIN_DESCRIPTORS)) as arena:
        match, connection, turn = await start_solo_match(arena, 3)
        with contextlib.ExitStack() as idle_connections:
            for _ in range(3 * MIN_DESCRIPTORS):
                last = idle_connections.enter_context(socket.create_connection(("127.0.0.1", arena.port), 60))
            last.recv(1)  # The arena has processed every connection.
            with pytest.raises(InvalidStatus) as rejection:
                await connect_seat(f"ws://127.0.0.1:{arena.port}/matches/{match}/global")
            assert b"ulimit -n" in rejection.value.response.body
            await connection.send(build_order_message(GAME, turn))
            results = (await play_until_end(connection, STEWARD))["results"]
        wait_until(lambda: get_health_status(arena) == 200)  # It has noticed the disconnects.
        assert fetch_verified_replay(arena, match)["results"] == results
        _, connection, _ = await start_solo_match(arena, 1)
        await connection.close()
    assert "Traceback" not in arena.process.output
