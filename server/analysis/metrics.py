"""The social outcome metrics of one game, after Perolat et al. (2017)."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from cogmatch.protocol.match.config import Config
from cogmatch.server.match.record import MatchRecord


class Metrics(NamedTuple):
    """The field names are keys of `analyze --json`. A metric is None in a game for which it is undefined."""

    efficiency: float
    equality: float | None
    sustainability: float | None


def measure_game(config: Config, record: MatchRecord) -> Metrics:
    """`record` must have `score_totals`."""
    scores, initial_state = record.results["scores"], config.create_state()
    totals = [sum(initial_state.scores()), *record.score_totals]
    return Metrics(
        fmean(scores), compute_equality(scores), compute_sustainability(totals, initial_state.turns)
    )


def compute_equality(scores: Sequence[int]) -> float | None:
    """Return 1 minus the Gini coefficient, which is undefined with a negative score."""
    if min(scores) < 0:
        return None
    count = len(scores)
    differences = sum((2 * rank - count + 1) * score for rank, score in enumerate(sorted(scores)))
    return 1 - differences / (count * sum(scores)) if differences else 1.0


def compute_sustainability(totals: Sequence[int], turn_count: int) -> float | None:
    """Return the mean time of the points scored, as a fraction of a full game of `turn_count` turns.

    `totals` are the sum of all scores at the start and after each turn. A point counts at its turn's middle.
    """
    gains = [max(0, after - before) for before, after in pairwise(totals)]
    if not any(gains):
        return None
    return fmean([(index + 0.5) / turn_count for index in range(len(gains))], weights=gains)
