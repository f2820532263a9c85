"""cogmatch check"""

import statistics
import textwrap
from typing import TYPE_CHECKING, Annotated

import typer

from cogmatch.cli.options import BOT_HELP, GameName
from cogmatch.cli.terminal import sanitize_text
from cogmatch.protocol.errors import quote_value
from cogmatch.protocol.text.names import find_game

if TYPE_CHECKING:
    from cogmatch.server.conformance.check import ScenarioResult


def run_checks(
    game_name: GameName,
    name: Annotated[str, typer.Argument(metavar="BOT", help=BOT_HELP, show_default=False)],
    turn_seconds: Annotated[float, typer.Option(min=0.05, max=3600, help="The order timeout.")] = 5,
    start_seconds: Annotated[float, typer.Option(min=0.05, max=3600, help="The connect timeout.")] = 10,
) -> None:
    """Test a bot in normal matches and under injected faults. Exits 1 if it fails any scenario."""
    from cogmatch.clients.sdk.bot_spec import find_bot
    from cogmatch.protocol.games import MODELS
    from cogmatch.protocol.match.config import read_config
    from cogmatch.server.conformance.check import check_bot
    from cogmatch.server.transport.stop_signals import run_until_stopped

    game = find_game(game_name)
    bot = find_bot(name, game)
    results = run_until_stopped(check_bot(game, bot, turn_seconds, start_seconds))

    lines, printed_lines = [], set()
    for result in results:
        lines += _format_result(result)
        if (
            result.failures
            and result.output
            and (last_line := result.output.splitlines()[-1]) not in printed_lines
        ):
            printed_lines.add(last_line)
            lines += ["        its output:", textwrap.indent(result.output, "        | ")]
    known_keys = list(MODELS[game.name].order.__annotations__)
    if ignored_keys := sorted(
        {key for result in results for key in result.order_keys}.difference(known_keys)
    ):
        lines.append(
            f"\nWarning: the game ignores these keys of its orders: {quote_value(ignored_keys)[1:-1]}. "
            f"An order's keys are {', '.join(known_keys)}."
        )
    if latencies := [ms for result in results for ms in result.latencies_ms]:
        lines.append(
            f"\nResponse time: median {statistics.median(latencies):.0f} ms, maximum {max(latencies)} ms, "
            f"over {len(latencies)} turns. A match allows {read_config(game).order_timeout_seconds:g} s."
        )
    failure_count = sum(bool(result.failures) for result in results)
    lines.append(
        f"{bot.name} {f'failed {failure_count} of' if failure_count else 'passed all'} {len(results)} checks."
    )
    print(sanitize_text("\n".join(lines)))
    raise typer.Exit(failure_count > 0)


def _format_result(result: ScenarioResult) -> list[str]:
    if not result.was_played:
        return [f"  -   {result.title}: skipped, because the bot is unresponsive"]
    if result.failures:
        return [f"FAIL  {result.title}", *(f"        {failure}" for failure in result.failures)]
    return [f"ok    {result.title}" + (f" ({result.note})" if result.note else "")]
