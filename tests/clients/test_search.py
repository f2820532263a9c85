"""The forward model, for every game."""

import copy
from dataclasses import asdict
from random import Random

import pytest

from cogmatch.clients import Turn
from cogmatch.clients.search import imagine, roll_out, step
from cogmatch.engine import GAMES
from cogmatch.protocol.match.config import read_config
from cogmatch.testing.random_play import sample_game

every_game = pytest.mark.parametrize("game", GAMES.values(), ids=GAMES)


def make_turn(config, state, slot, frames):
    return Turn(state.turns_played + 1, config.setup, raw_frames=state.seat_frames(slot, frames))


def iterate_turns(game, number):
    """Each turn of a random game: its config, the state, the last turn's frames and the coming orders."""
    rules, seed, turns = sample_game(game, number)
    config = read_config(game, {"seed": seed, **asdict(rules)})
    state, frames = config.create_state(), []
    for orders in turns:
        yield config, state, frames, orders
        frames = []
        state.play_turn(orders, frames)


@every_game
@pytest.mark.parametrize("number", range(8))
def test_an_imagined_game_shows_the_seat_its_own_view_and_plays_on(game, number):
    random, prior = Random(number), None
    for config, state, frames, orders in iterate_turns(game, number):
        slot = number % state.seats
        view, turn = state.view(slot), make_turn(config, state, slot, frames)
        if state.turns_played % 5 == 2:
            assert imagine(view, make_turn(config, state, slot, []), random).view(slot) == view
        prior = imagine(view, turn, random, prior)
        assert prior.view(slot) == view
        assert len({tuple(cell) for cell in prior.positions()}) == state.seats
        prior.play_turn(orders)
        assert view == state.view(slot)


@pytest.mark.parametrize(
    "game", [game for game in GAMES.values() if game.has_public_state], ids=lambda g: g.name
)
@pytest.mark.parametrize("number", range(10))
def test_with_public_state_frames_make_the_forecast_exact(game, number):
    for config, state, frames, orders in iterate_turns(game, number):
        actual, predicted = [], []
        imagine(state.view(0), make_turn(config, state, 0, frames)).play_turn(orders, predicted)
        state.clone().play_turn(orders, actual)
        assert predicted == actual


@every_game
def test_a_view_alone_mostly_predicts_the_seats_next_score(game):
    hits = []
    for seed in range(3):
        config = read_config(game, {"seed": seed})
        state, policies = config.create_state(), [game.baselines[game.fallback]] * config.seats
        while not state.ending():
            imagined = imagine(state.view(seed), make_turn(config, state, seed, []), Random(0))
            step(imagined, policies)
            step(state, policies)
            hits.append(imagined.scores()[seed] == state.scores()[seed])
    assert sum(hits) / len(hits) > 0.8


@every_game
def test_a_true_prior_stays_true_and_is_left_unchanged(game):
    config = read_config(game, {"seed": 5})
    state, frames, policies = config.create_state(), [], [game.baselines[game.fallback]] * config.seats
    for _ in range(4):
        state.play_turn([policy(state.view(slot)) for slot, policy in enumerate(policies)], frames := [])
    before = copy.deepcopy((state.frame(), state.view(1)))
    imagined = imagine(state.view(1), make_turn(config, state, 1, frames), prior=state)
    assert roll_out(imagined, policies) == roll_out(state, policies)
    step(imagined, policies)
    assert (state.frame(), state.view(1)) == before


def test_a_running_game_is_not_imagined_to_have_ended():
    game = GAMES["fruit-market"]
    config = read_config(game, {"seed": 1})
    state, starved = config.create_state(), config.create_state()
    while not starved.ending():
        starved.play_turn([{"job": "rest"}] * 8)
        state.play_turn([{"job": "rest"}] * 7 + [{"job": "harvest"}])
    imagined = imagine(state.view(0), make_turn(config, state, 0, []), prior=starved)
    assert (starved.ending(), state.ending(), imagined.ending()) == ("famine", None, None)
    assert imagined.view(0) == state.view(0)


def test_a_hidden_deal_is_sampled_from_the_given_source():
    config = read_config(GAMES["fruit-market"], {"seed": 1})
    state = config.create_state()
    slot = state.roles().index("apple", 2)
    view, turn = state.view(slot), Turn(1, config.setup)
    deals = [imagine(view, turn, Random(seed)).roles() for seed in range(100)]
    assert state.roles() in deals
    assert len(set(map(tuple, deals))) > 5
    assert imagine(view, turn, Random(7)).roles() == deals[7]


@every_game
def test_a_prior_from_another_turn_is_rejected(game):
    config = read_config(game)
    state = config.create_state()
    step(state, [game.baselines[game.fallback]] * state.seats)
    with pytest.raises(ValueError, match="played 0 turns, but this is turn 2"):
        imagine(state.view(0), Turn(2, config.setup), prior=config.create_state())
