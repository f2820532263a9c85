"""One seat of a game as a Gymnasium environment, with bots in the others."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import gymnasium
from gymnasium.spaces import Discrete

from cogmatch.clients.rl.co_players import CoPlayer, CoPlayers
from cogmatch.clients.rl.encoding import Mask, Observation
from cogmatch.clients.rl.episodes import RENDER_MODES, Episodes
from cogmatch.clients.rl.task import Task, create_feature_space
from cogmatch.engine import GAMES
from cogmatch.engine.game import Game
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.text.names import find_game


class OneSeatEnv(gymnasium.Env[Observation, Any]):
    """One step is one turn, and the reward is what the seat scored in it.

    `others` is the bot in the other seats, or several, which are assigned in rotation. Without a
    `slot`, each episode draws one.
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": 2}  # noqa: RUF012

    def __init__(
        self,
        game: str,
        *,
        others: CoPlayer | Iterable[CoPlayer] | None = None,
        slot: int | None = None,
        variant: str | None = None,
        config: Mapping[str, Any] | None = None,
        render_mode: str | None = None,
    ) -> None:
        self._task = task = Task(game, variant, config)
        self._episodes = Episodes(task, render_mode)
        if slot is not None and slot not in range(task.seats):
            raise InvalidInputError(f"slot: should be from 0 to {task.seats - 1}, not {slot!r}")
        self._co_players = CoPlayers(task, others)
        self._fixed_slot = slot
        self.slot = 0
        self.render_mode = render_mode
        self.action_names = task.game.actions.names
        self.observation_space = create_feature_space(task.feature_count)
        self.action_space = Discrete(len(self.action_names))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self._episodes.start_episode(seed, self.np_random)
        fixed = self._fixed_slot
        self.slot = int(self.np_random.integers(self._task.seats) if fixed is None else fixed)
        self._co_players.start_match(self.slot)
        return self._encode_observation()

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        episodes = self._episodes
        episodes.require_running()
        own_order = self._task.decode_action(episodes.state, self.slot, action)
        orders = self._co_players.choose_orders(episodes.state)
        orders.insert(self.slot, own_order)
        reward = episodes.play_turn(orders, self._co_players.frames)[self.slot]
        observation, info = self._encode_observation()
        if episodes.ending:
            info["results"], info["slot"] = episodes.build_results(), self.slot
            self._co_players.finish_match(info["results"])
        return observation, reward, episodes.ending is not None, False, info

    def action_masks(self) -> Mask:
        """The current mask, by the name that sb3-contrib's MaskablePPO calls."""
        return self._task.build_masks(self._episodes.state, [self.slot]).ravel()

    def render(self) -> Any:
        return self._episodes.render()

    def _encode_observation(self) -> tuple[Observation, dict[str, Any]]:
        observation = self._task.encode_observations(self._episodes.state, [self.slot])[0]
        return observation, {"action_mask": self.action_masks()}


def single_env(game: str, **options: Any) -> OneSeatEnv:
    """A `OneSeatEnv` with its Gymnasium spec, and no wrappers."""
    env, spec = OneSeatEnv(game, **options), gymnasium.spec(_get_env_id(find_game(game)))
    env.spec = replace(spec, kwargs=spec.kwargs | options, order_enforce=False, disable_env_checker=True)
    return env


def _get_env_id(game: Game) -> str:
    return f"cogmatch/{game.name.title().replace('-', '')}-v0"


for _game in GAMES.values():
    gymnasium.register(_get_env_id(_game), f"{__name__}:OneSeatEnv", kwargs={"game": _game.name})
