"""The RL environments and the forward model."""

import itertools
import random
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from benchmarks.engine import measure_simulate_ms
from benchmarks.measure import Row, Run, measure_cpu_ms
from benchmarks.workload import TURNS, generate_order, generate_turns
from cogmatch.clients import Turn
from cogmatch.clients.rl import make_vector_env, parallel_env, single_env
from cogmatch.clients.search import imagine, step
from cogmatch.engine import GAMES
from cogmatch.engine.game import Game, State
from cogmatch.protocol.match.config import read_config


def benchmark_learning(run: Run) -> Iterator[Row]:
    for game in GAMES.values():
        yield from _measure_environments(run, game.name)
        yield from _measure_vector_environment(run, game.name)
        yield from _measure_forward_model(run, game)


def _measure_environments(run: Run, name: str) -> Iterator[Row]:
    parallel, single = parallel_env(name), single_env(name)
    actions = _sample_actions(name)

    def play_parallel_episode() -> None:
        parallel.reset()
        while parallel.agents:
            parallel.step(dict(zip(parallel.agents, random.choices(actions, k=len(parallel.agents)))))

    def play_single_episode() -> None:
        single.reset()
        terminated = False
        while not terminated:
            _, _, terminated, _, _ = single.step(random.choice(actions))

    games = run.get_size(1500, 10)
    simulate_ms = measure_simulate_ms(run, name, games)
    yield Row(
        f"PettingZoo: a game of {name}",
        measure_cpu_ms(play_parallel_episode, games),
        "ms",
        simulate_ms,
        "simulate",
    )
    yield Row(
        f"Gymnasium: a game of {name}",
        measure_cpu_ms(play_single_episode, games),
        "ms",
        simulate_ms,
        "simulate",
    )


def _measure_vector_environment(run: Run, name: str) -> Iterator[Row]:
    simulate_ms = measure_simulate_ms(run, name, run.get_size(1500, 10))
    for num_envs in run.get_sizes(256, 2):
        games = run.get_size(5120, 2)
        cpu_ms, wall_ms = _measure_vector_game_ms(name, num_envs, 1, games)
        yield Row(f"Vector of {num_envs}: a game of {name}", cpu_ms, "ms", simulate_ms, "simulate")
        _, two_workers_ms = _measure_vector_game_ms(name, num_envs, 2, games)
        yield Row("  games a second with two workers", 1000 / two_workers_ms, "", 1000 / wall_ms, "one")


def _measure_vector_game_ms(name: str, num_envs: int, num_workers: int, games: int) -> tuple[float, float]:
    """Return this process's CPU time and the wall time, per finished game."""
    envs = make_vector_env(name, num_envs, num_workers=num_workers)
    # A count that is prime to the episode length, so that the episodes differ.
    shape = (101, *envs.action_space.shape)
    actions = itertools.cycle(np.random.default_rng().choice(_sample_actions(name), shape))

    def play_games(count: int) -> int:
        finished = 0
        while finished < count:
            finished += int(envs.step(next(actions))[2].sum())
        return finished

    envs.reset()
    play_games(num_envs)
    cpu_start, wall_start = time.process_time(), time.perf_counter()
    scale = 1000 / play_games(games)
    times = (time.process_time() - cpu_start) * scale, (time.perf_counter() - wall_start) * scale
    envs.close()
    return times


def _sample_actions(name: str) -> list[int]:
    """Return the actions nearest to a sample of `simulate`'s orders, so that the games are alike."""
    game = GAMES[name]
    view = read_config(game).create_state().view(0)
    decoded = [game.actions.decode_action(view, index) for index in range(len(game.actions.names))]

    def find_nearest_action(order: dict[str, Any]) -> int:
        similarities = [
            (each["job"] == order["job"], sum(order[key] == each[key] for key in each.keys() - {"offer"}))
            for each in decoded
        ]
        return similarities.index(max(similarities))

    return [find_nearest_action(generate_order(name)) for _ in range(1000)]


class _Position(NamedTuple):
    state: State
    view: Any
    turn: Turn
    orders: list[Any]


def _build_midgame_position(game: Game) -> _Position:
    config = read_config(game)
    state, frames = config.create_state(), []
    *earlier_turns, next_orders = generate_turns(game.name, TURNS[game.name] // 2 + 1)
    for orders in earlier_turns:
        state.play_turn(orders, frames := [])
    turn = Turn(state.turns_played + 1, config.setup, raw_frames=state.seat_frames(0, frames))
    return _Position(state, state.view(0), turn, next_orders)


def _measure_forward_model(run: Run, game: Game) -> Iterator[Row]:
    positions = [_build_midgame_position(game) for _ in range(run.get_size(200, 2))]
    co_players, rng = [game.baselines[game.fallback]] * len(game.aliases), random.Random(0)

    def measure_mean_us(work: Callable[[_Position], object]) -> float:
        def visit_positions() -> None:
            for position in positions:
                work(position)

        return measure_cpu_ms(visit_positions, run.get_size(10, 1)) * 1000 / len(positions)

    clone_us = measure_mean_us(lambda position: position.state.clone())
    turn_us = measure_mean_us(lambda position: position.state.clone().play_turn(position.orders)) - clone_us
    costs = {
        "clone": clone_us,
        "step": measure_mean_us(lambda position: step(position.state.clone(), co_players)) - clone_us,
        "imagine": measure_mean_us(lambda position: imagine(position.view, position.turn, rng)),
        "imagine from a prior": measure_mean_us(
            lambda position: imagine(position.view, position.turn, rng, position.state)
        ),
    }
    for label, cost in costs.items():
        yield Row(f"Forward model of {game.name}: {label}", cost, "µs", turn_us, "a turn")
