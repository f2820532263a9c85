"""The game's constants, baselines and encodings. Bots import this module, so it avoids pydantic."""

from random import Random

from cogmatch.engine.game import Actions, Game, Scenario, Suite
from common_pot.state import WAGES, PotState, Rules, imagine

GAME = Game(
    name="common-pot",
    title="Common Pot",
    turn_name="day",
    aliases=("North", "East", "South", "West"),
    has_public_state=False,
    rules=Rules,
    seeds=range(2**31),
    variants={"week": {}, "one-shot": {"days": 1}},
    get_variant_name=lambda rules: "one-shot" if rules.days == 1 else "week",
    build_board=lambda rules: {"cols": 12, "rows": 7},
    start=lambda rules, seed: PotState(rules, Random(seed)),
    imagine=imagine,
    actions=Actions(
        names=("keep", "give"),
        decode_action=lambda view, action: {"give": action * view["wage"]},
        build_mask=lambda rules, view: bytes([1, 1]),
        list_candidates=lambda rules, view: [0, 1],
    ),
    encode_view=lambda rules, view: [view["wage"] / WAGES[-1], (view["turn"] - 1) / rules.days],
    render_text=lambda state: f"pot {state.pot}, coins {state.coins}",
    baselines={"giver": lambda view: {"give": view["wage"]}, "miser": lambda view: {"give": 0}},
    fallback="giver",
    idle_order={"give": 0},
    populations={"cooperators": ("giver",), "defectors": ("miser",)},
    suites={
        1: Suite(
            reference_bots=("giver", "miser"),
            scenarios={
                "visitor-givers": Scenario(("giver",), 1, (60.5, 75.25)),
                "resident-miser": Scenario(("miser",), 3, (31.88, 46.62)),
            },
        )
    },
)
