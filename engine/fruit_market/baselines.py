"""The baseline policies. Each is a pure function of one seat's view."""

from cogmatch.engine.fruit_market.board import STALL_NAMES
from cogmatch.engine.fruit_market.shapes import Eat, Fruit, Lot, Offer, Order, View, You


def hauler(view: View) -> Order:
    """Harvest, go to the stall that all haulers use this round, and trade 3 apples for 2 bananas."""
    you = view["you"]
    own_fruit = you["farm_type"]
    eat: Eat = "any" if you["hunger"] <= 45 else "crave"
    offer: Offer = {"give": _build_hauler_lot(own_fruit), "want": _build_hauler_lot(you["craves"])}
    if _get_stock(you, own_fruit) < 3:
        return {"job": "harvest", "fruit": own_fruit, "eat": eat, "offer": offer, "say": "loading up"}
    stall = STALL_NAMES[(view["turn"] - 1) // 2 % 4]
    return {"job": "market", "stall": stall, "eat": eat, "offer": offer, "say": "off to market"}


def homesteader(view: View) -> Order:
    """Never trade: harvest the own fruit, then cross the rivers to harvest the craved one."""
    you = view["you"]
    own_fruit, craved_fruit = you["farm_type"], you["craves"]
    if you["stamina"] < 25:
        return {"job": "rest", "eat": "any", "offer": None, "say": "catching my breath"}
    eat: Eat = "crave" if _get_stock(you, craved_fruit) else "any"
    if _get_stock(you, own_fruit) < 4:
        return {"job": "harvest", "fruit": own_fruit, "eat": eat, "offer": None, "say": "filling the larder"}
    return {"job": "trek", "fruit": craved_fruit, "eat": eat, "offer": None, "say": "picking my own"}


def mirror(view: View) -> Order:
    """Play as `hauler`, but mirror the largest visible bid for the own fruit."""
    order = hauler(view)
    bid = find_best_bid(view)
    if bid is not None:
        order["offer"] = build_mirror_offer(bid)
    return order


def find_best_bid(view: View) -> Offer | None:
    """Return the visible offer that gives the most for the seat's own fruit; the first on a tie."""
    best: Offer | None = None
    for cog in view["cogs"]:
        bid = cog["offer"]
        if (
            bid is not None
            and bid["want"]["fruit"] == view["you"]["farm_type"]
            and (best is None or bid["give"]["n"] > best["give"]["n"])
        ):
            best = bid
    return best


def build_mirror_offer(offer: Offer) -> Offer:
    return {"give": offer["want"].copy(), "want": offer["give"].copy()}


def _build_hauler_lot(fruit: Fruit) -> Lot:
    return {"fruit": fruit, "n": 3 if fruit == "apple" else 2}


def _get_stock(you: You, fruit: Fruit) -> int:
    return you["apples"] if fruit == "apple" else you["bananas"]
