"""`factory_commons.player.v2`, the dialect of the reference server's bots."""

from collections.abc import Mapping
from typing import Any, get_args

from cogmatch.engine.factory_commons import shapes
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.reference import Dialect, Message, StateContext, select_camel_fields

BASELINES = {
    **dict.fromkeys(["steward", "1", "true", "yes"], "steward"),
    **dict.fromkeys(["stripper", "exploiter"], "stripper"),
    **dict.fromkeys(["freerider", "free-rider", "camper"], "freerider"),
}
COG_FIELDS = "cell carrying eaten banked score presses strips repairs misfeeds last_order"
MACHINE_FIELDS = """integrity cap band mode cooldown stock press_yield strip_yield press_legal strip_legal
    presses strips repairs bananas_made press_floor"""
RULE_TOPICS = "press strip fix rust bands cap either_or scoring"
RULE_FIELDS = "carry_cap move_cooldown hopper_cap cell_banana_cap banana_lifetime dispense_period belt_period"


def _build_constants(setup: Mapping[str, Any], rules_text: Mapping[str, str]) -> Message:
    return {
        "floor": select_camel_fields(setup["board"], "cols rows machine console chute bay hoppers belts")
        | {"variant": setup["variant"]},
        "machine": select_camel_fields(setup["rules"], "either_or strip_floor cap_min"),
        "rules": select_camel_fields(rules_text, RULE_TOPICS)
        | select_camel_fields(setup["rules"], RULE_FIELDS)
        | {"jobs": get_args(shapes.Job)},
    }


def _build_state(context: StateContext[shapes.View]) -> Message:
    view, constants, bananas = context.view, context.constants, context.view["bananas"]
    own_cog = view["cogs"][view["slot"]]
    cogs = [select_camel_fields(cog, f"alias {COG_FIELDS} say") for cog in view["cogs"]]
    cogs[view["slot"]]["you"] = True
    # The dialect reports every order that a baseline did not choose as "llm".
    source = "llm" if context.last_source == "external" else context.last_source
    return {
        "shift": view["turn"],
        "tick": view["tick"],
        "floor": constants["floor"],
        "machine": select_camel_fields(view["machine"], MACHINE_FIELDS) | constants["machine"],
        "you": select_camel_fields(own_cog, COG_FIELDS)
        | {"lastOrder": {**own_cog["last_order"], "source": source}},
        "cubes": {"pink": _build_cubes(view["cubes"]["pink"]), "blue": _build_cubes(view["cubes"]["blue"])},
        "bananas": select_camel_fields(bananas, "on_chute overflow rotted spoiled")
        | {"cells": [select_camel_fields(cell, "cell n oldest_ttl") for cell in bananas["cells"]]},
        "cogs": cogs,
        "history": view["history"],
        "notes": view["notes"],
        "legalJobs": view["legal_jobs"],
        "rules": constants["rules"],
    }


def _build_cubes(cubes: shapes.LooseCubes) -> Message:
    return select_camel_fields(cubes, "loose on_belt") | {"nearestToYou": cubes["nearest"]}


def _build_observation(state: Message) -> Message:
    return {"type": "observation", "shift": state["shift"] - 1, "observation": state}


def _check_order(order: Message, view: shapes.View) -> None:
    if order["job"] not in view["legal_jobs"]:
        raise InvalidInputError(f"job: {order['job']!r} is not in legalJobs")


DIALECT = Dialect(
    protocol="factory_commons.player.v2",
    turn_key="shift",
    first_turn=0,
    answer_key="action",
    later_answer_wins=True,
    build_length_fields=lambda rules: select_camel_fields(rules, "shifts ticks_per_shift"),
    build_welcome_fields=lambda rules: select_camel_fields(rules, "num_agents"),
    build_state_fields=_build_state,
    resolve_baseline=BASELINES.get,
    build_observation=_build_observation,
    check_order=_check_order,
    build_constants=_build_constants,
)
