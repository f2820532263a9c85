"""Chart geometry for `templates/charts.html`. Positions are percentages, so a chart fits any width."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple, Protocol

from cogmatch.protocol.api.arena import Estimate

TARGET_TICK_STEPS = 6
BIN_COUNT = 24


class Whisker(NamedTuple):
    low: float
    middle: float
    high: float


class Bar(NamedTuple):
    x: float
    width: float
    height: float
    sample_count: int


class TimedRating(Protocol):
    @property
    def time(self) -> float: ...

    @property
    def rating(self) -> Estimate: ...


class Axis:
    """A linear axis between round numbers, which covers `values` and zero."""

    def __init__(self, values: Iterable[float]) -> None:
        covered = [0, 1, *values]
        low, high = min(covered), max(covered)
        min_step = (high - low) / TARGET_TICK_STEPS
        unit = 10 ** math.floor(math.log10(min_step))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= min_step)
        tick_values = [index * step for index in range(math.floor(low / step), math.ceil(high / step) + 1)]
        self.low: float = tick_values[0]
        self.high: float = tick_values[-1]
        self.ticks = [(self.get_position(value), f"{value:g}") for value in tick_values]

    def get_position(self, value: float) -> float:
        """Return the position of `value`, clamped to 0..100."""
        return round(100 * min(max((value - self.low) / (self.high - self.low), 0), 1), 2)

    def build_whisker(self, estimate: Estimate) -> Whisker:
        """An estimate with no margin spans the whole axis."""
        low, high = _get_bounds(estimate)
        return Whisker(*map(self.get_position, (low, estimate.value, high)))

    def covers_interval(self, estimate: Estimate) -> bool:
        low, high = _get_bounds(estimate)
        return self.low <= low and high <= self.high


def fit_values(estimates: Iterable[Estimate | None]) -> Axis:
    """Return an axis for ratings. A very wide interval is clipped, so that it does not shrink the others."""
    known = [estimate for estimate in estimates if estimate]
    max_margin = max((abs(estimate.value) for estimate in known), default=0) / 2
    upper_bounds = [estimate.value + min(estimate.margin or 0, max_margin) for estimate in known]
    return Axis([*(estimate.value for estimate in known), *upper_bounds])


def fit_intervals(estimates: Iterable[Estimate]) -> Axis:
    """Return an axis that covers every interval in full."""
    return Axis(bound for estimate in estimates for bound in _list_finite_bounds(estimate))


def build_histogram(values: Sequence[float], axis: Axis) -> list[Bar]:
    width = 100 / BIN_COUNT
    counts = Counter(min(int(axis.get_position(value) / width), BIN_COUNT - 1) for value in values)
    max_count = max(counts.values())
    return [
        Bar(round(index * width, 2), round(0.9 * width, 2), round(max(4, 100 * count / max_count), 2), count)
        for index, count in sorted(counts.items())
    ]


class Timeline:
    """SVG points for a rating over time. `history` needs at least two distinct times, in order.

    The band is never clipped: it covers only the latest points whose intervals fit on the axis.
    """

    def __init__(self, history: Sequence[TimedRating]) -> None:
        ratings = [point.rating for point in history]
        latest_bounds = [bound for rating in ratings[-2:] for bound in _list_finite_bounds(rating)]
        self.axis = Axis([fit_values(ratings).high, *(rating.value for rating in ratings), *latest_bounds])
        start, duration = history[0].time, history[-1].time - history[0].time
        points = [
            (100 * (point.time - start) / duration, self.axis.build_whisker(point.rating))
            for point in history
        ]
        band_length = len(list(takewhile(self.axis.covers_interval, reversed(ratings))))
        band = points[-band_length:] if band_length > 1 else []
        self.line = _format_points((x, y.middle) for x, y in points)
        self.band = _format_points([*((x, y.high) for x, y in band), *((x, y.low) for x, y in band[::-1])])
        self.is_band_complete = len(band) == len(points)


class LinePoint(NamedTuple):
    x: float
    y: Whisker
    estimate: Estimate


class LineChart:
    """Series of estimates over x = 0, 1, 2 and so on, on one y axis. A None has no point."""

    def __init__(self, series: Sequence[Sequence[Estimate | None]]) -> None:
        self.axis = fit_intervals(estimate for each in series for estimate in each if estimate)
        count = len(series[0])
        self.x_positions = [round(100 * (index + 0.5) / count, 2) for index in range(count)]
        self.series = [
            [LinePoint(x, self.axis.build_whisker(y), y) for x, y in zip(self.x_positions, each) if y]
            for each in series
        ]
        self.lines = [_format_points((point.x, point.y.middle) for point in each) for each in self.series]


def _get_bounds(estimate: Estimate) -> tuple[float, float]:
    margin = math.inf if estimate.margin is None else estimate.margin
    return estimate.value - margin, estimate.value + margin


def _list_finite_bounds(estimate: Estimate) -> Sequence[float]:
    return [estimate.value] if estimate.margin is None else _get_bounds(estimate)


def _format_points(points: Iterable[tuple[float, float]]) -> str:
    return " ".join(f"{x:.2f},{100 - y:.2f}" for x, y in points)
