"""`analyze` and rule sweeps among baselines, where the commands' own cost shows most."""

from collections.abc import Iterator

from benchmarks.engine import measure_simulate_ms
from benchmarks.measure import COGMATCH, Cost, Row, Run, measure_command
from cogmatch.engine import GAMES

USUAL_GAMES = 120
USUAL_SWEEP_POINTS = 6
SWEEP_GAMES = 48
SWEPT_RULES = {"factory-commons": "press_cooldown", "fruit-market": "crave_nutrition"}


def benchmark_analyze(run: Run) -> Iterator[Row]:
    for game in run.games:
        simulated = measure_simulate_ms(run, game, run.get_size(3000, 10), "bots")
        first, second = list(GAMES[game].baselines)[:2]
        start_up = _measure_cogmatch(run, "eval", game, first, "--against", first, "--games", 1)
        seat_count = len(GAMES[game].aliases)
        for games in run.get_sizes(USUAL_GAMES, seat_count):
            cost = _measure_cogmatch(
                run, "analyze", game, first, second, "--games", games, "--html", "r.html"
            )
            each = (cost.cpu_ms - start_up.cpu_ms) / (games * (seat_count + 1))
            yield Row(
                f"{game}: analyze, {games} games a mix: CPU a game", each, "ms", simulated, "simulate's"
            )
            yield Row("  the main process's memory", cost.peak_mib, "MiB")


def benchmark_sweeps(run: Run) -> Iterator[Row]:
    """A game's cost includes its rows in `--results`. The baseline's games count as games."""
    for game in run.games:
        simulated = measure_simulate_ms(run, game, run.get_size(3000, 10), "bots")
        baseline, *_, bot = GAMES[game].baselines
        command, games = ("eval", game, bot, "--against", baseline), run.get_size(SWEEP_GAMES, 3)
        start_up = _measure_cogmatch(run, *command, "--games", 1)
        game_count = games * (1 + 1 / len(GAMES[game].aliases))  # A deal's slots share the baseline's game.
        for point_count in run.get_sizes(USUAL_SWEEP_POINTS, 2):
            sweep = f"{SWEPT_RULES[game]}={','.join(map(str, range(1, point_count + 1)))}"
            cost = _measure_cogmatch(
                run, *command, "--games", games, "--set", sweep, "--results", "games.csv"
            )
            each = (cost.cpu_ms - start_up.cpu_ms) / (game_count * point_count)
            yield Row(
                f"{game}: a sweep of {point_count} values: CPU a game", each, "ms", simulated, "simulate's"
            )
            yield Row("  the main process's memory", cost.peak_mib, "MiB")


def _measure_cogmatch(run: Run, *arguments: object) -> Cost:
    return measure_command([*COGMATCH, *arguments], run.directory, cores=1)
