"""Each conformance check fails on a game that has the defect which it looks for."""

import dataclasses
import itertools
from copy import copy

import pytest

from cogmatch.engine import GAMES
from cogmatch.engine.game import Scenario, StateEncoding, Suite
from cogmatch.protocol.games import MODELS
from cogmatch.testing import CHECKS, check_game
from tests.support import ROOT

counter = itertools.count()


def add_to_view(**fields):
    """Return a `view` method with `fields`, each a function of the state, in addition."""
    return lambda state, slot: (
        super(type(state), state).view(slot) | {key: get(state) for key, get in fields.items()}
    )


def record_extra_coin(state, orders, frames=None, events=None):
    state.coins[0] += frames is not None
    super(type(state), state).play_turn(orders, frames, events)


# By check: the `Game` fields to replace, the `State` methods to replace, and the expected message.
DEFECTS = {
    "check_declarations": ({"fallback": "nobody"}, {}, "fallback 'nobody' is not in baselines"),
    "check_suites": (
        {"suites": {1: Suite((), {"visitor": Scenario(("nobody",), 1, (0, 1))})}},
        {},
        "scenario 'visitor' of suite 1 has an unknown bot",
    ),
    "check_rule_bounds": ({}, {"ending": lambda state: None}, "the game must end"),
    "check_types": ({}, {"view": add_to_view(extra=lambda state: 1)}, "a view does not match"),
    "check_baselines": ({"baselines": {"giver": lambda view: {"give": 99}}}, {}, "read_order changes"),
    "check_cloning": ({}, {"clone": lambda state: copy(state)}, "playing a clone changed its original"),
    "check_recording": ({}, {"play_turn": record_extra_coin}, "recording frames or events changed"),
    "check_aliasing": (
        {},
        {
            "scores": lambda state: state.coins,
            "frame": lambda state: [0],
            "view": lambda state, slot: {"wage": 4},
        },
        "mutating",
    ),
    "check_secrets": ({}, {"view": add_to_view(others=lambda state: state.notes)}, "another seat's notes"),
    "check_seat_frames": ({"has_public_state": True}, {}, "public frames were filtered"),
    "check_determinization": ({}, {"view": add_to_view(wages=lambda state: state.wages)}, "a different view"),
    "check_encoding": ({"encode_view": lambda rules, view: [2.0]}, {}, r"outside \[0, 1\]"),
    "check_state_encoding": (
        {"state_encoding": StateEncoding(lambda state, slot, features: features.add_flag(True), None, None)},
        {},
        "differs from the encoding of the seat's view",
    ),
    "check_determinism": ({}, {"results": lambda state: {"last_pot": next(counter)}}, "two different games"),
}


@pytest.fixture
def create_game(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples/common-pot")
    from common_pot import game, models, state

    def create_defective_game(fields, methods):
        monkeypatch.setattr(game, "PotState", type("DefectiveState", (state.PotState,), methods))
        monkeypatch.setitem(MODELS.cache, "common-pot", models.MODELS)
        return dataclasses.replace(game.GAME, **fields)

    return create_defective_game


@pytest.mark.parametrize("check", CHECKS)
def test_a_check_names_the_defect(check, create_game):
    fields, methods, message = DEFECTS[check.__name__]
    with pytest.raises(AssertionError, match=message):
        check(create_game(fields, methods))


def test_check_game_raises_the_first_failure(monkeypatch):
    monkeypatch.setitem(GAMES.cache, "fruit-market", dataclasses.replace(GAMES["fruit-market"], fallback="x"))
    with pytest.raises(AssertionError, match="fallback 'x'"):
        check_game("fruit-market")
