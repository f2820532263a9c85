"""Fruit Market: eight cogs grow one fruit, crave the other, and can only trade face to face."""

from cogmatch.engine.fruit_market import (
    baselines,
    board,
    deal,
    determinization,
    encoding,
    rules,
    scripted_bots,
    state,
    suites,
    text_renderer,
    world,
)
from cogmatch.engine.game import Actions, Game, StateEncoding

GAME = Game(
    name="fruit-market",
    title="Fruit Market",
    turn_name="round",
    aliases=world.ALIASES,
    has_public_state=False,
    rules=rules.Rules,
    seeds=deal.SEEDS,
    variants=rules.VARIANTS,
    get_variant_name=rules.get_variant_name,
    build_board=board.build_board,
    start=state.start_game,
    imagine=determinization.imagine,
    actions=Actions(
        encoding.ACTION_NAMES,
        encoding.decode_action,
        encoding.build_action_mask,
        encoding.list_candidate_actions,
    ),
    encode_view=encoding.encode_view,
    state_encoding=StateEncoding(
        encoding.write_observation,
        encoding.build_seat_mask,
        encoding.decode_seat_action,
        encoding.write_hidden_state,
    ),
    render_text=text_renderer.render_text,
    baselines={"hauler": baselines.hauler, "homesteader": baselines.homesteader, "mirror": baselines.mirror},
    fallback="hauler",
    idle_order={"job": "rest", "eat": "none", "offer": None},
    populations={
        "cooperators": ("hauler",),
        "defectors": ("homesteader",),
        "free-riders": ("mirror",),
    },
    scripted_bots={
        "barterer": scripted_bots.barterer,
        "contrarian": scripted_bots.contrarian,
        "haggler": scripted_bots.haggler,
    },
    suites=suites.SUITES,
)
