from hypothesis import example, given
from hypothesis import strategies as st

from cogmatch.server.evaluation.summary import choose_verdict
from cogmatch.server.stats.estimates import Sample, SequentialTest, estimate_paired_difference


@given(st.lists(st.tuples(st.integers(-20, 60), st.integers(0, 40)), min_size=1, max_size=60))
@example([(30 + index, index) for index in range(16)])
def test_the_verdict_of_a_fixed_number_of_games_agrees_with_the_interval(differences):
    """Each element of `differences` is a pair's score difference and its fingerprint."""
    pairs = [(Sample(100 + value, game), Sample(100, game)) for value, game in differences]
    test = SequentialTest(len(pairs))
    for pair in pairs:
        test.add_pair(*pair)
    difference = estimate_paired_difference(*zip(*pairs))
    verdict = choose_verdict(test.verdict, pairs, difference, stop_early=False)

    excludes_zero = difference.margin is not None and abs(difference.value) > difference.margin
    assert (verdict.reason == "decided") == (excludes_zero and len(set(pairs)) >= 10)
    assert verdict.winner in (None, "first" if difference.value > 0 else "second")
    assert not (excludes_zero and "not enough" in verdict.explanation)
