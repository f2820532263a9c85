"""The model behind the ratings: score = context + the bot's strength + each co-player's effect + noise.

The scores of one match are correlated, so the model is fitted as two regressions with independent errors.
With `s` seats:

    a seat's lead over the match's mean score   measures   strength - effect
    the match's total score                     measures   strength + (s - 1) * effect

Every configuration has the same weight, and its variance falls with its number of distinct games.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cogmatch.protocol.api.arena import Estimate
from cogmatch.server.stats.confidence_intervals import (
    Array,
    Clusters,
    Noise,
    combine_noise,
    compute_difference_variances,
    compute_robust_squared_margins,
    compute_squared_margins,
)
from cogmatch.server.stats.design import UNIT, Design
from cogmatch.server.stats.estimates import MIN_VARIANCE
from cogmatch.server.stats.game_table import Games

POOLED_GAMES = 5
"""A bot's own variance is shrunk towards the pool's, which counts as this many games."""


class Measure(NamedTuple):
    """One quantity for every bot, in the order of the design's bot terms."""

    estimates: list[Estimate]
    differs: Array
    """Whether two bots' values differ at 95% confidence."""


@dataclass(frozen=True)
class Fit:
    design: Design
    ratings: Measure
    effects: Measure
    welfare: Measure
    """The rating plus the effect on all co-players."""
    comparable: Array
    """Whether the games determine the difference between two bots."""
    mean_score: float
    min_rating: float
    """0, unless some score is lower."""
    lead_coefficients: Array
    total_coefficients: Array

    def predict_scores(self, games: Games) -> Array:
        """By slot and game. `games` holds terms. A term of -1 takes the mean coefficient of its kind."""
        design = self.design
        first_variant = design.bot_count + design.terms.context_count

        def select_coefficients(coefficients: Array, terms: Array, start: int, stop: int) -> Array:
            return np.asarray(np.append(coefficients, coefficients[start:stop].mean())[terms])

        leads = select_coefficients(self.lead_coefficients, games.bots, 0, design.bot_count)
        leads += select_coefficients(self.lead_coefficients, games.contexts, design.bot_count, first_variant)
        totals = select_coefficients(self.total_coefficients, games.bots, 0, design.bot_count).sum(axis=0)
        totals += select_coefficients(
            self.total_coefficients, games.variants, first_variant, design.terms.term_count
        )
        return np.asarray(self.mean_score + leads - leads.mean(axis=0) + totals / design.seat_count)

    def predict_substitution(self, bot_terms: Array) -> tuple[Array, Array]:
        """The change in a seat's predicted score, and in its co-players' total, from term -1 to each term."""
        bot_count, seat_count = self.design.bot_count, self.design.seat_count
        lead, total = (
            each[bot_terms] - each[:bot_count].mean()
            for each in (self.lead_coefficients, self.total_coefficients)
        )
        own = lead + (total - lead) / seat_count
        return own, total - own


class _Solution(NamedTuple):
    coefficients: Array
    """By term."""
    inverse: Array
    """The pseudo-inverse of X'X."""
    values: Array
    """By bot, relative to the average bot, as are `covariance` and `null_projection`."""
    covariance: Array
    """For noise of variance 1."""
    null_projection: Array
    """The projection on the directions that the games do not determine."""
    rank: int


