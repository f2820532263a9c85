import pytest
from hypothesis import given
from hypothesis import strategies as st

from cogmatch.protocol.api.arena import Estimate
from cogmatch.server.analysis.dilemma import Dilemma
from cogmatch.server.analysis.metrics import compute_equality, compute_sustainability

YES, NO, UNDECIDED = Estimate(5, 1), Estimate(-5, 1), Estimate(1, 2)


@pytest.mark.parametrize(
    ("scores", "expected"), [([4, 4, 4], 1), ([0, 0], 1), ([9, 0, 0], 1 / 3), ([1, 3], 0.75), ([-1, 5], None)]
)
def test_equality(scores, expected):
    assert compute_equality(scores) == pytest.approx(expected)


@given(st.lists(st.integers(0, 200), min_size=1, max_size=8).filter(any))
def test_equality_is_twice_the_area_under_the_lorenz_curve(scores):
    shares = [sum(sorted(scores)[:count]) / sum(scores) for count in range(len(scores) + 1)]
    area = (sum(shares) - 0.5) / len(scores)
    assert compute_equality(scores) == pytest.approx(2 * area)


@pytest.mark.parametrize(
    ("totals", "expected"),
    [([0, 2, 4, 6, 8], 0.5), ([0, 8], 0.125), ([0, 0, 0, 0, 3], 0.875), ([0, 3, 4], 0.1875), ([0, 0], None)],
)
def test_sustainability_is_relative_to_the_full_game(totals, expected):
    assert compute_sustainability(totals, 4) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ((YES, YES, YES, YES), (True, "prisoner's dilemma")),
        ((YES, YES, YES, NO), (True, "stag hunt")),
        ((YES, YES, Estimate(0, 0), YES), (True, "chicken")),
        ((YES, YES, YES, UNDECIDED), (True, None)),
        ((YES, YES, NO, NO), (False, None)),
        ((UNDECIDED, NO, YES, YES), (False, None)),
        ((YES, YES, NO, UNDECIDED), (None, None)),
        ((Estimate(9, None), YES, YES, YES), (None, None)),
    ],
)
def test_the_verdict_follows_the_intervals(conditions, expected):
    dilemma = Dilemma("first", *conditions)
    assert (dilemma.is_dilemma, dilemma.kind) == expected
