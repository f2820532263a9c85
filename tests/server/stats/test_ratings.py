"""Ratings of simulated pools with known true values."""

import math
from itertools import combinations
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cogmatch.protocol.api.arena import Estimate
from cogmatch.server.stats.game_table import Outcome
from cogmatch.server.stats.ratings import Ratings, Roster


def make_outcome(bots, scores, fingerprint="", **fields):
    plain = Outcome("plain", bots, scores, None, [0] * len(bots), 10, "shift_limit", str(fingerprint))
    return plain._replace(**fields)


def fit_jointly(outcomes):
    return {row.bot: row for row in Ratings(outcomes).compute_joint_standings(Roster({}))}


def compute_standings(ratings, bots="abcd", **options):
    return ratings.compute_standings(Roster(dict.fromkeys(bots), **options))


def simulate_pool(seed, seats=3, count=8, matches=300, step=3):
    """Outcomes, true ratings and true effects.

    Weaker bots more often get the good slots, the good role, the rich variant and helpful co-players.
    Bots differ in match count and in variance, and the scores of one match are correlated.
    """
    rng = np.random.default_rng(seed)
    weakness = np.linspace(1, -1, count)
    strength, effect = step * np.arange(count), rng.normal(0, 2, count) + 4 * weakness
    popularity, noise = rng.uniform(0, 1.5, count), rng.uniform(2, 10, count)
    match_quality = rng.normal(size=(matches, 1))
    draws = popularity + match_quality * weakness + rng.gumbel(size=(matches, count))
    bots = np.argsort(-draws, axis=1)[:, :seats]
    bots = np.take_along_axis(bots, np.argsort(rng.normal(size=bots.shape) - weakness[bots], axis=1), axis=1)
    rich = match_quality + rng.normal(size=match_quality.shape) > 0
    has_good_role = (
        np.argsort(rng.normal(size=bots.shape) - weakness[bots], axis=1).argsort(axis=1) < seats // 2
    )
    co_player_effects = effect[bots].sum(axis=1, keepdims=True) - effect[bots]
    expected = (
        80 + strength[bots] + co_player_effects + np.linspace(10, -10, seats) + 25 * has_good_role + 20 * rich
    )
    scores = np.rint(expected + rng.normal(0, 5, match_quality.shape) + rng.normal(0, noise[bots])).astype(
        int
    )
    outcomes = [
        make_outcome(
            [f"bot{bot}" for bot in bots[i].tolist()],
            scores[i].tolist(),
            i,
            variant="rich" if rich[i, 0] else "poor",
            roles=["banana" if each else "apple" for each in has_good_role[i].tolist()],
            finished_at=i,
        )
        for i in range(matches)
    ]
    configurations = np.unique(np.hstack([bots, has_good_role, rich]), axis=0, return_index=True)[1]
    seated = bots[configurations]
    return (
        outcomes,
        expected[configurations].mean() + strength - strength[seated].mean(),
        effect - effect[seated].mean(),
    )


@pytest.mark.parametrize(("seats", "count", "matches"), [(3, 8, 40), (3, 8, 200), (8, 16, 120)])
def test_intervals_cover_the_truth_95_times_in_100(seats, count, matches):
    ratings, effects = [], []
    for seed in range(100):
        outcomes, true_ratings, true_effects = simulate_pool(seed, seats, count, matches)
        for name, row in fit_jointly(outcomes).items():
            if row.rating.margin is not None:
                ratings.append(abs(row.rating.value - true_ratings[int(name[3:])]) <= row.rating.margin)
                effects.append(abs(row.effect.value - true_effects[int(name[3:])]) <= row.effect.margin)
    print(f"{seats=} {count=} {matches=}: ratings {np.mean(ratings):.1%}, effects {np.mean(effects):.1%}")
    assert len(ratings) > 95 * count
    assert 0.93 < np.mean(ratings) < 0.98
    assert 0.93 < np.mean(effects) < 0.98


def test_the_order_is_recovered_where_plain_means_get_it_backwards():
    best_first = [f"bot{i}" for i in reversed(range(8))]
    for seed in range(10):
        outcomes = simulate_pool(seed, matches=2000)[0]
        assert list(fit_jointly(outcomes)) == best_first
        scores = [seat for each in outcomes for seat in zip(each.bots, each.scores)]
        weakest, strongest = (np.mean([s for bot, s in scores if bot == name]) for name in ("bot0", "bot7"))
        assert weakest > strongest


