"""Frames that are written directly as JSON, and frames that are decoded a turn at a time."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cogmatch.engine import GAMES
from cogmatch.engine.frames import FrameBuffer, JsonFrameWriter
from cogmatch.plugins import BUNDLED_GAMES
from cogmatch.protocol.games import MODELS
from cogmatch.testing.random_play import sample_game

MARKET = GAMES["fruit-market"]


@given(st.lists(st.lists(st.integers(-120, 120) | st.integers(-(2**62), 2**62), max_size=5), max_size=3))
def test_the_writer_gives_compact_json(frames):
    writer, buffer = JsonFrameWriter(), FrameBuffer(5)
    for frame in frames:
        buffer.clear()
        for value in frame:
            buffer.append(value)
        assert buffer.to_list() == frame
        writer.write_frame(buffer)
    assert writer.finish().decode() == json.dumps(frames, separators=(",", ":"))


@pytest.mark.parametrize("name", BUNDLED_GAMES)
@pytest.mark.parametrize("number", range(2))
def test_a_recorded_turn_has_the_seat_frames_of_a_played_one(name, number):
    rules, seed, turns = sample_game(GAMES[name], number)
    played, recorded = GAMES[name].start(rules, seed), GAMES[name].start(rules, seed)
    for orders in turns[:3]:
        frames = []
        played.play_turn(orders, frames)
        expected = [played.seat_frames(slot, frames) for slot in range(played.seats)]
        assert [json.loads(document) for document in recorded.record_turn(orders)] == expected
        assert recorded.frame() == played.frame()


def test_decoded_market_frames_agree_with_the_views_of_their_ticks():
    _, seed, turns = sample_game(MARKET, 0)
    state, frames, views = MARKET.start(MARKET.rules(ticks_per_round=1, view_radius=12), seed), [], []
    for tick in range(90):
        state.play_turn(turns[tick // 15 % len(turns)], frames)
        views.append(state.view(3))
    sights = MODELS[MARKET.name].decode_frames(state.seat_frames(3, frames), 8)
    for sight, view in zip(sights, views, strict=True):
        you = view["you"]
        assert [sight.you.x, sight.you.y] == you["cell"]
        for field in "apples", "bananas", "hunger", "stamina", "score", "exhausted":
            assert getattr(sight.you, field) == you[field]
        assert sight.you.offer == (
            you["offer"] and {key: you["offer"][key] for key in ("give", "want", "unfunded")}
        )
        assert sight.ripe_trees == view["ripe_trees"]
        assert [(cog.slot, [cog.x, cog.y], cog.offer) for cog in sight.cogs] == [
            (cog["slot"], cog["cell"], cog["offer"]) for cog in view["cogs"]
        ]
    assert len({str(cog.offer) for sight in sights for cog in sight.cogs}) > 3


def test_changing_decoded_market_frames_does_not_affect_the_next_decoding():
    frames = [[1, 1, 0, 0, 60, 100, 0, 0, 0, 3, 2, 0, 0b101, 4, 2, 1, 1, 2, 3, 1]]
    (changed,) = MODELS[MARKET.name].decode_frames(frames, 8)
    for value in changed.ripe_trees, changed.you.offer, changed.cogs[0].offer["give"]:
        value.clear()
    (sight,) = MODELS[MARKET.name].decode_frames(frames, 8)
    assert sight.ripe_trees == [0, 2]
    assert sight.you.offer["give"] == {"fruit": "apple", "n": 3}
    assert sight.cogs[0].offer["give"] == {"fruit": "banana", "n": 2}
