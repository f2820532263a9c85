"""The protocol models of Factory Commons."""

from cogmatch.engine.factory_commons import shapes
from cogmatch.protocol.games.factory_commons import frames, orders, reference, rules_text
from cogmatch.protocol.games.models import GameModels

MODELS = GameModels(
    order=shapes.Order,
    view=shapes.View,
    board=shapes.Board,
    results=shapes.Results,
    normalize_order=orders.normalize_order,
    finalize_order=orders.finalize_order,
    decode_frame=frames.decode_frame,
    order_timeout_seconds=35,
    reference_timeout=lambda llm_timeout, min_turn: llm_timeout,
    reference_llm_timeout_seconds=20,
    reference_min_turn_seconds=12,
    reference=reference.DIALECT,
    describe_rules=rules_text.describe_rules,
)
