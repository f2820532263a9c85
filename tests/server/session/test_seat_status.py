"""The `subscribe` extension, and how long a disconnected seat is awaited."""

import json

import pytest

from cogmatch.engine import GAMES
from cogmatch.protocol.match.config import read_config
from cogmatch.protocol.schemas import build_validators
from cogmatch.server.match.machine import Match, Step
from tests.support import connect_seat, receive_message, send_order, serve_session

GAME = GAMES["factory-commons"]
IDLE = {"job": "idle"}


async def test_only_a_subscriber_receives_its_status_and_acknowledgements():
    async def receive_status(socket, condition):
        while not condition(status := await receive_message(socket, "status")):
            pass
        build_validators(GAME)["to-seat"].validate_python(status)
        return status

    async with serve_session("factory-commons", num_agents=2, shifts=2) as session:
        person = await connect_seat(session.urls[0])
        await person.send('{"type": "subscribe"}')
        assert (await receive_status(person, bool))["lobby"] == {"missing": [1], "needed": 1}
        bot = await connect_seat(session.urls[1])
        assert (await receive_status(person, lambda status: status["is_open"]))["order"] is None
        await send_order(person, 1, {"job": "EAT"})
        await send_order(person, 1, IDLE)
        await receive_message(person, "error")
        assert (await receive_status(person, bool))["order"] == {"job": "eat"}
        await send_order(bot, 1, IDLE)
        status = await receive_status(person, lambda status: status["turn"] == 2)
        assert (status["order"], status["last_played"]["order"]) == (None, {"job": "eat"})
        for socket in person, bot:
            await send_order(socket, 2, IDLE)
        assert [json.loads(text)["type"] async for text in bot] == ["welcome", "turn", "turn", "end"]


class TimedMatch:
    """A match in which slot 1 orders at once, and the test connects and disconnects slot 0."""

    def __init__(self, is_browser):
        self.now = 0.0
        self.match = Match(read_config(GAME, {"num_agents": 2, "order_timeout_seconds": 35}), self.now)
        for slot in 0, 1:
            self.match.connect_seat(slot, self.now)
        if is_browser:
            self.match.mark_browser(0)
        self.match.advance_time(self.now)

    def play_turn(self):
        """Return how long the turn waits for slot 0."""
        self.match.submit_order(1, self.match.turn, IDLE, self.now)
        opened_at, self.now = self.now, max(self.now, self.match.get_next_deadline())
        assert self.match.advance_time(self.now) is Step.PLAYED
        self.match.release_turn(self.now)
        return self.now - opened_at


@pytest.mark.parametrize(("is_browser", "expected_waits"), [(False, [10, 0, 0]), (True, [35, 35, 0])])
def test_each_outage_resets_the_reconnect_timeout(is_browser, expected_waits):
    timed = TimedMatch(is_browser)
    for _ in range(2):
        timed.match.disconnect_seat(0, timed.now)
        assert [timed.play_turn() for _ in range(3)] == expected_waits
        timed.match.connect_seat(0, timed.now)
    assert ("say" in timed.match.turns[0][0]["order"]) is not is_browser


@pytest.mark.parametrize("is_browser", [False, True])
def test_reconnecting_never_extends_a_turn_past_its_deadline(is_browser):
    match = TimedMatch(is_browser).match
    match.submit_order(1, 1, IDLE, 0)
    for now in range(0, 35, 5):
        match.connect_seat(0, now)
        match.disconnect_seat(0, now)
        assert match.advance_time(now) is None
    assert match.advance_time(35) is Step.PLAYED
