"""The state of an environment with one game at a time: a sequence of episodes of one task."""

from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded

from cogmatch.clients.rl.task import Task
from cogmatch.engine.game import Frame, State
from cogmatch.protocol.errors import make_choice_error

RENDER_MODES = ["ansi", "human"]
UNSUPPORTED_RENDER_MODE = "rgb_array"
"""Stable-Baselines3 requests this from every environment, so only `render()` rejects it."""


class Episodes:
    def __init__(self, task: Task, render_mode: str | None) -> None:
        if render_mode is not None and render_mode not in (*RENDER_MODES, UNSUPPORTED_RENDER_MODE):
            raise make_choice_error("render mode", render_mode, RENDER_MODES)
        self._task = task
        self._render_mode = render_mode
        self._seed: int | None = None
        self._turn_orders: list[list[Any]] = []
        self._state: State | None = None
        self.ending: str | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """The engine's states cannot be pickled, so a copy plays the episode again."""
        return Episodes, (self._task, self._render_mode), (self._seed, self._turn_orders)

    def __setstate__(self, episode: tuple[int | None, list[list[Any]]]) -> None:
        self._seed, self._turn_orders = episode
        if self._seed is not None:
            self._state = self._task.game.start(self._task.rules, self._seed)
            for orders in self._turn_orders:
                self._state.play_turn(orders)
            self.ending = self._state.ending()

    @property
    def state(self) -> State:
        if self._state is None:
            raise ResetNeeded("call reset() first")
        return self._state

    def start_episode(self, seed: int | None, random: np.random.Generator) -> None:
        task = self._task
        self._seed = task.choose_seed(seed, random)
        self._state, self._turn_orders, self.ending = task.game.start(task.rules, self._seed), [], None
        self._print_if_human()

    def require_running(self) -> None:
        if self.ending or self._state is None:
            raise ResetNeeded("no game is in progress: call reset()")

    def play_turn(self, orders: list[Any], frames: list[Frame] | None = None) -> list[float]:
        """Play one turn, and return what each slot scored in it."""
        state = self.state
        before = state.scores()
        state.play_turn(orders, frames)
        self._turn_orders.append(orders)
        self.ending = state.ending()
        self._print_if_human()
        return [float(after - previous) for after, previous in zip(state.scores(), before)]

    def build_results(self) -> dict[str, Any]:
        assert self._seed is not None and self.ending is not None
        return self._task.build_results(self.state, self._seed, self.ending)

    def render(self) -> str | None:
        if self._render_mode == UNSUPPORTED_RENDER_MODE:
            raise make_choice_error("render mode", UNSUPPORTED_RENDER_MODE, RENDER_MODES)
        self._print_if_human()
        return self._task.game.render_text(self.state) if self._render_mode == "ansi" else None

    def _print_if_human(self) -> None:
        if self._render_mode == "human":
            print(self._task.game.render_text(self.state), end="\n\n")
