"""A cog's position, order and counters."""

from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from cogmatch.engine.factory_commons.cubes import ANY, CUBE_CHOICES, NO_CUBE
from cogmatch.engine.factory_commons.shapes import Job, Order

ALIASES: Final[tuple[str, ...]] = ("Bolt", "Cotter", "Ratchet")

# A job lasts one shift. These are integers because mypyc compiles enums to slower code.
JOB_OPERATE: Final = 0
JOB_STRIP: Final = 1
JOB_MAINTAIN: Final = 2
JOB_EAT: Final = 3
JOB_IDLE: Final = 4
JOBS: Final[list[Job]] = ["operate", "strip", "maintain", "eat", "idle"]
_CODES: Final[dict[str, int]] = {
    **{name: code for code, name in enumerate(JOBS)},
    **{name: code for code, name in enumerate(CUBE_CHOICES)},
}

# An action lasts one tick. A positive action is a move to that cell.
WAIT: Final = 0
GRASP: Final = -1
DROP: Final = -2
FIX: Final = -3
PRESS: Final = -4
STRIP: Final = -5


@final
@mypyc_attr(acyclic=True)
class Cog:
    def __init__(self, slot: i64, cell: i64) -> None:
        self.slot: Final = slot
        self.cell = cell
        self.hand: i64 = NO_CUBE
        self.next_move_tick: i64 = 0
        self.action: i64 = WAIT

        self.job: i64 = JOB_OPERATE
        self.cube: i64 = ANY
        self.say = ""
        self.notes = ""

        self.eaten: i64 = 0
        self.banked: i64 = 0
        self.presses: i64 = 0
        self.strips: i64 = 0
        self.repairs: i64 = 0
        self.misfeeds: i64 = 0

        # The last blocked operation, so that consecutive identical ones are logged once.
        self.blocked_tick: i64 = -1
        self.blocked_action: i64 = WAIT
        self.blocked_reason = ""

    def copy(self) -> Cog:
        clone = Cog(self.slot, self.cell)
        clone.hand = self.hand
        clone.next_move_tick = self.next_move_tick
        clone.job = self.job
        clone.cube = self.cube
        clone.say = self.say
        clone.notes = self.notes
        clone.eaten = self.eaten
        clone.banked = self.banked
        clone.presses = self.presses
        clone.strips = self.strips
        clone.repairs = self.repairs
        clone.misfeeds = self.misfeeds
        clone.blocked_tick = self.blocked_tick
        clone.blocked_action = self.blocked_action
        clone.blocked_reason = self.blocked_reason
        return clone

    def get_score(self) -> i64:
        return self.eaten + self.banked

    def set_order(self, order: Order) -> None:
        self.job = _CODES[order["job"]]
        self.cube = _CODES[order.get("cube", "any")]
        self.say = order.get("say", "")
        self.notes = order.get("notes", "")
