"""A Factory Commons bot. Three cogs share one machine; each scores the bananas that it eats or banks."""

from cogmatch.engine.factory_commons.shapes import Order, View


def bot(view: View) -> Order:
    """Called before each shift. Jobs: operate, maintain, eat, idle, and strip, which ruins the machine."""
    machine, slot = view["machine"], view["slot"]

    # Pressed bananas land on the chute, for whoever gets there first.
    if machine["band"] == "SCRAP" or view["bananas"]["on_chute"] >= 4:
        return {"job": "eat", "say": "lunch"}

    # A worn machine yields less, so take a turn at repairing it.
    if view["turn"] % 3 == slot and machine["integrity"] < min(70, machine["cap"]):
        return {"job": "maintain", "say": "I will fix it"}

    # A press takes one pink cube and one blue: fetch the scarcer.
    pink, blue = machine["stock"]["pink"], machine["stock"]["blue"]
    fetch_blue = slot == 1 if pink == blue else blue < pink
    return {"job": "operate", "cube": "blue" if fetch_blue else "pink"}
