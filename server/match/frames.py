"""Plays a turn, and serializes what each seat sees of it."""

from collections.abc import Sequence
from typing import Any

import orjson

from cogmatch.engine.game import Frame, Game, State


def record_turn(game: Game, state: State, orders: Sequence[Any]) -> list[bytes]:
    """Play `orders`, and return each slot's frames as JSON. A state may do both itself, which is faster."""
    if record := getattr(state, "record_turn", None):
        documents: list[bytes] = record(orders)
        return documents
    frames: list[Frame] = []
    state.play_turn(orders, frames)
    if game.has_public_state:
        return [orjson.dumps(frames)] * state.seats
    return [orjson.dumps(state.seat_frames(slot, frames)) for slot in range(state.seats)]
