"""The tools of `cogmatch mcp`, as an agent calls them."""

import asyncio
import os
import statistics
import time
from collections.abc import Iterator
from typing import Any

import orjson
from mcp import Client, StdioServerParameters

from benchmarks.measure import COGMATCH, Row, Run
from benchmarks.workload import LONGEST, generate_order


def benchmark_mcp(run: Run) -> Iterator[Row]:
    for game in run.games:
        for size, config in [("usual", {}), ("longest", LONGEST[game])][: run.get_size(2, 1)]:
            (run.directory / "mcp.json").write_bytes(orjson.dumps(config))
            times_ms = asyncio.run(_time_tools(run, game))
            yield Row(f"the {size} {game}: cogmatch mcp, start-up", *times_ms.pop("start-up"), "ms")
            round_trip_ms = statistics.median(times_ms.pop("list_tools"))
            for name, samples in times_ms.items():
                yield Row(f"  {name}", statistics.median(samples), "ms", round_trip_ms, "listing the tools")


async def _time_tools(run: Run, game: str) -> dict[str, list[float]]:
    """Play a match. In each turn, `try_orders` simulates the rest of it."""
    command, *arguments = [*COGMATCH, "mcp", game, "--config", "mcp.json"]
    server = StdioServerParameters(command=command, args=arguments, cwd=run.directory, env=dict(os.environ))
    times_ms: dict[str, list[float]] = {}
    started_at = time.perf_counter()

    def record_time(name: str) -> None:
        nonlocal started_at
        times_ms.setdefault(name, []).append((time.perf_counter() - started_at) * 1000)
        started_at = time.perf_counter()

    async def call_tool(name: str, **arguments: object) -> Any:
        result = await client.call_tool(name, arguments)
        record_time(name)
        assert not result.is_error, result.content
        return orjson.loads(result.content[0].text)

    async with Client(server) as client:
        record_time("start-up")
        while (await call_tool("wait_for_turn"))["status"] != "finished":
            await client.list_tools(cache_mode="bypass")
            record_time("list_tools")
            await call_tool("read_rules")
            await call_tool("try_orders", orders=[generate_order(game) for _ in range(30)])
            await call_tool("submit_order", order=generate_order(game))
    return times_ms
