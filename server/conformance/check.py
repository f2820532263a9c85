"""Runs one bot through every scenario."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from cogmatch.clients.sdk.bot_spec import BotSpec, PythonBot
from cogmatch.clients.sdk.process import FINISH_FAILED_STATUS
from cogmatch.engine.game import Game
from cogmatch.protocol.match.config import MAX_TIMEOUT_SECONDS, read_config
from cogmatch.protocol.wire import FINISH_SECONDS
from cogmatch.server.conformance.scenarios import DroppedSocket, EarlyEnding, ErrorReply, Scenario
from cogmatch.server.processes import count_cores, describe_exit
from cogmatch.server.runner.loopback import play_over_websocket

FAULT_SCENARIOS = {
    "an early ending": EarlyEnding,
    "a dropped socket": DroppedSocket,
    "an error reply": ErrorReply,
}
OUTPUT_TAIL_LENGTH, OUTPUT_TAIL_LINES = 4000, 12


@dataclass
class ScenarioResult:
    title: str
    failures: list[str] = field(default_factory=list)
    note: str = ""
    output: str = ""
    """The end of the bot's stdout and stderr."""
    latencies_ms: list[int] = field(default_factory=list)
    order_keys: set[str] = field(default_factory=set)
    was_played: bool = True


async def check_bot(
    game: Game, bot: BotSpec, turn_seconds: float, start_seconds: float
) -> list[ScenarioResult]:
    """Return a result for each scenario. After the bot hangs or fails to connect, the rest are skipped."""
    semaphore = asyncio.Semaphore(count_cores())  # More concurrency would inflate its latencies.
    is_unresponsive = False

    async def try_scenario(title: str, create_scenario: Callable[[], Scenario]) -> ScenarioResult:
        nonlocal is_unresponsive
        async with semaphore:
            if is_unresponsive:
                return ScenarioResult(title, was_played=False)
            scenario = create_scenario()
            result = await _run_scenario(scenario, bot)
            is_unresponsive |= scenario.is_unresponsive
            return result

    timeouts: dict[str, Any] = {
        "order_timeout_seconds": turn_seconds,
        "player_connect_timeout_seconds": start_seconds,
        "episode_timeout_seconds": MAX_TIMEOUT_SECONDS,
    }
    default_co_players = (game.fallback,)  # Others may end a game before it exercises the variant.
    definitions: list[tuple[str, type[Scenario], str, tuple[str, ...]]] = [
        *((f"variant {name}", Scenario, name, default_co_players) for name in game.variants),
        *(
            (f"among {name}", Scenario, "", bots)
            for name, bots in game.populations.items()
            if bots != default_co_players
        ),
        *(
            (title, scenario_class, "", default_co_players)
            for title, scenario_class in FAULT_SCENARIOS.items()
        ),
    ]
    scenarios = {}
    for index, (title, scenario_class, variant, co_players) in enumerate(definitions):
        config = read_config(game, timeouts, variant, seed=index)
        scenarios[title] = partial(scenario_class, title, config, index % config.seats, co_players)
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(try_scenario(*scenario)) for scenario in scenarios.items()]
    return [task.result() for task in tasks]


async def _run_scenario(scenario: Scenario, bot: BotSpec) -> ScenarioResult:
    def get_exit_timeout() -> float:
        return FINISH_SECONDS if not scenario.failures or scenario.seat.has_exited else 0

    seat = await play_over_websocket(scenario.session, scenario.slot, bot, get_exit_timeout)
    status, text = seat.exit_status, seat.output.get_text()[-OUTPUT_TAIL_LENGTH:]
    results = scenario.match.results
    assert results is not None
    failures = scenario.failures
    ending = f"the match ended ({results['ending']}, after {results['turns']} turns)"
    if not scenario.seat.has_connected and status is not None and (status or isinstance(bot, PythonBot)):
        failures = [f"it {describe_exit(status)} before it connected"]
    elif isinstance(bot, PythonBot) and status == FINISH_FAILED_STATUS:
        failures.append(f"its `finish` raised when {ending}")
    elif scenario.seat.has_exited and status is not None and (failures or status):
        failures.append(f"it {describe_exit(status)} before the end")
    elif status:
        failures.append(f"it {describe_exit(status)} when {ending}; it should exit 0")
    elif status is None and not failures:
        failures.append(f"it was still running {FINISH_SECONDS:g} s after {ending}; it should exit 0")
    output_tail = "\n".join(
        text.replace(scenario.match.config.tokens[scenario.slot], "TOKEN").splitlines()[-OUTPUT_TAIL_LINES:]
    )
    return ScenarioResult(
        scenario.title, failures, scenario.note, output_tail, scenario.latencies_ms, scenario.order_keys
    )
