"""A Fruit Market bot. It grows one fruit, worth 1 a meal, and trades for the other, worth 5."""

from cogmatch.engine.fruit_market.shapes import Eat, Lot, Offer, Order, StallName, View

MARKET_STOCK = 3  # Own fruit to harvest before going to market.
LOW_HUNGER = 45  # At this hunger or below, eat anything. 100 is well fed.
STALLS: list[StallName] = ["north", "east", "south", "west"]


def bot(view: View) -> Order:
    """Called before each round. Jobs: harvest, market, trek and rest."""
    you = view["you"]
    grows_apples = you["farm_type"] == "apple"
    eat: Eat = "any" if you["hunger"] <= LOW_HUNGER else "crave"

    # Two cogs trade when they are in range and their offers mirror. This is the baselines' price.
    apples: Lot = {"fruit": "apple", "n": 3}
    bananas: Lot = {"fruit": "banana", "n": 2}
    offer: Offer = {"give": apples, "want": bananas} if grows_apples else {"give": bananas, "want": apples}

    if (you["apples"] if grows_apples else you["bananas"]) < MARKET_STOCK:
        return {"job": "harvest", "eat": eat, "offer": offer}

    # The baselines move to the next stall every two rounds.
    stall = STALLS[(view["turn"] - 1) // 2 % 4]
    return {"job": "market", "stall": stall, "eat": eat, "offer": offer}
