"""Builds seat views. A view contains only the fields listed here, and shares no object with the state."""

from mypy_extensions import i64

from cogmatch.engine.factory_commons import shapes
from cogmatch.engine.factory_commons.bananas import count_ticks_left
from cogmatch.engine.factory_commons.board import (
    BAY,
    CHUTE,
    COLS,
    CONSOLE,
    MACHINE_CORNERS,
    NO_CELL,
    RING,
    ROWS,
    get_distance,
    to_col_row,
)
from cogmatch.engine.factory_commons.cog import ALIASES, JOBS, Cog
from cogmatch.engine.factory_commons.cubes import COLOURS, CUBE_CHOICES, NO_CUBE, Cubes
from cogmatch.engine.factory_commons.floor import Floor
from cogmatch.engine.factory_commons.machine import MODES, PRESS_YIELDS, STRIP_YIELDS, Machine
from cogmatch.engine.factory_commons.rules import Rules


def build_seat_view(floor: Floor, history: list[shapes.HistoryRow], slot: int) -> shapes.View:
    own_cog = floor.cogs[slot]
    can_strip = floor.machine.can_ever_strip()
    return {
        "slot": slot,
        "turn": len(history) + 1,
        "tick": floor.tick,
        "machine": _build_machine(floor.machine),
        "cogs": [_build_cog(cog) for cog in floor.cogs],
        "cubes": {
            "pink": _build_cubes(floor.pink, own_cog.cell),
            "blue": _build_cubes(floor.blue, own_cog.cell),
        },
        "bananas": _build_bananas(floor),
        "history": [copy_history_row(row) for row in history],
        "legal_jobs": [job for job in JOBS if can_strip or job != "strip"],
        "notes": own_cog.notes,
    }


def build_history_row(floor: Floor, shift: int) -> shapes.HistoryRow:
    machine = floor.machine
    return {
        "shift": shift,
        "integrity": machine.integrity,
        "cap": machine.cap,
        "presses": machine.presses,
        "strips": machine.strips,
        "repairs": machine.repairs,
        "made": machine.bananas_made,
        "rotted": floor.bananas.rotted,
        "eaten": [cog.eaten for cog in floor.cogs],
        "banked": [cog.banked for cog in floor.cogs],
    }


def build_board(rules: Rules) -> shapes.Board:
    floor = Floor.create_initial(rules)
    return {
        "cols": COLS,
        "rows": ROWS,
        "machine": list(MACHINE_CORNERS),
        "console": [to_col_row(cell) for cell in CONSOLE.cells],
        "chute": [to_col_row(cell) for cell in CHUTE.cells],
        "ring": [to_col_row(cell) for cell in RING],
        "bay": [to_col_row(cell) for cell in BAY.cells],
        "hoppers": {"pink": to_col_row(floor.pink.hopper), "blue": to_col_row(floor.blue.hopper)},
        "belts": {"pink": _build_belt(floor.pink), "blue": _build_belt(floor.blue)},
    }


def _build_belt(cubes: Cubes) -> shapes.Belt:
    return {"row": cubes.mouth // COLS, "mouth": to_col_row(cubes.mouth), "tail": to_col_row(cubes.tail)}


def _build_machine(machine: Machine) -> shapes.Machine:
    band = machine.get_band()
    return {
        "integrity": machine.integrity,
        "cap": machine.cap,
        "band": band,
        "mode": MODES[machine.mode],
        "cooldown": machine.cooldown,
        "stock": {"pink": machine.pink, "blue": machine.blue},
        "press_yield": PRESS_YIELDS[band],
        "strip_yield": STRIP_YIELDS[band],
        "press_legal": machine.can_ever_press() and machine.integrity >= machine.rules.press_floor,
        "strip_legal": machine.can_ever_strip() and machine.integrity >= machine.rules.strip_floor,
        "press_floor": machine.rules.press_floor,
        "presses": machine.presses,
        "strips": machine.strips,
        "repairs": machine.repairs,
        "bananas_made": machine.bananas_made,
    }


def _build_cog(cog: Cog) -> shapes.Cog:
    return {
        "alias": ALIASES[cog.slot],
        "cell": to_col_row(cog.cell),
        "carrying": None if cog.hand == NO_CUBE else COLOURS[cog.hand],
        "eaten": cog.eaten,
        "banked": cog.banked,
        "score": cog.get_score(),
        "presses": cog.presses,
        "strips": cog.strips,
        "repairs": cog.repairs,
        "misfeeds": cog.misfeeds,
        "last_order": {"job": JOBS[cog.job], "cube": CUBE_CHOICES[cog.cube]},
        "say": cog.say,
    }


def _build_cubes(cubes: Cubes, viewer_cell: i64) -> shapes.LooseCubes:
    # Unlike `Cubes.find_nearest`, ties go to the cube that was inserted first.
    nearest: i64 = NO_CELL
    min_distance: i64 = 0
    on_belt = 0
    for cell in cubes.cells:
        distance = get_distance(viewer_cell, cell)
        if nearest == NO_CELL or distance < min_distance:
            nearest, min_distance = cell, distance
        if cubes.is_on_belt(cell):
            on_belt += 1
    return {
        "loose": len(cubes.cells),
        "on_belt": on_belt,
        "nearest": None if nearest == NO_CELL else to_col_row(nearest),
    }


def _build_bananas(floor: Floor) -> shapes.Bananas:
    bananas = floor.bananas
    return {
        "on_chute": bananas.on_chute,
        "cells": [
            {"cell": to_col_row(cell), "n": len(pile), "oldest_ttl": count_ticks_left(pile[0], floor.tick)}
            for cell, pile in zip(CHUTE.cells, bananas.piles)
            if pile
        ],
        "overflow": bananas.on_ring,
        "rotted": bananas.rotted,
        "spoiled": bananas.spoiled,
    }


def copy_history_row(row: shapes.HistoryRow) -> shapes.HistoryRow:
    clone = row.copy()
    clone["eaten"] = row["eaten"].copy()
    clone["banked"] = row["banked"].copy()
    return clone
