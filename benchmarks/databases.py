"""The same matches on SQLite, and on a temporary PostgreSQL with one node and with two."""

import contextlib
import time
from collections.abc import Iterator
from itertools import cycle
from typing import Any

import psutil
import uvloop

from benchmarks.load import MatchClient
from benchmarks.measure import Row, Run, Server
from benchmarks.serving import connect_api, measure_live_load, run_concurrently, start_arena
from benchmarks.workload import TURNS, generate_turns
from cogmatch.engine import GAMES
from cogmatch.protocol.match.config import read_config
from cogmatch.server.arena.queries import matches
from cogmatch.server.arena.store.database import insert_rows, open_database
from cogmatch.server.match.machine import MatchSnapshot
from cogmatch.server.match.record import MatchRecord
from cogmatch.server.transport.uvicorn_http import raise_descriptor_limit


def benchmark_databases(run: Run) -> Iterator[Row]:
    from tests.arena import Postgres

    raise_descriptor_limit()
    with start_arena(run, "databases") as node:
        sqlite_rows = _measure_nodes(run, "SQLite", [node], None)
    yield from sqlite_rows
    with Postgres() as postgres:
        ((backend_pid,),) = postgres.execute(
            "SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'"
        )
        database = psutil.Process(backend_pid).parent()
        for node_count, label in (1, "PostgreSQL, one node"), (2, "PostgreSQL, two nodes"):
            options = "--database", postgres.create_database(f"nodes_{node_count}")
            with contextlib.ExitStack() as stack:
                nodes = [
                    stack.enter_context(start_arena(run, f"node-{index}", *options))
                    for index in range(node_count)
                ]
                for row, baseline in zip(_measure_nodes(run, label, nodes, database), sqlite_rows):
                    yield row._replace(baseline=baseline.value, baseline_label="SQLite")
        yield _measure_prepared_statements(run, postgres.create_database("statements"))


def _measure_nodes(run: Run, label: str, nodes: list[Server], database: psutil.Process | None) -> list[Row]:
    def get_cpu_ms() -> list[float]:
        processes = [database, *database.children()] if database else []
        database_seconds = 0.0
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                database_seconds += sum(process.cpu_times()[:4])
        return [sum(node.get_cpu_ms() for node in nodes), database_seconds * 1000]

    def build_cpu_rows(row_label: str, before: list[float], match_count: int) -> list[Row]:
        node_ms, database_ms = ((end - start) / match_count for start, end in zip(before, get_cpu_ms()))
        return [
            Row(
                row_label,
                node_ms + database_ms,
                "ms",
                note=f"in PostgreSQL: {database_ms:.2g}" * bool(database),
            )
        ]

    fast_count, live_count = run.get_size(400, 4), run.get_size(200, 4)
    uvloop.run(_play_fast_matches(nodes, run.get_size(20, 2)))
    before, started_at = get_cpu_ms(), time.perf_counter()
    uvloop.run(_play_fast_matches(nodes, fast_count))
    rows = build_cpu_rows(f"{label}: CPU a match between fast bots", before, fast_count)
    rows.append(Row("  matches", fast_count / (time.perf_counter() - started_at), "/s"))
    before = get_cpu_ms()
    rows += uvloop.run(measure_live_load(run, nodes, live_count))[:2]
    return rows + build_cpu_rows("  CPU a match, with every turn stored", before, live_count)


async def _play_fast_matches(nodes: list[Server], match_count: int) -> None:
    async def play_match() -> None:
        game, open_match = next(choices)
        await MatchClient(game, await open_match(game)).play_match()

    async with contextlib.AsyncExitStack() as stack:
        openers = [await stack.enter_async_context(connect_api(node)) for node in nodes]
        choices = cycle([(game, opener) for game in GAMES for opener in openers])
        await run_concurrently(play_match, match_count)


def _measure_prepared_statements(run: Run, url: str) -> Row:
    """The arena disables them for PgBouncer. This times one match's writes without them and with them."""
    game = "fruit-market"
    config = read_config(GAMES[game])
    turns: Any = [[{"order": order} for order in orders] for orders in generate_turns(game)]
    snapshot, record = MatchSnapshot(turns), MatchRecord.from_turns({}, turns, [], [])
    match_count = run.get_size(200, 2)
    with open_database(run.directory, url) as engine, engine.connect() as plain, engine.connect() as prepared:
        prepared.connection.driver_connection.prepare_threshold = 0
        seconds = {plain: 0.0, prepared: 0.0}
        for _ in range(match_count):
            for connection in plain, prepared:
                match_id, started_at = matches.generate_id(), time.perf_counter()
                with connection.begin():
                    matches.create_match(connection, match_id, "node", config, None)
                for number in range(1, TURNS[game]):
                    with connection.begin():
                        row = matches.build_turn_row(match_id, snapshot, number)
                        insert_rows(connection, row.table, [row.values])
                with connection.begin():
                    matches.finish_match(connection, match_id, record, "default", None, resumable=True)
                seconds[connection] += time.perf_counter() - started_at
    plain_ms, prepared_ms = (total * 1000 / match_count for total in seconds.values())
    return Row("a match's writes without prepared statements", plain_ms, "ms", prepared_ms, "with them")
