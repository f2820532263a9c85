"""Chooses the games that the joint fit uses: those that no owner's inactive bots or timing can distort."""

from collections import defaultdict

import numpy as np

from cogmatch.server.stats.confidence_intervals import Array
from cogmatch.server.stats.design import DesignBuilder
from cogmatch.server.stats.game_table import GameTable
from cogmatch.server.stats.regression import Fit, fit_model


class GameSelector:
    def __init__(self, table: GameTable) -> None:
        self._table = table
        self._builders: dict[str, DesignBuilder] = defaultdict(lambda: DesignBuilder(table))

    def fit_all(self) -> Fit:
        return self._fit_games("all", np.ones(len(self._table.games.repeats), bool))

    def fit_active(self, is_active: Array, is_entrant: Array) -> Fit | None:
        """Fit the games in which every bot is active. Both masks are by bot id.

        A game of one entrant among house bots is used only if that gives more bots an interval, as it
        does in a pool of two. An entrant could otherwise choose its co-players by playing
        while its rivals are offline.
        """
        bots = self._table.games.bots
        active = is_active[bots].all(axis=0)
        contested = active.copy()
        contested[active] = is_entrant[bots[:, active]].sum(axis=0) > 1
        fits = self._fit_with_largest_group("contested", contested)
        is_complete = len(fits) == 1 and _count_intervals(fits[0]) == fits[0].design.bot_count
        if not is_complete and not np.array_equal(active, contested):
            fits = self._fit_with_largest_group("active", active) + fits
        return max(fits, key=_count_intervals, default=None)

    def _fit_with_largest_group(self, name: str, selected: Array) -> list[Fit]:
        """The fit of `selected`, after that of the largest comparable group if some bots are outside it."""
        if not selected.any():
            return []
        fit = self._fit_games(name, selected)
        if fit.comparable.all():
            return [fit]
        group = fit.comparable[np.lexsort((fit.design.seats_by_bot, fit.comparable.sum(axis=1)))[-1]]
        in_group = np.append(group, False)[fit.design.terms.by_bot_id]
        selected = selected & in_group[self._table.games.bots].all(axis=0)
        return [self._fit_games(f"{name} group", selected), fit] if selected.any() else [fit]

    def _fit_games(self, name: str, selected: Array) -> Fit:
        return fit_model(self._builders[name].build_design(selected))


def _count_intervals(fit: Fit) -> int:
    return sum(each.margin is not None for each in fit.ratings.estimates)
