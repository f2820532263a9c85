"""Assigns farm types, the game's only random step: a xoroshiro128+ shuffle, seeded as in Nim."""

from functools import lru_cache
from typing import Final, final

from cogmatch.engine.fruit_market.board import APPLE, BANANA

SEEDS: Final = range(-(2**63), 2**63 - 1)
UINT64_MAX: Final = 0xFFFF_FFFF_FFFF_FFFF
JUMP_POLYNOMIAL: Final = 0xD86B048B86AA9922_BEAC0467EBA5FACB


def deal_farms(seed: int) -> list[int]:
    """Return each slot's farm type."""
    generator = create_generator(seed)
    farms = [APPLE] * 4 + [BANANA] * 4
    for last in range(7, 0, -1):
        other = generator.next_at_most(last)
        farms[last], farms[other] = farms[other], farms[last]
    return farms


@final
class Generator:
    def __init__(self, state: int) -> None:
        self.a = state >> 64
        self.b = state & UINT64_MAX

    def get_state(self) -> int:
        return self.a << 64 | self.b

    def next_uint64(self) -> int:
        a, b = self.a, self.b
        mixed = a ^ b
        self.a = (a << 55 | a >> 9) & UINT64_MAX ^ mixed ^ (mixed << 14) & UINT64_MAX
        self.b = (mixed << 36 | mixed >> 28) & UINT64_MAX
        return (a + b) & UINT64_MAX

    def next_at_most(self, maximum: int) -> int:
        while True:
            value = self.next_uint64()
            if value <= UINT64_MAX - UINT64_MAX % maximum:
                return value % (maximum + 1)


def create_generator(seed: int) -> Generator:
    start = seed + 1 or 0x7FFF_FFFF
    state = (start >> 16 & UINT64_MAX) << 64 | start & 0xFFFF
    # A jump is linear over xor, so its 128 steps are cached per state bit instead of run per game.
    jumped = 0
    while state:
        lowest_bit = state & -state
        jumped ^= _jump_ahead(lowest_bit)
        state ^= lowest_bit
    generator = Generator(jumped)
    generator.next_uint64()
    return generator


@lru_cache(maxsize=128)
def _jump_ahead(state: int) -> int:
    generator = Generator(state)
    jumped = 0
    for bit in range(128):
        if JUMP_POLYNOMIAL >> bit & 1:
            jumped ^= generator.get_state()
        generator.next_uint64()
    return jumped
