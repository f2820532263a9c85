"""A match's invariants hold for any sequence of seat events and clock jumps."""

import random

import orjson
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from cogmatch.engine import GAMES
from cogmatch.protocol.games import MODELS
from cogmatch.protocol.match.config import read_config
from cogmatch.server.match.machine import Match, MessageRejectedError, Phase, Step
from cogmatch.server.match.replay import make_replay, read_replay, verify_replay
from cogmatch.testing.random_play import sample_order

SHORT_RULES = {
    "factory-commons": {"shifts": 6, "ticks_per_shift": 10},
    "fruit-market": {"rounds": 6, "ticks_per_round": 10},
}
SLOTS = st.integers(0, 7)


class RandomSeatEvents(RuleBasedStateMachine):
    match = None

    @initialize(
        game=st.sampled_from(list(SHORT_RULES)),
        episode_seconds=st.sampled_from([3, 60, 1200]),
        connect_seconds=st.sampled_from([0.05, 5, 180]),
        min_turn_seconds=st.sampled_from([0, 0, 2]),
        initial_slots=st.sets(SLOTS),
    )
    def create_match(self, game, episode_seconds, connect_seconds, min_turn_seconds, initial_slots):
        keys = {
            "episode_timeout_seconds": episode_seconds,
            "player_connect_timeout_seconds": connect_seconds,
            "min_turn_seconds": min_turn_seconds,
        }
        self.config = read_config(GAMES[game], SHORT_RULES[game] | keys, seed=1)
        self.now, self.ended_at, self.accepted = 0.0, None, {}
        self.match = Match(self.config, self.now)
        for slot in initial_slots:
            self.connect_seat(slot)

    def apply_steps(self):
        step = self.match.advance_time(self.now)
        while step in (Step.OPENED, Step.PLAYED):
            step = (
                self.match.release_turn(self.now)
                if step is Step.PLAYED
                else self.match.advance_time(self.now)
            )
        if step is Step.ENDED:
            self.ended_at = self.now

    @rule(slot=SLOTS)
    def connect_seat(self, slot):
        """For a connected seat, this replaces its connection."""
        self.match.connect_seat(slot % self.config.seats, self.now)
        self.apply_steps()

    @rule(slot=SLOTS, exits=st.booleans())
    def disconnect_seat(self, slot, exits):
        self.match.disconnect_seat(slot % self.config.seats, self.now)
        if exits:
            self.match.mark_exited(slot % self.config.seats)
        self.apply_steps()

    @rule(
        slots=st.lists(SLOTS, max_size=12),
        lag=st.sampled_from([0, 0, 0, 1, -1]),
        seed=st.integers(),
        is_invalid=st.booleans(),
    )
    def submit_orders(self, slots, lag, seed, is_invalid):
        for slot in (slot % self.config.seats for slot in slots):
            turn, order = self.match.turn - lag, sample_order(self.config.game, random.Random(seed + slot))
            is_acceptable = self.match.is_open and not (lag or is_invalid or (turn, slot) in self.accepted)
            try:
                self.match.submit_order(slot, turn, order | {"job": "?"} if is_invalid else order, self.now)
            except MessageRejectedError:
                assert not is_acceptable
            else:
                assert is_acceptable
                self.accepted[turn, slot] = MODELS[self.config.game.name].read_order(order)
            self.apply_steps()

    @rule(seconds=st.sampled_from([0.01, 1, 9, 40, 200]))
    def advance_clock(self, seconds):
        end_time = self.now + seconds
        while self.match.get_next_deadline() <= end_time:
            self.now = max(self.now, self.match.get_next_deadline())
            self.apply_steps()
        self.now = end_time

    @invariant()
    def check_each_seat_plays_its_accepted_order_or_the_fallback(self):
        for turn, played in enumerate(self.match.turns, start=1):
            assert len(played) == self.config.seats
            for slot, entry in enumerate(played):
                accepted_order = self.accepted.get((turn, slot))
                assert entry["order"] == accepted_order if accepted_order else entry["source"] == "fallback"

    def teardown(self):
        if self.match is None:
            return
        self.advance_clock(1e6)
        assert self.match.phase is Phase.OVER
        assert self.ended_at < self.config.hosting.episode_timeout_seconds
        verify_replay(
            read_replay(orjson.dumps(make_replay(self.config, self.match.turns, self.match.results)))
        )


TestRandomSeatEvents = RandomSeatEvents.TestCase
TestRandomSeatEvents.settings = settings(stateful_step_count=40)
