import pytest
from hypothesis import given
from hypothesis import strategies as st

from cogmatch.protocol.api.arena import Estimate, RatingPoint
from cogmatch.server.reporting.charts import Timeline, build_histogram, fit_intervals
from cogmatch.server.reporting.formats import format_estimate, format_percent

ESTIMATES = st.builds(Estimate, value=st.floats(-500, 500), margin=st.none() | st.floats(0, 5000))


def build_timeline(ratings):
    return Timeline([RatingPoint(time=time, rating=rating) for time, rating in enumerate(ratings)])


def parse_values(points, axis):
    """Convert SVG `points` back to values on `axis`."""
    fractions = [1 - float(point.split(",")[1]) / 100 for point in points.split()]
    return [axis.low + fraction * (axis.high - axis.low) for fraction in fractions]


@given(st.lists(ESTIMATES, min_size=2, max_size=8))
def test_a_timeline_draws_only_true_values_and_true_intervals(ratings):
    timeline = build_timeline(ratings)
    tolerance = (timeline.axis.high - timeline.axis.low) / 5000
    line, band = parse_values(timeline.line, timeline.axis), parse_values(timeline.band, timeline.axis)
    assert line == pytest.approx([rating.value for rating in ratings], abs=tolerance)
    covered = ratings[len(ratings) - len(band) // 2 :]
    expected = [r.value + r.margin for r in covered] + [r.value - r.margin for r in reversed(covered)]
    assert band == pytest.approx(expected, abs=tolerance)
    assert bool(band) == all(rating.margin is not None for rating in ratings[-2:])
    assert timeline.is_band_complete == (len(covered) == len(ratings))


def test_a_very_wide_early_interval_is_left_out_and_does_not_stretch_the_axis():
    timeline = build_timeline([Estimate(value=30, margin=margin) for margin in (900, 10, 5)])
    assert (timeline.axis.high, timeline.is_band_complete, len(timeline.band.split())) == (50, False, 4)


@given(st.lists(ESTIMATES, min_size=1, max_size=8))
def test_a_histogram_counts_every_value_and_stays_on_the_axis(estimates):
    bars = build_histogram([estimate.value for estimate in estimates], fit_intervals(estimates))
    assert sum(bar.sample_count for bar in bars) == len(estimates)
    assert all(0 <= bar.x < bar.x + bar.width <= 100 for bar in bars)


def test_formats_never_show_negative_zero_or_round_a_nonzero_rate_to_zero():
    assert format_estimate(Estimate(value=-0.01, margin=None), signed=True) == "+0.0 ± ?"
    assert [format_percent(fraction) for fraction in (0, 0.0001, 0.5)] == ["0%", "<1%", "50%"]
