"""The fixture, and the random choices that every kind of schedule makes."""

from collections.abc import Iterable, Sequence
from itertools import cycle, islice
from random import Random
from typing import NamedTuple


class Fixture(NamedTuple):
    variant: str
    seed: int
    bots: tuple[str, ...]
    """By slot."""


def complete_lineup(entrants: list[str], seat_count: int, house: Sequence[str], rng: Random) -> list[str]:
    """A random seating of the first `entrants` and, in the spare seats, `house` bots."""
    seated = entrants[: count_entrant_seats(len(entrants), seat_count, rng.random() < 0.5)]
    return shuffle_items(seated + sample_evenly(house, seat_count - len(seated), rng), rng)


def count_entrant_seats(entrant_count: int, seat_count: int, omits_one: bool) -> int:
    """When all entrants fit in one match, some matches omit one.

    Between bots that always play together, scoring more cannot be told from making the other score less.
    """
    if omits_one and 1 < entrant_count <= seat_count:
        return entrant_count - 1
    return min(entrant_count, seat_count)


def rotate_lineup(lineup: list[str], shift: int) -> tuple[str, ...]:
    return (*lineup[-shift:], *lineup[:-shift])


def draw_seed(seeds: range, rng: Random) -> int:
    lowest = max(seeds.start, 0)
    return lowest + int(rng.random() * min(seeds.stop - lowest, 2**31))


def sample_evenly(pool: Sequence[str], count: int, rng: Random) -> list[str]:
    return shuffle_items(islice(cycle(shuffle_items(pool, rng)), count), rng)


def shuffle_items[T](items: Iterable[T], rng: Random) -> list[T]:
    return sorted(items, key=lambda _: rng.random())
