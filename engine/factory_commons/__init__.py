"""Factory Commons: three cogs share a machine that each could strip for private gain."""

from cogmatch.engine.factory_commons import determinization, encoding, text_renderer
from cogmatch.engine.factory_commons.baselines import freerider, steward, stripper
from cogmatch.engine.factory_commons.cog import ALIASES
from cogmatch.engine.factory_commons.rules import VARIANTS, Rules, get_variant_name
from cogmatch.engine.factory_commons.scripted_bots import enforcer, reciprocator
from cogmatch.engine.factory_commons.state import FactoryState
from cogmatch.engine.factory_commons.suites import SUITES
from cogmatch.engine.factory_commons.views import build_board
from cogmatch.engine.game import Actions, Game, StateEncoding

GAME = Game(
    name="factory-commons",
    title="Factory Commons",
    turn_name="shift",
    aliases=ALIASES,
    has_public_state=True,
    rules=Rules,
    seeds=range(2**31),
    variants=VARIANTS,
    get_variant_name=get_variant_name,
    build_board=build_board,
    start=lambda rules, seed: FactoryState.create_initial(rules),  # The game is deterministic.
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
    ),
    render_text=text_renderer.render_text,
    baselines={"steward": steward, "stripper": stripper, "freerider": freerider},
    fallback="steward",
    idle_order={"job": "idle"},
    populations={
        "cooperators": ("steward",),
        "defectors": ("stripper",),
        "free-riders": ("freerider",),
    },
    scripted_bots={"reciprocator": reciprocator, "enforcer": enforcer},
    suites=SUITES,
)
