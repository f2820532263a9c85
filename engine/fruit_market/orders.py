"""The engine's form of an order: defaults applied, quantities clamped, names encoded as integers."""

from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from cogmatch.engine.fruit_market import shapes
from cogmatch.engine.fruit_market.board import APPLE, BANANA, NO_STALL, STALL_NAMES

HARVEST: Final = 0
MARKET: Final = 1
TREK: Final = 2
REST: Final = 3
JOBS: Final[list[shapes.Job]] = ["harvest", "market", "trek", "rest"]

EAT_CRAVE: Final = 0
EAT_ANY: Final = 1
EAT_NONE: Final = 2
EAT_POLICIES: Final[list[shapes.Eat]] = ["crave", "any", "none"]

_CODES: Final[dict[str, int]] = {
    "apple": APPLE,
    "banana": BANANA,
    **{name: code for code, name in enumerate(JOBS)},
    **{name: code for code, name in enumerate(EAT_POLICIES)},
    **{name: code for code, name in enumerate(STALL_NAMES)},
}


@final
@mypyc_attr(acyclic=True)
class Offer:
    """Immutable, so clones of a state share it."""

    def __init__(self, offer: shapes.Offer, offer_max: int, posted_round: i64) -> None:
        give_lot = offer["give"]
        give_n = give_lot["n"]
        want_n = offer["want"]["n"]
        self.give: i64 = _CODES[give_lot["fruit"]]
        self.want: i64 = 1 - self.give
        self.give_n: i64 = max(1, min(give_n, offer_max))
        self.want_n: i64 = max(1, min(want_n, offer_max))
        self.clamped = not (1 <= give_n <= offer_max and 1 <= want_n <= offer_max)
        self.posted_round: i64 = posted_round

    def is_mirror_of(self, other: Offer) -> bool:
        return self.give == other.want and self.give_n == other.want_n and self.want_n == other.give_n


@final
@mypyc_attr(acyclic=True)
class Order:
    """Immutable, so clones of a state share it."""

    def __init__(self, order: shapes.Order, farm: i64, offer_max: int, round_number: i64) -> None:
        fruit = order.get("fruit")
        stall = order.get("stall")
        eat = order.get("eat")
        offer = order.get("offer")
        self.job: i64 = _CODES[order["job"]]
        self.fruit: i64 = farm if fruit is None else _CODES[fruit]
        self.stall: i64 = NO_STALL if stall is None else _CODES[stall]
        self.eat: i64 = EAT_ANY if eat is None else _CODES[eat]
        self.offer = None if offer is None else Offer(offer, offer_max, round_number)
        self.withdraws = offer is None and "offer" in order
        self.say = order.get("say", "")
        self.notes = order.get("notes", "")

    def get_stall_name(self) -> shapes.StallName | None:
        return None if self.stall == NO_STALL else STALL_NAMES[self.stall]


NO_ORDER: Final = Order({"job": "rest"}, APPLE, 1, 0)
"""A cog's order before the first round."""
