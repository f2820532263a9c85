"""Regression tests for failures that are common in game servers, on both `host` and `serve`.

test_connections.py, test_orders.py and test_secrets.py hold the rest.
"""

import asyncio
import contextlib
import json
import os
import socket
from urllib.parse import urlsplit

import httpx
import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from cogmatch.engine import GAMES
from tests.arena import Arena
from tests.clients.viewer.support import build_replay
from tests.model_server import ModelServer, TextReply
from tests.support import (
    TIMEOUT_SECONDS,
    connect_seat,
    play_until_end,
    receive_message,
    run_cogmatch,
    send_order,
    start_host,
    wait_until,
)

IDLE = {"job": "idle"}
# A real process has no fake clock, so without --long it starts with shorter timeouts.
SHORT_TIMEOUTS = """
from cogmatch.server.match import seat
from cogmatch.server.session import routes
from cogmatch.server.transport import uvicorn_server
uvicorn_server.PING_SECONDS = routes.PING_MARGIN_SECONDS = seat.RECONNECT_ALLOWANCE_SECONDS = 0.1
"""


@pytest.fixture(params=["host", "serve"])
def start_server(request, tmp_path):
    """Like `open_match`, but with a dedicated process. Returns the process and the seats' URLs."""

    def start_process(*serve_args, env=None, **keys):
        if request.param == "host":
            host = stack.enter_context(start_host(tmp_path, "factory-commons", env=env, **keys))
            return host, host.urls
        arena = stack.enter_context(Arena(tmp_path, *serve_args, env=env))
        return arena.process, arena.open_match(**keys)[1]

    with contextlib.ExitStack() as stack:
        yield start_process


@pytest.mark.slow
async def test_a_busy_seat_stays_connected_and_a_dead_connection_is_detected(start_server, tmp_path, long):
    (tmp_path / "sitecustomize.py").write_text("" if long else SHORT_TIMEOUTS)
    env = {"PYTHONPATH": os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))}
    busy_seconds, deadline = (45, 50) if long else (0.5, 4)
    keys = {"order_timeout_seconds": deadline, "episode_timeout_seconds": 9999, "shutdown_grace_seconds": 60}
    _, urls = start_server(env=env, shifts=30, **keys)
    busy, dead, responsive = [await connect_seat(url, ping_interval=None) for url in urls]
    await receive_message(busy, "turn")
    for non_reader in busy, dead:
        non_reader.transport.pause_reading()
    play_task = asyncio.create_task(play_until_end(responsive, lambda view: IDLE))
    await asyncio.sleep(busy_seconds)  # The input under test: the server's ping timers run in real time.
    busy.transport.resume_reading()
    await send_order(busy, 1, IDLE)
    async with asyncio.timeout(15 * deadline):  # Half of what waiting out each turn would take.
        end = await play_until_end(busy, lambda view: IDLE)
    assert (end["results"]["fallbacks"], end["results"]["disconnects"]) == ([0, 30, 0], [0, 1, 0])
    await play_task
    replay_url = urls[0].replace("ws", "http", 1).split("/player")[0] + "/replay.json"
    turns = httpx.get(replay_url, trust_env=False, timeout=TIMEOUT_SECONDS).json()["turns"]
    assert {turn["orders"][1]["cause"] for turn in turns[3:]} == {"absent"}
    dead.transport.abort()


@pytest.mark.slow
async def test_a_slow_reader_gets_the_results_from_an_arena_that_is_stopping(tmp_path):
    with Arena(tmp_path) as arena:
        match, (url,) = arena.open_match(num_agents=1, shifts=1)
        ws = await connect_seat(url)
        await receive_message(ws, "turn")
        ws.transport.pause_reading()
        await send_order(ws, 1, IDLE)
        wait_until(lambda: arena.get(f"/matches/{match}")["status"] == "finished")
        arena.process.terminate()
        await asyncio.sleep(2)  # The input under test: the server's close timer runs in real time.
        ws.transport.resume_reading()
        assert (await receive_message(ws))["type"] == "end"
        assert await asyncio.to_thread(arena.process.wait, 15) == 0


