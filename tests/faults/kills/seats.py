"""Unrated matches of every age, whose seats reconnect after each kill and check what they receive."""

import asyncio
import itertools
import json
import random
import time

import httpx
from websockets.exceptions import ConnectionClosed, InvalidMessage

from cogmatch.engine import GAMES
from cogmatch.server.arena.services.match_manager import PERSIST_DELAY_SECONDS
from tests.faults.matches import build_order_message, build_short_config, fetch_verified_replay
from tests.support import TIMEOUT_SECONDS, connect_seat

WORKLOADS = [(2, 0.2), (4, 0.2), (8, 0.4), (24, 0.2)]
"""Each workload runs matches sequentially, with this turn count and maximum seconds per order."""
PERSISTED_AGE_SECONDS = PERSIST_DELAY_SECONDS + 0.5


class Seat:
    """Reconnects to its URL until it receives the results, and records every view."""

    def __init__(self, game, url, max_delay_seconds, rng):
        self.game, self.url, self.max_delay_seconds, self.rng = (
            game,
            url,
            max_delay_seconds,
            random.Random(rng.random()),
        )
        self.created_at = self.ordered_at = time.monotonic()
        self.views, self.sent_texts = {}, {}
        self.results = None
        self.confirmed_age = 0
        """The match's age at the last order whose outcome this seat received."""
        self.welcome_count = 0
        self.has_resumed = self.has_restarted = False

    async def play_until_end(self):
        while self.results is None:
            try:
                async with connect_seat(self.url, open_timeout=TIMEOUT_SECONDS) as socket:
                    await self.handle_messages(socket)
            except OSError, ConnectionClosed, InvalidMessage:
                await asyncio.sleep(0.2)

    async def handle_messages(self, socket):
        while self.results is None:
            message = json.loads(await socket.recv())
            assert message["type"] != "error", message
            self.welcome_count += message["type"] == "welcome"
            self.results = message.get("results")
            if message["type"] == "turn":
                self.record_view(message["turn"], message["view"])
                await asyncio.sleep(self.rng.uniform(0, self.max_delay_seconds))
                # Each order is unique, so the replay reveals a turn that ran twice.
                self.sent_texts[message["turn"]] = say = f"{self.rng.getrandbits(32):x}"
                self.ordered_at = time.monotonic()
                await socket.send(build_order_message(self.game, message, say=say))

    def record_view(self, turn, view):
        if turn < max(self.views, default=0):  # The match restarted, as none of its turns was stored.
            assert (turn, self.has_resumed) == (1, False), "a stored turn was lost"
            assert self.confirmed_age < PERSISTED_AGE_SECONDS, "an old match restarted"
            self.views, self.sent_texts, self.has_restarted = {1: self.views[1]}, {}, True
        self.has_resumed = self.welcome_count > 1
        if turn not in self.views:
            self.confirmed_age = self.ordered_at - self.created_at
        assert self.views.setdefault(turn, view) == view


async def play_matches(arena, turns, max_delay_seconds, seats_by_match, done):
    rng = random.Random(turns)
    for game in itertools.cycle(rng.sample(list(GAMES), len(GAMES))):
        if done.is_set():
            return
        try:
            match, urls = await asyncio.to_thread(arena.open_match, game, **build_short_config(game, turns))
        except httpx.TransportError:
            await asyncio.sleep(0.2)
            continue
        seats_by_match[match] = seats = [Seat(game, url, max_delay_seconds, rng) for url in urls]
        await asyncio.gather(*[seat.play_until_end() for seat in seats])


def verify_match(arena, stored, seats):
    """Check the stored match against what its seats exchanged, and return how the kills affected it."""
    replay = fetch_verified_replay(arena, stored["id"])
    assert (replay["results"]["reason"], sum(replay["results"]["fallbacks"])) == ("complete", 0)
    for slot, seat in enumerate(seats):
        assert seat.results == stored["results"] == replay["results"]
        stored_texts = [turn["orders"][slot]["order"]["say"] for turn in replay["turns"]]
        assert dict(enumerate(stored_texts, start=1)) == seat.sent_texts
    if any(seat.has_restarted for seat in seats):
        return "restarted"
    return "resumed" if any(seat.welcome_count > 1 for seat in seats) else "undisturbed"
