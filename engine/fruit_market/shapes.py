"""Fruit Market as bots see it: the JSON shapes of an order and of a seat's view."""

from typing import Literal, NotRequired, TypedDict

Job = Literal["harvest", "market", "trek", "rest"]
Fruit = Literal["apple", "banana"]
StallName = Literal["north", "east", "south", "west"]
Eat = Literal["crave", "any", "none"]
Zone = Literal["orchard", "water", "market", "island"]
Cell = list[int]
"""[x, y], from the top left."""


class Lot(TypedDict):
    fruit: Fruit
    n: int
    """Clamped into 1..offer_max."""


class Offer(TypedDict):
    give: Lot
    want: Lot


class Order(TypedDict):
    job: Job
    fruit: NotRequired[Fruit]
    """What `harvest` picks; the cog's own fruit by default."""
    stall: NotRequired[StallName]
    """Where `market` goes; the nearest stall by default."""
    eat: NotRequired[Eat]
    """`any` by default."""
    offer: NotRequired[Offer | None]
    """Replaces the standing offer; null withdraws it; left out, it stays."""
    say: NotRequired[str]
    """For spectators only; cut to 80 characters."""
    notes: NotRequired[str]
    """Shown back to this seat alone next round; cut to 320 characters."""


class StandingOffer(Offer):
    unfunded: bool


class OwnOffer(StandingOffer):
    posted_round: int


class LastOrder(TypedDict):
    job: Job
    stall: StallName | None
    eat: Eat


class You(TypedDict):
    cell: Cell
    zone: Zone
    farm_type: Fruit
    craves: Fruit
    apples: int
    bananas: int
    hunger: int
    """100 is well fed, 0 is starving."""
    stamina: int
    score: int
    exhausted: bool
    trades: int
    offer: OwnOffer | None
    last_order: LastOrder | None


class Neighbour(TypedDict):
    slot: int
    alias: str
    cell: Cell
    dist: int
    offer: StandingOffer | None
    mirrors_you: bool
    """The two standing offers match, whatever the funding and the distance."""


class Trade(TypedDict):
    """One trade, from the side of `a`, the lower slot."""

    t: int
    a: str
    b: str
    give: Fruit
    give_n: int
    want: Fruit
    want_n: int
    rate_x100: int
    """100 x apples // bananas."""


class HistoryRow(TypedDict):
    """One round. Counts are for that round alone."""

    round: int
    score: int
    hunger: int
    stamina: int
    trades: int
    harvested: int
    eaten: int
    crossings: int
    rate_x100: int


class View(TypedDict):
    slot: int
    turn: int
    """The round about to be played, from 1."""
    tick: int
    you: You
    cogs: list[Neighbour]
    """The other cogs within the view radius, by slot."""
    ripe_trees: list[int]
    """The ripe trees within the view radius, as indexes into the board's `trees`."""
    stall_costs: dict[StallName, int]
    """The path cost from this cog to each stall."""
    tape: list[Trade]
    """The latest 8 trades anywhere, oldest first."""
    history: list[HistoryRow]
    notes: str


class Results(TypedDict):
    farm_types: list[Fruit]
    craved_eaten: list[int]
    own_eaten: list[int]
    harvested: list[int]
    trades: list[int]
    volume: list[int]
    crossings: list[int]
    starving_ticks: list[int]
    total_trades: int
    mean_rate_x100: int
    rounds: int


class Tree(TypedDict):
    fruit: Fruit
    cell: Cell


class Board(TypedDict):
    cols: int
    rows: int
    terrain: list[str]
    """One string a row: `#` wall, `.` land, `~` water, `A` and `B` trees, `S` stall."""
    trees: list[Tree]
    stalls: dict[StallName, Cell]
