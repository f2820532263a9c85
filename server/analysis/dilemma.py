"""Tests the conditions for a social dilemma, after Leibo et al. (2017) and Hughes et al. (2018)."""

from collections.abc import Sequence
from statistics import fmean
from typing import Literal, NamedTuple

from cogmatch.protocol.api.arena import Estimate
from cogmatch.server.analysis.mixes import Mix
from cogmatch.server.stats.estimates import estimate_paired_difference

type Kind = Literal["prisoner's dilemma", "stag hunt", "chicken"]


class Dilemma(NamedTuple):
    """Each estimate is a difference in one seat's score, and its condition holds if it is positive."""

    cooperator: Literal["first", "second"]
    """The bot that scores more when it takes every seat. The other is the defector."""
    mutual_gain: Estimate
    """All cooperate, minus all defect."""
    exploitation: Estimate
    """All cooperate, minus a lone cooperator among defectors."""
    fear: Estimate
    """All defect, minus a lone cooperator among defectors."""
    greed: Estimate
    """A lone defector among cooperators, minus all cooperate."""

    @property
    def is_dilemma(self) -> bool | None:
        """None if the intervals are too wide to decide."""
        motives = [is_positive(self.fear), is_positive(self.greed)]
        has_motive = True if True in motives else None if None in motives else False
        conditions = [is_positive(self.mutual_gain), is_positive(self.exploitation), has_motive]
        return False if False in conditions else None if None in conditions else True

    @property
    def kind(self) -> Kind | None:
        """None unless it is a dilemma, and both fear and greed are decided."""
        has_fear, has_greed = is_positive(self.fear), is_positive(self.greed)
        if not self.is_dilemma or has_fear is None or has_greed is None:
            return None
        return "chicken" if not has_fear else "prisoner's dilemma" if has_greed else "stag hunt"


def is_positive(estimate: Estimate) -> bool | None:
    """Return None if the interval has values on both sides."""
    if estimate.interval is None:
        return None
    low, high = estimate.interval
    return True if low > 0 else False if high <= 0 else None


def find_dilemma(mixes: Sequence[Mix]) -> Dilemma:
    """`mixes` are indexed by the first bot's seat count, and have the same number of games, at least 1."""
    only_second, only_first = (fmean(game.metrics.efficiency for game in mixes[i].games) for i in (0, -1))
    first_cooperates = only_first >= only_second
    by_cooperator_count = mixes if first_cooperates else mixes[::-1]
    defectors, lone_cooperator = by_cooperator_count[:2]
    lone_defector, cooperators = by_cooperator_count[-2:]
    all_slots = [game.get_slots(first_cooperates) for game in cooperators.games]
    cooperator_slots = [game.get_slots(first_cooperates) for game in lone_cooperator.games]
    defector_slots = [game.get_slots(not first_cooperates) for game in lone_defector.games]
    return Dilemma(
        "first" if first_cooperates else "second",
        mutual_gain=_subtract_mixes(cooperators, defectors, all_slots),
        exploitation=_subtract_mixes(cooperators, lone_cooperator, cooperator_slots),
        fear=_subtract_mixes(defectors, lone_cooperator, cooperator_slots),
        greed=_subtract_mixes(lone_defector, cooperators, defector_slots),
    )


def _subtract_mixes(first: Mix, second: Mix, slots: Sequence[tuple[int, ...]]) -> Estimate:
    """Estimate the difference between two mixes on the same deal. `slots` has each game's measured seats."""
    difference = estimate_paired_difference(
        *([game.get_mean_score(each) for game, each in zip(mix.games, slots)] for mix in (first, second))
    )
    assert difference is not None
    return Estimate(difference.value, 0.0) if first.is_exact and second.is_exact else difference
