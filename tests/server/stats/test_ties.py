"""Ranges of ranks, against sets of ranks."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cogmatch.protocol.api.arena import MAX_NAMED_TIES
from cogmatch.server.stats.ties import build_tie_fields, find_tied_ranges, renumber_ranges

RANK_LISTS = st.sets(st.integers(1, 12)).map(sorted)


def expand_ranges(ranges):
    return [rank for first, last in ranges for rank in range(first, last + 1)]


@given(RANK_LISTS, RANK_LISTS, st.integers(0, 2**32))
def test_ranges_hold_exactly_the_tied_ranks_before_and_after_rows_are_removed(ranks, kept_ranks, seed):
    is_tied = np.random.default_rng(seed).random((len(ranks), len(ranks))) < 0.7
    ranges = find_tied_ranges(is_tied, ranks)
    assert list(ranges) == ranks
    for rank, row in zip(ranks, is_tied):
        expected = [other for other, tied in zip(ranks, row) if tied and other != rank]
        assert expand_ranges(ranges[rank]) == expected
        assert len(ranges[rank]) == sum(other - 1 not in expected for other in expected)
        assert expand_ranges(renumber_ranges(ranges[rank], kept_ranks)) == [
            kept_ranks.index(other) + 1 for other in expected if other in kept_ranks
        ]


def test_names_are_complete_up_to_the_limit_and_null_above_it():
    names = [f"bot{rank}" for rank in range(1, 100)]
    at_limit = build_tie_fields([(1, 1), (3, MAX_NAMED_TIES + 1)], names)
    assert at_limit["tied_with"] == [names[0], *names[2 : MAX_NAMED_TIES + 1]]
    assert build_tie_fields([(1, 1), (3, MAX_NAMED_TIES + 2)], names)["tied_with"] is None
