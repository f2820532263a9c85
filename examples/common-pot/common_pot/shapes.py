"""The JSON types of orders, views, the board and the results."""

from typing import NotRequired, TypedDict


class Order(TypedDict):
    give: int
    """Coins for the pot; clamped to the seat's wage."""
    notes: NotRequired[str]


class View(TypedDict):
    slot: int
    turn: int
    pot: int
    """The previous day's pot, after doubling."""
    coins: int
    wage: int
    notes: str


class Board(TypedDict):
    """The size of the viewer's canvas, in cells."""

    cols: int
    rows: int


class Results(TypedDict):
    last_pot: int
