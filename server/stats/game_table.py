"""A pool's results as arrays, with one column for each distinct game."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np

from cogmatch.server.stats.confidence_intervals import Array

UNRATED_ENDINGS = frozenset({"deadline", "forfeit", "interrupted"})


class Outcome(NamedTuple):
    """One finished match. Sequences are indexed by slot. The database stores the fields by position."""

    variant: str
    bots: Sequence[str]
    scores: Sequence[int]
    roles: Sequence[str] | None
    fallbacks: Sequence[int]
    """The number of turns that each seat missed."""
    turns: int
    ending: str
    fingerprint: str
    """Equal for games that were played the same way."""
    finished_at: float = 0
    repeats_missed_orders: bool = False
    """False for outcomes from database version 1, in which the fallback baseline played missed turns."""

    @property
    def rated_scores(self) -> Sequence[int]:
        """`scores`, except that a seat for which the fallback baseline played gets no points."""
        if self.repeats_missed_orders:
            return self.scores
        return [min(score, 0) if missed else score for score, missed in zip(self.scores, self.fallbacks)]


class Games(NamedTuple):
    """Distinct games. The last axis of each array is the game, and the first five have a row per slot."""

    bots: Array
    contexts: Array
    """A context is a variant, slot and role."""
    scores: Array
    rated_scores: Array
    members: Array
    """Numbers the bots of a lineup from 0, whatever their slots."""
    variants: Array
    configurations: Array
    """A configuration is the same bots in the same contexts."""
    ordinals: Array
    """From 1, among the distinct games of the configuration."""
    lineups: Array
    """A lineup is the same bots in any order."""
    clusters: Array
    """A cluster is one lineup on one deal of roles. The errors of its games are correlated."""
    repeats: Array
    first_finished_at: Array

    def select_columns(self, columns: Array | slice) -> Games:
        if isinstance(columns, slice):
            return Games(*(array[..., columns] for array in self))
        if columns.dtype == bool:
            return self if columns.all() else self.select_columns(np.flatnonzero(columns))
        # Indexing returns column-major arrays, on which an operation over the slots is ten times slower.
        return Games(*(np.ascontiguousarray(array[..., columns]) for array in self))

    def compute_weights(self) -> Array:
        """Each game's share of its configuration."""
        totals = np.bincount(self.configurations, self.repeats)
        return np.asarray(self.repeats / totals[self.configurations])


class BotTotals(NamedTuple):
    """Each array is by bot id."""

    seats: Array
    turns: Array
    missed_turns: Array
    distinct_seats: Array
    """Seats in distinct rated games."""


