"""The array types of the environments, and the validation of actions."""

import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cogmatch.engine.game import Game
from cogmatch.protocol.errors import InvalidInputError

Observation = NDArray[np.float32]
Mask = NDArray[np.int8]
FEATURE_DTYPE = np.dtype("<f4")
"""The format of a `FeatureWriter`."""


def read_action(game: Game, slot: int, action: Any) -> int:
    """Return `action` as an index of the game's actions, or raise InvalidInputError."""
    try:
        index = operator.index(action)
    except TypeError:
        index = -1
    if not 0 <= index < len(game.actions.names):
        expected = f"an integer from 0 to {len(game.actions.names) - 1}"
        raise InvalidInputError(f"slot {slot}: an action is {expected}, not {action!r:.40}")
    return index