def test_equal_bots_are_seldom_told_apart_and_unequal_ones_are():
    standings = [fit_jointly(simulate_pool(seed, step=0, matches=150)[0]) for seed in range(60)]
    apart_share = np.mean(
        [b not in rows[a].tied_with for rows in standings for a, b in combinations(rows, 2)]
    )
    print(f"equal bots told apart: {apart_share:.1%}")
    assert 0.02 < apart_share < 0.07
    assert not any(row.tied_with for row in fit_jointly(simulate_pool(0, step=15)[0]).values())


def compute_all_results(ratings, bot):
    owners = {f"bot{index}": f"owner{index % 7}" for index in range(8)}
    rows = ratings.compute_standings(Roster(owners, inactive=["bot7"], is_ladder=True))
    histories = [ratings.compute_history(row) for row in rows]
    return rows, ratings.split_by_slot(bot), ratings.split_by_co_player(bot), histories


@pytest.mark.parametrize("bot_count", [4, 8])
def test_no_order_or_batching_of_results_changes_a_bit(bot_count):
    rng = Random(0)
    outcomes = simulate_pool(0, count=bot_count, matches=200)[0]
    outcomes += rng.choices(outcomes, k=150) + [each._replace(fallbacks=[1, 0, 0]) for each in outcomes[:9]]
    expected = compute_all_results(Ratings(outcomes), "bot1")
    for batch in (1, 7, 100):
        rng.shuffle(outcomes)
        ratings = Ratings()
        for start in range(0, len(outcomes), batch):
            ratings.add_outcomes(outcomes[start : start + batch])
            if start % 50 == 0:
                compute_all_results(ratings, "bot1")
        assert compute_all_results(ratings, "bot1") == expected


def get_estimates(outcomes):
    return {name: (row.rating, row.effect, row.distinct) for name, row in fit_jointly(outcomes).items()}


def test_repeating_a_deterministic_game_changes_nothing():
    games = list({tuple(each.bots): each for each in simulate_pool(0)[0]}.values())
    assert get_estimates(games * 3 + games[:1] * 500) == get_estimates(games)


def test_a_random_bots_games_weigh_by_how_often_they_come_up():
    usual, rare = make_outcome("aaa", [10] * 3, "usual"), make_outcome("aaa", [50] * 3, "rare")
    assert fit_jointly([usual] * 9 + [rare])["a"].rating.value == pytest.approx(14, abs=0.01)


@pytest.mark.parametrize("ending", ["deadline", "forfeit"])
def test_a_match_cut_short_counts_only_for_the_fallback_rate(ending):
    outcomes = simulate_pool(0)[0]
    cut = make_outcome(["bot0", "bot1", "gone"], [900, 0, 900], ending=ending, fallbacks=[0, 0, 5])
    assert get_estimates([cut, *outcomes]) == {**get_estimates(outcomes), "gone": (None, None, 0)}
    last = compute_standings(Ratings([cut, *outcomes]))[-1]
    assert (last.bot, last.fallback_rate, last.played) == ("gone", 0.5, 1)


def test_points_forfeited_under_database_version_1_cost_no_other_bot():
    outcomes = simulate_pool(0)[0]
    with_missed_turns = [
        each._replace(fallbacks=[int(bot == "bot7" and i % 2) for bot in each.bots])
        for i, each in enumerate(outcomes)
    ]
    before, after = get_estimates(outcomes), get_estimates(with_missed_turns)
    assert after.pop("bot7")[0].value < 0.7 * before.pop("bot7")[0].value
    assert after == before


def test_bots_that_always_play_together_are_not_told_apart():
    rng = Random(0)
    lineups = [rng.sample("abc", 3) for _ in range(200)]
    rows = fit_jointly(
        make_outcome(bots, [rng.randint(0, 3) + 15 * (b == "a") for b in bots], rng.random())
        for bots in lineups
    )
    assert all(row.rating.margin is None and len(row.tied_with) == 2 for row in rows.values())


def test_ranked_bots_are_all_tied_in_a_pool_without_intervals():
    rng = Random(0)
    outcomes = [
        make_outcome(rng.sample("abc", 3), [rng.randint(0, 9) for _ in range(3)], index)
        for index in range(30)
    ]
    rows = compute_standings(Ratings(outcomes), "abc")
    assert [(row.provisional, row.rating.margin) for row in rows] == [(False, None)] * 3
    assert [row.tied_ranks for row in rows] == [[(2, 3)], [(1, 1), (3, 3)], [(1, 2)]]


