"""The SDK against a real match session."""

import asyncio
import signal
import socket
import threading

import numpy
import pytest

from cogmatch.clients.sdk import Bot, play_seat, run
from cogmatch.clients.sdk.connection import open_socket
from cogmatch.engine import GAMES
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.server.transport.uvicorn_server import create_listener
from tests.support import (
    BackgroundCommand,
    FakeClock,
    async_wait_until,
    connect_seat,
    receive_message,
    serve_session,
    start_host,
)

STEWARD = GAMES["factory-commons"].baselines["steward"]


async def play_slot_zero(code, game="factory-commons", **keys):
    """Play slot 0, with baselines in the rest."""
    async with serve_session(game, **keys) as session:
        for slot in range(1, len(session.urls)):
            session.match.assign_baseline(slot, GAMES[game].fallback)
        return await play_seat(Bot("mine", code), session.urls[0])


async def async_function(view):
    await asyncio.sleep(0)
    return STEWARD(view)


class Plain:
    def act(self, view):
        return STEWARD(view)


class AsyncWithTurn:
    async def act(self, view, turn):
        assert (turn.number, turn.setup["rules"]["shifts"]) == (view["turn"], 15)
        assert 0 < turn.seconds_left <= 35
        return STEWARD(view)


class Static:
    @staticmethod
    def act(view, turn):
        return STEWARD(view)


def by_keyword(view, *, turn):
    return STEWARD(view | {"turn": turn.number})


@pytest.mark.parametrize(
    "code", ["steward", STEWARD, async_function, Plain, Plain(), AsyncWithTurn, Static, by_keyword]
)
async def test_every_form_of_bot_plays_the_same(code):
    results = await play_slot_zero(code)
    assert (results["scores"], results["fallbacks"]) == ([26, 25, 32], [0, 0, 0])


async def test_a_class_keeps_its_state_for_a_match_and_receives_the_results():
    finish_calls = []

    class Counting:
        turns = 0

        def act(self, view):
            self.turns += 1
            return {"job": "idle"}

        def finish(self, results):
            finish_calls.append((self.turns, results["ending"]))

    for _ in range(2):
        await play_slot_zero(Counting, shifts=2)
    assert finish_calls == [(2, "shift_limit")] * 2


async def test_decoded_factory_frames_agree_with_the_view():
    def bot(view, turn):
        if turn.frames:
            last = turn.frames[-1]
            assert [[cog.x, cog.y] for cog in last.cogs] == [cog["cell"] for cog in view["cogs"]]
            assert [cog.carrying for cog in last.cogs] == [cog["carrying"] for cog in view["cogs"]]
            assert (last.machine.integrity, last.machine.mode) == (view["machine"]["integrity"], "unset")
            assert sum(cube.colour == "blue" for cube in last.cubes) == view["cubes"]["blue"]["loose"]
            assert len(last.bananas) == view["bananas"]["on_chute"] + view["bananas"]["overflow"]
        assert len(turn.frames) == (60 if turn.number > 1 else 0)
        return STEWARD(view)

    assert (await play_slot_zero(bot))["fallbacks"][0] == 0


async def test_decoded_market_frames_agree_with_the_view():
    def bot(view, turn):
        if turn.number > 1:
            last = turn.frames[-1]
            assert ([last.you.x, last.you.y], last.you.score) == (view["you"]["cell"], view["you"]["score"])
            assert last.ripe_trees == view["ripe_trees"]
            assert [(cog.slot, cog.offer) for cog in last.cogs] == [
                (c["slot"], c["offer"]) for c in view["cogs"]
            ]
        return GAMES["fruit-market"].baselines["hauler"](view)

    assert (await play_slot_zero(bot, "fruit-market", seed=1))["fallbacks"][0] == 0


@pytest.mark.parametrize(
    ("misbehave", "expected_log"),
    [
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: exit(3), "SystemExit"),
        (lambda: None, "it returned None"),
        (lambda: {"job": {1}}, "cannot be sent as JSON"),
        (lambda: {"job": "idle", "notes": "x" * 100_000}, "over the limit"),
        (lambda: {"job": "dance"}, "job: should be 'operate'"),
    ],
)
async def test_a_bad_turn_is_shown_and_falls_back_without_waiting_for_the_deadline(
    misbehave, expected_log, caplog
):
    results = await play_slot_zero(
        lambda view: misbehave() if view["turn"] == 2 else STEWARD(view), clock=FakeClock()
    )
    assert (results["fallbacks"], results["scores"]) == ([1, 0, 0], [26, 25, 32])
    assert "mine: turn 2" in caplog.text
    assert expected_log in caplog.text


async def test_a_bot_that_blocks_still_answers_pings_and_a_reconnect_does_not_ask_it_twice():
    is_running, done, turns_received = threading.Event(), threading.Event(), []

    def bot(view):
        turns_received.append(view["turn"])
        is_running.set()
        done.wait()
        return {"job": "idle"}

    async with serve_session("factory-commons", num_agents=1, shifts=2) as session:
        playing = asyncio.create_task(play_seat(Bot("mine", bot), session.urls[0]))
        await asyncio.to_thread(is_running.wait)
        first = session.connections[0]
        first.socket.send_keepalive_ping()
        await async_wait_until(lambda: not first.socket.pending_ping_payload)
        first.socket.transport.abort()
        await async_wait_until(lambda: session.connections.get(0) not in (None, first))
        done.set()
        results = await playing
    assert (turns_received, results["fallbacks"], results["disconnects"]) == ([1, 2], [0], [1])


