import argparse
import tempfile
from pathlib import Path

from benchmarks import (
    agent,
    arena,
    commands,
    competition,
    databases,
    engine,
    evaluation,
    learning,
    ratings,
    research,
    serving,
    stalls,
    uploads,
)
from benchmarks.measure import Run
from cogmatch.engine import COMPILED

BENCHMARKS = {
    benchmark.__name__.removeprefix("benchmark_"): benchmark
    for benchmark in (
        engine.benchmark_simulate,
        engine.benchmark_python_api,
        learning.benchmark_learning,
        commands.benchmark_commands,
        commands.benchmark_replays,
        evaluation.benchmark_evaluation,
        evaluation.benchmark_isolation,
        research.benchmark_analyze,
        research.benchmark_sweeps,
        serving.benchmark_host,
        serving.benchmark_serve,
        serving.benchmark_live,
        databases.benchmark_databases,
        serving.benchmark_spectators,
        serving.benchmark_sdk,
        arena.benchmark_tournaments,
        arena.benchmark_pages,
        ratings.benchmark_ratings,
        stalls.benchmark_stalls,
        uploads.benchmark_uploads,
        uploads.benchmark_submit,
        competition.benchmark_competition,
        agent.benchmark_mcp,
    )
}

parser = argparse.ArgumentParser(
    "./bench", description="Time cogmatch against baselines taken in the same run."
)
parser.add_argument(
    "names", nargs="*", metavar="NAME", help=f"any of: {', '.join(BENCHMARKS)}; all by default"
)
parser.add_argument(
    "--quick", action="store_true", help="tiny sizes, which only prove that the benchmarks work"
)
arguments = parser.parse_args()
if unknown := set(arguments.names) - set(BENCHMARKS):
    parser.error(f"no such benchmark: {', '.join(unknown)}")

print(f"The engine is {'compiled' if COMPILED else 'interpreted, and much slower than when compiled'}.")
with tempfile.TemporaryDirectory() as directory:
    run = Run(Path(directory), arguments.quick)
    for name in arguments.names or BENCHMARKS:
        print(f"\n{name}")
        for row in BENCHMARKS[name](run):
            print(row, flush=True)
