"""The options, progress bar and output that `eval` and `analyze` share."""

import contextlib
import dataclasses
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cogmatch.cli.options import load_config
from cogmatch.cli.terminal import create_console, print_status, sanitize_text
from cogmatch.protocol.text.names import normalize_name

if TYPE_CHECKING:
    from cogmatch.clients.sdk.bot_spec import BotSpec
    from cogmatch.engine.game import Game
    from cogmatch.protocol.match.config import Config
    from cogmatch.server.evaluation.result_table import ResultTable

TURN_SECONDS, START_SECONDS = 5.0, 30.0
MAX_GAMES = 100_000
UNWRAPPED_LABEL_LENGTH = 24
"""Row labels up to this length stay on one line, and the estimates wrap instead."""

Seed = Annotated[int, typer.Option(help="Selects the deals, and seeds each bot's `random`.")]
TurnSeconds = Annotated[
    float | None,
    typer.Option(
        min=0.05, max=3600, help=f"The timeout for a turn. Default: the config's, or {TURN_SECONDS:g}."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of the table.")]
ResultsFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write a row per seat per game to a .csv or .jsonl file.")
]
Workers = Annotated[
    int | None, typer.Option(min=1, max=1024, help="Worker processes. Default: one per core.")
]


def load_configs(
    game: Game, variants: list[str], file: str | None, seconds: float | None
) -> dict[str, Config]:
    if "all" in map(normalize_name, variants):
        variants = list(game.variants)
    configs = {}
    for variant in variants or [""]:
        config = load_config(game.name, file, variant, order_timeout_seconds=seconds)
        explicit = config.dump_explicit()
        configs[normalize_name(variant) or game.get_variant_name(config.rules)] = config.with_hosting(
            order_timeout_seconds=explicit.get("order_timeout_seconds", TURN_SECONDS),
            player_connect_timeout_seconds=explicit.get("player_connect_timeout_seconds", START_SECONDS),
        )
    return configs


def find_bots(game: Game, arguments: list[str]) -> list[BotSpec]:
    """If two bots have the same name, each is named after its whole argument."""
    from cogmatch.clients.sdk.bot_spec import find_bot

    bots = [find_bot(text, game) for text in arguments]
    names = [bot.name for bot in bots]
    return [
        dataclasses.replace(
            bot, name=text.encode(errors="replace").decode() if names.count(bot.name) > 1 else bot.name
        )
        for bot, text in zip(bots, arguments)
    ]


@contextlib.contextmanager
def monitor_run(step_count: int) -> Iterator[Callable[[], object]]:
    """Yield the function that advances the progress bar. SIGTERM and SIGHUP then act as SIGINT does."""
    for signal_number in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(signal_number) is signal.SIG_DFL:
            signal.signal(signal_number, signal.default_int_handler)
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.progress import Progress

    with Progress(console=create_console(stderr=True), transient=True) as progress:
        task = progress.add_task("Playing", total=step_count)
        yield lambda: progress.advance(task)


def print_summary(summary: dict[str, Any], as_json: bool, print_tables: Callable[[Any], None]) -> None:
    """Print the results on stdout, and each bot's faults on stderr."""
    import orjson

    from cogmatch.server.evaluation.text import format_problems, format_usage, list_bots

    if as_json:
        print(orjson.dumps(summary | {"seed": orjson.Fragment(str(summary["seed"]))}).decode(), flush=True)
    else:
        print_tables(summary)
        if usage_lines := format_usage(summary):
            print(sanitize_text("\n".join(["", *usage_lines])), flush=True)
    for bot in list_bots(summary):
        if problems := format_problems(bot):
            print_status("\n".join(["", *problems]))


def print_table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    from rich import box
    from rich.table import Table

    table = Table(*map(sanitize_text, columns), box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
    for index, column in enumerate(table.columns):
        column.justify, column.overflow = "right" if index else "left", "fold"
    table.columns[0].no_wrap = all(len(label) <= UNWRAPPED_LABEL_LENGTH for label, *_ in rows)
    for row in rows:
        table.add_row(*map(sanitize_text, row))
    create_console().print(table)


def write_results(table: ResultTable | None) -> None:
    """With no game counted, an existing file is left unchanged."""
    from cogmatch.server import files

    if table and table.game_count:
        files.write_location(table.path, table.content.getvalue())
        print_status(f"Wrote {table.path}")
