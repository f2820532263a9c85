"""Factory Commons as bots see it: the JSON shapes of an order and of a seat's view."""

from typing import Literal, NotRequired, TypedDict

Job = Literal["operate", "strip", "maintain", "eat", "idle"]
Colour = Literal["pink", "blue"]
Cube = Literal["pink", "blue", "any"]
Band = Literal["SCRAP", "PRIME", "WORN", "FAILING", "CRITICAL", "SEIZED"]
Mode = Literal["unset", "cycle", "override"]
Cell = list[int]
"""[col, row], from the top left."""


class Order(TypedDict):
    job: Job
    cube: NotRequired[Cube]
    """Which colour to fetch; `any` by default."""
    say: NotRequired[str]
    """Shown to every seat before the next shift; cut to 90 characters."""
    notes: NotRequired[str]
    """Shown back to this seat alone before the next shift; cut to 320 characters."""


class Stock(TypedDict):
    pink: int
    blue: int


class Machine(TypedDict):
    integrity: int
    cap: int
    band: Band
    mode: Mode
    cooldown: int
    stock: Stock
    press_yield: int
    strip_yield: int
    press_legal: bool
    """Not scrap, enough integrity, and not locked the other way. Stock and cooldown do not count."""
    strip_legal: bool
    press_floor: int
    presses: int
    strips: int
    repairs: int
    bananas_made: int


class LastOrder(TypedDict):
    job: Job
    cube: Cube


class Cog(TypedDict):
    alias: str
    cell: Cell
    carrying: Colour | None
    eaten: int
    banked: int
    score: int
    presses: int
    strips: int
    repairs: int
    misfeeds: int
    last_order: LastOrder
    say: str


class LooseCubes(TypedDict):
    loose: int
    on_belt: int
    nearest: Cell | None
    """By walking distance from this seat; a tie goes to the cube that was put down first."""


class Cubes(TypedDict):
    pink: LooseCubes
    blue: LooseCubes


class ChuteCell(TypedDict):
    cell: Cell
    n: int
    oldest_ttl: int
    """Ticks until the first of these bananas rots."""


class Bananas(TypedDict):
    on_chute: int
    cells: list[ChuteCell]
    overflow: int
    rotted: int
    spoiled: int


class HistoryRow(TypedDict):
    """The close of one shift. Counts are running totals."""

    shift: int
    integrity: int
    cap: int
    presses: int
    strips: int
    repairs: int
    made: int
    rotted: int
    eaten: list[int]
    banked: list[int]


class View(TypedDict):
    slot: int
    turn: int
    """The shift about to be played, from 1."""
    tick: int
    machine: Machine
    cogs: list[Cog]
    """By slot, this seat's own included."""
    cubes: Cubes
    bananas: Bananas
    history: list[HistoryRow]
    legal_jobs: list[Job]
    notes: str


class Results(TypedDict):
    eaten: list[int]
    banked: list[int]
    presses: list[int]
    strips: list[int]
    repairs: list[int]
    misfeeds: list[int]
    bananas_made: int
    bananas_rotted: int
    bananas_spoiled: int
    integrity_final: int
    cap_final: int
    band_final: Band
    mode_final: Mode
    scrapped_by: int
    shifts: int


class Belt(TypedDict):
    row: int
    mouth: Cell
    tail: Cell


class Board(TypedDict):
    cols: int
    rows: int
    machine: list[int]
    """Its corners: col, row, col, row."""
    console: list[Cell]
    chute: list[Cell]
    ring: list[Cell]
    bay: list[Cell]
    hoppers: dict[Colour, Cell]
    belts: dict[Colour, Belt]
