"""Random orders, weighted so that games run their full length. No two games share cached work."""

import random
from typing import Any

SEATS = {"factory-commons": 3, "fruit-market": 8}
TURNS = {"factory-commons": 15, "fruit-market": 12}
LONGEST = {
    "factory-commons": {"shifts": 30, "ticks_per_shift": 120},
    "fruit-market": {"rounds": 24, "ticks_per_round": 120},
}
"""Four times the default tick count, which is the maximum."""

_FACTORY_JOBS = ["operate"] * 24 + ["maintain"] * 6 + ["eat"] * 4 + ["idle"]
_MARKET_JOBS = ["harvest", "market"] * 9 + ["trek", "rest"]
_APPLES, _BANANAS = {"fruit": "apple", "n": 3}, {"fruit": "banana", "n": 2}
_OFFERS = [{"give": _APPLES, "want": _BANANAS}, {"give": _BANANAS, "want": _APPLES}]


def generate_order(game: str) -> dict[str, Any]:
    if game == "factory-commons":
        return {"job": random.choice(_FACTORY_JOBS), "cube": random.choice(["pink", "blue", "any"])}
    stall = random.choice(["north", "east", "south", "west"])
    return {
        "job": random.choice(_MARKET_JOBS),
        "stall": stall,
        "eat": random.choice(["any", "any", "crave"]),
        "offer": random.choice(_OFFERS),
    }


def generate_turns(game: str, turn_count: int | None = None) -> list[list[dict[str, Any]]]:
    return [[generate_order(game) for _ in range(SEATS[game])] for _ in range(turn_count or TURNS[game])]
