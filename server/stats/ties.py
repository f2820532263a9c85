"""Ties as ranges of ranks. Lists of names would make the size of the standings quadratic."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from cogmatch.protocol.api.arena import MAX_NAMED_TIES, RankRange
from cogmatch.server.stats.confidence_intervals import Array


class TieFields(TypedDict):
    """The fields that `Standing` and `TeamStanding` share."""

    tied_with: list[str] | None
    tied_ranks: list[RankRange]


def build_tie_fields(ranges: list[RankRange], names: Sequence[str]) -> TieFields:
    """`names` has every row's name, in rank order."""
    if sum(last - first + 1 for first, last in ranges) > MAX_NAMED_TIES:
        return {"tied_with": None, "tied_ranks": ranges}
    tied_with = [name for first, last in ranges for name in names[first - 1 : last]]
    return {"tied_with": tied_with, "tied_ranks": ranges}


def find_tied_ranges(is_tied: Array, ranks: Sequence[int]) -> dict[int, list[RankRange]]:
    """By rank, without that rank. `is_tied` has a row and a column for each of `ranks`, which ascend."""
    by_rank = np.zeros((len(ranks), max(ranks, default=0) + 2), bool)
    by_rank[:, ranks] = is_tied
    by_rank[range(len(ranks)), ranks] = False
    ranges: dict[int, list[RankRange]] = {rank: [] for rank in ranks}
    edges = np.flatnonzero(np.diff(by_rank)).reshape(-1, 2)
    rows, bounds = np.divmod(edges, by_rank.shape[1] - 1)
    for row, (before_first, last) in zip(rows[:, 0].tolist(), bounds.tolist()):
        ranges[ranks[row]].append((before_first + 1, last))
    return ranges


def renumber_ranges(ranges: list[RankRange], kept_ranks: Sequence[int]) -> list[RankRange]:
    """`ranges` in a table of only the rows with `kept_ranks`, which ascend, numbered from 1."""
    bounds = ((bisect_left(kept_ranks, first) + 1, bisect_right(kept_ranks, last)) for first, last in ranges)
    return [(first, last) for first, last in bounds if first <= last]
