"""Every seat of a game as a PettingZoo environment."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete, Space
from pettingzoo import ParallelEnv

from cogmatch.clients.rl.encoding import Observation
from cogmatch.clients.rl.episodes import RENDER_MODES, Episodes
from cogmatch.clients.rl.task import Task, create_feature_space
from cogmatch.protocol.errors import InvalidInputError

Infos = dict[str, dict[str, Any]]


class AllSeatsEnv(ParallelEnv[str, Observation, Any]):
    """One step is one turn, and a seat's reward is what it scored in that turn."""

    def __init__(
        self,
        game: str,
        *,
        variant: str | None = None,
        config: Mapping[str, Any] | None = None,
        render_mode: str | None = None,
    ) -> None:
        self._task = task = Task(game, variant, config)
        self._episodes = Episodes(task, render_mode)
        self._random: np.random.Generator | None = None  # Created lazily, so that unseeded copies differ.
        self.metadata = {"name": task.game.name, "render_modes": RENDER_MODES, "is_parallelizable": True}
        self.render_mode = render_mode
        self.action_names = task.game.actions.names
        self.possible_agents = [f"seat_{slot}" for slot in range(task.seats)]
        self.agents: list[str] = []
        self.observation_spaces = {
            agent: create_feature_space(task.feature_count) for agent in self.possible_agents
        }
        self.action_spaces = {agent: Discrete(len(self.action_names)) for agent in self.possible_agents}
        self.state_space = create_feature_space(task.state_size)

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Observation], Infos]:
        if seed is not None or self._random is None:
            self._random = np.random.default_rng(seed)
        self._episodes.start_episode(seed, self._random)
        self.agents = self.possible_agents.copy()
        return self._encode_observations()

    def step(
        self, actions: dict[str, Any]
    ) -> tuple[dict[str, Observation], dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        episodes, agents = self._episodes, self.possible_agents
        episodes.require_running()
        if not isinstance(actions, Mapping):
            raise InvalidInputError(f"actions are a dict by agent, not {actions!r:.40}")
        try:
            orders = [
                self._task.decode_action(episodes.state, slot, actions[agent])
                for slot, agent in enumerate(agents)
            ]
        except KeyError as missing:
            raise InvalidInputError(
                f"every seat acts in every turn, but there is no action for {missing}"
            ) from None
        rewards = dict(zip(agents, episodes.play_turn(orders)))
        observations, infos = self._encode_observations()
        is_terminated = episodes.ending is not None
        if is_terminated:
            self.agents = []
            results = episodes.build_results()
            for info in infos.values():
                info["results"] = results
        return (
            observations,
            rewards,
            dict.fromkeys(agents, is_terminated),
            dict.fromkeys(agents, False),
            infos,
        )

    def state(self) -> Observation:
        """Return the global state, for a centralised critic."""
        return self._task.encode_global_states([self._episodes.state]).ravel()

    def render(self) -> str | None:
        return self._episodes.render()

    def _encode_observations(self) -> tuple[dict[str, Observation], Infos]:
        agents, state, slots = self.possible_agents, self._episodes.state, range(self._task.seats)
        observations, masks = (
            self._task.encode_observations(state, slots),
            self._task.build_masks(state, slots),
        )
        return (
            {agent: observations[slot] for slot, agent in enumerate(agents)},
            {agent: {"action_mask": masks[slot]} for slot, agent in enumerate(agents)},
        )


parallel_env = AllSeatsEnv
