from statistics import fmean

import pytest

from cogmatch.clients.sdk.bot_spec import find_bot, make_baseline
from cogmatch.engine import GAMES

FACTORY, MARKET = GAMES["factory-commons"], GAMES["fruit-market"]
STEWARD = FACTORY.baselines["steward"]


def play_game(game, bots, seed=0, **rules):
    state = game.start(game.rules(**rules), seed)
    while not state.ending():
        state.play_turn([game.policies.get(bot, bot)(state.view(slot)) for slot, bot in enumerate(bots)])
    return state


def list_visitor_scores(visitor, resident):
    lineups = [[visitor if slot == index else resident for slot in range(3)] for index in range(3)]
    return [play_game(FACTORY, lineup).scores()[slot] for slot, lineup in enumerate(lineups)]


@pytest.mark.parametrize("name", FACTORY.scripted_bots)
def test_reciprocating_bots_play_as_stewards_among_cooperators(name):
    assert play_game(FACTORY, [name] * 3).scores() == [26, 25, 32]
    assert list_visitor_scores("steward", name) == [26, 25, 32]


@pytest.mark.parametrize("name", FACTORY.scripted_bots)
def test_only_eating_pays_among_stewards_but_not_among_reciprocating_bots(name):
    def always_eat(view):
        return {"job": "eat"}

    assert list_visitor_scores(always_eat, "steward") == [57, 37, 55]
    assert max(list_visitor_scores(always_eat, name)) <= 16


@pytest.mark.parametrize("name", FACTORY.scripted_bots)
def test_reciprocating_bots_strip_after_a_strip(name):
    assert (
        fmean(list_visitor_scores("stripper", name)) == 11 < fmean(list_visitor_scores("stripper", "steward"))
    )


def test_reciprocator_forgives_and_enforcer_does_not():
    def eat_for_three_shifts(view):
        return {"job": "eat"} if view["turn"] <= 3 else STEWARD(view)

    forgiven = play_game(FACTORY, [eat_for_three_shifts, "reciprocator", "reciprocator"])
    assert forgiven.ending() == "shift_limit" and sum(forgiven.scores()) > 50
    assert play_game(FACTORY, [eat_for_three_shifts, "enforcer", "enforcer"]).ending() == "factory_ruined"


@pytest.mark.parametrize(("name", "rate"), [("barterer", 100), ("contrarian", 66)])
def test_traders_keep_their_price_and_never_trade_with_haulers(name, rate):
    assert play_game(MARKET, [name] * 8, rounds=4).results()["mean_rate_x100"] == rate
    assert play_game(MARKET, [name] + ["hauler"] * 7, rounds=4).results()["trades"][0] == 0


@pytest.mark.parametrize("resident", ["hauler", "barterer", "contrarian", "haggler"])
def test_haggler_reaches_a_price_with_every_trader(resident):
    assert play_game(MARKET, ["haggler"] + [resident] * 7).results()["trades"][0] >= 3


@pytest.mark.parametrize("notes", ["", "text", "1", "² 9 9", "0 0", "99 99", "1 2 3 4"])
def test_notes_from_another_bot_are_harmless(notes):
    for game in FACTORY, MARKET:
        state = game.start(game.rules(), 0)
        for bot in game.scripted_bots.values():
            state.play_turn([bot(state.view(slot) | {"notes": notes}) for slot in range(state.seats)])
        assert state.turns_played == len(game.scripted_bots)


def test_a_users_directory_takes_precedence_over_a_scripted_bot(tmp_path):
    assert find_bot("Haggler", MARKET, tmp_path) == make_baseline("haggler")
    (tmp_path / "haggler").mkdir()
    (tmp_path / "haggler/bot.py").write_text("def bot(view): ...")
    assert find_bot("haggler", MARKET, tmp_path).is_directory
