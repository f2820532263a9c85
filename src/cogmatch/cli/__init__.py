"""The command line. Each command imports what it needs when it runs, so that all of them start fast."""

import contextlib
import gc
import io
import logging
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from cogmatch import __version__
from cogmatch.cli import analyze, bot, check, health, host, mcp, new, play, replay, schema, simulate
from cogmatch.cli.arena import admin, backup, competition, export, keys, serve, teams, tournament, uploads
from cogmatch.cli.eval import evaluate_bots
from cogmatch.cli.help import hide_flag_types
from cogmatch.cli.terminal import SanitizingFormatter, print_error
from cogmatch.engine import COMPILED
from cogmatch.protocol.errors import InvalidInputError

GC_THRESHOLD = 50_000
"""Imports and frames allocate many objects and few cycles, so the default threshold wastes time."""
COMMANDS: dict[str, Callable[..., None]] = {
    "play": play.play_game,
    "new": new.write_starter,
    "check": check.run_checks,
    "eval": evaluate_bots,
    "analyze": analyze.analyze_bots,
    "bot": bot.run_bot,
    "host": host.host_game,
    "serve": serve.serve_arena,
    "tournament": tournament.run_tournament,
    "competition": competition.save_competition,
    "export": export.export_site,
    "submit": uploads.submit_bot,
    "versions": uploads.list_versions,
    "output": uploads.show_output,
    "mcp": mcp.serve_mcp,
    "report": teams.show_report,
    "challenge": teams.start_challenge,
    "replay": replay.open_replay,
    "simulate": simulate.simulate_scripts,
    "schema": schema.print_schema,
    "backup": backup.create_backup,
    "health": health.check_health,
}

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for name, command in COMMANDS.items():
    app.command(name)(command)
app.add_typer(keys.keys_app, name="keys")
app.add_typer(admin.admin_app, name="admin")
hide_flag_types(app, keys.keys_app, admin.admin_app)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        print(f"cogmatch {__version__} ({'compiled' if COMPILED else 'interpreted'} engine)")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Bots play Factory Commons and Fruit Market over WebSockets. Try: cogmatch play factory-commons"""


def _share_llm_budget() -> contextlib.AbstractContextManager[object]:
    """If a language-model budget is set, it applies to the total of all the command's processes."""
    if not any(name.startswith("COGMATCH_LLM_BUDGET_") for name in os.environ):
        return contextlib.nullcontext()
    from cogmatch.clients.bots.llm.ledger import share_ledger
    from cogmatch.clients.bots.llm.settings import read_budget

    return share_ledger(os.environ) if read_budget(os.environ).is_limited else contextlib.nullcontext()


def main() -> None:
    gc.set_threshold(GC_THRESHOLD)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # JSON is UTF-8 in any locale, and an unencodable name must not prevent printing the results.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    handler = logging.StreamHandler()
    handler.setFormatter(SanitizingFormatter())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("cogmatch").setLevel(logging.INFO)
    try:
        with _share_llm_budget():
            app(prog_name="cogmatch")
    except (InvalidInputError, OSError) as error:
        print_error(error)
        sys.exit(1)
