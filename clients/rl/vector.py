"""Every seat of many games as one Gymnasium vector environment."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from gymnasium.error import ClosedEnvironmentError, ResetNeeded
from gymnasium.spaces import MultiDiscrete
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from cogmatch.clients.rl.encoding import FEATURE_DTYPE, Observation, read_action
from cogmatch.clients.rl.shards import Shard, ShardOutput, Worker
from cogmatch.clients.rl.task import Task, create_feature_space
from cogmatch.protocol.errors import InvalidInputError, prefix_errors, quote_value

MAX_ENVS = 65_536
MAX_WORKERS = 256

Infos = dict[str, Any]


class ManyGamesEnv(VectorEnv[Observation, Any, NDArray[Any]]):
    """One step is one turn of every game. `num_workers` processes share them, of which this is the first."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": []}  # noqa: RUF012

    def __init__(
        self,
        game: str,
        num_envs: int = 1,
        *,
        num_workers: int = 1,
        variant: str | None = None,
        config: Mapping[str, Any] | None = None,
    ) -> None:
        self._shard: Shard | None = None
        self._workers: list[Worker] = []
        self._task = task = Task(game, variant, config)
        self.num_envs = _read_count("num_envs", num_envs, MAX_ENVS)
        shard_count = min(_read_count("num_workers", num_workers, MAX_WORKERS), self.num_envs)
        bounds = [self.num_envs * index // shard_count for index in range(shard_count + 1)]
        self._shard_indexes = [range(start, stop) for start, stop in pairwise(bounds)]
        self.action_names = task.game.actions.names
        self.single_observation_space = create_feature_space(task.seats, task.feature_count)
        self.single_action_space = MultiDiscrete([len(self.action_names)] * task.seats)
        self.single_state_space = create_feature_space(task.state_size)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.state_space = batch_space(self.single_state_space, self.num_envs)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, Infos]:
        """With an integer `seed`, game i gets `seed + i`. `options["reset_mask"]` selects the games."""
        seeds = self._read_seeds(seed)
        reset_mask = np.asarray((options or {}).get("reset_mask", [True] * self.num_envs))
        if reset_mask.shape != (self.num_envs,) or reset_mask.dtype != bool:
            raise InvalidInputError(f"reset_mask: should be {self.num_envs} booleans, one per game")
        if self._shard is None and not self.closed and reset_mask.all():
            first, *others = self._shard_indexes
            self._workers = [Worker(self._task, indexes) for indexes in others]
            self._shard = Shard(self._task, first)
        outputs = self._call_shards(Shard.reset_games, seeds, reset_mask.tolist())
        observations, _, _, _, infos = self._join_outputs(outputs)
        return observations, infos

    def step(self, actions: Any) -> tuple[Observation, NDArray[Any], NDArray[Any], NDArray[Any], Infos]:
        return self._join_outputs(self._call_shards(Shard.step_games, self._read_actions(actions)))

    def state(self) -> Observation:
        """Return each game's global state, for a centralised critic."""
        return np.concatenate(self._call_shards(Shard.encode_global_states))

    def close_extras(self) -> None:
        self._shard = None
        while self._workers:
            self._workers.pop().close()

    def _call_shards(self, method: Callable[..., Any], *arguments: list[Any]) -> list[Any]:
        """Call `method` on all shards in parallel. Each argument has an entry per game."""
        if self.closed:
            raise ClosedEnvironmentError("the environment is closed")
        if self._shard is None:
            raise ResetNeeded("no games are in progress: call reset()")
        own_arguments, *worker_arguments = [
            [argument[indexes.start : indexes.stop] for argument in arguments]
            for indexes in self._shard_indexes
        ]
        try:
            for worker, sliced in zip(self._workers, worker_arguments):
                worker.send_request((method, *sliced))
            return [method(self._shard, *own_arguments), *map(Worker.receive_reply, self._workers)]
        except BaseException:
            self.close_extras()  # The games are out of step, so `reset` must start new ones.
            raise

    def _join_outputs(
        self, outputs: list[ShardOutput]
    ) -> tuple[Observation, NDArray[Any], NDArray[Any], NDArray[Any], Infos]:
        observations, masks, rewards, shard_results = zip(*outputs)
        game_count, seat_count = self.num_envs, self._task.seats
        infos: Infos = {
            "action_mask": _join_buffers(masks, np.int8).reshape(game_count, seat_count, -1),
            "_action_mask": np.ones(game_count, bool),
        }
        terminations = np.zeros(game_count, bool)
        if results := {index: each for part in shard_results for index, each in part.items()}:
            terminations[list(results)] = True
            infos["results"] = np.array([results.get(index) for index in range(game_count)], object)
            infos["_results"] = terminations.copy()
        return (
            _join_buffers(observations, FEATURE_DTYPE).reshape(game_count, seat_count, -1),
            _join_buffers(rewards, "<f8").reshape(game_count, seat_count),
            terminations,
            np.zeros(game_count, bool),
            infos,
        )

    def _read_seeds(self, seed: Any) -> list[int | None]:
        if seed is None:
            return [None] * self.num_envs
        if isinstance(seed, int | np.integer):
            seed = range(int(seed), int(seed) + self.num_envs)
        seeds = list(seed) if isinstance(seed, Sequence | np.ndarray) else []
        if len(seeds) != self.num_envs or not all(
            each is None or (isinstance(each, int | np.integer) and each >= 0) for each in seeds
        ):
            raise InvalidInputError(f"seed: should be a non-negative integer, or {self.num_envs} of them")
        return seeds

    def _read_actions(self, actions: Any) -> list[list[int]]:
        shape = (self.num_envs, self._task.seats)
        try:
            array = np.asarray(actions)
        except ValueError:  # The rows differ in length.
            array = np.array(actions, object)
        if array.shape != shape or array.dtype.kind not in "iu":
            raise InvalidInputError(
                f"actions: should be integers of shape {shape}, which is (num_envs, seats), "
                f"not {array.dtype} of shape {array.shape}"
            )
        for index, slot in np.argwhere((array < 0) | (array >= len(self.action_names))):
            with prefix_errors(f"game {index}"):
                read_action(self._task.game, int(slot), int(array[index, slot]))
        rows: list[list[int]] = array.tolist()
        return rows


def _read_count(name: str, count: object, maximum: int) -> int:
    if not isinstance(count, int | np.integer) or not 1 <= count <= maximum:
        raise InvalidInputError(f"{name}: should be from 1 to {maximum:,}, not {quote_value(count)}")
    return int(count)


def _join_buffers(buffers: Sequence[bytes], dtype: Any) -> NDArray[Any]:
    """The array is writable, and no later step changes it."""
    return np.frombuffer(bytearray().join(buffers), dtype)


make_vector_env = ManyGamesEnv
