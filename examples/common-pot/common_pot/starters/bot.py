"""A Common Pot bot. It gives its whole wage for as long as the pot pays at least that much back."""

from common_pot.shapes import Order, View


def bot(view: View) -> Order:
    is_repaid = view["turn"] == 1 or view["pot"] >= 4 * view["wage"]
    return {"give": view["wage"] if is_repaid else 0}
