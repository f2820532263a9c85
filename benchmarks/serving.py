"""`host` and `serve` under load. The server is always another process."""

import asyncio
import contextlib
import gc
import itertools
import json
import random
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any

import httpx
import uvloop

from benchmarks.load import MatchClient, watch_match
from benchmarks.measure import COGMATCH, Row, Run, Server, compute_percentile, start_server
from benchmarks.workload import LONGEST, SEATS, TURNS
from cogmatch.clients.sdk import Bot, play_seat
from cogmatch.engine import GAMES
from cogmatch.server.transport.uvicorn_http import raise_descriptor_limit

ADMIN_TOKEN = "benchmark-admin-token"
CONCURRENCY = 8
type MatchOpener = Callable[..., Awaitable[list[str]]]
"""Takes a game and config keys, and returns the new match's seat URLs."""


def start_arena(run: Run, data: str, *options: object) -> contextlib.AbstractContextManager[Server]:
    return start_server(
        [*COGMATCH, "serve", "--port", 0, "--data", data, *options],
        run.directory,
        COGMATCH_ADMIN_TOKEN=ADMIN_TOKEN,
    )


def create_api_client(process: Server) -> httpx.AsyncClient:
    headers = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
    return httpx.AsyncClient(
        base_url=f"http://{process.address}", headers=headers, trust_env=False, timeout=120
    )


@contextlib.asynccontextmanager
async def connect_api(process: Server) -> AsyncIterator[MatchOpener]:
    async def open_match(game: str, **config: Any) -> list[str]:
        response = await api.post("/api/matches", json={"game": game, "config": config})
        return [seat["url"] for seat in response.raise_for_status().json()["seats"]]

    async with create_api_client(process) as api:
        yield open_match


async def run_concurrently(job: Callable[[], Awaitable[object]], count: int) -> None:
    jobs = iter(range(count))

    async def run_jobs() -> None:
        for _ in jobs:
            await job()

    await asyncio.gather(*[run_jobs() for _ in range(CONCURRENCY)])


async def measure_job_cpu_ms(
    get_cpu_ms: Callable[[], float], job: Callable[[], Awaitable[object]], count: int
) -> float:
    await run_concurrently(job, min(count, 20))
    before = get_cpu_ms()
    await run_concurrently(job, count)
    return (get_cpu_ms() - before) / count


def start_floor(run: Run) -> contextlib.AbstractContextManager[Server]:
    root = str(Path(__file__).parent.parent)
    return start_server([sys.executable, "-m", "benchmarks.floor"], run.directory, PYTHONPATH=root)


@contextlib.asynccontextmanager
async def connect_floor(floor: Server) -> AsyncIterator[MatchOpener]:
    async def open_match(game: str) -> list[str]:
        return [f"ws://{floor.address}/{game}/{next(match_ids)}"] * SEATS[game]

    match_ids = itertools.count()
    yield open_match


def measure_floor_ms(run: Run, game: str) -> float:
    with start_floor(run) as floor:
        urls = [f"ws://{floor.address}/{game}"] * SEATS[game]
        return uvloop.run(
            measure_job_cpu_ms(
                floor.get_cpu_ms, lambda: MatchClient(game, urls).play_match(), run.get_size(400, 8)
            )
        )


def benchmark_serve(run: Run) -> Iterator[Row]:
    """Server CPU for a whole match: created over the API, frames sent, result stored."""

    async def measure_cost(
        process: Server, game: str, count: int, native: bool = True, **config: int
    ) -> float:
        async def play_match() -> None:
            await MatchClient(game, await open_match(game, **config), native).play_match()

        async with connect_api(process) as open_match:
            return await measure_job_cpu_ms(process.get_cpu_ms, play_match, count)

    for game in GAMES:
        floor_ms, usual_count = measure_floor_ms(run, game), run.get_size(200, 2)
        with start_arena(run, f"serve-{game}") as process:
            for count in run.get_sizes(usual_count, usual_count):
                match_ms = uvloop.run(measure_cost(process, game, count))
                yield Row(f"serve {game}, {count} matches", match_ms, "ms", floor_ms, "the floor")
            yield Row(
                "  the longest",
                uvloop.run(measure_cost(process, game, usual_count, **LONGEST[game])),
                "ms",
                match_ms,
                "usual",
            )
            yield Row(
                "  reference dialect",
                uvloop.run(measure_cost(process, game, usual_count, False)),
                "ms",
                floor_ms,
                "the floor",
            )


def benchmark_live(run: Run) -> Iterator[Row]:
    raise_descriptor_limit()
    for count in run.get_sizes(200, 4):
        with start_floor(run) as floor:
            floor_rows = uvloop.run(measure_live_load(run, [floor], count, connect_floor))
        with start_arena(run, f"live-{count}") as process:
            rows = uvloop.run(measure_live_load(run, [process], count))
        for row, floor_row in zip(rows, floor_rows):
            yield row._replace(baseline=floor_row.value, baseline_label="the floor")


