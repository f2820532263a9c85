"""Full games: endings, results, baselines and invariants."""

from collections import Counter

import pytest

from cogmatch.engine.fruit_market import GAME
from cogmatch.testing.random_play import play_turns, sample_game
from tests.engine.fruit_market.scenario import REST, Scenario, make_offer


def test_eight_haulers_give_the_known_results():
    state = GAME.start(GAME.rules(), 1)
    while state.ending() is None:
        state.play_turn([GAME.baselines["hauler"](state.view(slot)) for slot in range(8)])
    assert (state.ending(), state.scores()) == ("round_limit", [125, 80, 91, 100, 135, 70, 110, 91])
    expected = {
        "harvested": [24, 30, 23, 36, 24, 33, 24, 31],
        "trades": [9, 8, 6, 10, 11, 7, 8, 9],
        "volume": [18, 24, 12, 30, 22, 21, 16, 27],
        "crossings": [5, 6, 5, 11, 5, 7, 5, 7],
        "total_trades": 34,
        "mean_rate_x100": 150,
        "rounds": 12,
    }
    assert {key: state.results()[key] for key in expected} == expected


@pytest.mark.parametrize("rounds", [5, 12])
def test_resting_cogs_end_in_famine_even_in_the_last_round(rounds):
    scenario = Scenario(ticks_per_round=60, rounds=rounds)
    while scenario.state.ending() is None:
        scenario.play_rounds()
    assert (scenario.state.ending(), scenario.state.turns_played) == ("famine", 5)
    assert (scenario.list_events("starve", "t"), scenario.list_events("exhausted", "t")) == (
        [240] * 8,
        [289] * 8,
    )
    assert scenario.state.closing_events("complete", "famine") == [
        {"k": "famine", "t": 299},
        {"k": "end", "t": 299, "reason": "complete", "ending": "famine", "scores": [0] * 8},
    ]


def test_an_unstarted_game_ends_at_tick_0():
    end = {"k": "end", "t": 0, "reason": "forfeit", "ending": "forfeit", "scores": [0] * 8}
    assert Scenario().state.closing_events("forfeit", "forfeit") == [end]


def test_a_round_is_logged_one_tick_after_its_last():
    scenario = Scenario(ticks_per_round=10)
    scenario.play_rounds()
    cogs = {"scores": [0] * 8, "hunger": [58] * 8, "stamina": [100] * 8}
    assert scenario.log[-1] == {
        "k": "round",
        "t": 10,
        "round": 1,
        **cogs,
        "trades": 0,
        "volume": 0,
        "rateX100": 150,
    }


def test_the_mean_rate_is_weighted_by_bananas():
    scenario = Scenario()
    scenario.set_cog(0, (10, 4), apples=6)
    scenario.set_cog(1, (11, 4), bananas=6)
    assert scenario.state.results()["mean_rate_x100"] == 0
    scenario.play_rounds({0: make_offer(4, "apple", 1), 1: make_offer(1, "banana", 4)})
    scenario.play_rounds({0: make_offer(1, "apple", 3), 1: make_offer(3, "banana", 1)})
    assert scenario.state.results()["mean_rate_x100"] == (400 * 1 + 33 * 3) // 4


def compute_stocks(events):
    stocks = Counter()
    for event in events:
        if event["k"] == "harvest":
            stocks[event["seat"], event["fr"]] += event["n"]
        elif event["k"] == "eat":
            stocks[event["seat"], event["fr"]] -= 1
        elif event["k"] == "trade":
            for giver, taker in ["ab", "ba"]:
                fruit, n = event[f"{giver}Give"], event[f"{giver}GiveN"]
                stocks[event[giver], fruit] -= n
                stocks[event[taker], fruit] += n
    return [[stocks[slot, "apple"], stocks[slot, "banana"]] for slot in range(8)]


def test_fruit_is_conserved_and_all_values_stay_in_bounds():
    trades = 0
    for number in range(25):
        rules, seed, orders = sample_game(GAME, number)
        state, frames, events = GAME.start(rules, seed), [], []
        list(play_turns(state, orders, frames, events))
        results = state.results()
        trades += results["total_trades"]

        stocks = [frames[-1][at + 2 : at + 4] for at in range(0, 64, 8)]
        assert stocks == compute_stocks(events)
        meals = list(zip(results["craved_eaten"], results["own_eaten"]))
        assert sum(results["harvested"]) == sum(map(sum, meals)) + sum(map(sum, stocks))
        assert state.scores() == [rules.crave_score * craved + rules.own_score * own for craved, own in meals]
        for frame in frames:
            assert len(set(zip(frame[0:64:8], frame[1:64:8]))) == 8
            assert min(frame[:64]) >= 0
            assert max(frame[2:64:8] + frame[3:64:8]) <= rules.inv_cap
            assert max(frame[4:64:8] + frame[5:64:8]) <= 100
    assert trades > 20


HAUL = {"offer": make_offer(3, "apple", 2)["offer"]}
BASELINES = [
    ("hauler", {"apples": 2, "hunger": 46}, {"job": "harvest", "fruit": "apple", "eat": "crave", **HAUL}),
    ("hauler", {"apples": 3, "hunger": 45}, {"job": "market", "stall": "north", "eat": "any", **HAUL}),
    ("homesteader", {"stamina": 24, "bananas": 1}, {"job": "rest", "eat": "any", "offer": None}),
    (
        "homesteader",
        {"stamina": 25, "apples": 3},
        {"job": "harvest", "fruit": "apple", "eat": "any", "offer": None},
    ),
    (
        "homesteader",
        {"apples": 4, "bananas": 1},
        {"job": "trek", "fruit": "banana", "eat": "crave", "offer": None},
    ),
    ("mirror", {"apples": 3, "hunger": 45}, {"job": "market", "stall": "north", "eat": "any", **HAUL}),
]


@pytest.mark.parametrize(("name", "attributes", "expected"), BASELINES)
def test_baselines_as_an_apple_farmer(name, attributes, expected):
    scenario = Scenario()
    scenario.set_cog(1, (10, 4), **attributes)
    order = GAME.baselines[name](scenario.state.view(1))
    assert order == expected | {"say": order["say"]}


def test_haulers_move_to_the_next_stall_every_second_round():
    scenario, stalls = Scenario(), []
    scenario.set_cog(1, (10, 4), apples=3)
    for _ in range(9):
        stalls.append(GAME.baselines["hauler"](scenario.state.view(1))["stall"][0])
        scenario.play_rounds()
    assert "".join(stalls) == "nneesswwn"


def test_mirror_matches_the_largest_bid_in_view_and_the_lowest_slot_on_a_tie():
    scenario = Scenario()
    scenario.set_cog(7, (20, 4))
    bids = [
        make_offer(2, "banana", 1),
        REST,
        make_offer(5, "apple", 1),
        make_offer(4, "banana", 5),
        make_offer(4, "banana", 1),
    ]
    scenario.play_rounds(dict(enumerate(bids)) | {7: make_offer(6, "banana", 1)})
    assert GAME.baselines["mirror"](scenario.state.view(1))["offer"] == make_offer(5, "apple", 4)["offer"]
