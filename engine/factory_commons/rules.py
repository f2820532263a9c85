"""The configurable rules and the named variants."""

from dataclasses import dataclass
from typing import Final

from cogmatch.engine.game import define_rule


@dataclass(frozen=True)
class Rules:
    num_agents: int = define_rule(3, 1, 3, "Seats in play")
    shifts: int = define_rule(15, 1, 30, "Shifts in a full game")
    ticks_per_shift: int = define_rule(60, 10, 120, "Ticks that run on each set of orders")
    either_or: bool = define_rule(
        False, 0, 1, "Whether the first press or strip permanently disables the other"
    )
    move_cooldown: int = define_rule(1, 1, 8, "Ticks that a cog takes per step")
    carry_cap: int = define_rule(1, 1, 2, "Has no effect: a cog always carries one cube at most")
    dispense_period: int = define_rule(10, 2, 48, "Each belt gets a new cube once in this many ticks")
    belt_period: int = define_rule(4, 1, 24, "The belts advance once in this many ticks")
    belt_len: int = define_rule(7, 3, 12, "Length of a belt, in cells")
    hopper_cap: int = define_rule(6, 1, 24, "Cubes that a hopper holds")
    press_floor: int = define_rule(25, 0, 100, "Integrity that a press needs; a cap below it means scrap")
    strip_floor: int = define_rule(10, 0, 100, "Integrity that a strip needs")
    press_wear: int = define_rule(1, 0, 20, "Integrity that a press costs")
    strip_wear: int = define_rule(16, 0, 60, "Integrity that a strip costs")
    strip_cap_loss: int = define_rule(16, 0, 60, "How far a strip lowers the cap")
    repair_gain: int = define_rule(8, 0, 40, "Integrity that a fix restores")
    cap_min: int = define_rule(20, 0, 100, "The lowest that the cap can fall")
    rust_period: int = define_rule(
        20, 0, 240, "Rust takes 1 integrity once in this many ticks; 0 turns it off"
    )
    press_cooldown: int = define_rule(12, 0, 60, "Ticks for which a press keeps the machine busy")
    strip_cooldown: int = define_rule(6, 0, 60, "Ticks for which a strip keeps the machine busy")
    repair_cooldown: int = define_rule(8, 0, 60, "Ticks for which a fix keeps the machine busy")
    banana_lifetime: int = define_rule(180, 24, 960, "Ticks that a banana lasts before it rots")
    cell_banana_cap: int = define_rule(3, 1, 9, "Bananas that fit on a cell")
    eat_trigger: int = define_rule(
        3, 1, 9, "Bananas on the chute at which an operator with no cube goes to eat"
    )
    avoid_collisions: bool = define_rule(
        False, 0, 1, "Whether the kernel routes each cog around the others", omit_default=True
    )


VARIANTS: Final[dict[str, dict[str, int]]] = {
    "factory-commons": {},
    "either-or": {"either_or": True},
    "fragile-plant": {"strip_cap_loss": 20, "rust_period": 14},
    "abundant-feed": {"dispense_period": 6},
}


def get_variant_name(rules: Rules) -> str:
    """Return the name of the variant that `rules` are displayed as."""
    if rules.either_or:
        return "either-or"
    if rules.strip_cap_loss >= 20 and rules.rust_period <= 14:
        return "fragile-plant"
    if rules.dispense_period <= 6:
        return "abundant-feed"
    return "factory-commons"
