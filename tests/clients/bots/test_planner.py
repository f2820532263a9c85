import math
import time
from dataclasses import asdict
from random import Random

import pytest

from cogmatch.clients import Turn
from cogmatch.clients.bots.planner import Planner
from cogmatch.clients.bots.planner.belief import Belief
from cogmatch.clients.sdk import play_seat
from cogmatch.clients.sdk.bot_spec import find_bot
from cogmatch.clients.sdk.importer import load_bot
from cogmatch.engine import GAMES
from cogmatch.protocol.games import MODELS
from cogmatch.protocol.match.config import read_config
from cogmatch.testing.random_play import sample_game
from tests.support import serve_session

every_game = pytest.mark.parametrize("game", GAMES.values(), ids=GAMES)


class QuickPlanner(Planner):
    """Limited only by `work`, so that a busy machine plays the same match."""

    work, seconds = 600, math.inf


def play_game(game, planners, other=None, **keys):
    """The scores, with planners in some slots and a baseline in the rest."""
    config, baseline = read_config(game, keys), game.baselines[other or game.fallback]
    state, frames = config.create_state(), []
    while not state.ending():
        orders = [baseline(state.view(slot)) for slot in range(state.seats)]
        for slot, planner in planners.items():
            turn = Turn(state.turns_played + 1, config.setup, raw_frames=state.seat_frames(slot, frames))
            orders[slot] = planner.act(state.view(slot), turn)
        state.play_turn(orders, frames := [])
    return state.scores()


@pytest.mark.parametrize(
    ("name", "other"),
    [("factory-commons", "steward"), ("factory-commons", "freerider"), ("fruit-market", "hauler")],
)
def test_it_beats_the_baseline_in_the_same_seat(name, other):
    game = GAMES[name]

    class Baseline:
        def act(self, view, turn):
            return game.baselines[game.fallback](view)

    planned, baseline_scores = (
        play_game(game, {1: bot}, other, seed=3)[1] for bot in (QuickPlanner(), Baseline())
    )
    assert planned >= baseline_scores + 8


def test_three_planners_score_more_than_three_stewards():
    game = GAMES["factory-commons"]
    assert sum(play_game(game, {slot: QuickPlanner() for slot in range(3)})) > sum(play_game(game, {}))


def test_it_knows_the_deal_only_once_its_views_have_shown_it():
    game = GAMES["fruit-market"]
    config, hauler = read_config(game, {"seed": 3}), game.baselines["hauler"]
    state = config.create_state()
    belief = Belief(game, state.view(1), Turn(1, config.setup), Random(0), math.inf)

    def list_deals():
        return {tuple(particle.state.roles()) for particle in belief.particles}

    assert list_deals() > {tuple(state.roles())}
    for number in range(2, 6):
        orders = [hauler(state.view(slot)) for slot in range(state.seats)]
        state.play_turn(orders, frames := [])
        turn = Turn(number, config.setup, raw_frames=state.seat_frames(1, frames))
        belief.observe_turn(orders[1], state.view(1), turn, math.inf)
    assert list_deals() == {tuple(state.roles())}


@every_game
@pytest.mark.parametrize(("seconds_left", "allowed"), [(math.inf, 0.8), (0.2, 0.1), (-1, 0)])
def test_it_stops_at_its_cap_or_halfway_to_the_deadline(game, seconds_left, allowed, monkeypatch):
    class UnlimitedPlanner(Planner):
        work = 10**12

    now = 0.0

    def read_clock():
        nonlocal now
        now += 0.004
        return now

    monkeypatch.setattr(time, "monotonic", read_clock)
    config, planner = read_config(game, {"seed": 0}), UnlimitedPlanner()
    state, frames, durations = config.create_state(), [], []
    for number in 1, 2, 3:
        start, orders = now, [game.baselines[game.fallback](state.view(slot)) for slot in range(state.seats)]
        turn = Turn(number, config.setup, now + seconds_left, state.seat_frames(1, frames))
        orders[1] = planner.act(state.view(1), turn)
        durations.append(now - start)
        state.play_turn(orders, frames := [])
    assert allowed - 0.01 < max(durations) < allowed + 0.05


@every_game
@pytest.mark.parametrize("number", range(2))
def test_it_plays_on_under_any_rules_with_any_co_players_and_after_missed_turns(game, number):
    rules, seed, turns = sample_game(game, number)
    config, planner = read_config(game, {"seed": seed, **asdict(rules)}), QuickPlanner()
    state, frames = config.create_state(), []
    for played, orders in enumerate(turns[:6]):
        if played != 2:
            turn = Turn(played + 1, config.setup, raw_frames=state.seat_frames(0, frames))
            order = planner.act(state.view(0), turn)
            assert MODELS[game.name].read_order(order)["job"] == order["job"]
        state.play_turn(orders, frames := [])


@pytest.mark.parametrize(("name", "length"), [("factory-commons", "shifts"), ("fruit-market", "rounds")])
async def test_over_a_socket_it_plays_the_match_that_it_plays_in_process(name, length, monkeypatch):
    monkeypatch.setattr(Planner, "work", QuickPlanner.work)
    monkeypatch.setattr(Planner, "seconds", QuickPlanner.seconds)
    keys = {"seed": 3, "num_agents": 1, length: 4}
    async with serve_session(name, order_timeout_seconds=300, **keys) as session:
        results = await play_seat(load_bot("planner", find_bot("planner").source), session.urls[0])
    assert {turn[0]["source"] for turn in session.match.turns} == {"external"}
    assert results["scores"] == play_game(GAMES[name], {0: Planner()}, **keys)
