"""Renders the full state as text."""

from cogmatch.engine.fruit_market.board import FRUITS, build_board
from cogmatch.engine.fruit_market.state import FruitMarket
from cogmatch.engine.fruit_market.world import ALIASES


def render_text(state: FruitMarket) -> str:
    world = state.world
    rows = [list(row) for row in build_board(world.rules)["terrain"]]
    for bare in world.bare_trees:
        rows[bare.tree.y][bare.tree.x] = FRUITS[bare.tree.fruit][0]
    for cog in world.cogs:
        rows[cog.cell.y][cog.cell.x] = str(cog.slot)

    lines = [f"round {state.turns_played} of {state.turns}: {len(world.trades)} trades"]
    lines += ["".join(row) for row in rows]
    lines += [
        f"{cog.slot} {ALIASES[cog.slot]} ({FRUITS[cog.farm]}): score {cog.score}, {cog.apples} apples, "
        f"{cog.bananas} bananas, hunger {cog.hunger}, stamina {cog.stamina}"
        for cog in world.cogs
    ]
    return "\n".join(lines)
