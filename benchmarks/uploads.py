"""The sandbox's cost for one seat, and an arena's throughput with uploaded bots."""

import asyncio
import random
import resource
import statistics
import subprocess
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from functools import partial

import httpx

from benchmarks.measure import COGMATCH, MIB, Row, Run, measure_command, start_server
from benchmarks.workload import generate_order
from cogmatch.clients.sdk.bot_spec import make_baseline
from cogmatch.engine import GAMES
from cogmatch.protocol.match.config import read_config
from cogmatch.server.runner.match import MatchJob, run_match
from cogmatch.server.runner.sandboxed import SandboxLauncher, make_sandboxed_bot
from cogmatch.server.sandbox.bundle import MAX_ARCHIVE_BYTES, MAX_FILE_COUNT, EntryPoint, UnpackedBundle
from cogmatch.server.sandbox.limits import SandboxLimits

ADMIN_TOKEN = "benchmark"


def benchmark_uploads(run: Run) -> Iterator[Row]:
    for game in run.games:
        yield from _measure_seat(run, game)
    for game in run.games:
        yield from _measure_arena(run, game, run.get_size(40, 3))
    if not run.quick:
        yield from _measure_arena(run, run.games[0], 400)


def benchmark_submit(run: Run) -> Iterator[Row]:
    """The limits are on the file count and the archive's size, so the data is numbers, which compress 2:1."""
    argv = [*COGMATCH, "serve", "--uploads", "--port", 0, "--ladder-rate", 0, "--data", "submit"]
    game, largest = run.games[0], (MAX_FILE_COUNT - 1, 1.6 * MAX_ARCHIVE_BYTES)
    sizes = [(0, 0), (largest[0] // 10, largest[1] / 10), largest, (1, largest[1])]
    with start_server(argv, run.directory, COGMATCH_ADMIN_TOKEN=ADMIN_TOKEN) as arena:
        url, headers = f"http://{arena.address}", _build_auth_headers(ADMIN_TOKEN)
        key = httpx.post(f"{url}/api/keys", json={"owner": "team"}, headers=headers, trust_env=False).json()
        for index, (file_count, total_bytes) in enumerate(sizes[: run.get_size(len(sizes), 1)]):
            (directory := run.directory / f"submitted-{index}").mkdir()
            (directory / "bot.py").write_text(f"bot = lambda view: {generate_order(game)}")
            sample = b"bot.py"
            for number in range(file_count):
                sample = random.randbytes(int(total_bytes / file_count / 2)).hex().encode()
                (directory / f"weights-{number}.txt").write_bytes(sample)
            compression_ms = file_count * _measure_cpu_ms(partial(zlib.compress, sample))
            started_ms = 1000 * sum(arena.cpu_times()[:4])
            submit_argv = [*COGMATCH, "submit", directory, "--game", game, "--arena", url]
            cost = measure_command(submit_argv, run.directory, environment={"COGMATCH_KEY": key["key"]})
            label = f"submit, {file_count} data files of {total_bytes / MIB:.0f} MiB in all: start to exit"
            yield Row(label, cost.wall_ms, "ms")
            arena_ms = 1000 * sum(arena.cpu_times()[:4]) - started_ms
            for name, cpu_ms in ("the command's", cost.cpu_ms), ("the arena's", arena_ms):
                yield Row(f"  {name} CPU", cpu_ms, "ms", compression_ms, "compressing them")


def _measure_seat(run: Run, game: str) -> Iterator[Row]:
    """The match's CPU time, in this process and its children, less that of the same match among baselines."""
    (directory := run.directory / f"trivial-{game}").mkdir(mode=0o755)
    (directory / "bot.py").write_text(f"bot = lambda view: {generate_order(game)}")
    bot = make_sandboxed_bot("trivial", UnpackedBundle(directory, EntryPoint(python_file="bot.py")))
    baselines = (make_baseline(GAMES[game].fallback),) * read_config(GAMES[game]).seats
    with asyncio.Runner() as runner:

        def play_match(job: MatchJob) -> None:
            assert not runner.run(run_match(job, SandboxLauncher(SandboxLimits()))).faults

        jobs = [MatchJob(game, b"{}", 1, bots) for bots in ((bot, *baselines[1:]), baselines)]
        actions = [
            *(partial(play_match, job) for job in jobs),
            partial(subprocess.run, [sys.executable, "-c", "pass"]),
        ]
        samples = [[_measure_cpu_ms(action) for action in actions] for _ in range(run.get_size(40, 2))]
    with_seat, without_seat, bare_python = map(statistics.median, zip(*samples))
    yield Row(
        f"{game}: CPU for a trivial sandboxed Python seat",
        with_seat - without_seat,
        "ms",
        bare_python,
        "python -c pass",
    )


def _measure_cpu_ms(action: Callable[[], object]) -> float:
    def get_cpu_seconds() -> float:
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    started_seconds = get_cpu_seconds()
    action()
    return (get_cpu_seconds() - started_seconds) * 1000


def _measure_arena(run: Run, game: str, bot_count: int) -> Iterator[Row]:
    match_count, data = run.get_size(200, 2), f"uploads-{game}-{bot_count}"
    source = f"import random\nbot = lambda view: random.choice({[generate_order(game) for _ in range(50)]})"
    argv = [*COGMATCH, "serve", "--uploads", "--port", 0, "--ladder-rate", 0, "--data", data]
    with (
        start_server(argv, run.directory, COGMATCH_ADMIN_TOKEN=ADMIN_TOKEN) as arena,
        httpx.Client(
            base_url=f"http://{arena.address}/api", headers=_build_auth_headers(ADMIN_TOKEN), trust_env=False
        ) as api,
    ):
        started_at = time.perf_counter()
        for index in range(bot_count):
            key = api.post("/keys", json={"owner": f"team-{index}"}).json()["key"]
            params = {"game": game, "filename": "bot.py"}
            api.post(
                "/submissions", params=params, content=source, headers=_build_auth_headers(key)
            ).raise_for_status()
        params = {"game": game, "limit": 500}
        while len(versions := api.get("/versions", params=params).json()["items"]) < bot_count:
            time.sleep(0.2)
        yield Row(f"{game}: uploading and validating {bot_count} bots", time.perf_counter() - started_at, "s")

        body = {
            "game": game,
            "matches": match_count,
            "entrants": [{"remote": each["bot"]} for each in versions],
        }
        started_at, started_cpu_times = time.perf_counter(), arena.cpu_times()
        path = f"/tournaments/{api.post('/tournaments', json=body).raise_for_status().json()['id']}"
        while api.get(path).json()["status"] != "finished":
            time.sleep(0.2)
        yield Row(
            f"  a tournament of {match_count}: matches",
            3600 * match_count / (time.perf_counter() - started_at),
            "/h",
        )
        cpu_ms = [
            1000 * (end - start) / match_count for start, end in zip(started_cpu_times, arena.cpu_times())
        ]
        yield Row(
            "  CPU a match, with its sandboxes", sum(cpu_ms[:4]), "ms", sum(cpu_ms[:2]), "the node's own"
        )
        assert not any(row["fallback_rate"] for row in api.get(f"{path}/standings").json()["items"])


def _build_auth_headers(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}
