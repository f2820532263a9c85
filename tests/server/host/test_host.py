"""`cogmatch host` as a process: how it starts, saves and stops."""

import asyncio
import json
import resource
import signal
import stat
from pathlib import Path

import psutil
import pytest
from websockets.exceptions import ConnectionClosed

from cogmatch.engine import GAMES
from cogmatch.server.transport.uvicorn_server import create_listener
from tests.support import (
    BackgroundCommand,
    async_wait_until,
    connect_seat,
    play_until_end,
    receive_message,
    run_cogmatch,
    send_order,
    start_host,
)

STEWARD = GAMES["factory-commons"].baselines["steward"]


async def play_all_seats(urls):
    return await asyncio.gather(*[play_until_end(await connect_seat(url), STEWARD) for url in urls])


def is_listening(process):
    return any(each.status == psutil.CONN_LISTEN for each in psutil.Process(process.pid).net_connections())


async def test_results_and_replay_are_written_before_the_end_message(tmp_path):
    with start_host(tmp_path, "factory-commons", "--results", "new dïrectory/r.json") as host:
        end, *_ = await play_all_seats(host.urls)
        assert json.loads((tmp_path / "new dïrectory/r.json").read_text()) == end["results"]
        assert await asyncio.to_thread(host.wait) == 0
    assert "Verified" in run_cogmatch("replay", "replay.json", "--verify", cwd=tmp_path).stdout
    assert not list(tmp_path.rglob("*.part"))


async def test_generated_tokens_go_to_a_private_file_and_not_to_the_log(tmp_path):
    with BackgroundCommand("host", "factory-commons", "--port", 0, cwd=tmp_path) as host:
        path = Path(host.wait_for(r"tokens are in (\S+)")[1])
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        await play_all_seats([line.split()[-1] for line in path.read_text().splitlines()[:3]])
    assert ("token=" in host.output, path.exists()) == (False, False)


async def test_the_end_message_reaches_a_seat_that_reads_only_during_shutdown(tmp_path):
    with start_host(tmp_path, "factory-commons", num_agents=1, shifts=1) as host:
        socket = await connect_seat(host.urls[0])
        await receive_message(socket, "turn")
        socket.transport.pause_reading()
        await send_order(socket, 1, {"job": "idle"})
        await async_wait_until(lambda: not is_listening(host))
        socket.transport.resume_reading()
        assert (await receive_message(socket))["type"] == "end"
        assert await asyncio.to_thread(host.wait) == 0


@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGINT])
async def test_a_signal_notifies_the_seats_saves_the_turns_played_and_exits(tmp_path, stop_signal):
    with start_host(tmp_path, "factory-commons", num_agents=1, shutdown_grace_seconds=100) as host:
        socket = await connect_seat(host.urls[0])
        await send_order(socket, (await receive_message(socket, "turn"))["turn"], {"job": "operate"})
        await receive_message(socket, "turn")
        host.send_signal(stop_signal)
        results = (await receive_message(socket, "end"))["results"]
        with pytest.raises(ConnectionClosed, match="shutting down"):
            await socket.recv()
        assert await asyncio.to_thread(host.wait, 15) == 0
    assert (results["reason"], results["ending"], results["turns"]) == ("deadline", "interrupted", 1)
    assert json.loads((tmp_path / "results.json").read_text()) == results
    run_cogmatch("replay", "replay.json", "--verify", cwd=tmp_path)


async def test_a_full_disk_is_reported_and_the_results_are_saved_to_a_temporary_file(tmp_path):
    args = "--results", "/dev/full"
    with start_host(tmp_path, "factory-commons", *args, shifts=1, env={"TMPDIR": str(tmp_path)}) as host:
        end, *_ = await play_all_seats(host.urls)
        assert await asyncio.to_thread(host.wait) == 1
    copy = host.wait_for(r"No space left on device; a copy is in (\S+)")[1]
    assert json.loads(Path(copy).read_text()) == end["results"]


def test_an_unwritable_location_is_rejected_at_startup(tmp_path):
    (tmp_path / "file").touch()
    process = run_cogmatch(
        "host", "fruit-market", "--port", 0, "--results", "file/r.json", cwd=tmp_path, status=1
    )
    assert process.stderr.startswith("error: file/r.json: ")


def test_a_port_in_use_is_reported(tmp_path):
    with create_listener() as listener:
        port = listener.getsockname()[1]
        process = run_cogmatch("host", "fruit-market", "--port", port, cwd=tmp_path, status=1)
    assert (
        process.stderr
        == f"error: cannot listen on 127.0.0.1:{port}: the port is in use; choose another with --port\n"
    )


def test_too_few_file_descriptors_are_reported_at_startup(tmp_path):
    def lower_descriptor_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20))

    process = run_cogmatch(
        "host", "fruit-market", "--port", 0, cwd=tmp_path, status=1, preexec_fn=lower_descriptor_limit
    )
    assert "ulimit -n" in process.stderr
    assert "Traceback" not in process.stderr
