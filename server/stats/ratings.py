"""Standings from match results. The order in which the results are added changes no bit."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from cogmatch.protocol.api.arena import Estimate, RankRange, Standing
from cogmatch.protocol.api.tournament import RankBy
from cogmatch.server.stats import breakdowns
from cogmatch.server.stats.candidates import BotEstimates, rate_candidates
from cogmatch.server.stats.confidence_intervals import Array
from cogmatch.server.stats.eligibility import MIN_RANKED_MATCHES, find_advantaged_bots, has_reliable_variance
from cogmatch.server.stats.game_table import GameTable, Outcome
from cogmatch.server.stats.regression import Fit
from cogmatch.server.stats.selection import GameSelector
from cogmatch.server.stats.ties import build_tie_fields, find_tied_ranges


@dataclass(frozen=True)
class Roster:
    """Who is in a pool. A bot that is not in `owners` is a house bot."""

    owners: Mapping[str, str | None]
    """By entrant. None is an owner with no other bot."""
    inactive: Collection[str] = frozenset()
    """Entrants whose matches count for themselves alone."""
    retired: Mapping[str, Standing] = field(default_factory=dict)
    """The last rows of inactive entrants that no longer play."""
    fillers: Collection[str] = ()
    """The bots that take spare seats. One may also be an entrant."""
    rank_by: RankBy = "score"
    is_ladder: bool = False
    """Whether entrants choose when they play."""


class Ratings:
    """One pool's results. Add each match once. Not thread-safe."""

    def __init__(self, outcomes: Iterable[Outcome] = ()) -> None:
        self._table = GameTable()
        self._selector = GameSelector(self._table)
        self._fit: Fit | None = None
        self.add_outcomes(outcomes)

    def add_outcomes(self, outcomes: Iterable[Outcome]) -> None:
        self._table.add_outcomes(outcomes)

    def count_seats(self) -> dict[str, int]:
        return dict(zip(self._table.bot_ids, self._table.totals.seats.astype(int).tolist()))

    def compute_standings(self, roster: Roster) -> list[Standing]:
        """Ranked bots before provisional ones, active before inactive, and then by `roster.rank_by`."""
        names, games = list(self._table.bot_ids), self._table.games
        is_entrant = np.array([name in roster.owners for name in names], bool)
        is_active = np.array([name not in roster.inactive for name in names], bool)
        self._fit = fit = self._selector.fit_active(is_active, is_entrant) if len(games.repeats) else None
        estimates: dict[str, BotEstimates] = {}
        ranked: set[str] = set()
        if fit:
            candidate_counts = (fit.design.terms.by_bot_id < 0)[games.bots].sum(axis=0, dtype=np.uint8)
            estimates = _get_fitted_estimates(fit) | self._rate_candidates(fit, roster, candidate_counts == 1)
            is_scheduled = [
                name in roster.owners and name not in roster.fillers for name in _get_fitted_names(fit)
            ]
            if not has_reliable_variance(fit.design, np.array(is_scheduled)):
                estimates = {name: _remove_margins(each) for name, each in estimates.items()}
            ranked = self._find_ranked(fit, roster, is_entrant, candidate_counts <= 1)
        elif len(games.repeats):  # Every game has an inactive bot, so it cannot count for an active entrant.
            estimates = {
                name: _remove_margins(each)
                for name, each in _get_fitted_estimates(self._selector.fit_all()).items()
                if name in roster.inactive or name not in roster.owners
            }

        for bot, last in roster.retired.items():
            if last.rating and last.effect and last.welfare:
                estimates[bot] = BotEstimates(last.rating, last.effect, last.welfare)
            (ranked.discard if last.provisional else ranked.add)(bot)
        order = self._sort_bots(estimates, roster.rank_by)
        order.sort(key=lambda bot: (bot not in ranked, bot in roster.inactive))
        ranks = {
            bot: rank
            for rank, bot in enumerate(order, start=1)
            if bot in ranked and bot not in roster.inactive
        }
        compared = {bot: rank for bot, rank in ranks.items() if estimates[bot].rating.margin is not None}
        if fit and compared:
            is_tied = _find_contiguous_ties(fit, compared, roster.rank_by)
        else:  # With no interval, no two bots can be told apart.
            is_tied = np.ones((len(ranks), len(ranks)), bool)
        ties = find_tied_ranges(is_tied, [*(compared or ranks).values()])
        return self._build_rows(order, roster, estimates, ranked, ties)

    def compute_joint_standings(self, roster: Roster) -> list[Standing]:
        """One fit of every game, with no bot provisional: how database version 1 published a tournament."""
        self._fit = fit = self._selector.fit_all() if len(self._table.games.repeats) else None
        estimates = _get_fitted_estimates(fit) if fit else {}
        order = self._sort_bots(estimates, "score")
        rated = [bot for bot in order if bot in estimates]
        is_tied = ~_select_pairs(fit, fit.ratings.differs, rated) if fit else np.zeros((0, 0), bool)
        ties = find_tied_ranges(is_tied, range(1, len(rated) + 1))
        return self._build_rows(order, Roster(roster.owners), estimates, set(order), ties)

    def split_by_slot(self, bot: str) -> dict[int, breakdowns.Split]:
        return breakdowns.split_by_slot(self._table.games, self._table.bot_ids.get(bot, -1))

    def split_by_co_player(self, bot: str) -> dict[str, breakdowns.Split]:
        """In order of name."""
        splits = breakdowns.split_by_co_player(self._table.games, self._table.bot_ids.get(bot, -1))
        return {name: splits[index] for name, index in sorted(self._table.bot_ids.items()) if index in splits}

    def compute_history(self, row: Standing, point_count: int = 50) -> list[tuple[float, Estimate]]:
        """`row` is from the latest standings."""
        if not self._fit or not row.rating:
            return []
        games, bot_id = self._table.games, self._table.bot_ids[row.bot]
        if (terms := self._fit.design.terms.by_bot_id)[bot_id] >= 0:
            games = games.select_columns((terms[games.bots] >= 0).all(axis=0))
        return breakdowns.compute_history(self._fit, games, bot_id, row.rating, point_count)

    def _rate_candidates(self, fit: Fit, roster: Roster, has_one_candidate: Array) -> dict[str, BotEstimates]:
        """A candidate is a bot that is not in `fit`. Each is rated relative to its owner's fitted bot."""
        names, games, terms = list(self._table.bot_ids), self._table.games, fit.design.terms
        by_owner = {
            owner: term for term, name in enumerate(terms.bot_names) if (owner := roster.owners.get(name))
        }
        default_anchor = int(fit.design.seats_by_bot.argmax())
        anchors = {
            bot_id: by_owner.get(roster.owners.get(names[bot_id]) or "", default_anchor)
            for bot_id in np.flatnonzero(
                (terms.by_bot_id < 0) & (self._table.totals.distinct_seats > 0)
            ).tolist()
            if names[bot_id] not in roster.retired
        }
        if not anchors:
            return {}
        found = rate_candidates(fit, games.select_columns(has_one_candidate), anchors)
        # The rest only met other candidates, whose effects are unknown, so they get no interval.
        is_active = np.array([name not in roster.inactive for name in names])
        for active in True, False:
            if rest := {key: anchors[key] for key in anchors.keys() - found if is_active[key] == active}:
                usable = games.select_columns(is_active[games.bots].all(axis=0)) if active else games
                found |= {
                    key: _remove_margins(each) for key, each in rate_candidates(fit, usable, rest).items()
                }
        return {names[bot_id]: each for bot_id, each in found.items()}

    def _find_ranked(self, fit: Fit, roster: Roster, is_entrant: Array, is_counted: Array) -> set[str]:
        """The bots that are not provisional. `is_counted` marks the games that count for any bot."""
        names, games = list(self._table.bot_ids), self._table.games.select_columns(is_counted)
        in_fit = fit.design.terms.by_bot_id >= 0
        candidate_counts = (~in_fit)[games.bots].sum(axis=0)
        owners = {roster.owners[name] or (name,) for name in compress(names, is_entrant)}
        # A house bot needs one entrant in the match, and an entrant needs a second one if the pool has any.
        has_rival = is_entrant[games.bots].sum(axis=0) >= min(len(owners), 2)
        match_counts = np.zeros(len(names))
        for slot, bots in enumerate(games.bots):
            is_first_copy = (games.bots[:slot] != bots).all(axis=0)
            counts = is_first_copy & (candidate_counts == ~in_fit[bots]) & (has_rival | ~is_entrant[bots])
            match_counts += np.bincount(bots, games.repeats * counts, len(names))
        ranked = set(compress(names, match_counts >= MIN_RANKED_MATCHES))
        ranked -= {name for name in compress(names, ~in_fit) if name not in roster.inactive}
        if roster.is_ladder:
            is_fitted_entrant = np.array([name in roster.owners for name in _get_fitted_names(fit)])
            ranked -= set(compress(_get_fitted_names(fit), find_advantaged_bots(fit, is_fitted_entrant)))
        entrants = [name for name in _get_fitted_names(fit) if name in roster.owners]
        # On a ladder, a house bot must not be first for being in every match. In a tournament the schedule
        # decides the match counts, so they must not decide the order of the entrants.
        is_ranked = any if roster.is_ladder else all
        return ranked if entrants and is_ranked(name in ranked for name in entrants) else set()

    def _sort_bots(self, estimates: Mapping[str, BotEstimates], rank_by: RankBy) -> list[str]:
        """Best first, then by fallback rate and name. Bots with no estimate are last."""
        keys = [
            (-round((each.welfare if rank_by == "welfare" else each.rating).value, 6), rate, bot)
            if (each := estimates.get(bot))
            else (math.inf, 0, bot)
            for bot, rate in zip(self._table.bot_ids, self._table.fallback_rates)
        ]
        return [bot for _, _, bot in sorted(keys)]

    def _build_rows(
        self,
        order: list[str],
        roster: Roster,
        estimates: Mapping[str, BotEstimates],
        ranked: Collection[str],
        ties: Mapping[int, list[RankRange]],
    ) -> list[Standing]:
        totals = self._table.totals
        played, distinct = totals.seats.astype(int).tolist(), totals.distinct_seats.astype(int).tolist()
        fallback_rates, rows = self._table.fallback_rates, []
        for rank, bot in enumerate(order, start=1):
            bot_id, row = self._table.bot_ids[bot], roster.retired.get(bot)
            # Most of a ladder's rows are retired and unchanged, and building one is slow.
            if not row or (row.rank, row.played, row.active) != (rank, played[bot_id], False):
                rating, effect, welfare = estimates.get(bot, (None, None, None))
                row = Standing(
                    bot=bot,
                    rank=rank,
                    rating=rating,
                    effect=effect,
                    welfare=welfare,
                    fallback_rate=fallback_rates[bot_id],
                    played=played[bot_id],
                    distinct=distinct[bot_id],
                    owner=roster.owners.get(bot),
                    house=bot not in roster.owners,
                    active=bot not in roster.inactive,
                    provisional=bot not in ranked,
                    **build_tie_fields(ties.get(rank, []), order),
                )
            rows.append(row)
        return rows


