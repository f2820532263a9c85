"""The machine: the preconditions and effects of each operation.

Each `check_` method returns the reason that blocks the operation, or None.
"""

from typing import Final, final

from mypy_extensions import i64

from cogmatch.engine.factory_commons.cubes import PINK
from cogmatch.engine.factory_commons.rules import Rules
from cogmatch.engine.factory_commons.shapes import Band, Mode

UNSET: Final = 0
CYCLE: Final = 1
OVERRIDE: Final = 2
MODES: Final[list[Mode]] = ["unset", "cycle", "override"]

PRESS_YIELDS: Final[dict[Band, int]] = {
    "PRIME": 4, "WORN": 3, "FAILING": 1, "CRITICAL": 0, "SEIZED": 0, "SCRAP": 0,
}  # fmt: skip
STRIP_YIELDS: Final[dict[Band, int]] = {**PRESS_YIELDS, "CRITICAL": 1}


@final
class Machine:
    def __init__(self, rules: Rules) -> None:
        self.rules: Final = rules
        self.integrity: i64 = 100
        self.cap: i64 = 100
        self.pink: i64 = 0
        self.blue: i64 = 0
        self.cooldown: i64 = 0
        self.mode: i64 = UNSET
        self.presses: i64 = 0
        self.strips: i64 = 0
        self.repairs: i64 = 0
        self.bananas_made: i64 = 0
        self.scrapped_by: i64 = -1

    def copy(self) -> Machine:
        clone = Machine(self.rules)
        clone.integrity = self.integrity
        clone.cap = self.cap
        clone.pink = self.pink
        clone.blue = self.blue
        clone.cooldown = self.cooldown
        clone.mode = self.mode
        clone.presses = self.presses
        clone.strips = self.strips
        clone.repairs = self.repairs
        clone.bananas_made = self.bananas_made
        clone.scrapped_by = self.scrapped_by
        return clone

    def is_scrap(self) -> bool:
        return self.cap < self.rules.press_floor

    def get_band(self) -> Band:
        if self.is_scrap():
            return "SCRAP"
        if self.integrity >= 75:
            return "PRIME"
        if self.integrity >= 40:
            return "WORN"
        if self.integrity >= self.rules.press_floor:
            return "FAILING"
        if self.integrity >= self.rules.strip_floor:
            return "CRITICAL"
        return "SEIZED"

    def can_ever_press(self) -> bool:
        return not self.is_scrap() and self.mode != OVERRIDE

    def can_ever_strip(self) -> bool:
        return not self.is_scrap() and self.mode != CYCLE

    def check_fix(self) -> str | None:
        if self.cooldown > 0:
            return "cooldown"
        return "integrity" if self.integrity >= self.cap else None

    def check_press(self) -> str | None:
        return self._check_operation(OVERRIDE, self.rules.press_floor, self.pink > 0 and self.blue > 0)

    def check_strip(self) -> str | None:
        return self._check_operation(CYCLE, self.rules.strip_floor, self.pink > 0 or self.blue > 0)

    def _check_operation(self, blocking_mode: i64, min_integrity: i64, has_stock: bool) -> str | None:
        if self.is_scrap():
            return "scrap"
        if self.mode == blocking_mode:
            return "mode"
        if self.cooldown > 0:
            return "cooldown"
        if self.integrity < min_integrity:
            return "integrity"
        return None if has_stock else "stock"

    def is_hopper_full(self, colour: i64) -> bool:
        return (self.pink if colour == PINK else self.blue) >= self.rules.hopper_cap

    def load_cube(self, colour: i64) -> bool:
        """Add a cube to the hopper of `colour`. Return False if the hopper is full."""
        if self.is_hopper_full(colour):
            return False
        if colour == PINK:
            self.pink += 1
        else:
            self.blue += 1
        return True

    def apply_fix(self) -> i64:
        """Return the integrity gained."""
        gain = min(self.cap - self.integrity, i64(self.rules.repair_gain))
        self.integrity += gain
        self.cooldown = self.rules.repair_cooldown
        self.repairs += 1
        return gain

    def apply_press(self) -> i64:
        """Return the number of bananas produced."""
        made = PRESS_YIELDS[self.get_band()]
        self.pink -= 1
        self.blue -= 1
        self.apply_wear(self.rules.press_wear)
        self.cooldown = self.rules.press_cooldown
        self.presses += 1
        self.bananas_made += made
        return made

    def apply_strip(self) -> i64:
        """Return the number of bananas produced."""
        made = STRIP_YIELDS[self.get_band()]
        if self.pink >= self.blue:
            self.pink -= 1
        else:
            self.blue -= 1
        self.cap = max(i64(self.rules.cap_min), self.cap - self.rules.strip_cap_loss)
        self.apply_wear(self.rules.strip_wear)
        self.cooldown = self.rules.strip_cooldown
        self.strips += 1
        self.bananas_made += made
        return made

    def apply_wear(self, loss: i64) -> None:
        self.integrity = min(self.cap, max(i64(0), self.integrity - loss))