class GameTable:
    """Bots, contexts and variants are numbered in order of arrival."""

    def __init__(self) -> None:
        self.seat_count = 0
        self.bot_ids: dict[str, int] = _create_id_map()
        self.context_ids: dict[tuple[str, int, str], int] = _create_id_map()
        self.variant_ids: dict[str, int] = _create_id_map()
        self.totals = BotTotals(*np.zeros((4, 0)))
        self._contexts_by_deal: dict[tuple[str, ...], tuple[int, ...]] = {}
        self._lineup_ids: dict[tuple[int, ...], int] = _create_id_map()
        self._cluster_ids: dict[tuple[int, tuple[int, ...]], int] = _create_id_map()
        self._configuration_ids: dict[tuple[tuple[int, ...], ...], int] = _create_id_map()
        self._distinct_counts: dict[int, int] = defaultdict(int)
        self._game_ids: dict[tuple[Any, ...], int] = {}
        # These have spare capacity on their last axis.
        self._columns = np.zeros((0, 0), np.intp)
        self._repeats = np.zeros(0, np.intp)
        self._first_finished_at = np.zeros(0)

    @property
    def games(self) -> Games:
        game_count, seat_rows = len(self._game_ids), 5 * self.seat_count
        columns = self._columns[:, :game_count] if game_count else np.zeros((seat_rows + 5, 0), np.intp)
        by_seat = columns[:seat_rows].reshape(5, self.seat_count, game_count)
        return Games._make(
            [*by_seat, *columns[seat_rows:], self._repeats[:game_count], self._first_finished_at[:game_count]]
        )

    @property
    def fallback_rates(self) -> list[float]:
        """By bot id."""
        rates: list[float] = (self.totals.missed_turns / np.maximum(self.totals.turns, 1)).tolist()
        return rates

    def add_outcomes(self, outcomes: Iterable[Outcome]) -> None:
        """Large batches are the cheapest. A batch that raises ValueError changes nothing."""
        if not (batch := list(outcomes)):
            return
        seat_count = self.seat_count or len(batch[0].bots)
        for each in batch:
            lengths = {len(each.bots), len(each.scores), len(each.fallbacks), len(each.roles or each.bots)}
            if lengths != {seat_count}:
                raise ValueError(
                    f"every outcome needs {seat_count} bots, scores, fallbacks and roles: {each}"
                )
        self.seat_count = seat_count
        bot_rows = [tuple(map(self.bot_ids.__getitem__, each.bots)) for each in batch]
        new_bot_count = len(self.bot_ids) - len(self.totals.seats)
        self.totals = BotTotals(*np.pad(self.totals, ((0, 0), (0, new_bot_count))))
        turns = np.repeat([each.turns for each in batch], seat_count)
        missed_turns = _build_matrix([each.fallbacks for each in batch]).ravel()
        bots = _build_matrix(bot_rows).ravel()
        for total, amounts in zip(self.totals, (None, turns, missed_turns)):
            total += np.bincount(bots, amounts, len(total))
        self._add_games([pair for pair in zip(batch, bot_rows) if pair[0].ending not in UNRATED_ENDINGS])

    def _add_games(self, rated: list[tuple[Outcome, tuple[int, ...]]]) -> None:
        start = len(self._game_ids)
        game_ids: list[int] = []
        new_rows: list[tuple[int, ...]] = []
        for outcome, bots in rated:
            contexts = self._get_contexts(outcome)
            configuration = self._configuration_ids[bots, contexts]
            scores = (*outcome.scores, *outcome.rated_scores)
            key = (configuration, outcome.fingerprint, *scores)
            game_ids.append(self._game_ids.setdefault(key, len(self._game_ids)))
            if len(self._game_ids) > start + len(new_rows):
                self._distinct_counts[configuration] = ordinal = self._distinct_counts[configuration] + 1
                lineup = self._lineup_ids[tuple(sorted(bots))]
                variant, cluster = self.variant_ids[outcome.variant], self._cluster_ids[lineup, contexts]
                new_rows.append((*bots, *contexts, *scores, variant, configuration, ordinal, lineup, cluster))
        if new_rows:
            columns = _build_matrix(new_rows).T
            members = columns[: self.seat_count].argsort(axis=0, kind="stable").argsort(axis=0)
            self._append_columns(np.vstack([columns[:-5], members, columns[-5:]]), start)
        if game_ids:
            np.add.at(self._repeats, game_ids, 1)
            np.minimum.at(self._first_finished_at, game_ids, [outcome.finished_at for outcome, _ in rated])

    def _get_contexts(self, outcome: Outcome) -> tuple[int, ...]:
        roles = outcome.roles or ("",) * self.seat_count
        if (deal := (outcome.variant, *roles)) not in self._contexts_by_deal:
            contexts = (self.context_ids[outcome.variant, *seat] for seat in enumerate(roles))
            self._contexts_by_deal[deal] = tuple(contexts)
        return self._contexts_by_deal[deal]

    def _append_columns(self, columns: Array, start: int) -> None:
        stop = start + columns.shape[1]
        if stop > len(self._repeats):
            growth = stop * 5 // 4 - len(self._repeats)
            self._columns = np.pad(self._columns.reshape(len(columns), -1), ((0, 0), (0, growth)))
            self._repeats = np.pad(self._repeats, (0, growth))
            self._first_finished_at = np.pad(self._first_finished_at, (0, growth), constant_values=np.inf)
        self._columns[:, start:stop] = columns
        np.add.at(self.totals.distinct_seats, columns[: self.seat_count], 1)


def _create_id_map() -> dict[Any, int]:
    return defaultdict(count().__next__)


def _build_matrix(rows: Sequence[Sequence[int]]) -> Array:
    return np.fromiter(chain.from_iterable(rows), np.intp).reshape(len(rows), -1)