async def test_a_rejection_is_reported_and_a_replaced_connection_does_not_reconnect():
    async with serve_session("factory-commons") as session:
        with pytest.raises(InvalidInputError, match="401 'wrong or missing token for slot 0'"):
            await play_seat(Bot("steward", "steward"), session.urls[0] + "x")
        playing = asyncio.create_task(play_seat(Bot("steward", "steward"), session.urls[0]))
        await async_wait_until(lambda: session.connections)
        await receive_message(await connect_seat(session.urls[0]))
        with pytest.raises(InvalidInputError, match="a newer connection took this seat"):
            await playing


async def test_retries_are_bounded_and_the_error_holds_no_token():
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        port = unused_socket.getsockname()[1]
        with pytest.raises(InvalidInputError, match=f"could not reach 127.0.0.1:{port}") as error:
            await open_socket(f"ws://127.0.0.1:{port}/player?token=hunter2", "cogmatch.v1", 0.1).__aenter__()
    assert "hunter2" not in str(error.value)


def test_the_bot_command_waits_for_a_server_and_exits_0_even_while_the_bot_hangs(tmp_path):
    (tmp_path / "hangs.py").write_text(
        "import time\nprint('loaded', flush=True)\ndef bot(view): time.sleep(999)"
    )
    with create_listener() as listener:
        port = listener.getsockname()[1]
    url = f"ws://127.0.0.1:{port}/player?slot=0&token=secret-0"
    with BackgroundCommand("bot", "hangs.py", cwd=tmp_path, env={"COWORLD_PLAYER_WS_URL": url}) as bot:
        bot.wait_for("loaded")
        with start_host(
            tmp_path, "factory-commons", "--port", port, num_agents=1, order_timeout_seconds=0.05
        ):
            assert bot.wait(30) == 0


@pytest.mark.parametrize(("stop", "status"), [("ctrl-c", 130), ("taken", 1)])
async def test_the_bot_command_stops_during_a_turn_and_leaves_logging_to_the_bot(tmp_path, stop, status):
    (tmp_path / "logs.py").write_text(
        "import logging, signal, time\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "logging.basicConfig(level=logging.DEBUG, format='mine: %(message)s')\n"
        "def bot(view):\n"
        "    logging.info('thinking')\n"
        "    while True: time.sleep(0.01)\n"
    )
    async with serve_session("factory-commons", num_agents=1) as session:
        with BackgroundCommand("bot", "logs.py", "--url", session.urls[0], cwd=tmp_path) as bot:
            await asyncio.to_thread(bot.wait_for, "mine: thinking")
            if stop == "taken":
                await receive_message(await connect_seat(session.urls[0]))
            else:
                bot.send_signal(signal.SIGINT)
            assert await asyncio.to_thread(bot.wait, 60) == status
    assert ("a newer connection took this seat" in bot.output) == (stop == "taken")
    assert "Traceback" not in bot.output
    assert session.match.config.tokens[0] not in bot.output


@pytest.mark.parametrize(
    ("code", "takes_turn"),
    [
        (lambda view: {}, False),
        (lambda view, anything: {}, True),
        (lambda view, turn=None: {}, True),
        (lambda view, memory=(): {}, False),
    ],
)
def test_a_second_parameter_gets_the_turn_unless_it_is_the_authors_own(code, takes_turn):
    assert Bot("bot", code).takes_turn == takes_turn


async def test_run_plays_where_an_event_loop_is_running_and_sends_numpy_values():
    def bot(view):
        give, want = (
            {"fruit": numpy.str_("apple"), "n": numpy.array(3)},
            {"fruit": "banana", "n": numpy.int8(2)},
        )
        return {"job": "market", "stall": "north", "offer": {"give": give, "want": want}}

    async def run_in_notebook(url):
        return run(bot, url)

    async with serve_session("fruit-market") as session:
        for slot in range(1, len(session.urls)):
            session.match.assign_baseline(slot, "hauler")
        results = await asyncio.to_thread(asyncio.run, run_in_notebook(session.urls[0]))
    assert results["fallbacks"][0] == 0
    assert session.match.turns[0][0]["order"]["offer"]["give"] == {"fruit": "apple", "n": 3}


async def test_a_bot_that_is_late_in_its_last_turn_still_gets_to_finish():
    has_ended, finished = threading.Event(), []

    class Slow:
        def act(self, view):
            has_ended.wait()

        def finish(self, results):
            finished.append(results["fallbacks"])

    async with serve_session(
        "factory-commons", num_agents=1, shifts=1, order_timeout_seconds=0.05
    ) as session:
        playing = asyncio.create_task(play_seat(Bot("mine", Slow), session.urls[0]))
        await session.wait_closed()
        has_ended.set()
        await playing
    assert finished == [[1]]


def test_annotations_that_cannot_be_evaluated_do_not_hide_the_turn_parameter():
    def bot(view: ImportedForTypeChecking, turn): ...  # noqa: F821

    assert Bot("bot", bot).takes_turn
