"""Decodes a Factory Commons frame into named tuples."""

from functools import lru_cache
from typing import NamedTuple

from cogmatch.engine.factory_commons.shapes import Colour, Mode

COLOURS: tuple[Colour, ...] = ("pink", "blue")
MODES: tuple[Mode, ...] = ("unset", "cycle", "override")


class Cog(NamedTuple):
    x: int
    y: int
    carrying: Colour | None
    score: int


class Machine(NamedTuple):
    integrity: int
    cap: int
    pink: int
    blue: int
    cooldown: int
    mode: Mode


class Cube(NamedTuple):
    x: int
    y: int
    colour: Colour


class Banana(NamedTuple):
    x: int
    y: int
    ticks_left: int


class Floor(NamedTuple):
    cogs: list[Cog]
    machine: Machine
    cubes: list[Cube]
    bananas: list[Banana]


def decode_frame(frame: list[int], seats: int) -> Floor:
    machine_offset = 4 * seats
    cubes_offset = machine_offset + 7  # Cubes and bananas each follow their count.
    bananas_offset = cubes_offset + 3 * frame[cubes_offset - 1] + 1
    cogs, cubes, bananas = (
        iter(frame[:machine_offset]),
        iter(frame[cubes_offset : bananas_offset - 1]),
        iter(frame[bananas_offset:]),
    )
    return Floor(
        list(map(_decode_cog, cogs, cogs, cogs, cogs, strict=False)),
        _decode_machine(*frame[machine_offset : cubes_offset - 1]),
        list(map(_decode_cube, cubes, cubes, cubes, strict=False)),
        list(map(_decode_banana, bananas, bananas, bananas, strict=False)),
    )


# Most items repeat from tick to tick, and a cache lookup is much faster than building a tuple.
_memoize = lru_cache(maxsize=4096)
_decode_banana = _memoize(Banana)


@_memoize
def _decode_cog(x: int, y: int, hand: int, score: int) -> Cog:
    return Cog(x, y, None if hand < 0 else COLOURS[hand], score)


@_memoize
def _decode_machine(integrity: int, cap: int, pink: int, blue: int, cooldown: int, mode: int) -> Machine:
    return Machine(integrity, cap, pink, blue, cooldown, MODES[mode])


@_memoize
def _decode_cube(x: int, y: int, colour: int) -> Cube:
    return Cube(x, y, COLOURS[colour])
