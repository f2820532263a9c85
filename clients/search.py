"""The forward model: a state that a bot can clone and step, built only from what its seat sees."""

from collections.abc import Sequence
from random import Random
from typing import Any

from cogmatch.clients.sdk.bot import Turn
from cogmatch.engine import GAMES
from cogmatch.engine.game import Baseline, State


def imagine(view: Any, turn: Turn, random: Random | None = None, prior: State | None = None) -> State:
    """A state in which this seat has exactly `view`. Hidden parts are sampled from `random`.

    `prior` is an earlier result that has since been played up to this turn. Hidden parts are copied from
    it where they are consistent with `view`, which carries a belief across turns. It is not modified.
    """
    if prior is not None and prior.turns_played != turn.number - 1:
        raise ValueError(f"the prior has played {prior.turns_played} turns, but this is turn {turn.number}")
    game = GAMES[turn.setup["game"]]
    return game.imagine(game.rules(**turn.setup["rules"]), view, turn.raw_frames, random or Random(), prior)


def step(state: State, policies: Sequence[Baseline]) -> None:
    """Play one turn, using each slot's policy, a function from its view to a valid order."""
    state.play_turn([policy(state.view(slot)) for slot, policy in enumerate(policies)])


def roll_out(state: State, policies: Sequence[Baseline]) -> list[int]:
    """The final scores of a clone that is played to its end."""
    state = state.clone()
    while not state.ending():
        step(state, policies)
    return state.scores()