def _get_fitted_names(fit: Fit) -> list[str]:
    return fit.design.terms.bot_names


def _get_fitted_estimates(fit: Fit) -> dict[str, BotEstimates]:
    rows = map(BotEstimates, fit.ratings.estimates, fit.effects.estimates, fit.welfare.estimates, strict=True)
    return dict(zip(_get_fitted_names(fit), rows))


def _remove_margins(estimates: BotEstimates) -> BotEstimates:
    return BotEstimates._make(Estimate(each.value, None) for each in estimates)


def _select_pairs(fit: Fit, matrix: Array, bots: Iterable[str]) -> Array:
    term_by_name = {name: term for term, name in enumerate(_get_fitted_names(fit))}
    terms = [term_by_name[bot] for bot in bots]
    return matrix.take(terms, axis=0).take(terms, axis=1)


def _find_contiguous_ties(fit: Fit, bots: Collection[str], rank_by: RankBy) -> Array:
    """`bots` is in rank order. If two cannot be told apart, neither can any two between them."""
    differs = _select_pairs(fit, (fit.welfare if rank_by == "welfare" else fit.ratings).differs, bots)
    indexes = np.arange(len(bots))
    last_tied = np.maximum.accumulate(np.where(differs, indexes[:, None], indexes).max(axis=1, initial=0))
    is_tied = np.triu(indexes <= last_tied[:, None])
    return np.asarray(is_tied | is_tied.T)
