"""The parts of a vector environment: consecutive games, in the caller's process or in a worker."""

import contextlib
import os
import subprocess
import sys
import traceback
import weakref
from multiprocessing.connection import Connection, Pipe
from typing import Any, NamedTuple

import numpy as np

from cogmatch.clients.rl.encoding import Observation
from cogmatch.clients.rl.task import Task
from cogmatch.engine.batch import Batch, BatchOutput
from cogmatch.engine.game import State


class ShardOutput(NamedTuple):
    observations: bytes
    masks: bytes
    rewards: bytes
    results: dict[int, dict[str, Any]]
    """By index in the whole environment, for each game that has ended."""


class Shard:
    """The games at `indexes`. Each method takes the arguments of only those games."""

    def __init__(self, task: Task, indexes: range) -> None:
        self._task, self._indexes = task, indexes
        self._batch = Batch(task.encoding, self._start_game, task.seats)
        self._generators: dict[int, np.random.Generator] = {}
        self._given_seeds: dict[int, int | None] = {}
        self._seeds = [0] * len(indexes)

    def reset_games(self, seeds: list[int | None], reset_mask: list[bool]) -> ShardOutput:
        self._given_seeds = {index: seed for index, seed in enumerate(seeds) if reset_mask[index]}
        return self._convert_output(self._batch.reset_games(reset_mask))

    def step_games(self, actions: list[list[int]]) -> ShardOutput:
        return self._convert_output(self._batch.step_games(actions))

    def encode_global_states(self) -> Observation:
        return self._task.encode_global_states(self._batch.states)

    def _start_game(self, index: int) -> State:
        """Each game has its own generator, so its seeds do not depend on the other games or the shards."""
        task, seed = self._task, self._given_seeds.pop(index, None)
        if seed is not None or index not in self._generators:
            self._generators[index] = np.random.default_rng(seed)
        self._seeds[index] = task.choose_seed(seed, self._generators[index])
        return task.game.start(task.rules, self._seeds[index])

    def _convert_output(self, output: BatchOutput) -> ShardOutput:
        states = self._batch.states
        results = {
            self._indexes[index]: self._task.build_results(states[index], self._seeds[index], ending)
            for index, ending in output.endings.items()
        }
        return ShardOutput(
            output.observations.to_bytes(), output.masks.getvalue(), output.rewards.getvalue(), results
        )


class WorkerError(RuntimeError):
    """A worker process has died, or its game has raised an exception."""


class Worker:
    """A `Shard` in another process.

    Unlike a `multiprocessing` process, it does not import the caller's script, which therefore needs no
    `__main__` guard. It has its own process group, so only the caller receives Ctrl-C.
    """

    def __init__(self, task: Task, indexes: range) -> None:
        self._connection, worker_end = Pipe()
        with worker_end:
            script = f"from {__name__} import serve_shard; serve_shard({worker_end.fileno()})"
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", script],
                stdin=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                pass_fds=[worker_end.fileno()],
                process_group=0,
            )
        self.close = weakref.finalize(self, _stop_process, self._process, self._connection)
        self.send_request((task, indexes))

    def send_request(self, request: tuple[Any, ...]) -> None:
        with contextlib.suppress(ConnectionError):  # `receive_reply` reports a dead worker.
            self._connection.send(request)

    def receive_reply(self) -> Any:
        try:
            reply = self._connection.recv()
        except EOFError, OSError:
            self.close()
            raise WorkerError(
                f"worker process {self._process.pid} exited with status {self._process.returncode}"
            ) from None
        if isinstance(reply, WorkerError):
            raise reply
        return reply


def serve_shard(descriptor: int) -> None:
    """Call a shard's methods on request, until the caller closes the connection or dies."""
    with Connection(descriptor) as connection, contextlib.suppress(EOFError, OSError):
        shard = Shard(*connection.recv())
        while True:
            method, *arguments = connection.recv()
            try:
                reply = method(shard, *arguments)
            except Exception:
                reply = WorkerError(f"a game failed in a worker process:\n{traceback.format_exc()}")
            connection.send(reply)


def _stop_process(process: subprocess.Popen[bytes], connection: Connection) -> None:
    process.kill()
    process.wait()
    connection.close()
