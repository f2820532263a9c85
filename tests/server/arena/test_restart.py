"""A match across a restart of its node."""

import asyncio
import contextlib
import signal
import sqlite3

import pytest

from cogmatch.engine import GAMES
from cogmatch.server.match.replay import read_replay, verify_replay
from tests.arena import Arena, receive_invitations
from tests.support import connect_seat, play_until_end, receive_message, send_order, wait_until

STEWARD = GAMES["factory-commons"].baselines["steward"]


async def play_until_turn(socket, turn):
    while (message := await receive_message(socket, "turn"))["turn"] < turn:
        await send_order(socket, message["turn"], STEWARD(message["view"]) | {"notes": "mine"})
    return message


@pytest.mark.parametrize(
    "is_graceful", [False, True], ids=["persisted match and SIGKILL", "any match and SIGTERM"]
)
async def test_a_reconnected_seat_gets_the_last_published_turn(tmp_path, is_graceful):
    with Arena(tmp_path) as arena:
        match_id, (url,) = arena.open_match(num_agents=1)
        async with connect_seat(url) as socket:
            if not is_graceful:
                arena.wait_until_persisted(match_id)
            before_restart = await play_until_turn(socket, 4)
            arena.process.terminate() if is_graceful else arena.kill_server()
            await socket.wait_closed()
        if is_graceful:
            assert (socket.close_code, arena.process.wait(15)) == (1012, 0)
        arena.start_server()
        async with connect_seat(url) as socket:
            after_restart = await receive_message(socket, "turn")
            assert after_restart | {"deadline_ms": 0} == before_restart | {"deadline_ms": 0}
            await send_order(socket, 4, STEWARD(after_restart["view"]))
            results = (await play_until_end(socket, STEWARD))["results"]
        assert (results["turns"], results["fallbacks"], results["disconnects"]) == (15, [0], [0])
        arena.kill_server()
        arena.start_server()
        assert arena.get(f"/matches/{match_id}")["results"] == results
        verify_replay(read_replay(arena.anonymous.get(f"/matches/{match_id}/replay.json").content))


@pytest.mark.slow
async def test_a_rated_match_is_void_if_a_bot_does_not_reconnect_after_the_restart(tmp_path):
    """The fixture is played again, and does not count against the bot."""
    with Arena(tmp_path, "--ladder-rate", 0) as arena:
        key, config = arena.issue_key("otters"), {"player_connect_timeout_seconds": 1.5}
        async with arena.connect_lobby(key) as lobby:
            created = arena.post(
                "/tournaments",
                game="factory-commons",
                entrants=[{"remote": "otters/bot"}],
                matches=1,
                config=config,
            )
            (seat,) = await receive_invitations(lobby)
            async with connect_seat(seat["url"]) as socket:
                await play_until_turn(socket, 3)
                arena.wait_until_persisted(seat["match"])
                arena.kill_server()
        arena.start_server()
        wait_until(lambda: arena.get(f"/matches/{seat['match']}")["status"] == "void")
        async with arena.connect_lobby(key) as lobby:
            (seat,) = await receive_invitations(lobby)
            async with connect_seat(seat["url"]) as socket:
                await play_until_end(socket, STEWARD)
        row = arena.wait_for_standings(created["id"])["otters/bot"]
        assert (row["played"], row["fallback_rate"]) == (1, 0)


async def test_an_order_sent_while_the_server_is_frozen_is_not_late(tmp_path):
    with Arena(tmp_path) as arena:
        _, (url,) = arena.open_match(num_agents=1, order_timeout_seconds=1)
        async with connect_seat(url) as socket:
            turn = await receive_message(socket, "turn")
            arena.process.send_signal(signal.SIGSTOP)
            await send_order(socket, 1, STEWARD(turn["view"]))
            await asyncio.sleep(2)  # Another process's clock cannot be faked.
            arena.process.send_signal(signal.SIGCONT)
            assert (await play_until_end(socket, STEWARD))["results"]["fallbacks"] == [0]


@pytest.mark.slow
def test_a_backup_restored_beside_a_newer_work_queue_finishes_its_tournament(tmp_path):
    with Arena(tmp_path) as arena:
        arena.issue_key("a")
        tournament = arena.post(
            "/tournaments", game="factory-commons", entrants=[{"remote": "a/b"}], matches=3, wait_seconds=1
        )
        arena.post(f"/tournaments/{tournament['id']}/pause")
        with contextlib.closing(sqlite3.connect(tmp_path / "data/arena.db")) as database:
            database.execute("VACUUM INTO ?", [str(tmp_path / "backup.db")])
        arena.post(f"/tournaments/{tournament['id']}/resume")
        standings = arena.wait_for_standings(tournament["id"])
        arena.process.terminate()
        arena.process.wait()
        (tmp_path / "backup.db").replace(tmp_path / "data/arena.db")
        arena.start_server()
        assert arena.post(f"/tournaments/{tournament['id']}/resume")["played"] == 0
        assert arena.wait_for_standings(tournament["id"]) == standings


async def test_a_match_killed_before_any_turn_is_stored_starts_again_on_the_same_url(tmp_path):
    with Arena(tmp_path) as arena:
        match_id, (url,) = arena.open_match(num_agents=1)
        arena.kill_server()
        with contextlib.closing(sqlite3.connect(tmp_path / "data/arena.db", autocommit=True)) as database:
            database.execute("UPDATE matches SET resumable = false")  # In case the kill took over a second.
        arena.start_server()
        async with connect_seat(url) as socket:
            results = (await play_until_end(socket, STEWARD))["results"]
        assert (results["turns"], results["fallbacks"]) == (15, [0])
        assert arena.get(f"/matches/{match_id}")["results"] == results