async def measure_live_load(
    run: Run,
    nodes: list[Server],
    count: int,
    connect_node: Callable[[Server], contextlib.AbstractAsyncContextManager[MatchOpener]] = connect_api,
) -> list[Row]:
    """Both games at once. Bots take 1 s per order, so each turn is persisted before it is published."""
    clients, peak_mib = [], 0.0

    async def connect_all_but_one() -> None:
        game, open_match = next(choices)
        client = MatchClient(game, await open_match(game), delay_seconds=0.01 if run.quick else 1)
        clients.append(client)
        await client.connect_seats(SEATS[game] - 1)

    async def play_after_delay(client: MatchClient) -> None:
        await asyncio.sleep(random.random() * max(client.delay_seconds, count / 1000))
        await client.play_match()

    def get_server_cpu_ms() -> float:
        return sum(node.get_cpu_ms() for node in nodes)

    async with contextlib.AsyncExitStack() as stack:
        openers = [await stack.enter_async_context(connect_node(node)) for node in nodes]
        choices = itertools.cycle([(game, opener) for game in GAMES for opener in openers])
        await run_concurrently(connect_all_but_one, count)
    started_at, generator_seconds, started_cpu_ms = (
        time.perf_counter(),
        time.process_time(),
        get_server_cpu_ms(),
    )
    with pause_garbage_collection():
        playing = asyncio.gather(*map(play_after_delay, clients))
        while not playing.done():
            peak_mib = max(peak_mib, sum(node.get_memory_mib() for node in nodes))
            await asyncio.wait([playing], timeout=0.5)
        await playing
    seconds, server_ms = time.perf_counter() - started_at, get_server_cpu_ms() - started_cpu_ms
    generator_load = (time.process_time() - generator_seconds) / seconds
    load_note = f"CPU: server {server_ms / 1000 / seconds:.0%}, load generator {generator_load:.0%}"
    latencies = [latency for client in clients for latency in client.latencies_ms]
    p50, p99 = (compute_percentile(latencies, fraction) for fraction in (0.5, 0.99))
    return [
        Row(f"{count} live matches: last order to next turn, p50", p50, "ms", note=load_note),
        Row("  p99", p99, "ms", note="THE GENERATOR IS THE LIMIT" * (generator_load > 0.9)),
        Row("  CPU a turn, stored and sent", server_ms / (len(latencies) + count), "ms"),
        Row("  peak memory", peak_mib, "MiB"),
        Row("  turns that a fallback played", sum(client.fallback_count for client in clients), ""),
    ]


@contextlib.contextmanager
def pause_garbage_collection() -> Iterator[None]:
    """A collection in the load generator would be timed as the server's latency."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def benchmark_spectators(run: Run) -> Iterator[Row]:
    async def measure_cost(process: Server, game: str, spectator_count: int) -> float:
        async def play_match() -> None:
            urls = await open_match(game, open_spectating=True)
            streams = [watch_match(urls[0].split("/player?")[0] + "/global") for _ in range(spectator_count)]
            await asyncio.gather(*streams, MatchClient(game, urls).play_match())

        async with connect_api(process) as open_match:
            await play_match()
            before, count = process.get_cpu_ms(), run.get_size(20, 1)
            for _ in range(count):
                await play_match()
            return (process.get_cpu_ms() - before) / count

    with start_arena(run, "spectators") as process:
        for game in GAMES:
            unwatched_ms = uvloop.run(measure_cost(process, game, 0))
            for spectator_count in run.get_sizes(20, 2):
                watched_ms = uvloop.run(measure_cost(process, game, spectator_count))
                yield Row(
                    f"serve {game} with {spectator_count} full-view spectators",
                    watched_ms,
                    "ms",
                    unwatched_ms,
                    "unwatched",
                )


def benchmark_sdk(run: Run) -> Iterator[Row]:
    """The SDK's CPU time per turn, against that of the load generator, which parses nothing."""

    async def measure_cost(process: Server, game: str, code: Callable[..., object] | None) -> float:
        async def play_match() -> None:
            urls = await open_match(game)
            await (
                asyncio.gather(*[play_seat(Bot("bot", code), url) for url in urls])
                if code
                else MatchClient(game, urls).play_match()
            )

        async with connect_api(process) as open_match:
            match_ms = await measure_job_cpu_ms(
                lambda: time.process_time() * 1000, play_match, run.get_size(100, 1)
            )
        return match_ms * 1000 / SEATS[game] / TURNS[game]

    with start_arena(run, "sdk") as process:
        for name, game in GAMES.items():
            bare, baseline = uvloop.run(measure_cost(process, name, None)), game.baselines[game.fallback]
            bots = {
                "view only": lambda view, baseline=baseline: baseline(view),
                "frames decoded": lambda view, turn, baseline=baseline: (turn.frames, baseline(view))[1],
            }
            for kind, code in bots.items():
                yield Row(
                    f"SDK turn, {name}, {kind}",
                    uvloop.run(measure_cost(process, name, code)),
                    "µs",
                    bare,
                    "a bare socket",
                )


def benchmark_host(run: Run) -> Iterator[Row]:
    for game in GAMES:
        tokens = [f"token-{slot}" for slot in range(SEATS[game])]
        (run.directory / "host.json").write_text(json.dumps({"tokens": tokens}))
        with start_server(
            [*COGMATCH, "host", game, "--port", 0, "--config", "host.json"], run.directory
        ) as process:
            urls = [f"ws://{process.address}/player?slot={n}&token={token}" for n, token in enumerate(tokens)]
            uvloop.run(MatchClient(game, urls).play_match())
            yield Row(f"host {game}, memory after saving a match", process.get_memory_mib(), "MiB")