def fit_model(design: Design) -> Fit:
    games = design.games
    bots, contexts, variants, scores = games.bots, games.contexts, games.variants, games.scores
    seat_count, first_variant = design.seat_count, design.bot_count + design.terms.context_count

    totals = scores.sum(axis=0)
    mean_score = design.compute_mean(totals) / seat_count
    leads, centered_totals = scores - totals / seat_count, totals - mean_score * seat_count
    lead = _solve_least_squares(
        design,
        design.seat_products - design.match_products / seat_count,
        design.sum_by_term(bots, leads) + design.sum_by_term(contexts, leads),
        np.arange(design.bot_count, first_variant),
    )
    total = _solve_least_squares(
        design,
        design.match_products,
        design.sum_by_term(bots, [centered_totals] * seat_count)
        + design.sum_by_term(variants[None], [centered_totals]),
        np.arange(first_variant, design.terms.term_count),
    )
    ratings = mean_score + ((seat_count - 1) * lead.values + total.values) / seat_count
    effects = (total.values - lead.values) / seat_count

    total_residuals = centered_totals - total.coefficients[variants]
    total_residuals -= sum(total.coefficients[row] for row in bots)
    residuals = leads  # Overwritten, to save memory.
    for slot in range(seat_count):
        residuals[slot] -= lead.coefficients[bots[slot]] + lead.coefficients[contexts[slot]]
    residuals += (total_residuals - residuals.sum(axis=0)) / seat_count
    own_squares = rated_squares = design.sum_by_bot(row**2 for row in residuals)
    co_player_squares = design.sum_by_bot(
        ((total_residuals - row) / max(seat_count - 1, 1)) ** 2 for row in residuals
    )
    errors = _ErrorModel(design, lead, total, residuals, own_squares, total_residuals)

    # Forfeited points are deducted after the fit, so that they move no other bot's estimates.
    if (forfeited := scores - games.rated_scores).any():
        deductions = design.sum_by_bot(forfeited) / design.seats_by_bot
        # The adjustment for harmful co-players is forfeited in proportion, or absence would earn it.
        ratings -= deductions * np.maximum(
            ratings * design.seats_by_bot / np.maximum(design.sum_by_bot(scores), 1), 1
        )
        residuals += deductions[bots] - forfeited
        rated_squares = design.sum_by_bot(row**2 for row in residuals)
    min_rating = float(min(scores.min(), 0))
    ratings = np.maximum(ratings, min_rating)

    rating_margins = errors.compute_margins(1 - 1 / seat_count, rated_squares, own_squares, has_mean=True)
    effect_margins = errors.compute_margins(
        1 / seat_count, co_player_squares, co_player_squares, has_mean=False
    )
    total_margins = seat_count * errors.compute_margins(
        0, co_player_squares, co_player_squares, has_mean=True
    )
    return Fit(
        design,
        errors.build_measure(ratings, rating_margins),
        errors.build_measure(effects, effect_margins),
        errors.build_measure(ratings + (seat_count - 1) * effects, total_margins),
        errors.comparable,
        mean_score,
        min_rating,
        lead.coefficients,
        total.coefficients,
    )


class _ErrorModel:
    """The sampling error of the two regressions."""

    def __init__(
        self,
        design: Design,
        lead: _Solution,
        total: _Solution,
        residuals: Array,
        own_squares: Array,
        total_residuals: Array,
    ) -> None:
        self._design, self._lead, self._total = design, lead, total
        seat_count, game_count = design.seat_count, design.effective_game_count
        seat_squares = own_squares.sum() / design.configuration_count
        total_squares = design.compute_mean(total_residuals**2)
        self._lead_noise = Noise.from_squares(
            (seat_squares - total_squares / seat_count) * game_count,
            game_count * (seat_count - 1) - lead.rank,
        )
        self._total_noise = Noise.from_squares(total_squares * game_count, game_count - total.rank)
        self._clusters: Clusters | None = None
        if design.unplayed_share:
            self._add_cluster_noise(residuals)

        null_projection = lead.null_projection + total.null_projection
        degrees_of_freedom = min(self._lead_noise.degrees_of_freedom, self._total_noise.degrees_of_freedom)
        self._has_variance = degrees_of_freedom > 1 - 1e-6
        self._is_determined = null_projection.diagonal() < 0.01
        self.comparable = compute_difference_variances(null_projection) < 1e-6
        # An undetermined direction may be as large as any score, and widens the intervals that it enters.
        scores = design.games.scores
        self._null_covariance = null_projection * float(max(scores.max(), -scores.min(), 1)) ** 2

    def _add_cluster_noise(self, residuals: Array) -> None:
        design, seat_count, cluster_count = self._design, len(residuals), self._design.cluster_count
        members = design.games.clusters * seat_count + design.games.members
        member_sums = np.bincount(members.ravel(), np.rint(design.weights * residuals).ravel()) / UNIT
        cluster_residuals = member_sums.reshape(-1, seat_count).sum(axis=1)
        total_squares = np.rint(cluster_residuals**2).sum()
        lead_squares = np.rint(member_sums**2).sum() - total_squares / seat_count
        scale = cluster_count * design.effective_game_count / design.configuration_count**2
        leads = Noise.from_squares(
            lead_squares * scale, cluster_count * (seat_count - 1) - design.bot_count + 1
        )
        totals = Noise.from_squares(total_squares * scale, cluster_count - self._total.rank)
        self._lead_noise = combine_noise(self._lead_noise, leads, design.unplayed_share)
        self._total_noise = combine_noise(self._total_noise, totals, design.unplayed_share)
        if design.is_small:
            self._clusters = _describe_clusters(design, self._total.inverse, cluster_residuals)

    def compute_margins(
        self, lead_share: float, squares: Array, pool_squares: Array, has_mean: bool
    ) -> Array:
        """The margins of `lead_share` of the lead plus one seat's share of the total.

        `squares` sums each bot's squared residuals, and `pool_squares` gives the pooled variance.
        `has_mean` says whether the quantity includes the pool's mean score.
        """
        design, seat_count, seats_by_bot = self._design, self._design.seat_count, self._design.seats_by_bot
        lead_variance = lead_share**2 * self._lead_noise.variance
        total_variance = self._total_noise.variance / seat_count**2
        lead_covariance = lead_variance * self._lead.covariance
        total_covariance = total_variance * (self._total.covariance + has_mean / design.effective_game_count)

        # A bot's variance may differ from the pool's. In a small field, a lower one narrows nothing.
        game_counts = seats_by_bot**2 / design.seat_products[1].diagonal()[: design.bot_count]
        pooled_variance = max(pool_squares.sum() / seats_by_bot.sum(), MIN_VARIANCE / seat_count)
        seat_variance = lead_variance * seat_count / max(seat_count - 1, 1) + total_variance
        excess = (squares / seats_by_bot / pooled_variance - 1) * seat_variance / (game_counts + POOLED_GAMES)
        min_excess = 0 if design.is_small else -0.9 * (lead_covariance + total_covariance).diagonal()
        lead_covariance[np.diag_indices(design.bot_count)] += np.maximum(excess, min_excess)

        degrees_of_freedom = game_counts - 1 + POOLED_GAMES
        leads = compute_squared_margins(
            lead_covariance + self._null_covariance,
            degrees_of_freedom.clip(max=self._lead_noise.degrees_of_freedom),
        )
        totals = compute_squared_margins(
            total_covariance, degrees_of_freedom.clip(max=self._total_noise.degrees_of_freedom)
        )
        if self._clusters:
            influence = (self._clusters.influence + has_mean / design.configuration_count) / seat_count
            robust = compute_robust_squared_margins(
                self._clusters._replace(influence=influence),
                self._total_noise.variance * design.configuration_count / design.effective_game_count,
            )
            totals = np.maximum(totals, design.unplayed_share * robust)
        return np.asarray(np.sqrt(np.abs(leads + totals)))

    def build_measure(self, values: Array, margins: Array) -> Measure:
        rows = zip(values.tolist(), margins.diagonal().tolist(), self._has_variance & self._is_determined)
        return Measure(
            [Estimate(value, margin if has_margin else None) for value, margin, has_margin in rows],
            self._has_variance & self.comparable & (np.abs(np.subtract.outer(values, values)) > margins),
        )