@pytest.mark.slow
async def test_a_blocked_seat_or_an_incomplete_request_does_not_prevent_shutdown(start_server):
    process, urls = start_server()
    non_reader, reader, _third = [await connect_seat(url) for url in urls]
    await receive_message(reader, "turn")
    non_reader.transport.pause_reading()
    with socket.create_connection(("127.0.0.1", urlsplit(urls[0]).port)) as incomplete_request:
        incomplete_request.sendall(b"GET /healthz HTTP/1.1\r\n")
        process.terminate()
        with pytest.raises(ConnectionClosed, match=r"shutting down|restarting"):
            await receive_message(reader, "nothing")
        assert await asyncio.to_thread(process.wait, 20) == 0
    assert "Traceback" not in process.output
    non_reader.transport.abort()


async def test_an_unknown_match_is_distinguished_from_a_wrong_token(arena):
    match, urls = arena.open_match()
    with pytest.raises(InvalidStatus) as rejection:
        await connect_seat(urls[0].replace(match, "0" * 16))
    assert (rejection.value.response.status_code, rejection.value.response.body) == (401, b"no such match\n")


def test_the_bot_command_shows_the_cause_of_a_rejection_but_not_its_token(open_match, tmp_path):
    url = open_match().urls[0].replace("slot=0", "slot=1")
    stderr = run_cogmatch("bot", "steward", "--url", url, cwd=tmp_path, status=1).stderr
    assert "wrong or missing token for slot 1" in stderr and url.split("token=")[1] not in stderr


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"shfts": 2}, "unknown key 'shfts' (did you mean shifts?)"),
        ({"shifts": 99}, "shifts: should be less"),
    ],
)
def test_a_misspelt_key_or_a_value_out_of_range_is_named(arena, tmp_path, keys, cause):
    (tmp_path / "c.json").write_text(json.dumps(keys))
    args = "host", "factory-commons", "--config", "c.json", "--port", 0
    assert cause in run_cogmatch(*args, cwd=tmp_path, status=1).stderr
    assert cause in arena.api.post("/api/matches", json={"game": "factory-commons", "config": keys}).text


async def test_the_default_seed_is_random_and_secret_until_the_end(open_match):
    async def play_and_get_seed():
        match = open_match(num_agents=1, shifts=1)
        ws, anonymous_spectator = (
            await connect_seat(match.urls[0]),
            await connect_seat(f"{match.base_url}/global"),
        )
        before = [
            await ws.recv(),
            await ws.recv(),
            await anonymous_spectator.recv(),
            match.get("/replay.json").text,
        ]
        await send_order(ws, 1, IDLE)
        reported_seed = (await receive_message(ws, "end"))["results"]["seed"]
        assert not any(
            "seed" in text or str(reported_seed) in text for text in [*before, match.process.output]
        )
        return reported_seed

    assert await play_and_get_seed() != await play_and_get_seed()


async def test_the_server_and_the_engine_produce_the_same_frames(open_match):
    match, hauler = open_match("fruit-market", seed=7, rounds=2), GAMES["fruit-market"].baselines["hauler"]
    await asyncio.gather(*[play_until_end(await connect_seat(url), hauler) for url in match.urls])
    same, other = (build_replay("fruit-market", *["hauler"] * 8, seed=seed, rounds=2) for seed in (7, 8))
    assert match.get("/replay.json").json()["frames"] == same["frames"] != other["frames"]


async def test_a_models_prose_is_never_played_and_the_model_receives_the_error(start_server):
    prose = TextReply('I will not play {"job": "strip"}, as that would wreck the machine.')
    with ModelServer(prose, {"job": "maintain"}, prose) as model:
        keys = {"num_agents": 1, "shifts": 2, "min_turn_seconds": 0, "shutdown_grace_seconds": 60}
        _, (url,) = start_server("--llm-seats", env=model.build_environment(), **keys)
        spectator = await connect_seat(url.split("/player")[0] + "/global")
        async with connect(url, proxy=None) as listener:
            await listener.send(json.dumps({"type": "prompt", "prompt": "Be kind."}))
            await receive_message(listener, "final")
        replay = (await receive_message(spectator, "finished"))["replay"]
    first, second = (turn["orders"][0] for turn in replay["turns"])
    assert (first["source"], first["order"]["job"], second["source"]) == ("llm", "maintain", "fallback")
    assert model.calls[0].schema and "JSON" in model.calls[1].messages[-1]
    assert replay["results"]["strips"] == [0]
