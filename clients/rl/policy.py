"""A trained policy as an ordinary bot."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cogmatch.clients.rl.encoding import Mask, Observation, read_action
from cogmatch.clients.sdk.bot import Turn
from cogmatch.engine import GAMES


def as_bot(policy: Callable[[Observation, Mask], Any]) -> Callable[[Any, Turn], Any]:
    """`policy` is given the observation and mask that the environments would give, and returns an action."""

    def bot(view: Any, turn: Turn) -> Any:
        game = GAMES[turn.setup["game"]]
        rules = game.rules(**turn.setup["rules"])
        observation = np.array(game.encode_view(rules, view), np.float32)
        mask = np.frombuffer(bytearray(game.actions.build_mask(rules, view)), np.int8)
        return game.actions.decode_action(view, read_action(game, view["slot"], policy(observation, mask)))

    return bot
