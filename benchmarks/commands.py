"""Whole commands, from start to exit, and replays."""

import gzip
import sys
from collections.abc import Iterator

import orjson

from benchmarks.measure import COGMATCH, Row, Run, measure_command, measure_cpu_ms
from benchmarks.workload import LONGEST
from cogmatch.clients import viewer
from cogmatch.server.match.replay import make_replay, read_replay, read_turns, verify_replay

REFERENCE_REPLAY_KB = {"factory-commons": 16, "fruit-market": 32}


def benchmark_commands(run: Run) -> Iterator[Row]:
    repeats = run.get_size(7, 1)
    import_ms = measure_command(
        [sys.executable, "-c", "import fastapi, uvicorn"], run.directory, repeats
    ).wall_ms
    (run.directory / "one.jsonl").write_text(
        '{"game": "factory-commons", "bots": ["steward", "steward", "steward"]}'
    )
    (run.directory / "idle.py").write_text("def bot(view):\n    return {'job': 'idle'}\n")
    for line in (
        "--version",
        "simulate one.jsonl",
        "play factory-commons --replay r.json",
        "play factory-commons idle.py --replay r.json",
        "play fruit-market --replay r.json",
        "replay r.json --verify",
    ):
        cost = measure_command([*COGMATCH, *line.split()], run.directory, repeats)
        yield Row(f"cogmatch {line}", cost.wall_ms, "ms", import_ms, "importing FastAPI and uvicorn")


def benchmark_replays(run: Run) -> Iterator[Row]:
    for game in run.games:
        for size, keys in [("usual", {}), ("longest", LONGEST[game])][: run.get_size(2, 1)]:
            (run.directory / "c.json").write_bytes(orjson.dumps(keys))
            measure_command(
                [*COGMATCH, "play", game, "--config", "c.json", "--replay", "r.json"], run.directory
            )
            data = (run.directory / "r.json").read_bytes()
            reference_kb = None if keys else REFERENCE_REPLAY_KB[game]
            yield Row(
                f"{size} {game} replay, gzipped",
                len(gzip.compress(data)) / 1000,
                "kB",
                reference_kb,
                "the reference's",
            )
            yield from _measure_replay(data, run.get_size(20, 1))


def _measure_replay(data: bytes, repeats: int) -> Iterator[Row]:
    replay = read_replay(data)
    config, turns = read_turns(replay)
    parse_ms = measure_cpu_ms(lambda: orjson.loads(data), repeats)
    for label, work in {
        "built from its orders": lambda: orjson.dumps(make_replay(config, turns, replay["results"])),
        "loaded": lambda: read_replay(data),
        "verified": lambda: verify_replay(replay),
        "exported as a page": lambda: viewer.render_page(data),
    }.items():
        yield Row(f"  {label}", measure_cpu_ms(work, repeats), "ms", parse_ms, "parsing its JSON")