def test_one_bot_that_cannot_be_measured_leaves_the_others_their_intervals():
    rows = fit_jointly(
        [*simulate_pool(0)[0], make_outcome(["isolated"] * 3, [500, 400, 450], variant="rich")]
    )
    assert rows.pop("isolated").rating.margin is None
    assert all(row.rating.margin < 10 and "isolated" in row.tied_with for row in rows.values())


def test_no_matches_or_one_give_no_confidence():
    assert compute_all_results(Ratings(), "a") == ([], {}, {}, [])
    rows = fit_jointly([make_outcome("abc", [9, 5, 1])] * 100)
    assert all(row.rating.margin is None and len(row.tied_with) == 2 for row in rows.values())


def sample_triples(values):
    return st.lists(st.sampled_from(values), min_size=3, max_size=3)


@given(
    st.lists(
        st.tuples(sample_triples("abcd"), sample_triples([0, 1, 150]), sample_triples([0, 0, 10])),
        max_size=12,
    ),
    st.sampled_from([1, 30]),
    st.sets(st.sampled_from("abcd")),
)
@pytest.mark.filterwarnings("error")
def test_a_few_odd_matches_give_finite_estimates_and_mutual_ties(matches, repeats, inactive):
    ratings = Ratings(
        make_outcome(bots, scores, fallbacks=missed) for bots, scores, missed in matches * repeats
    )
    rows = {row.bot: row for row in compute_standings(ratings, inactive=inactive, is_ladder=True)}
    for row in (row for row in rows.values() if row.rating):
        for estimate in (row.rating, row.effect, *(point for _, point in ratings.compute_history(row))):
            assert math.isfinite(estimate.value)
            assert estimate.margin is None or 0 < estimate.margin < math.inf
        assert all(row.bot in rows[other].tied_with for other in row.tied_with)


def test_a_rejected_batch_changes_nothing():
    ratings = Ratings([make_outcome("abc", [1, 2, 3])])
    before = compute_standings(ratings)
    with pytest.raises(ValueError, match="needs 3 bots"):
        ratings.add_outcomes([make_outcome("abd", [1, 2, 3]), make_outcome("ab", [1, 2])])
    assert compute_standings(ratings) == before


def test_a_bots_results_by_slot_and_co_player():
    ratings = Ratings(
        [make_outcome("abb", [10, 0, 0]), make_outcome("abc", [20, 0, 0]), make_outcome("caa", [0, 60, 40])]
    )
    assert {slot: each.score.value for slot, each in ratings.split_by_slot("a").items()} == {
        0: 15,
        1: 60,
        2: 40,
    }
    assert ratings.split_by_slot("a")[1].score == Estimate(60, None)
    co_players = {
        name: (each.score.value, each.distinct) for name, each in ratings.split_by_co_player("a").items()
    }
    assert co_players == {"a": (50, 2), "b": (15, 2), "c": (40, 3)}


def test_history_follows_a_bot_that_improves_and_ends_at_its_rating():
    outcomes = [
        each._replace(scores=[s + 40 * (b == "bot3" and i > 300) for b, s in zip(each.bots, each.scores)])
        for i, each in enumerate(simulate_pool(0, matches=600)[0])
    ]
    ratings = Ratings(outcomes)
    row = next(row for row in ratings.compute_joint_standings(Roster({})) if row.bot == "bot3")
    times, points = zip(*ratings.compute_history(row, point_count=9))
    assert len(times) == 9
    assert list(times) == sorted(times)
    assert points[-1] == fit_jointly(outcomes)["bot3"].rating
    assert points[-1].value - points[3].value == pytest.approx(20, abs=5)
    assert points[-1].margin < points[3].margin


def test_ties_are_ranges_of_ranks():
    bots = [f"bot{index}" for index in range(8)]
    for seed in range(20):
        rows = compute_standings(Ratings(simulate_pool(seed, matches=400, step=1)[0]), bots)
        ranks = {row.bot: row.rank for row in rows}
        assert any(row.tied_with for row in rows)
        for row in rows:
            tied_ranks = sorted([row.rank, *(ranks[bot] for bot in row.tied_with)])
            assert tied_ranks == list(range(tied_ranks[0], tied_ranks[-1] + 1))


def test_a_retired_bot_keeps_its_last_estimates_and_is_listed_after_the_active_ones():
    outcomes, bots = simulate_pool(0, matches=600)[0], [f"bot{index}" for index in range(8)]
    last = compute_standings(Ratings(outcomes[:300]), bots)[0]
    rows = compute_standings(Ratings(outcomes), bots, inactive=[last.bot], retired={last.bot: last})
    assert (rows[-1].bot, rows[-1].rating, rows[-1].active) == (last.bot, last.rating, False)
