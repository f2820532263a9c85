"""One bot's rotation among a background population, for evaluation."""

from collections.abc import Sequence
from random import Random

from cogmatch.server.scheduling.lineups import Fixture, draw_seed, rotate_lineup, sample_evenly, shuffle_items


def make_focal_fixture(
    index: int,
    bot: str,
    background: Sequence[str],
    *,
    seats: int,
    variants: Sequence[str],
    seeds: range,
    seed: int = 0,
    copies: int = 1,
    shares_deals: bool = True,
) -> tuple[int, Fixture]:
    """The slot and fixture of `bot`'s game `index` among a `background` population.

    Nothing else depends on `bot`, so two bots' games with one index are a pair. It takes `copies`
    seats. A round rotates one lineup through the slots, on one deal if `shares_deals`.
    """
    if not background or not variants:
        raise ValueError("a rotation needs at least one background bot and one variant")
    round_index, slot = divmod(index, seats)
    rng = Random(f"{seed}/company/{round_index}")
    lineup = [bot] * copies + sample_evenly(background, seats - copies, rng)
    if copies > 1:
        lineup[1:] = shuffle_items(lineup[1:], rng)
    game_seed = draw_seed(seeds, Random(f"{seed}/deal/{round_index if shares_deals else index}"))
    variant = variants[round_index % len(variants)]
    return slot, Fixture(variant, game_seed, rotate_lineup(lineup, slot))
