"""The protocol models of Fruit Market."""

from cogmatch.engine.fruit_market import shapes
from cogmatch.protocol.games.fruit_market import frames, orders, reference, rules_text
from cogmatch.protocol.games.models import GameModels

MODELS = GameModels(
    order=shapes.Order,
    view=shapes.View,
    board=shapes.Board,
    results=shapes.Results,
    normalize_order=orders.normalize_order,
    finalize_order=orders.finalize_order,
    decode_frame=frames.decode_frame,
    decode_frames=frames.decode_frames,
    order_timeout_seconds=44,
    # The reference sends the state, waits `min_turn` seconds, and only then starts its timeout.
    reference_timeout=lambda llm_timeout, min_turn: min_turn + 2 * llm_timeout + 2,
    reference_llm_timeout_seconds=20,
    reference_min_turn_seconds=18,
    reference=reference.DIALECT,
    describe_rules=rules_text.describe_rules,
)
