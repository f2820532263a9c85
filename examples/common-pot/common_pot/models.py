"""Order validation, frame decoding and the rules text."""

from typing import NamedTuple

from cogmatch.protocol.games.models import GameModels, JsonObject
from cogmatch.protocol.text import truncate_text
from common_pot import shapes
from common_pot.state import WAGES

NOTES_LIMIT = 100


class Day(NamedTuple):
    pot: int
    coins: int


def finalize_order(order: JsonObject) -> None:
    order["give"] = max(0, min(order["give"], WAGES[-1]))
    if "notes" in order:
        order["notes"] = truncate_text(order["notes"], NOTES_LIMIT)


MODELS = GameModels(
    order=shapes.Order,
    view=shapes.View,
    board=shapes.Board,
    results=shapes.Results,
    finalize_order=finalize_order,
    decode_frame=lambda frame, seats: Day(*frame),
    order_timeout_seconds=25,
    describe_rules=lambda rules: {
        "scoring": f"Your score is your coins after {rules.days} days.",
        "giving": "Each day, `give` part of your wage to the pot, which is doubled and shared equally.",
    },
)
