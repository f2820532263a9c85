"""The margins of 95% intervals, from a regression's residuals.

Margins are returned as a matrix: each bot's own on the diagonal, and that of a pair's difference off it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cogmatch.server.stats.estimates import MIN_VARIANCE, get_critical_value

Array = NDArray[Any]


class Noise(NamedTuple):
    variance: float
    """Of one game, as if games were independent."""
    degrees_of_freedom: float

    @classmethod
    def from_squares(cls, sum_of_squares: float, degrees_of_freedom: float) -> Noise:
        return cls(max(sum_of_squares / max(degrees_of_freedom, 1), MIN_VARIANCE), degrees_of_freedom)


class Clusters(NamedTuple):
    sizes: Array
    """In configurations."""
    residuals: Array
    """The sum of the residuals of each cluster's total scores."""
    leverages: Array
    influence: Array
    """A row per bot: the change in its estimate for one more point in a total score of that cluster."""


def combine_noise(game_noise: Noise, cluster_noise: Noise, unplayed_share: float) -> Noise:
    """Cluster noise averages out over clusters, not games, and vanishes once every cluster is played."""
    if min(game_noise.degrees_of_freedom, cluster_noise.degrees_of_freedom) < 1:
        return game_noise._replace(degrees_of_freedom=0)
    between = max(cluster_noise.variance, game_noise.variance) * unplayed_share
    within = game_noise.variance * (1 - unplayed_share)
    denominator = between**2 / cluster_noise.degrees_of_freedom + within**2 / game_noise.degrees_of_freedom
    return Noise(between + within, (between + within) ** 2 / denominator)  # Satterthwaite's approximation


def compute_robust_squared_margins(clusters: Clusters, pooled_variance: float) -> Array:
    """Bell and McCaffrey's cluster-robust variance, with an approximation of their degrees of freedom.

    A cluster with leverage 1 has no residual, so it takes `pooled_variance` with one degree of freedom.
    """
    sizes, residuals, leverages, influence = clusters
    is_saturated = leverages > 1 - 1e-6
    observed, saturated = influence[:, ~is_saturated], influence[:, is_saturated]
    residual_share = 1 - leverages[~is_saturated]
    shares = (observed * sizes[~is_saturated]) ** 2
    denominators = np.maximum((shares**2 / residual_share).sum(axis=1), np.finfo(float).tiny)
    observed_covariance = observed * (residuals[~is_saturated] ** 2 / residual_share) @ observed.T
    pooled_covariance = saturated * (sizes[is_saturated] * pooled_variance) @ saturated.T
    return np.asarray(
        compute_squared_margins(observed_covariance, shares.sum(axis=1) ** 2 / denominators)
        + compute_squared_margins(pooled_covariance, np.ones(len(influence)))
    )


def compute_squared_margins(covariance: Array, degrees_of_freedom: Array) -> Array:
    """Squared margins of independent errors may be added, which is conservative (Banerjee's interval)."""
    critical = np.array(
        [get_critical_value(max(int(each + 1e-6), 1)) for each in degrees_of_freedom.tolist()]
    )
    variances = compute_difference_variances(covariance)
    np.fill_diagonal(variances, covariance.diagonal())
    return np.asarray(np.maximum.outer(critical, critical) ** 2 * variances)


def compute_difference_variances(covariance: Array) -> Array:
    return np.asarray(np.add.outer(covariance.diagonal(), covariance.diagonal()) - 2 * covariance)
