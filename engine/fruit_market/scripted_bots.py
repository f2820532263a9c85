"""Traders whose prices differ from `hauler`'s. Each is a pure function of one seat's view."""

from typing import Final

from cogmatch.engine.fruit_market.baselines import find_best_bid, hauler
from cogmatch.engine.fruit_market.shapes import Offer, Order, View, You

HAGGLER_OPENING_ASK: Final = (2, 4)
"""The quantities given and wanted."""
HAGGLER_HIGHEST_GIVE: Final = 4
HAGGLER_LOWEST_WANT: Final = 2


def barterer(view: View) -> Order:
    """Play as `hauler`, but trade 3 apples for 3 bananas."""
    return _trade_at_price(view, apples=3, bananas=3)


def contrarian(view: View) -> Order:
    """Play as `hauler`, but trade 2 apples for 3 bananas."""
    return _trade_at_price(view, apples=2, bananas=3)


def haggler(view: View) -> Order:
    """Play as `hauler`, but ask high, and meet the best bid halfway after a round with no trade."""
    you, bid = view["you"], find_best_bid(view)
    give_count, want_count = _read_ask(view["notes"])
    if bid is not None and you["offer"] is not None:
        # The two sides round up in alternate rounds, or two hagglers would step past each other.
        rounds_up = (view["turn"] % 2 == 0) == (you["farm_type"] == "apple")
        give_count = min(_split_difference(give_count, bid["want"]["n"], rounds_up), HAGGLER_HIGHEST_GIVE)
        want_count = max(_split_difference(want_count, bid["give"]["n"], rounds_up), HAGGLER_LOWEST_WANT)
    order = hauler(view)
    order["offer"] = _build_offer(you, give_count, want_count)
    order["notes"] = f"{give_count} {want_count}"
    return order


def _read_ask(notes: str) -> tuple[int, int]:
    counts = [int(word) for word in notes.split() if word.isdecimal()]
    return (counts[0], counts[1]) if len(counts) == 2 else HAGGLER_OPENING_ASK


def _split_difference(count: int, target: int, rounds_up: bool) -> int:
    step = (abs(target - count) + int(rounds_up)) // 2
    return count + step if target > count else count - step


def _trade_at_price(view: View, apples: int, bananas: int) -> Order:
    you, order = view["you"], hauler(view)
    grows_apples = you["farm_type"] == "apple"
    order["offer"] = (
        _build_offer(you, apples, bananas) if grows_apples else _build_offer(you, bananas, apples)
    )
    return order


def _build_offer(you: You, give_count: int, want_count: int) -> Offer:
    return {
        "give": {"fruit": you["farm_type"], "n": give_count},
        "want": {"fruit": you["craves"], "n": want_count},
    }
