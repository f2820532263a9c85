"""`cogmatch host` as the hosted platform runs it: with variables, URIs and probes."""

import asyncio
import json
import stat
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from cogmatch.engine import GAMES
from tests.support import (
    BackgroundCommand,
    connect_seat,
    play_until_end,
    receive_message,
    run_cogmatch,
    serve_session,
    start_host,
)

NAMES = ["Alpha (B. <b>)", "Alpha (B. <b>) (2)", "Ünï"]
CONFIG = {
    "tokens": ["secret-0", "secret-1", "secret-2"],
    "players": [{"name": name} for name in NAMES],
    "shifts": 2,
    "player_connect_timeout_seconds": 60,
    "playerConnectTimeoutSeconds": 0,
    "shutdown_grace_seconds": 0,
}


@pytest.fixture
def object_store():
    """An HTTP server that serves `.files` and records each upload in `.received`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = server.files.get(self.path)
            self.send_response(200 if body and self.headers["User-Agent"].startswith("cogmatch/") else 404)
            self.end_headers()
            self.wfile.write(body or b"")

        def do_PUT(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.received.append((self.command, self.path, self.headers["Content-Type"], body))
            self.send_response(500 if self.path == "/log" else 204)
            self.end_headers()

        do_POST = do_PUT

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.received = {}, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def start_platform_host(directory, **variables):
    listener = {
        "COGAME_HOST": "127.0.0.1",
        "COGAME_PORT": "0",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    return BackgroundCommand("host", "factory-commons", cwd=directory, env=listener | variables)


async def play_episode(directory, **variables):
    """Play one match, and return the game's output."""
    with start_platform_host(directory, **variables) as host:
        address = host.wait_for(r"http://(\S+)")[1]
        seats = [await connect_seat(f"ws://{address}/player?slot={n}&token=secret-{n}") for n in range(3)]
        await asyncio.gather(
            *[play_until_end(seat, GAMES["factory-commons"].baselines["steward"]) for seat in seats]
        )
        assert await asyncio.to_thread(host.wait) == 0
    return host.output


async def test_file_uris_are_decoded_and_the_outputs_are_public_and_free_of_tokens(tmp_path):
    directory = tmp_path / "a dïrectory"
    directory.mkdir()
    (directory / "config").write_text(json.dumps(CONFIG))
    file_names = {
        "CONFIG": "config",
        "RESULTS": "results.json",
        "SAVE_REPLAY": "replay",
        "PLAYER_FAILURE": "failure",
    }
    output = await play_episode(
        tmp_path, **{f"COGAME_{key}_URI": (directory / name).as_uri() for key, name in file_names.items()}
    )
    assert sorted(path.name for path in directory.iterdir()) == ["config", "replay", "results.json"]
    replay, results = directory / "replay", directory / "results.json"
    assert [stat.S_IMODE(path.stat().st_mode) for path in (replay, results)] == [0o644, 0o644]
    assert json.loads(results.read_text())["names"] == NAMES
    assert "secret" not in output + replay.read_text() + results.read_text()


async def test_http_carries_the_config_the_log_and_the_outputs_and_replay_mode_serves_them(
    tmp_path, object_store
):
    object_store.files["/config?key=secret"] = json.dumps(CONFIG).encode()
    output = await play_episode(
        tmp_path,
        COGAME_CONFIG_URI=f"{object_store.url}/config?key=secret",
        COGAME_SAVE_REPLAY_URI=f"{object_store.url}/replay",
        COGAME_RESULTS_URI=f"{object_store.url}/results",
        COGAME_RESULTS_METHOD="POST",
        COGAME_LOG_URI=f"{object_store.url}/log",  # Returns 500, which must not affect the match.
    )
    replay, results = [request for request in object_store.received if request[1] != "/log"]
    assert (replay[:3], results[:3]) == (
        ("PUT", "/replay", "application/json"),
        ("POST", "/results", "application/json"),
    )
    line = output.splitlines()[0].encode()
    assert ("POST", "/log", "text/plain; charset=utf-8", line) in object_store.received
    assert "secret" not in output

    object_store.files["/replay"] = replay[3]
    with start_platform_host(tmp_path, COGAME_LOAD_REPLAY_URI=f"{object_store.url}/replay") as host:
        address = host.wait_for(r"http://([^/]+)")[1]
        async with connect(f"ws://{address}/replay", proxy=None, max_size=None) as socket:
            assert (await receive_message(socket))["replay"]["results"] == json.loads(results[3])
        for route in "healthz", "client/replay":
            assert httpx.get(f"http://{address}/{route}", trust_env=False).status_code == 200
    assert host.returncode == 0


def test_a_config_that_cannot_be_fetched_is_reported_without_its_secrets(tmp_path, object_store):
    for uri, cause in (
        (f"{object_store.url}/gone?key=secret", "HTTP 404"),
        ("s3://bucket/config", "s3:// is not supported"),
    ):
        env = {"COGAME_CONFIG_URI": uri, "no_proxy": "127.0.0.1"}
        error = run_cogmatch("host", "fruit-market", "--port", 0, cwd=tmp_path, env=env, status=1).stderr
        assert cause in error
        assert "secret" not in error


def test_the_platforms_timeout_overrides_the_config_and_a_match_with_no_seats_writes_its_outputs(tmp_path):
    with start_host(
        tmp_path, "fruit-market", env={"COWORLD_TIMEOUT_SECONDS": "0.1"}, episodeTimeoutSeconds=6000
    ) as host:
        assert host.wait(30) == 0
    results = json.loads((tmp_path / "results.json").read_text())
    assert (results["reason"], len(results["scores"]), len(results["roles"])) == ("forfeit", 8, 8)
    assert (tmp_path / "replay.json").stat().st_size


@pytest.mark.parametrize("game", GAMES)
async def test_the_probes_take_no_seat_and_do_not_affect_the_match(game):
    async with serve_session(game) as session, httpx.AsyncClient(trust_env=False) as client:
        base = f"http://{session.address}"
        assert (await client.get(f"{base}/healthz")).json() == {"ok": True}
        for page in "client/global", f"client/player?{session.urls[0].partition('?')[2]}":
            response = await client.get(f"{base}/{page}")
            assert (response.status_code, response.headers["content-type"][:9]) == (200, "text/html")
        for slot in range(-1, len(session.urls) + 1):
            with pytest.raises(InvalidStatus, match="401"):
                await connect(f"ws://{session.address}/player?slot={slot}&token=bad", proxy=None)
        assert not any(seat.is_connected for seat in session.match.seats)
        async with connect(f"ws://{session.address}/global", proxy=None) as spectator:
            assert (await receive_message(spectator))["type"] == "watching"
            seats = [await connect_seat(url) for url in session.urls]
            for socket in spectator, seats[0]:
                await (await socket.ping(b"probe"))
        await asyncio.gather(
            *[play_until_end(seat, GAMES[game].baselines[GAMES[game].fallback]) for seat in seats]
        )
    assert (session.match.results["reason"], sum(session.match.results["fallbacks"])) == ("complete", 0)
