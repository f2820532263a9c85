"""Renders the full state as text."""

from cogmatch.engine.factory_commons.bananas import PILE_CELLS
from cogmatch.engine.factory_commons.board import BAY, CELLS, CHUTE, COLS, CONSOLE, is_walkable
from cogmatch.engine.factory_commons.cog import ALIASES, JOBS
from cogmatch.engine.factory_commons.state import FactoryState


def render_text(state: FactoryState) -> str:
    floor, machine = state.floor, state.floor.machine
    symbols = ["." if is_walkable(cell) else "#" for cell in range(CELLS)]
    layers = [(CONSOLE.cells, "C"), (BAY.cells, "R"), (CHUTE.cells, "_")]
    for cubes, letter in ((floor.pink, "p"), (floor.blue, "b")):
        belt = list(range(cubes.mouth, cubes.tail + 1))
        layers += [(belt, ">"), ([cubes.hopper], letter.upper()), (list(cubes.cells), letter)]
    layers.append(([cell for cell, pile in zip(PILE_CELLS, floor.bananas.piles) if pile], ")"))
    layers += [([cog.cell], str(cog.slot)) for cog in floor.cogs]
    for cells, symbol in layers:
        for cell in cells:
            symbols[cell] = symbol

    lines = [
        f"shift {state.turns_played} of {state.turns}: {machine.get_band()}, "
        f"integrity {machine.integrity} of {machine.cap}, {machine.pink} pink, {machine.blue} blue"
    ]
    lines += ["".join(symbols[start : start + COLS]) for start in range(0, CELLS, COLS)]
    lines += [
        f"{cog.slot} {ALIASES[cog.slot]}: score {cog.get_score()}, {JOBS[cog.job]}" for cog in floor.cogs
    ]
    return "\n".join(lines)
