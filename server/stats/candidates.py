"""Rates bots against a finished fit, so that their games change no other bot's estimates."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import repeat
from typing import NamedTuple

import numpy as np

from cogmatch.protocol.api.arena import Estimate
from cogmatch.server.stats.confidence_intervals import Array
from cogmatch.server.stats.design import UNIT
from cogmatch.server.stats.estimates import estimate_from_moments
from cogmatch.server.stats.game_table import Games
from cogmatch.server.stats.regression import Fit, Measure

MIN_CLUSTERS = 10
"""With fewer, the spread between a candidate's clusters is too uncertain for an interval."""


class BotEstimates(NamedTuple):
    rating: Estimate
    effect: Estimate
    welfare: Estimate


def rate_candidates(fit: Fit, games: Games, anchors: Mapping[int, int]) -> dict[int, BotEstimates]:
    """Estimates by bot id, for each key of `anchors` that has a seat in `games`.

    `anchors` maps a candidate to the term of a fitted bot. The candidate's estimate is that bot's, plus
    the mean by which the scores exceed those that the model predicts with that bot in the seat.
    """
    terms = fit.design.terms
    cluster_counts = _count_clusters(games, len(terms.by_bot_id))
    if not (bot_ids := [bot_id for bot_id in anchors if cluster_counts[bot_id]]):
        return {}
    weights, predicted = UNIT * games.compute_weights(), fit.predict_scores(terms.translate_games(games))
    own, residuals = games.rated_scores - predicted, games.scores - predicted
    co_players = residuals.sum(axis=0) - residuals
    anchor_terms = [anchors[bot_id] for bot_id in bot_ids]
    own_shifts, co_player_shifts = fit.predict_substitution(np.array(anchor_terms))

    # Rounding makes each sum exact, and so independent of the order of the games.
    def sum_by_bot(by_seat: Iterable[Array]) -> Array:
        sums = (
            np.bincount(bots, np.rint(weights * row), len(cluster_counts))
            for bots, row in zip(games.bots, by_seat)
        )
        return np.asarray(sum(sums))[bot_ids]

    total_weights = sum_by_bot(repeat(np.ones(1)))

    def estimate_all(
        measure: Measure, by_seat: Array, shifts: Array, minimum: float = -math.inf
    ) -> Iterator[Estimate]:
        means = sum_by_bot(by_seat) / total_weights
        variances = sum_by_bot(row**2 for row in by_seat) / total_weights - means**2
        for bot_id, term, mean, variance in zip(
            bot_ids, anchor_terms, (means - shifts).tolist(), variances.tolist()
        ):
            anchor, cluster_count = measure.estimates[term], cluster_counts[bot_id]
            offset, margin = estimate_from_moments(mean, variance, cluster_count), None
            if anchor.margin and offset.margin and cluster_count >= MIN_CLUSTERS:
                margin = math.hypot(anchor.margin, offset.margin)
            yield Estimate(max(anchor.value + offset.value, minimum), margin)

    co_player_count = max(len(predicted) - 1, 1)
    estimates = zip(
        estimate_all(fit.ratings, own, own_shifts, fit.min_rating),
        estimate_all(fit.effects, co_players / co_player_count, co_player_shifts / co_player_count),
        estimate_all(fit.welfare, own + co_players, own_shifts + co_player_shifts),
    )
    return dict(zip(bot_ids, map(BotEstimates._make, estimates)))


def _count_clusters(games: Games, bot_count: int) -> list[int]:
    """By bot id."""
    _, first_games = np.unique(games.clusters, return_index=True)
    counts: list[int] = np.bincount(games.bots[:, first_games].ravel(), minlength=bot_count).tolist()
    return counts
