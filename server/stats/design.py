"""The inputs of the regression, for a selection of a pool's games."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from cogmatch.server.stats.confidence_intervals import Array
from cogmatch.server.stats.game_table import Games, GameTable

UNIT = 2.0**20
"""The weight of one configuration. Weighted values are rounded to integers, which floats add exactly."""


class Terms(NamedTuple):
    """The regression's coefficients: bots, then contexts, then variants, each sorted by name."""

    bot_names: list[str]
    context_count: int
    variant_count: int
    by_bot_id: Array
    """Each `by_*_id` array maps an id of the `GameTable` to its term, or to -1 if no selected game has it."""
    by_context_id: Array
    by_variant_id: Array

    @property
    def term_count(self) -> int:
        return len(self.bot_names) + self.context_count + self.variant_count

    def translate_games(self, games: Games) -> Games:
        """`games` with terms in place of ids."""
        return games._replace(
            bots=self.by_bot_id[games.bots],
            contexts=self.by_context_id[games.contexts],
            variants=self.by_variant_id[games.variants],
        )


class Design(NamedTuple):
    terms: Terms
    games: Games
    """With terms in place of ids, and with clusters numbered from 0."""
    weights: Array
    """Each game's share of its configuration's UNIT."""
    configuration_count: int
    effective_game_count: float
    """The mean over configurations is as precise as the mean of this many independent games."""
    cluster_count: int
    unplayed_share: float
    """The share of the possible clusters that have no game yet."""
    seat_products: Array
    """X'X at index 0, where X has a row per seat of each configuration. At index 1, X'WX, where W is each
    configuration's `compute_mean_variance`."""
    match_products: Array
    """Like `seat_products`, but X has a row per configuration."""

    @property
    def bot_count(self) -> int:
        return len(self.terms.bot_names)

    @property
    def seat_count(self) -> int:
        return len(self.games.bots)

    @property
    def seats_by_bot(self) -> Array:
        """Each bot's seats in the configurations."""
        return np.asarray(self.seat_products[0].diagonal()[: self.bot_count])

    @property
    def is_small(self) -> bool:
        """Whether a bot is in most matches, so that its estimates depend on the few without it."""
        return self.bot_count < 2 * self.seat_count

    def compute_mean(self, by_game: Array) -> float:
        return float(np.rint(self.weights * by_game).sum() / UNIT / self.configuration_count)

    def sum_by_term(self, terms: Array, values: Iterable[Array]) -> Array:
        """Add each row of `values` to the terms in the same row of `terms`."""
        sums = (
            np.bincount(row, np.rint(self.weights * each), self.terms.term_count)
            for row, each in zip(terms, values)
        )
        return np.asarray(sum(sums) / UNIT)

    def sum_by_bot(self, by_seat: Iterable[Array]) -> Array:
        return self.sum_by_term(self.games.bots, by_seat)[: self.bot_count]


class DesignBuilder:
    """Caches the matrix products, and only adds to them while the selection only grows at its end."""

    def __init__(self, table: GameTable) -> None:
        self._table = table
        self._selected = np.zeros(0, bool)
        self._term_key: tuple[object, ...] = ()
        self._products: Array = np.zeros(0)

    def build_design(self, selected: Array) -> Design:
        """`selected` is a mask over the table's games. It holds all of a configuration or none."""
        table = self._table
        games = table.games.select_columns(selected)
        terms = _number_terms(table, games)
        games = terms.translate_games(games)
        self._update_products(selected, terms, games)
        distinct_counts = np.bincount(games.configurations)
        distinct_counts = distinct_counts[distinct_counts > 0]
        variance_sum = compute_mean_variance(distinct_counts).sum()
        cluster_numbers = np.cumsum(np.bincount(games.clusters) > 0)
        cluster_count = int(cluster_numbers[-1])
        # A long schedule plays every lineup in every variant, but never every deal of roles.
        lineup_count = max(
            math.comb(len(terms.bot_names), table.seat_count),
            int(np.count_nonzero(np.bincount(games.lineups))),
        )
        has_roles = any(role for _, _, role in table.context_ids)
        return Design(
            terms,
            games._replace(clusters=cluster_numbers[games.clusters] - 1),
            weights=UNIT * games.compute_weights(),
            configuration_count=len(distinct_counts),
            effective_game_count=len(distinct_counts) ** 2 * UNIT / variance_sum,
            cluster_count=cluster_count,
            unplayed_share=1 if has_roles else 1 - cluster_count / (lineup_count * terms.variant_count),
            seat_products=self._products[0],
            match_products=self._products[1],
        )

    def _update_products(self, selected: Array, terms: Terms, games: Games) -> None:
        term_key, known = terms[:3], self._selected
        if term_key != self._term_key or not np.array_equal(selected[: len(known)], known):
            self._products, known = np.zeros((2, 2, terms.term_count, terms.term_count)), known[:0]
        self._term_key, self._selected = term_key, selected
        new = games.select_columns(slice(np.count_nonzero(known), None))
        if not len(new.ordinals):
            return
        # A configuration enters with its first game. Its nth lowers its variance from 1/(n-1) to 1/n.
        is_first, previous = new.ordinals == 1, np.maximum(new.ordinals - 1, 1)
        variance_change = (compute_mean_variance(new.ordinals) - compute_mean_variance(previous)) / UNIT
        weightings = np.stack([is_first, is_first + variance_change])
        seats = np.stack([new.bots.ravel(), new.contexts.ravel()])
        matches = np.vstack([new.bots, new.contexts, new.variants])
        self._products = self._products + np.stack(
            [
                _compute_products(seats, np.tile(weightings, len(new.bots)), terms.term_count),
                _compute_products(matches, weightings, terms.term_count),
            ]
        )


def compute_mean_variance(distinct_counts: Array) -> Array:
    """The variance of the mean of `distinct_counts` games, where one game's is UNIT."""
    return np.asarray(np.ceil(UNIT / distinct_counts))


def _number_terms(table: GameTable, games: Games) -> Terms:
    """In order of name, so that the order in which results arrived changes no bit of the fit."""
    bots, by_bot_id = _number_used_ids(table.bot_ids, games.bots, 0)
    contexts, by_context_id = _number_used_ids(table.context_ids, games.contexts, len(bots))
    variants, by_variant_id = _number_used_ids(table.variant_ids, games.variants, len(bots) + len(contexts))
    return Terms(bots, len(contexts), len(variants), by_bot_id, by_context_id, by_variant_id)


def _number_used_ids(ids: Mapping[Any, int], used_ids: Array, start: int) -> tuple[list[Any], Array]:
    is_used = np.zeros(len(ids), bool)
    is_used[used_ids] = True
    keys = sorted(key for key, used in zip(ids, is_used.tolist()) if used)
    terms = np.full(len(ids), -1)
    terms[[ids[key] for key in keys]] = np.arange(start, start + len(keys))
    return keys, terms


def _compute_products(columns: Array, weightings: Array, term_count: int) -> Array:
    """X'WX for each W in `weightings`, where each of `columns` lists the terms of one row of X."""
    # With `np.zeros`, the page faults would occur in `add.at`, which holds the GIL.
    products = np.full((len(weightings), term_count * term_count), 0.0)
    for product, weights in zip(products, weightings):
        tiled_weights = np.tile(weights, len(columns))
        for terms in columns:
            np.add.at(product, (terms.astype(np.intp) * term_count + columns).ravel(), tiled_weights)
    return products.reshape(-1, term_count, term_count)
