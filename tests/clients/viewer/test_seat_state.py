"""A property test of the seat page's state machine, run in Node.js against real match sessions.

The test is the network: it decides when each message is delivered, and when a connection is lost.
"""

import asyncio
import copy
import json
import subprocess
from collections import deque

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cogmatch.engine import GAMES
from cogmatch.protocol.match.config import read_config
from cogmatch.protocol.wire import CloseCode
from cogmatch.server.match.machine import Match
from cogmatch.server.session.native_connection import NativeConnection
from cogmatch.server.session.session import MatchSession
from tests.support import ROOT, FakeClock, require_program

pytestmark = require_program("node")

CONFIG = read_config(
    GAMES["factory-commons"],
    {"num_agents": 2, "shifts": 4, "ticks_per_shift": 10, "episode_timeout_seconds": 86400},
)
# Reads [state, event, now] per line, and writes the result of the transition. A null state is a new page.
DRIVER = f"""
import {{ createInterface }} from "node:readline";
import * as seat from "{(ROOT / "clients/viewer/app/seat-state.js").as_uri()}";
for await (const line of createInterface(process.stdin)) {{
  const [state, event, now] = JSON.parse(line);
  const result = state ? seat.transition(state, event, now) : {{ state: seat.createSeatState(event) }};
  console.log(JSON.stringify({{ ...result, phase: seat.getPhase(result.state) }}));
}}
"""


@pytest.fixture(scope="module")
def run_transition():
    command = ["node", "--input-type=module", "--eval", DRIVER]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as node:

        def run(*arguments):
            print(json.dumps(arguments), file=node.stdin, flush=True)
            return json.loads(node.stdout.readline())

        yield run


class QueuedSocket:
    def __init__(self):
        self.downloads, self.uploads = deque(), deque()

    def queue_text(self, text):
        self.downloads.append(json.loads(text))

    def close_connection(self, code, reason=""):
        self.downloads.append({"type": "replaced" if code == CloseCode.REPLACED else "connecting"})


class Tab:
    """Does what sources/seat.js does around the state machine."""

    def __init__(self, world):
        self.world, self.connection = world, None
        self.reload_page()

    def reload_page(self):
        self.lose_connection()
        self.state = self.world.run_transition(None, self.world.stored_submission, 0)["state"]
        self.phase, self.is_resuming = "connecting", False
        self.world.page_load_count += 1
        self.client_id = str(self.world.page_load_count)

    def connect_socket(self):
        if self.connection or self.phase == "finished":
            return
        self.is_resuming &= self.phase != "replaced"  # The user presses "Play here instead".
        self.dispatch_event({"type": "connecting"})
        self.connection = NativeConnection(self.world.session, 0, QueuedSocket(), False, "match")
        self.connection.client_id, self.connection.is_resuming = self.client_id, self.is_resuming
        self.connection.socket.uploads.append({"type": "subscribe"})
        self.world.session.attach_connection(self.connection)

    def lose_connection(self, is_noticed_by_server=True):
        if connection := self.connection:
            self.connection = None
            self.dispatch_event({"type": "connecting"})
            if is_noticed_by_server:
                connection.session.detach_connection(connection)

    def lose_connection_silently(self):
        self.lose_connection(is_noticed_by_server=False)

    def deliver_upload(self):
        if self.connection and self.connection.socket.uploads:
            text = json.dumps(self.connection.socket.uploads.popleft())
            self.connection.session.handle_message(self.connection, text)

    def deliver_download(self):
        if not (self.connection and self.connection.socket.downloads):
            return
        message = self.connection.socket.downloads.popleft()
        self.is_resuming = True
        if message["type"] in ("replaced", "connecting", "end"):
            self.connection = None
        if message["type"] not in ("welcome", "turn"):
            self.dispatch_event({"type": "finished"} if message["type"] == "end" else message)

    def deliver_all(self):
        self.connect_socket()
        while self.connection and (self.connection.socket.uploads or self.connection.socket.downloads):
            self.deliver_upload()
            self.deliver_download()
        assert self.phase != "sending"  # With nothing in transit, every order has been answered.

    def submit_order(self):
        """Each order has its own `say`, so that it can be traced."""
        say = str(len(self.world.intended_turns))
        self.world.intended_turns[say] = self.state["status"] and self.state["status"]["turn"]
        self.dispatch_event({"type": "submit", "order": {"job": "idle", "say": say}})

    def submit_twice(self):
        """Double-tap Send when the other seat has already ordered, so that the next turn opens in between."""
        self.world.play_bot()
        before_first = self.state["submission"]
        self.submit_order()
        is_first_taken = self.state["submission"] != before_first
        self.deliver_all()
        self.world.clock.advance_time(0.15)
        before_second = self.state["submission"]
        self.submit_order()
        assert not is_first_taken or self.state["submission"] == before_second

    def dispatch_event(self, event):
        result = self.world.run_transition(self.state, event, self.world.clock() * 1000)
        if result["state"]["submission"] != self.state["submission"] and event["type"] != "replaced":
            self.world.stored_submission = result["state"]["submission"]
        self.state, self.phase = result["state"], result["phase"]
        if "message" in result:
            self.connection.socket.uploads.append(result["message"])
        if self.phase == "accepted":
            status = self.state["status"]
            self.world.shown_orders[status["turn"]] = status["order"]


