"""Rating a ladder with many replaced versions, through the arena's cache and database."""

import contextlib
import time
import tracemalloc
from collections.abc import Iterator
from random import Random

from sqlalchemy import insert

from benchmarks.measure import Row, Run, measure_cpu_ms
from cogmatch.engine import GAMES
from cogmatch.protocol.match.config import read_config
from cogmatch.server.arena.queries import outcomes
from cogmatch.server.arena.services.standings_cache import StandingsCache
from cogmatch.server.arena.store import tables
from cogmatch.server.arena.store.database import open_database
from cogmatch.server.arena.store.store import Store

VERSIONS_PER_OWNER = 10
REPEAT_COUNT = 10


def benchmark_ratings(run: Run) -> Iterator[Row]:
    for game in run.games:
        yield from _measure_ladder(run, game)


def _measure_ladder(run: Run, game: str) -> Iterator[Row]:
    owner_count, match_count = run.get_size(200, 10), run.get_size(100_000, 200)
    results = list(generate_results(game, owner_count, VERSIONS_PER_OWNER, match_count))
    with (
        open_database(run.directory / f"ratings-{game}", None) as engine,
        contextlib.closing(Store(engine)) as store,
    ):
        with engine.begin() as connection:
            connection.execute(
                insert(tables.bots), list(generate_bot_rows(game, owner_count, VERSIONS_PER_OWNER))
            )
            outcomes.add_outcomes(connection, game, results[: -REPEAT_COUNT - 1])
        cache, started_at = StandingsCache(store), time.process_time()
        version_count = len(cache.get_standings(game))
        label = f"{game}: loading {match_count} matches of {version_count} versions"
        yield Row(label, (time.process_time() - started_at) * 1000, "ms")

        def rate_one_more() -> None:
            with engine.begin() as connection:
                outcomes.add_outcomes(connection, game, [results.pop()])
            cache.get_standings(game)

        yield Row(
            "  storing one more result and rating again", measure_cpu_ms(rate_one_more, REPEAT_COUNT), "ms"
        )
        tracemalloc.start()
        StandingsCache(store).get_standings(game)
        yield Row("  peak memory of loading", tracemalloc.get_traced_memory()[1] / 2**20, "MiB")
        tracemalloc.stop()


def generate_results(
    game: str, owner_count: int, version_count: int, match_count: int
) -> Iterator[outcomes.RatedResult]:
    """Every owner replaces its bot at the same intervals."""
    random, config = Random(), read_config(GAMES[game])
    roles, seat_count = config.create_state().roles(), config.seats
    for index in range(match_count):
        version = index * version_count // match_count
        bots = [f"{game}-{owner}/bot@{version}" for owner in random.sample(range(owner_count), seat_count)]
        results = {
            "scores": [random.randrange(150) for _ in bots],
            "roles": roles and random.sample(roles, seat_count),
            "fallbacks": [0] * seat_count,
            "turns": 12,
            "ending": "complete",
        }
        yield outcomes.RatedResult(f"{index:016x}", config.setup["variant"], bots, results, [], index)


def generate_bot_rows(game: str, owner_count: int, version_count: int) -> Iterator[dict[str, object]]:
    common = {"key": 1, "games": [game], "capacity": 1, "connection_id": "", "connected_at": 0, "strikes": 0}
    for owner in (f"{game}-{index}" for index in range(owner_count)):
        for version in range(version_count):
            yield common | {"id": f"{owner}/bot@{version}", "owner": owner, "created_at": version}
