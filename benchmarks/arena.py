"""Tournaments, and the API and pages over their stored results."""

import contextlib
import statistics
import time
from collections.abc import Iterator

import httpx

from benchmarks.engine import measure_simulate_ms
from benchmarks.measure import COGMATCH, Cost, Row, Run, Server, measure_command, measure_cpu_ms
from benchmarks.serving import ADMIN_TOKEN, start_arena
from benchmarks.workload import generate_order
from cogmatch.server.arena.queries import outcomes
from cogmatch.server.arena.store.database import open_database
from cogmatch.server.arena.store.store import Store
from cogmatch.server.stats.ratings import Ratings, Roster

ENTRANT_COUNT = 12


def _measure_tournament(run: Run, game: str, matches: int, entrants: int, cores: int) -> tuple[Cost, str]:
    """Return a tournament's cost and data directory. Its bots are random, so every game is distinct."""
    orders = [generate_order(game) for _ in range(50)]
    (run.directory / "random_bot.py").write_text(
        f"import random\n\ndef bot(view):\n    return dict(random.choice(ORDERS))\n\nORDERS = {orders}"
    )
    names = ", ".join(f'{{bot = "random_bot.py", name = "bot-{index}"}}' for index in range(entrants))
    (run.directory / "cup.toml").write_text(f'game = "{game}"\nmatches = {matches}\nentrants = [{names}]')
    data = f"cup-{time.time_ns()}"
    return measure_command(
        [*COGMATCH, "tournament", "cup.toml", "--data", data], run.directory, cores=cores
    ), data


def benchmark_tournaments(run: Run) -> Iterator[Row]:
    for game in run.games:
        simulate_ms = measure_simulate_ms(run, game, run.get_size(3000, 10), "orders")
        start_up, _ = _measure_tournament(run, game, 1, ENTRANT_COUNT, cores=2)
        yield Row(f"{game}: a tournament of one match, start to exit", start_up.wall_ms, "ms")
        for matches in run.get_sizes(1000, 4):
            (one, _), (two, data) = (
                _measure_tournament(run, game, matches, ENTRANT_COUNT, cores) for cores in (1, 2)
            )
            match_ms = (one.cpu_ms - start_up.cpu_ms) / (matches - 1)
            yield Row(
                f"  {matches} matches: CPU per match, stored and rated",
                match_ms,
                "ms",
                simulate_ms,
                "simulate's",
            )
            slow, fast = (matches * 1000 / cost.wall_ms for cost in (one, two))
            yield Row("    on 2 cores, start to exit: matches", fast, "/s", slow, "1 core")
            yield Row("    the main process's memory", two.peak_mib, "MiB")
        yield Row(
            "    disk space per match",
            (run.directory / data / "arena.db").stat().st_size / matches / 1000,
            "kB",
        )
        large, _ = _measure_tournament(run, game, matches, ENTRANT_COUNT * 10, cores=2)
        yield Row("    with ten times the entrants", large.wall_ms, "ms", two.wall_ms, "usual")


def benchmark_pages(run: Run) -> Iterator[Row]:
    for matches in run.get_sizes(10_000, 12):
        _, data = _measure_tournament(run, "factory-commons", matches, ENTRANT_COUNT * 4, cores=2)
        with _connect_new_arena(run, data) as (_, client):
            pool = client.get("/api/tournaments").json()["items"][0]["id"]
            page = f"/tournaments/{pool}"
            loading_ms = _measure_request_ms(client, f"/api{page}/standings")
        yield Row(f"{matches} matches stored: first standings, requested while they load", loading_ms, "ms")
        with _connect_new_arena(run, data) as (process, client):
            # A request would load the standings itself, so there is no condition to poll.
            time.sleep(2 * loading_ms / 1000)
            healthz_ms = _measure_request_ms(client, "/healthz", run.get_size(9, 1))
            yield Row(
                "  first standings, after they load",
                _measure_request_ms(client, f"/api{page}/standings"),
                "ms",
            )
            for label, path in {
                "standings, as JSON": f"/api{page}/standings",
                "standings page": page,
                "a bot's page": f"{page}/bot?name=bot-0",
                "match list, as JSON": "/api/matches",
                "its last page": "/api/matches?status=finished&game=factory-commons&cursor=50",
                "match list page": "/matches",
                "home page": "/",
            }.items():
                yield Row(
                    f"  {label}",
                    _measure_request_ms(client, path, run.get_size(9, 1)),
                    "ms",
                    healthz_ms,
                    "/healthz",
                )
            match = client.get("/api/matches?limit=1").json()["items"][0]["id"]
            replay = _measure_request_ms(client, f"/matches/{match}/replay.json")
            yield Row("  a replay, built from its orders", replay, "ms", healthz_ms, "/healthz")
            yield Row("  memory", process.get_memory_mib(), "MiB")
        yield Row("  re-rating after one more match", _measure_rerating_ms(run, data, pool), "ms")


@contextlib.contextmanager
def _connect_new_arena(run: Run, data: str) -> Iterator[tuple[Server, httpx.Client]]:
    """Start an arena on the directory `data`, and yield it with an admin client."""
    headers = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
    with (
        httpx.Client(headers=headers, trust_env=False, timeout=60) as client,
        start_arena(run, data) as process,
    ):
        client.base_url = httpx.URL(f"http://{process.address}")
        yield process, client


def _measure_request_ms(client: httpx.Client, path: str, repeats: int = 1) -> float:
    return statistics.median(
        client.get(path).raise_for_status().elapsed.total_seconds() * 1000 for _ in range(repeats)
    )


def _measure_rerating_ms(run: Run, data: str, pool: str) -> float:
    """Return the delay of the first request for the standings after a new result."""
    with open_database(run.directory / data, None) as engine, contextlib.closing(Store(engine)) as store:
        stored = [outcome for batch in outcomes.iter_batches(store, pool) for outcome in batch.values()]
    ratings = Ratings(stored[:-6])
    roster = Roster(dict.fromkeys(bot for outcome in stored for bot in outcome.bots))
    return measure_cpu_ms(
        lambda: (ratings.add_outcomes([stored.pop()]), ratings.compute_standings(roster)), 5
    )