class World:
    """One match: slot 0 is a person with two tabs, and slot 1 a bot that orders when it is told to."""

    def __init__(self, run_transition):
        self.run_transition, self.clock = run_transition, FakeClock()
        self.snapshot = self.stored_submission = None
        self.page_load_count = 0
        self.shown_orders, self.intended_turns = {}, {}
        self.start_server()
        self.tabs = [Tab(self), Tab(self)]

    def start_server(self):
        def persist_turn(session):
            self.snapshot = copy.deepcopy(session.match.create_snapshot(self.clock()))

        match = Match(CONFIG, self.clock(), copy.deepcopy(self.snapshot))
        self.session = MatchSession(match, persist_turn, self.clock)
        match.connect_seat(1, self.clock())

    def restart_server(self):
        """Restart, which loses the open turn's orders. The tab that has the seat then reconnects."""
        active = [tab for tab in self.tabs if tab.connection is self.session.connections.get(0, False)]
        if not active:
            return
        for tab in self.tabs:
            tab.lose_connection_silently()
        self.start_server()
        active[0].deliver_all()

    def play_bot(self):
        match = self.session.match
        if match.is_open and match.seats[1].order is None:
            match.submit_order(1, match.turn, {"job": "idle"}, self.clock())
            self.session.advance_match()

    def pause_briefly(self):
        self.clock.advance_time(1.5)
        self.session.advance_match()

    def pass_deadline(self):
        self.clock.advance_time(CONFIG.order_timeout_seconds)
        self.session.advance_match()


TAB_ACTIONS = [
    *["deliver_all", "submit_order"] * 3,
    *["deliver_upload", "deliver_download"] * 2,
    *["connect_socket", "submit_twice", "reload_page", "lose_connection", "lose_connection_silently"],
]
WORLD_ACTIONS = ["play_bot", "pause_briefly", "pass_deadline", "restart_server"]
ACTIONS = [
    *((tab, name) for tab in (0, 0, 1) for name in TAB_ACTIONS),
    *((None, n) for n in WORLD_ACTIONS * 3),
]


def test_the_played_order_is_the_one_that_the_page_last_showed_as_accepted(run_transition, long):
    accepted_counts = []

    async def run_actions(actions):
        world = World(run_transition)
        world.tabs[0].deliver_all()
        for tab_index, name in actions:
            getattr(world if tab_index is None else world.tabs[tab_index], name)()
        for turn, orders in enumerate(world.session.match.turns, start=1):
            played = orders[0]
            if turn in world.shown_orders:
                assert played["order"] == world.shown_orders[turn]
                accepted_counts.append(1)
            if played["source"] == "external":
                assert world.intended_turns[played["order"]["say"]] == turn

    @settings(max_examples=5000 if long else 200, derandomize=True, deadline=None, database=None)
    @given(st.lists(st.sampled_from(ACTIONS), min_size=30, max_size=80))
    def check_actions(actions):
        asyncio.run(run_actions(actions))

    check_actions()
    assert len(accepted_counts) >= 50
