"""The bundled games pass the conformance suite."""

import subprocess
import sys

import pytest

from cogmatch.engine import COMPILED, GAMES
from cogmatch.testing import CHECKS
from cogmatch.testing.conformance import compute_digests, compute_digests_in_subprocess
from tests.support import ROOT, build_environment

every_game = pytest.mark.parametrize("game", GAMES.values(), ids=GAMES)


@every_game
@pytest.mark.parametrize("check", CHECKS)
def test_conformance(game, check):
    check(game)


@every_game
def test_seat_frames_are_filtered_unless_the_state_is_public(game):
    state = game.start(game.rules(), 0)
    assert (state.seat_frames(0, [state.frame()]) == [state.frame()]) == game.has_public_state


@every_game
@pytest.mark.skipif(not COMPILED, reason="needs the compiled engine")
def test_the_interpreted_engine_plays_the_same_games_as_the_compiled_one(game):
    interpreted = {"PYTHONPATH": str(ROOT / "src")}
    script = "from cogmatch.engine import COMPILED; assert not COMPILED"
    subprocess.run([sys.executable, "-c", script], env=build_environment(**interpreted), check=True)
    assert compute_digests_in_subprocess(game, **interpreted) == compute_digests(game)
