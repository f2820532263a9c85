"""Encodes the full state as a frame of 168 integers."""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i64

from cogmatch.engine.fruit_market.world import Cog, World

# The offset of each section, and its width per slot.
COGS_OFFSET: Final = 0
COG_WIDTH: Final = 8
OFFERS_OFFSET: Final = 64
OFFER_WIDTH: Final = 4
TREES_OFFSET: Final = 96
COOLDOWNS_OFFSET: Final = 144
COOLDOWN_WIDTH: Final = 3
FRAME_WIDTH: Final = 168

NO_OFFER: Final = -1

EXHAUSTED: Final = 1
STARVING: Final = 2
TRADED: Final = 4
CROSSED: Final = 8


def encode_full_frame(world: World, tick: i64) -> vec[i64]:
    """Return the frame of `world` at the end of `tick`, the last tick played."""
    frame = vec[i64]([0] * FRAME_WIDTH)
    for cog in world.cogs:
        offset = COGS_OFFSET + COG_WIDTH * cog.slot
        frame[offset] = cog.cell.x
        frame[offset + 1] = cog.cell.y
        frame[offset + 2] = cog.apples
        frame[offset + 3] = cog.bananas
        frame[offset + 4] = cog.hunger
        frame[offset + 5] = cog.stamina
        frame[offset + 6] = cog.score
        frame[offset + 7] = _encode_flags(cog, tick)

        offset = OFFERS_OFFSET + OFFER_WIDTH * cog.slot
        offer = cog.offer
        if offer is None:
            frame[offset] = NO_OFFER
        else:
            frame[offset] = offer.give
            frame[offset + 1] = offer.give_n
            frame[offset + 2] = offer.want_n
            frame[offset + 3] = 1 if cog.unfunded else 0

        offset = COOLDOWNS_OFFSET + COOLDOWN_WIDTH * cog.slot
        frame[offset] = cog.move_cooldown
        frame[offset + 1] = cog.harvest_cooldown
        frame[offset + 2] = cog.eat_cooldown
    for bare in world.bare_trees:
        frame[TREES_OFFSET + bare.tree.index] = bare.ripe_tick - tick
    return frame


def _encode_flags(cog: Cog, tick: i64) -> i64:
    flags: i64 = 0
    if cog.exhausted:
        flags += EXHAUSTED
    if cog.hunger == 0:
        flags += STARVING
    if cog.traded_this_round:
        flags += TRADED
    if cog.crossings and cog.last_crossing_tick == tick:
        flags += CROSSED
    return flags
