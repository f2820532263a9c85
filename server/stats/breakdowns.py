"""One bot's results by slot, by co-player and over time."""

import math
from itertools import compress, count
from typing import NamedTuple

import numpy as np

from cogmatch.protocol.api.arena import Estimate
from cogmatch.server.stats.confidence_intervals import Array
from cogmatch.server.stats.design import UNIT
from cogmatch.server.stats.estimates import estimate_from_moments
from cogmatch.server.stats.game_table import Games
from cogmatch.server.stats.regression import Fit


class Split(NamedTuple):
    """A bot's unadjusted mean score in a subset of its games."""

    score: Estimate
    distinct: int


def split_by_slot(games: Games, bot_id: int) -> dict[int, Split]:
    slots, columns = np.nonzero(games.bots == bot_id)
    return _split_scores(slots, games.rated_scores[slots, columns], games.repeats[columns])


def split_by_co_player(games: Games, bot_id: int) -> dict[int, Split]:
    """By the co-player's id. A copy of the bot itself is a co-player too."""
    slots, columns = np.nonzero(games.bots == bot_id)
    co_players = games.bots[:, columns]
    co_players[slots, np.arange(len(columns))] = -1
    co_players.sort(axis=0)
    rows, seats = np.nonzero(np.diff(co_players, axis=0))  # Each co-player once for each seat.
    scores, repeats = games.rated_scores[slots, columns], games.repeats[columns]
    return _split_scores(co_players[rows + 1, seats], scores[seats], repeats[seats])


def compute_history(
    fit: Fit, games: Games, bot_id: int, rating: Estimate, point_count: int
) -> list[tuple[float, Estimate]]:
    """The bot's rating from its games up to each time, under `fit`. The last point is `rating`."""
    slots, columns = np.nonzero(games.bots == bot_id)
    if not len(columns):
        return []
    weights, seats = UNIT * games.compute_weights()[columns], games.select_columns(columns)
    predicted = fit.predict_scores(fit.design.terms.translate_games(seats))
    residuals = (seats.rated_scores - predicted)[slots, np.arange(len(slots))]
    times, time_indexes = np.unique(seats.first_finished_at, return_inverse=True)
    weight_sums, residual_sums = (
        np.bincount(time_indexes, np.ceil(weights * each)).cumsum() for each in (1, residuals)
    )
    offsets, game_counts = residual_sums / weight_sums, np.bincount(time_indexes).cumsum()
    return [
        (
            float(times[index]),
            Estimate(
                max(rating.value + float(offsets[index] - offsets[-1]), fit.min_rating),
                rating.margin and rating.margin * math.sqrt(game_counts[-1] / game_counts[index]),
            ),
        )
        for index in np.unique(np.linspace(len(times) - 1, 0, point_count).round().astype(int))
    ]


def _split_scores(labels: Array, scores: Array, weights: Array) -> dict[int, Split]:
    distinct = np.bincount(labels).tolist()
    totals, sums, squares = (np.bincount(labels, weights * scores**power).tolist() for power in range(3))
    splits = {}
    for label in compress(count(), distinct):
        mean = sums[label] / totals[label]
        variance = squares[label] / totals[label] - mean**2
        splits[label] = Split(estimate_from_moments(mean, variance, distinct[label]), distinct[label])
    return splits
