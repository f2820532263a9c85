import json
import re

import pytest

from cogmatch.engine import GAMES
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.schemas import build_validators
from cogmatch.server.match.replay import read_replay, verify_replay
from tests.support import ROOT

SAMPLES = sorted(ROOT.glob("tests/samples/replay-*.json"))


@pytest.fixture
def replay():
    return json.loads((ROOT / "tests/samples/replay-v1-fruit-market.json").read_text())


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_stored_replay_opens_whole_and_verifies(path, encoding):
    replay = read_replay(path.read_text().encode(encoding))
    assert replay == json.loads(path.read_text())
    verify_replay(replay)
    build_validators(GAMES[replay["setup"]["game"]])["replay"].validate_python(replay)


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        (("results", "scores", 2), 999, "results.scores[2]: holds 999"),
        (("results", "fallbacks", 0), 1, "results.fallbacks[0]"),
        (("results", "ending"), "famine", "the orders give"),
        (("frames", 3, 0), 77, "frames[3][0]"),
        (("turns", 0, "events"), [], "turns[0].events: holds 0 entries"),
        (("turns", 1, "orders", 0, "order"), {"job": "rest"}, "turns[1].events"),
        (("turns", 1, "orders", 0, "order"), {"job": "fly"}, "turn 2: slot 0: job"),
        (("turns", 1, "orders"), [], "turn 2: should be a list of 8 orders"),
        (("turns",), [], "says complete, but the game is not over"),
        (("config", "rounds"), 1, "the game ends in round_limit after turn 1"),
        (("config", "rounds"), 99, "config: rounds"),
        (("config", "seed"), 7, "opening"),
        (("version",), 2, "upgrade cogmatch"),
        (("format",), "other", "not a cogmatch replay"),
        (("frames",), "none", "frames: should be a valid list"),
    ],
)
def test_verification_reports_the_path_of_any_difference(replay, path, value, cause):
    target = replay
    for key in path[:-1]:
        target = target[key]
    target[path[-1]] = value
    with pytest.raises(InvalidInputError, match=re.escape(cause)):
        verify_replay(read_replay(json.dumps(replay).encode()))
