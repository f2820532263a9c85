"""Means, paired differences and a sequential test, for which a repeated game is no new evidence."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from cogmatch.protocol.api.arena import Estimate

MIN_VARIANCE = 1 / 12
"""The variance of rounding to an integer: a few equal scores do not imply a variance of zero."""


class Sample(NamedTuple):
    value: float
    fingerprint: Hashable
    """Equal for games that were played the same way."""


def get_critical_value(degrees_of_freedom: int) -> float:
    """Student's two-sided 95% point, by Fisher's expansion where that is good to three digits."""
    if (n := degrees_of_freedom) < 5:
        return (12.706, 4.303, 3.182, 2.776)[n - 1]
    return 1.959964 + (2.372271 + (2.822499 + (2.555850 + 1.589534 / n) / n) / n) / n


def estimate_from_moments(
    value: float, variance: float, distinct_count: int, resolution: float = 1
) -> Estimate:
    """A mean's interval, from the variance of its games and how many of them were distinct."""
    if distinct_count < 2:
        return Estimate(value, None)
    return Estimate(
        value,
        get_critical_value(distinct_count - 1)
        * math.sqrt(max(variance, MIN_VARIANCE * resolution**2) / (distinct_count - 1)),
    )


def estimate_mean(samples: Iterable[Sample], resolution: float = 1) -> Estimate | None:
    """Every game counts in the mean, but only distinct games narrow its interval. None without games.

    `resolution` is the step between possible values, which is 1 for scores.
    """
    games = list(samples)
    if not games:
        return None
    value = math.fsum(game.value for game in games) / len(games)
    variance = math.fsum((game.value - value) ** 2 for game in games) / len(games)
    return estimate_from_moments(value, variance, len(set(games)), resolution)


def estimate_paired_difference(first: Iterable[Sample], second: Iterable[Sample]) -> Estimate | None:
    """The mean of first minus second, over games that share their slot, deal and co-players."""
    return estimate_mean(_subtract_samples(a, b) for a, b in zip(first, second, strict=True))


def _subtract_samples(first: Sample, second: Sample) -> Sample:
    return Sample(first.value - second.value, (first.fingerprint, second.fingerprint))


@dataclass(frozen=True)
class Verdict:
    reason: Literal["decided", "identical", "repeats", "limit"]
    winner: Literal["first", "second"] | None
    pairs: int
    explanation: str


class SequentialTest:
    """Tests which of two bots has the higher mean score. It is valid after every pair of games.

    It keeps one test martingale for each bot. If the means are equal, by Ville's inequality each ever
    reaches 2 / `alpha` with a probability of at most `alpha` / 2. That needs a `bound` on the difference
    in one pair, which defaults to the largest score so far.
    """

    MAX_REPEATED_PAIRS = 48
    """The test stops after this many pairs with no new distinct one."""
    MIN_DISTINCT = 10

    def __init__(self, limit: int, *, alpha: float = 0.05, bound: float = 0) -> None:
        self._limit, self._alpha, self._bound = limit, alpha, bound
        self._pair_count = self._last_distinct_at = 0
        self._sum = self._squares = 0.0
        self._log_martingales = [0.0, 0.0]
        self._seen: set[Sample] = set()
        self.verdict: Verdict | None = None

    def add_pair(self, first: Sample, second: Sample) -> Verdict | None:
        """Take the next pair, in the order scheduled. Returns the verdict once there is one."""
        if self.verdict is None:
            pair = _subtract_samples(first, second)
            self._bound = max(self._bound, abs(first.value), abs(second.value), abs(pair.value))
            self._update_martingales(pair.value)
            self._pair_count += 1
            if pair not in self._seen:
                self._seen.add(pair)
                self._last_distinct_at = self._pair_count
            self.verdict = self._find_verdict()
        return self.verdict

    def _update_martingales(self, difference: float) -> None:
        # Repeats count too: leaving out a random bot's most frequent game would bias the test.
        if self._sum:
            step_size = math.copysign(min(abs(self._sum) / self._squares, 0.5 / self._bound), self._sum)
            self._log_martingales[step_size < 0] += math.log1p(step_size * difference)
        self._sum += difference
        self._squares += difference**2

    def _find_verdict(self) -> Verdict | None:
        pairs, distinct = self._pair_count, len(self._seen)
        is_eligible = self._last_distinct_at == pairs and distinct >= self.MIN_DISTINCT
        if is_eligible and max(self._log_martingales) >= math.log(2 / self._alpha):
            winner: Literal["first", "second"] = (
                "first" if self._log_martingales[0] > self._log_martingales[1] else "second"
            )
            explanation = f"the {winner} bot scores more, at {100 * (1 - self._alpha):g}% confidence"
            return Verdict("decided", winner, pairs, explanation)
        if not self._squares and pairs >= min(self.MAX_REPEATED_PAIRS, self._limit):
            return Verdict("identical", None, pairs, f"the two bots scored the same in all {pairs} pairs")
        if pairs - self._last_distinct_at >= max(self.MAX_REPEATED_PAIRS, distinct):
            explanation = (
                f"the games only repeat ({distinct} distinct in {pairs} pairs), so more would add nothing; "
                f"on these, first minus second is {self._sum / pairs:+.1f}"
            )
            return Verdict("repeats", None, pairs, explanation)
        if pairs >= self._limit:
            return Verdict("limit", None, pairs, f"{pairs} pairs were not enough to tell the two bots apart")
        return None
