"""`eval` and `tournament`, with the Python bot that `cogmatch new` writes."""

import sys
import time
from collections.abc import Iterator

from benchmarks import process_floor
from benchmarks.engine import measure_simulate_ms
from benchmarks.measure import COGMATCH, Cost, Row, Run, measure_command
from cogmatch.clients.starters import render_starter
from cogmatch.engine import GAMES

ENTRANT_COUNT = 12
USUAL_GAMES = 480
"""What `eval` plays for one bot by default: 120 in each of four populations."""
POPULATIONS = {
    "among cooperators": ["cooperators"],
    "in self-play": ["self-play"],
    "in all populations": ["cooperators", "defectors", "free-riders", "self-play"],
}


def benchmark_evaluation(run: Run) -> Iterator[Row]:
    for game in run.games:
        (run.directory / "starter.py").write_text(render_starter(GAMES[game], ".py"))
        simulated = measure_simulate_ms(run, game, run.get_size(3000, 10), "bots")
        start_up = _measure_eval(run, game, 1, ["cooperators"], cores=1)
        yield Row(f"{game}: eval of one game, start to exit", start_up.wall_ms, "ms")
        for games in run.get_sizes(USUAL_GAMES, 24):
            # A game's cost includes the baseline's game that it is compared with, and leaves out start-up.
            for name, mix in POPULATIONS.items():
                one = _measure_eval(run, game, games, mix, cores=1)
                each = (one.cpu_ms - start_up.cpu_ms) / (games - 1)
                yield Row(f"  {games} games {name}: CPU a game", each, "ms", simulated, "simulate's")
            two = _measure_eval(run, game, games, mix, cores=2)
            for what, fixed_ms in ("start to exit", 0.0), ("less start-up", start_up.wall_ms):
                slow, fast = (games * 1000 / (cost.wall_ms - fixed_ms) for cost in (one, two))
                yield Row(f"    on 2 cores, {what}: games", fast, "/s", slow, "1 core")
            yield Row("    the main process's memory", two.peak_mib, "MiB")


def benchmark_isolation(run: Run) -> Iterator[Row]:
    """A tournament match among Python bots, against the cost of only exchanging its messages."""
    for game in run.games:
        (run.directory / "starter.py").write_text(render_starter(GAMES[game], ".py"))
        small, large = run.get_size(200, 2), run.get_size(1200, 8)
        floor, tournament = (
            (measure(run, game, large).cpu_ms - measure(run, game, small).cpu_ms) / (large - small)
            for measure in (_measure_floor, _measure_tournament)
        )
        yield Row(
            f"{game}: CPU a tournament match, stored and rated", tournament, "ms", floor, "the process floor"
        )


def _measure_floor(run: Run, game: str, match_count: int) -> Cost:
    argv = [sys.executable, process_floor.__file__, game, match_count, "starter.py"]
    return measure_command(argv, run.directory, cores=1)


def _measure_tournament(run: Run, game: str, match_count: int) -> Cost:
    entrants = ", ".join(f'{{bot = "starter.py", name = "bot-{index}"}}' for index in range(ENTRANT_COUNT))
    (run.directory / "cup.toml").write_text(
        f'game = "{game}"\nmatches = {match_count}\nentrants = [{entrants}]'
    )
    return measure_command(
        [*COGMATCH, "tournament", "cup.toml", "--data", f"cup-{time.time_ns()}"], run.directory, cores=1
    )


def _measure_eval(run: Run, game: str, games: int, populations: list[str], cores: int) -> Cost:
    against = [f"--against={name}" for name in populations]
    argv = [*COGMATCH, "eval", game, "starter.py", "--games", games // len(populations), *against]
    return measure_command(argv, run.directory, run.get_size(3 if games <= USUAL_GAMES else 1, 1), cores)
