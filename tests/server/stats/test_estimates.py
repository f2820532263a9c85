from itertools import count
from random import Random

import pytest
from scipy import stats

from cogmatch.protocol.api.arena import Estimate
from cogmatch.server.stats.estimates import (
    Sample,
    SequentialTest,
    estimate_mean,
    estimate_paired_difference,
    get_critical_value,
)


def make_samples(values):
    return [Sample(value, number) for number, value in enumerate(values)]


def run_sequential_test(draw_scores, limit=300, fingerprint=lambda pair: pair):
    test = SequentialTest(limit)
    for pair in count():
        first, second = draw_scores(pair)
        if test.add_pair(Sample(first, fingerprint(pair)), Sample(second, fingerprint(pair))):
            return test.verdict
    raise AssertionError


def test_intervals_are_students():
    for degrees_of_freedom in (*range(1, 12), 100, 10**6):
        assert get_critical_value(degrees_of_freedom) == pytest.approx(
            stats.t.ppf(0.975, degrees_of_freedom), abs=1e-3
        )
    values = [3, 9, 4, 12, 7, 7, 1]
    assert estimate_mean(make_samples(values)).interval == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval(), abs=1e-3
    )


def test_repeats_move_the_mean_but_do_not_narrow_its_interval():
    games = make_samples([10, 20, 30])
    assert estimate_mean(games * 1000) == estimate_mean(games)
    assert estimate_mean([games[0]] * 8 + games[1:]).value == 13


def test_too_few_games_give_no_interval():
    assert estimate_mean([]) is None
    assert estimate_mean([Sample(5, "same")] * 50) == Estimate(5, None)
    assert estimate_mean(make_samples([5, 5])).margin > 1


def test_pairing_removes_the_variance_of_the_deal():
    deal_values = [10, 90, 40, 150, 0, 60]
    gap = estimate_paired_difference(
        make_samples(x + 2 + i % 2 for i, x in enumerate(deal_values)), make_samples(deal_values)
    )
    assert gap.value == 2.5
    assert gap.margin < 1


EQUAL_BOTS = {
    "noisy": lambda rng, pair: (rng.randint(0, 60), rng.randint(0, 60)),
    "all or nothing": lambda rng, pair: rng.choice([(0, 60), (60, 0)]),
    "skewed": lambda rng, pair: (0 if rng.random() < 0.1 else 30, 27),
    "by slot": lambda rng, pair: (rng.randint(0, 10) + 40 * (pair % 8 < 4), 25),
}


@pytest.mark.parametrize("kind", EQUAL_BOTS)
def test_the_sequential_test_seldom_picks_between_equal_bots(kind):
    rng = Random(1)
    decided_count = sum(
        run_sequential_test(lambda pair: EQUAL_BOTS[kind](rng, pair)).reason == "decided" for _ in range(200)
    )
    print(f"{kind}: a winner in {decided_count} of 200 runs")
    assert decided_count <= 10


@pytest.mark.parametrize(("winner", "gap"), [("first", 10), ("second", -10)])
def test_the_sequential_test_finds_a_real_difference_early(winner, gap):
    rng = Random(2)
    verdicts = [
        run_sequential_test(lambda _: (rng.randint(10, 50) + gap, rng.randint(10, 50))) for _ in range(100)
    ]
    pairs = sum(each.pairs for each in verdicts) / 100
    print(f"a gap of {gap}: decided after {pairs} pairs on average")
    assert {each.winner for each in verdicts} == {winner}
    assert pairs < 80


def test_the_sequential_test_always_ends_and_gives_the_reason():
    same = run_sequential_test(lambda pair: (pair, pair), limit=10**9)
    assert (same.reason, same.winner) == ("identical", None)
    assert "scored the same" in same.explanation
    repeating = run_sequential_test(lambda _: (30, 20), limit=10**9, fingerprint=lambda pair: pair % 3)
    assert (repeating.reason, repeating.winner) == ("repeats", None)
    assert "3 distinct" in repeating.explanation
    assert "+10.0" in repeating.explanation
    assert run_sequential_test(lambda _: (30, 20), limit=10**9).winner == "first"
    short = run_sequential_test(lambda pair: (pair % 2, 1 - pair % 2), limit=20)
    assert (short.reason, short.pairs) == ("limit", 20)
