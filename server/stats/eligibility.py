"""Which estimates have enough games, against a fair sample of the pool, for a rank or an interval."""

import numpy as np

from cogmatch.server.stats.confidence_intervals import Array
from cogmatch.server.stats.design import UNIT, Design
from cogmatch.server.stats.regression import Fit

MIN_RANKED_MATCHES = 20
"""A bot with fewer rated matches against other owners' bots is provisional."""
MIN_MATCHES_WITHOUT_BOT = 8
"""In a small field, fewer matches without an entrant leave the variance too uncertain for intervals."""
ADVANTAGE_THRESHOLD_DEVIATIONS = 2.5
ADVANTAGE_THRESHOLD_SHARE = 0.05
"""Of the mean score. An advantage counts only if it exceeds both thresholds."""


def has_reliable_variance(design: Design, is_entrant: Array) -> bool:
    """`is_entrant` is by bot term."""
    if not design.is_small:
        return True
    games = design.games
    return all(
        games.repeats[(games.bots != term).all(axis=0)].sum() >= MIN_MATCHES_WITHOUT_BOT
        for term in np.flatnonzero(is_entrant)
    )


def find_advantaged_bots(fit: Fit, is_entrant: Array) -> Array:
    """By bot term: whether its co-players were more helpful than a random draw from the pool explains.

    The model adjusts for co-players additively, but a harmful one costs a high scorer more than the average.
    So a bot that plays only while those are offline would be overrated. The reference is the other
    entrants' seats since the bot's first game, as it cannot meet a bot that left before then.
    """
    design = fit.design
    bots, first_finished_at = design.games.bots, design.games.first_finished_at
    effects = np.array([each.value for each in fit.effects.estimates]) * is_entrant
    effect_sums, entrant_counts = effects[bots].sum(axis=0), is_entrant[bots].sum(axis=0)
    own_seats = design.seats_by_bot

    met_count = design.sum_by_bot([entrant_counts - 1] * len(bots))
    met_mean = (design.sum_by_bot([effect_sums] * len(bots)) - own_seats * effects) / np.maximum(met_count, 1)

    first_game_times = np.full(design.bot_count, np.inf)
    for row in bots:
        np.minimum.at(first_game_times, row, first_finished_at)
    order = np.argsort(first_finished_at, kind="stable")
    first_game_indexes = np.searchsorted(first_finished_at[order], first_game_times)

    def sum_since_first_game(by_game: Array, own_value: Array) -> Array:
        suffix_sums = np.rint(design.weights * by_game)[order][::-1].cumsum()[::-1]
        return np.asarray(suffix_sums[first_game_indexes] / UNIT - own_seats * own_value)

    pool_count = np.maximum(sum_since_first_game(entrant_counts, is_entrant), 1)
    pool_mean = sum_since_first_game(effect_sums, effects) / pool_count
    pool_squares = sum_since_first_game((effects**2)[bots].sum(axis=0), effects**2) / pool_count
    deviation = np.sqrt(np.maximum(pool_squares - pool_mean**2, 0) / np.maximum(met_count, 1))
    advantage = met_mean - pool_mean
    return np.asarray(
        is_entrant
        & (advantage > ADVANTAGE_THRESHOLD_DEVIATIONS * deviation)
        & (advantage * met_count / own_seats > ADVANTAGE_THRESHOLD_SHARE * abs(fit.mean_score))
    )
