"""A tournament's schedule. Stored tournaments resume on it, so its output must never change."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import repeat, starmap
from random import Random

import numpy as np
from numpy.typing import NDArray

from cogmatch.server.scheduling.lineups import (
    Fixture,
    complete_lineup,
    count_entrant_seats,
    draw_seed,
    rotate_lineup,
    shuffle_items,
)

ROUNDS_PER_SEASON = 240
"""Lineups are balanced only against the earlier ones of their season, so a late match is quick to compute."""
SEED_CHOICES = 4
"""A match takes the one of this many seeds that best balances roles. More would make roles predictable."""

RoleDealer = Callable[[str, int], Sequence[str] | None]
"""The roles by slot for a variant and a seed, or None in a game that has no roles."""


def find_inactive(entrants: Iterable[str], owners: Mapping[str, str]) -> list[str]:
    """The entrants after each owner's first."""
    first: dict[str, str] = {}
    return [name for name in entrants if name in owners and first.setdefault(owners[name], name) != name]


class Schedule:
    """A tournament's matches. Match `i` does not depend on `matches`.

    A round has one variant, enough lineups to seat every active entrant, and one more for each inactive
    one. Each lineup plays one match per seat, so that each of its bots has each slot once. Every match
    has its own seed, because results reveal it. Spare seats go to the `house` bots.
    """

    def __init__(
        self,
        entrants: Sequence[str],
        *,
        seats: int,
        variants: Sequence[str],
        seeds: range,
        matches: int,
        house: Sequence[str],
        seed: int = 0,
        owners: Mapping[str, str] | None = None,
        deal_roles: RoleDealer = lambda variant, seed: None,
    ) -> None:
        if not entrants or not variants or not house:
            raise ValueError("a schedule needs at least one entrant, one variant and one house bot")
        if duplicates := [name for name, count in Counter(entrants).items() if count > 1]:
            raise ValueError(f"entrant {duplicates[0]!r} is listed twice")
        self._owners = owners or {}
        self._inactive = find_inactive(entrants, self._owners)
        self._active = [name for name in entrants if name not in self._inactive]
        self._variants, self._house, self._deal_roles = tuple(variants), tuple(house), deal_roles
        self._seat_count, self._seeds, self._match_count, self._seed = seats, seeds, matches, seed
        self._active_lineup_count = math.ceil(len(self._active) / seats)
        self._lineup_count = self._active_lineup_count + len(self._inactive)
        self._get_season = lru_cache(maxsize=2)(lambda season: list(self._draw_season(season)))
        self._get_fixtures = lru_cache(maxsize=2 * self._lineup_count)(self._draw_fixtures)

    def __len__(self) -> int:
        return self._match_count

    def __iter__(self) -> Iterator[Fixture]:
        return map(self.__getitem__, range(self._match_count))

    def __getitem__(self, index: int) -> Fixture:
        if not 0 <= index < self._match_count:
            raise IndexError(f"match {index} is not in a schedule of {self._match_count}")
        round_index, offset = divmod(index, self.round_length)
        rotation, lineup_index = divmod(offset, self._lineup_count)
        return self._get_fixtures(round_index, lineup_index)[rotation]

    @property
    def round_length(self) -> int:
        """Slots are exactly balanced when the number of matches is a multiple of this."""
        return self._lineup_count * self._seat_count

    def _draw_fixtures(self, round_index: int, lineup_index: int) -> list[Fixture]:
        """One lineup's matches in one round."""
        season, season_round = divmod(round_index, ROUNDS_PER_SEASON)
        lineup = self._get_season(season)[season_round * self._lineup_count + lineup_index]
        variant = self._variants[round_index % len(self._variants)]
        rng = Random(f"{self._seed}/fixtures/{round_index}/{lineup_index}")
        seatings = [rotate_lineup(lineup, shift) for shift in range(self._seat_count)]
        if not self._deal_roles(variant, self._seeds.start):
            return [Fixture(variant, draw_seed(self._seeds, rng), bots) for bots in seatings]

        # A secret Latin square, so that a bot cannot follow its co-players from slot to slot.
        slots = shuffle_items(range(self._seat_count), rng)
        role_counts: Counter[tuple[str, str]] = Counter()
        fixtures = []
        for seating in shuffle_items(seatings, rng):
            bots = tuple(seating[slot] for slot in slots)
            seeds = [draw_seed(self._seeds, rng) for _ in range(SEED_CHOICES)]
            deals = {seed: list(zip(bots, self._deal_roles(variant, seed) or ())) for seed in seeds}
            seed = min(deals, key=lambda seed: sum(map(role_counts.__getitem__, deals[seed])))
            role_counts.update(deals[seed])
            fixtures.append(Fixture(variant, seed, bots))
        return fixtures

    def _draw_season(self, season: int) -> Iterator[list[str]]:
        rng = Random(f"{self._seed}/season/{season}")
        # Inactive entrants draw from their own generator, so they change no other lineup.
        inactive_rng = Random(f"{self._seed}/inactive/{season}")
        entrant_count, variant_count = len(self._active), len(self._variants)
        played = np.zeros((variant_count, entrant_count))
        meetings = np.zeros((entrant_count, entrant_count))
        house_seats: Counter[tuple[int, str]] = Counter()
        unmirrored: dict[tuple[object, ...], list[str]] = {}
        first = season * ROUNDS_PER_SEASON
        stop = min(first + ROUNDS_PER_SEASON, math.ceil(self._match_count / self.round_length))
        for round_index in range(first, stop):
            cycle_index, variant = divmod(round_index, variant_count)
            for lineup_index in range(self._active_lineup_count):
                omits_one = (cycle_index + variant + lineup_index) % 2 == 1
                size = count_entrant_seats(entrant_count, self._seat_count, omits_one)
                lineup = [
                    self._active[each] for each in self._pick_entrants(size, played[variant], meetings, rng)
                ]
                house = shuffle_items(self._house, rng)
                while len(lineup) < self._seat_count:
                    lineup.append(min(house, key=lambda name: house_seats[variant, name]))
                    house_seats[variant, lineup[-1]] += 1
                # Rotation preserves the cyclic order, so a lineup that recurs is reversed.
                key = (variant, *sorted(lineup))
                if key in unmirrored:
                    yield unmirrored.pop(key)[::-1]
                else:
                    yield unmirrored.setdefault(key, shuffle_items(lineup, rng))
            for name in self._inactive:
                rivals = [each for each in self._active if self._owners.get(each) != self._owners[name]]
                entrants = [name, *shuffle_items(rivals, inactive_rng)]
                yield complete_lineup(entrants, self._seat_count, self._house, inactive_rng)

    def _pick_entrants(
        self, size: int, played: NDArray[np.float64], meetings: NDArray[np.float64], rng: Random
    ) -> list[int]:
        """The indexes of those who have played least and, among them, have met each other least."""
        match_cost = ROUNDS_PER_SEASON * self._active_lineup_count * self._seat_count  # Above any meetings.
        costs = played * match_cost + np.fromiter(starmap(rng.random, repeat(())), float, len(played))
        picked: list[int] = []
        for _ in range(size):
            chosen = int(costs.argmin())
            costs += meetings[chosen]
            costs[chosen] = math.inf
            played[chosen] += 1
            for other in picked:
                meetings[chosen, other] += 1
                meetings[other, chosen] += 1
            picked.append(chosen)
        return picked
