"""`fruit-market.player.v1`, the dialect of the reference server's bots."""

from collections.abc import Mapping
from typing import Any

from cogmatch.engine.fruit_market import shapes
from cogmatch.engine.fruit_market.board import chebyshev_distance
from cogmatch.protocol.reference import Dialect, Message, StateContext, select_camel_fields

LEGEND = {
    ".": "land",
    "~": "water",
    "#": "wall",
    "A": "apple tree (ripe)",
    "a": "apple tree (bare)",
    "B": "banana tree (ripe)",
    "b": "banana tree (bare)",
    "S": "stall",
    "0-7": "a cog, by slot",
}
BARE_TREE_TABLE = str.maketrans("AB", "ab")


def _build_constants(setup: Mapping[str, Any], rules_text: Mapping[str, str]) -> Message:
    rules, board = setup["rules"], setup["board"]
    return {
        "board": select_camel_fields(board, "cols rows") | {"variant": setup["variant"]},
        "terrain": _pad_terrain(board["terrain"], rules["view_radius"]),
        "rules": select_camel_fields(rules_text, "scoring harvest trade water hunger eat geography"),
        "caps": {"inventory": rules["inv_cap"], "offerN": [1, rules["offer_max"]]}
        | select_camel_fields(rules, "trade_radius view_radius"),
    }


def _build_state(context: StateContext[shapes.View]) -> Message:
    view, constants, board, you = context.view, context.constants, context.setup["board"], context.view["you"]
    return {
        "round": view["turn"],
        "tick": view["tick"],
        "done": context.done,
        "board": constants["board"],
        "you": _build_own_cog(you, context.last_source),
        "view": _build_local_view(view, board, constants["terrain"], context.setup["rules"]["view_radius"]),
        "stalls": [
            {"name": name, "cell": board["stalls"][name], "dist": cost}
            for name, cost in view["stall_costs"].items()
        ],
        "tape": [_build_trade(trade) for trade in view["tape"]],
        "history": [_build_history_row(row) for row in view["history"]],
        "notes": view["notes"],
        "rules": {
            **constants["rules"],
            "yourFruit": you["farm_type"],
            "cravedFruit": you["craves"],
            "caps": constants["caps"],
        },
    }


def _build_trade(trade: shapes.Trade) -> Message:
    return {
        "t": trade["t"],
        "give": trade["give"],
        "giveN": trade["give_n"],
        "want": trade["want"],
        "wantN": trade["want_n"],
        "a": trade["a"],
        "b": trade["b"],
        "applesPerBanana": trade["rate_x100"],
    }


def _build_history_row(row: shapes.HistoryRow) -> Message:
    fields = dict(row)
    fields["marketRate"] = fields.pop("rate_x100")
    return fields


def _build_own_cog(you: shapes.You, source: str) -> Message:
    offer, last_order = you["offer"], you["last_order"]
    return {
        **select_camel_fields(
            you, "cell zone farm_type craves apples bananas hunger stamina score exhausted"
        ),
        "tradesThisEpisode": you["trades"],
        "offer": offer and select_camel_fields(offer, "give want unfunded posted_round"),
        "lastOrder": last_order and {**last_order, "stall": last_order["stall"] or "", "source": source},
    }


def _build_local_view(view: shapes.View, board: shapes.Board, terrain: list[str], radius: int) -> Message:
    x, y = view["you"]["cell"]
    ripe = [board["trees"][index] for index in view["ripe_trees"]]
    symbols = {tuple(tree["cell"]): tree["fruit"][0].upper() for tree in ripe}
    symbols |= {tuple(cog["cell"]): str(cog["slot"]) for cog in view["cogs"]}
    symbols[x, y] = str(view["slot"])
    side = 2 * radius + 1
    rows = [row[x : x + side] for row in terrain[y : y + side]]
    for (col, row), symbol in symbols.items():
        map_x, map_y = col - x + radius, row - y + radius
        rows[map_y] = rows[map_y][:map_x] + symbol + rows[map_y][map_x + 1 :]
    return {
        "radius": radius,
        "map": rows,
        "legend": LEGEND,
        "cogs": [select_camel_fields(cog, "alias slot cell dist mirrors_you offer") for cog in view["cogs"]],
        "ripeTrees": [
            {**tree, "dist": chebyshev_distance(tree["cell"][0] - x, tree["cell"][1] - y)} for tree in ripe
        ],
    }


def _pad_terrain(terrain: list[str], radius: int) -> list[str]:
    """Return `terrain` with every tree bare, padded with `radius` cells of wall on each side."""
    wall = "#" * radius
    wall_rows = ["#" * (len(terrain[0]) + 2 * radius)] * radius
    return [*wall_rows, *(wall + row.translate(BARE_TREE_TABLE) + wall for row in terrain), *wall_rows]


def _resolve_baseline(name: str) -> str | None:
    if name in ("homesteader", "autarky"):
        return "homesteader"
    return "hauler" if name else None


DIALECT = Dialect(
    protocol="fruit-market.player.v1",
    turn_key="round",
    first_turn=1,
    answer_key="order",
    later_answer_wins=False,
    build_length_fields=lambda rules: select_camel_fields(rules, "rounds ticks_per_round"),
    build_welcome_fields=lambda rules: {},
    build_state_fields=_build_state,
    resolve_baseline=_resolve_baseline,
    build_constants=_build_constants,
)
