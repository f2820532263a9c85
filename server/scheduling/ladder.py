"""Chooses a ladder's next lineup."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from cogmatch.server.scheduling.lineups import (
    complete_lineup,
)

CANDIDATE_SHARE = 0.25
"""The share of ladder matches that inactive bots may take while an active one is available."""


@dataclass(frozen=True)
class LadderBot:
    """A bot that is available for another match."""

    name: str
    owner: str
    margin: float | None
    """Of its rating, or None if it has none yet."""
    is_active: bool = True


def choose_ladder_lineup(
    available: Sequence[LadderBot], *, seats: int, house: Sequence[str], rng: Random
) -> tuple[str, ...]:
    """The next ladder match by slot, or () if `available` is empty. A wide margin makes a bot likelier.

    At most one bot is inactive, and it meets only other owners' active bots.
    """

    def sort_randomly(bots: list[LadderBot]) -> list[LadderBot]:
        widest = max((bot.margin or 0 for bot in bots), default=0) or 1

        def draw_arrival_time(bot: LadderBot) -> float:
            # Bounded both ways, so that a bot that never gets a rating cannot starve the others.
            uncertainty = 2 if bot.margin is None else max(bot.margin / widest, 0.2)
            return -math.log(1 - rng.random()) / uncertainty**2

        return sorted(bots, key=draw_arrival_time)

    bots = sort_randomly([bot for bot in available if bot.is_active])
    inactive = sort_randomly([bot for bot in available if not bot.is_active])
    if inactive and (not bots or rng.random() < CANDIDATE_SHARE):
        bots = [inactive[0], *(bot for bot in bots if bot.owner != inactive[0].owner)]
    return tuple(complete_lineup([bot.name for bot in bots], seats, house, rng)) if bots else ()
