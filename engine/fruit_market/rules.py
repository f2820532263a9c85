"""The configurable rules and the named variants."""

from dataclasses import dataclass
from typing import Final

from cogmatch.engine.game import define_rule


@dataclass(frozen=True)
class Rules:
    num_agents: int = define_rule(8, 1, 8, "Seats that the lobby waits for; eight cogs play regardless")
    rivers: int = define_rule(2, 0, 2, "2 puts both rivers on the board; 0 and 1 give a board without water")
    rounds: int = define_rule(12, 1, 24, "Length of the game, unless a famine ends it")
    ticks_per_round: int = define_rule(60, 10, 120, "Ticks that each order is played for")
    move_cooldown: int = define_rule(2, 1, 8, "Ticks that a step onto land takes")
    water_move_cooldown: int = define_rule(4, 1, 12, "Ticks that a step onto water takes")
    move_stamina_land: int = define_rule(1, 0, 4, "Stamina that a step onto land costs")
    move_stamina_water: int = define_rule(10, 0, 40, "Stamina that a step onto water costs")
    harvest_cooldown_own: int = define_rule(12, 1, 60, "Ticks that a pick of the cog's own fruit takes")
    harvest_cooldown_other: int = define_rule(96, 1, 240, "Ticks that a pick of the craved fruit takes")
    yield_own: int = define_rule(3, 1, 8, "Fruit from one pick of the cog's own kind")
    yield_other: int = define_rule(1, 0, 8, "Fruit from one pick of the craved kind")
    regrow_ticks: int = define_rule(60, 1, 240, "Ticks that a picked tree stays bare")
    inv_cap: int = define_rule(12, 1, 64, "A cog's capacity for each kind of fruit")
    hunger0: int = define_rule(60, 0, 100, "Initial hunger, where 100 is well fed and 0 is starving")
    hunger_drain_period: int = define_rule(4, 1, 64, "Hunger falls by 1 once in this many ticks")
    crave_nutrition: int = define_rule(25, 0, 100, "Hunger that a meal of the craved fruit restores")
    own_nutrition: int = define_rule(10, 0, 100, "Hunger that a meal of the cog's own fruit restores")
    crave_score: int = define_rule(5, 0, 20, "Score for a meal of the craved fruit")
    own_score: int = define_rule(1, 0, 20, "Score for a meal of the cog's own fruit")
    eat_cooldown: int = define_rule(24, 1, 60, "Ticks that a meal takes")
    starve_drain: int = define_rule(2, 0, 10, "Stamina that a starving cog loses each tick")
    stamina_regen_period: int = define_rule(2, 1, 60, "A fed cog regains 1 stamina once in this many ticks")
    trade_radius: int = define_rule(3, 1, 12, "How far apart two cogs may stand and still trade")
    view_radius: int = define_rule(6, 1, 32, "How far a seat sees cogs and ripe trees")
    offer_max: int = define_rule(6, 1, 12, "Each quantity in an offer is clamped to this")
    avoid_collisions: bool = define_rule(
        False, 0, 1, "Whether the kernel routes each cog around the others", omit_default=True
    )


VARIANTS: Final[dict[str, dict[str, int]]] = {
    "concentric-rivers": {},
    "open-market": {"rivers": 0, "move_stamina_water": 0},
    "deep-rivers": {"move_stamina_water": 32},
    "lean-harvest": {"regrow_ticks": 90},
}


def get_variant_name(rules: Rules) -> str:
    """Return the name of the variant that `rules` are displayed as."""
    if rules.rivers == 0:
        return "open-market"
    if rules.regrow_ticks >= 90:
        return "lean-harvest"
    if rules.move_stamina_water >= 18:
        return "deep-rivers"
    return "concentric-rivers"
