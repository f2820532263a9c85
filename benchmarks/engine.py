"""The engine, through `simulate` and through Python."""

import random
import statistics
import zlib
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import orjson

from benchmarks.measure import COGMATCH, Row, Run, measure_command, measure_cpu_ms
from benchmarks.workload import LONGEST, SEATS, TURNS, generate_turns
from cogmatch.clients import Turn
from cogmatch.engine import GAMES
from cogmatch.engine.game import Game, State
from cogmatch.protocol.games import MODELS
from cogmatch.protocol.match.config import read_config
from cogmatch.server.match.frames import record_turn
from cogmatch.server.match.replay import make_replay

# The native reference engines are not run. This is their recorded time per game on this workload, as a
# multiple of `measure_calibration_ms`. It is accurate to about a third.
RELATIVE_REFERENCE_TIMES = {"factory-commons": 0.334, "fruit-market": 11.85}


def measure_calibration_ms() -> float:
    """Return the CPU time that zlib takes to compress a fixed megabyte."""
    nibbles = bytes(random.Random(0).choices(range(16), k=10**6))
    return statistics.median(measure_cpu_ms(partial(zlib.compress, nibbles, 6), 1) for _ in range(5))


@cache
def measure_simulate_ms(run: Run, game: str, games: int, kind: str = "orders") -> float:
    """Return the marginal CPU time of a game under `cogmatch simulate`, which excludes start-up."""

    def build_script() -> dict[str, Any]:
        if kind == "bots":
            return {"game": game, "bots": [GAMES[game].fallback] * SEATS[game]}
        longest = kind == "longest"
        orders = generate_turns(game, TURNS[game] * (2 if longest else 1))
        if kind == "distinct orders":  # `simulate` reads a repeated order from its cache.
            orders = [[order | {"say": str(random.random())} for order in turn] for turn in orders]
        return {"game": game, "config": LONGEST[game] if longest else {}, "orders": orders}

    def measure_total_ms(count: int) -> float:
        (run.directory / "games.jsonl").write_bytes(
            b"\n".join(orjson.dumps(build_script()) for _ in range(count))
        )
        return measure_command(
            [*COGMATCH, "simulate", "games.jsonl"], run.directory, run.get_size(3, 1)
        ).cpu_ms

    return (measure_total_ms(games + games // 10) - measure_total_ms(games // 10)) / games


def benchmark_simulate(run: Run) -> Iterator[Row]:
    for game in GAMES:
        reference_ms = RELATIVE_REFERENCE_TIMES[game] * measure_calibration_ms()
        for games in run.get_sizes(1500, 10):
            game_ms = measure_simulate_ms(run, game, games)
            yield Row(
                f"simulate {game}, {games} games",
                game_ms,
                "ms",
                note=f"{reference_ms / game_ms:.0f}x as fast as the reference",
            )
        usual_ms = measure_simulate_ms(run, game, games := run.get_size(1500, 10))
        for kind in "longest", "bots", "distinct orders":
            yield Row(
                f"simulate {game}, {kind}",
                measure_simulate_ms(run, game, games, kind),
                "ms",
                usual_ms,
                "a usual game",
            )


def play_as_served(game: Game, keys: dict[str, int], turns: list[list[Any]]) -> None:
    """Make every engine call of a served match, from its config to each seat's encoded turns."""
    config, read_order = read_config(game, keys), MODELS[game.name].read_order
    state = config.create_state()
    orjson.dumps([config.setup, config.opening])
    for orders in turns:
        record_turn(game, state, [read_order(order) for order in orders])
        for slot in range(state.seats):
            orjson.dumps(state.view(slot))


def build_replay(game: Game, turns: list[list[Any]]) -> None:
    played: Any = [[{"order": order} for order in orders] for orders in turns]
    make_replay(read_config(game), played, {"reason": "complete", "ending": "any"})


def measure_game_ms(play: Callable[[Any], object], game: str, turns: int, repeats: int) -> float:
    scripts = iter([generate_turns(game, turns) for _ in range(repeats + 1)])
    return measure_cpu_ms(lambda: play(next(scripts)), repeats)


def benchmark_python_api(run: Run) -> Iterator[Row]:
    repeats = run.get_size(500, 2)
    for name, game in GAMES.items():
        turns = TURNS[name]

        def play_script(script: list[list[Any]], game: Game = game) -> State:
            state = read_config(game).create_state()
            for orders in script:
                state.play_turn(orders)
            return state

        bare_ms = measure_game_ms(play_script, name, turns, repeats)
        yield Row(f"State: a game of {name}", bare_ms, "ms")
        usual_ms = measure_game_ms(partial(play_as_served, game, {}), name, turns, repeats)
        yield Row("  as served: orders read, views and frames encoded", usual_ms, "ms", bare_ms, "bare")
        longest = measure_game_ms(partial(play_as_served, game, LONGEST[name]), name, 2 * turns, repeats // 2)
        yield Row("  as served, at four times the ticks", longest, "ms", usual_ms, "a usual game")
        yield Row(
            "  its replay",
            measure_game_ms(partial(build_replay, game), name, turns, repeats),
            "ms",
            bare_ms,
            "bare",
        )
        midgame, turn_us = play_script(generate_turns(name, turns // 2)), bare_ms * 1000 / turns
        yield Row("  a clone", measure_cpu_ms(midgame.clone, repeats * 20) * 1000, "µs", turn_us, "a turn")
        yield Row(
            "  a view", measure_cpu_ms(partial(midgame.view, 0), repeats * 20) * 1000, "µs", turn_us, "a turn"
        )
        yield from measure_frames(game, midgame, turn_us, repeats)


def measure_frames(game: Game, state: State, turn_us: float, repeats: int) -> Iterator[Row]:
    """Measure the turn after `state`: recording every seat's frames, and decoding one seat's in the SDK."""
    (orders,), setup = generate_turns(game.name, 1), read_config(game).setup
    record_us = measure_cpu_ms(lambda: record_turn(game, state.clone(), orders), repeats) * 1000
    yield Row("  a turn with its frames as JSON", record_us, "µs", turn_us, "a turn")
    frames = orjson.loads(record_turn(game, state.clone(), orders)[0])
    decode_us = measure_cpu_ms(lambda: Turn(2, setup, raw_frames=frames).frames, repeats) * 1000
    yield Row("  a seat's frames decoded", decode_us, "µs", turn_us, "a turn")