def _solve_least_squares(design: Design, products: Array, sums: Array, other_terms: Array) -> _Solution:
    """The minimum-norm solution for the bots and `other_terms`, and the null space of the design."""
    terms = np.concatenate([np.arange(design.bot_count), other_terms])
    gram, weighted_gram = products.take(terms, axis=1).take(terms, axis=2)
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    is_nonzero = eigenvalues > 1e-11 * max(eigenvalues[-1], 1)
    inverse_root = eigenvectors[:, is_nonzero] / np.sqrt(eigenvalues[is_nonzero])
    inverse = inverse_root @ inverse_root.T
    coefficients = np.zeros(len(sums))
    coefficients[terms] = inverse @ sums[terms]
    influence = _center_bot_rows(design, inverse)
    null_space = _center_bot_rows(design, eigenvectors[:, ~is_nonzero])
    return _Solution(
        coefficients,
        inverse,
        influence @ sums[terms],
        influence @ weighted_gram @ influence.T,
        null_space @ null_space.T,
        int(is_nonzero.sum()),
    )


def _center_bot_rows(design: Design, rows: Array) -> Array:
    """The bots' rows, which come first, minus the row of the average bot."""
    bot_rows = rows[: design.bot_count]
    return np.asarray(bot_rows - design.seats_by_bot / design.seats_by_bot.sum() @ bot_rows)


def _describe_clusters(design: Design, inverse: Array, residuals: Array) -> Clusters:
    games = design.games
    sizes = np.rint(np.bincount(games.clusters, design.weights) / UNIT)
    sample_games = np.empty(len(sizes), np.intp)
    sample_games[games.clusters] = np.arange(len(games.clusters))
    cluster_terms = np.vstack([games.bots[:, sample_games], games.variants[sample_games]])
    terms = [
        *range(design.bot_count),
        *range(design.bot_count + design.terms.context_count, design.terms.term_count),
    ]
    counts = np.array([(cluster_terms == term).sum(axis=0, dtype=np.uint8) for term in terms])
    # The sums that follow are not of integers, so their order must not depend on the order of arrival.
    order = np.lexsort((residuals, sizes, *counts))
    residuals, sizes, counts = residuals[order], sizes[order], counts[:, order]
    influence = inverse @ counts
    leverages = sizes * (counts * influence).sum(axis=0)
    return Clusters(sizes, residuals, leverages, _center_bot_rows(design, influence))
