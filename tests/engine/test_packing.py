import pytest
from hypothesis import given
from hypothesis import strategies as st

from cogmatch.engine import GAMES
from cogmatch.engine.packing import pack_frames, unpack_frames


def test_each_position_is_stored_as_runs_of_equal_differences():
    lengths, steady, countdown = pack_frames([[7, 3], [7, 2], [7, 1], [7, 0]])
    assert lengths == [2, 1, 0, 3]
    assert steady == [7, 1, 0, 3]
    assert countdown == [3, 1, -1, 3]


@given(st.lists(st.lists(st.integers(-2, 2) | st.integers(), max_size=5), max_size=8))
def test_frames_of_any_lengths_round_trip(frames):
    assert unpack_frames(pack_frames(frames)) == frames


@pytest.mark.parametrize("game", GAMES.values(), ids=GAMES)
def test_real_frames_pack_to_under_half_as_many_numbers(game):
    state, frames = game.start(game.rules(), 1), []
    for _ in range(3):
        fallback = game.baselines[game.fallback]
        state.play_turn([fallback(state.view(slot)) for slot in range(state.seats)], frames)
    packed = pack_frames(frames)
    assert unpack_frames(packed) == frames
    assert sum(map(len, packed)) < sum(map(len, frames)) / 2
