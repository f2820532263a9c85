"""cogmatch tournament"""

import contextlib
import logging
import os
import shlex
import signal
import socket
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cogmatch.cli.arena.client import ArenaClient, load_admin_token
from cogmatch.cli.arena.node import prepare_sandbox, require_arena_extra, run_node
from cogmatch.cli.arena.options import (
    DEFAULT_BOT_CPU_SECONDS,
    DEFAULT_BOT_MEMORY_MIB,
    DEFAULT_DATA_DIRECTORY,
    DEFAULT_PORT,
    SANDBOX_PANEL,
    BotCpuSeconds,
    BotMemory,
    Database,
    DataDirectory,
    Interface,
    PublicUrl,
)
from cogmatch.cli.terminal import create_console, print_status, sanitize_text
from cogmatch.protocol.errors import InvalidInputError, prefix_errors

if TYPE_CHECKING:
    from cogmatch.cli.arena.tournament_readers import TournamentReader
    from cogmatch.server.arena.models.plan import Plan
    from cogmatch.server.arena.models.settings import Settings
    from cogmatch.server.arena.node import Node
    from cogmatch.server.arena.tournaments.coordinator import FileTournament


@dataclass
class OutputOptions:
    as_json: bool
    standings_path: Path | None
    results_path: Path | None


def run_tournament(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="The tournament, in TOML.", show_default=False)
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print only the standings, as JSON.")] = False,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the standings as CSV.")] = None,
    results: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save every seat's result as CSV.")
    ] = None,
    arena_url: Annotated[
        str | None, typer.Option("--arena", metavar="URL", help="Run it on this arena.")
    ] = None,
    data_directory: DataDirectory = DEFAULT_DATA_DIRECTORY,
    database: Database = None,
    port: Annotated[
        int | None,
        typer.Option(help=f"Default: {DEFAULT_PORT} with remote entrants, else a free port."),
    ] = None,
    interface: Interface = "127.0.0.1",
    public_url: PublicUrl = None,
    sandbox: Annotated[
        bool,
        typer.Option("--sandbox", help="Run local entrants in a sandbox.", rich_help_panel=SANDBOX_PANEL),
    ] = False,
    bot_memory: BotMemory = DEFAULT_BOT_MEMORY_MIB,
    bot_cpu_seconds: BotCpuSeconds = DEFAULT_BOT_CPU_SECONDS,
) -> None:
    """Run a tournament on all cores. Ctrl-C pauses it, and the same command resumes it."""
    from cogmatch.cli.arena.tournament_readers import RemoteTournamentReader
    from cogmatch.clients.sdk.bot_spec import find_bot
    from cogmatch.clients.sdk.lobby import normalize_arena_url
    from cogmatch.protocol.api.tournament import read_tournament_file
    from cogmatch.server import files

    with prefix_errors(file):
        definition = read_tournament_file(file)
    outputs = OutputOptions(as_json, csv and csv.absolute(), results and results.absolute())
    bot_files = files.list_bot_files(
        [*(entrant.bot for entrant in definition.entrants if entrant.bot), *definition.house], file.parent
    )
    files.check_outputs([csv, results], [file, *bot_files, *files.list_data_files(data_directory, database)])
    if arena_url:
        client = ArenaClient(arena_url, data_directory)
        with prefix_errors(file):
            body = definition.model_dump(mode="json", exclude_unset=True)
            tournament_id = client.send_request("POST", "/tournaments", json=body).json()["id"]
        _follow_tournament(RemoteTournamentReader(client, tournament_id), outputs, lambda: False)
        return
    with require_arena_extra():
        from cogmatch.server.arena.models.plan import make_plan
        from cogmatch.server.arena.models.settings import Settings
        from cogmatch.server.arena.store.database import open_database
        from cogmatch.server.arena.tournaments.coordinator import FileTournament
        from cogmatch.server.arena.tournaments.fingerprint import identify_tournament
        from cogmatch.server.arena.tournaments.sandboxing import bundle_entrants

    with contextlib.chdir(file.parent), prefix_errors(file):
        plan, bot_specs = make_plan(definition, find_bot)
    admin_token = load_admin_token(data_directory, generate=True) or ""
    public_url = public_url and normalize_arena_url(public_url)
    settings = Settings(data_directory.absolute(), admin_token, database, public_url, ladder_rate=0)
    if port is None:
        port = DEFAULT_PORT if plan.remote_entrants else 0
    output_paths = [path.resolve() for path in (csv, results) if path]
    if sandbox:
        limits = prepare_sandbox(data_directory, bot_memory, bot_cpu_seconds)
        with bundle_entrants(definition, plan, bot_specs, settings.data_directory, limits) as tournament:
            _host_tournament(tournament, settings, interface, port, outputs)
        return
    os.chdir(file.parent)  # The entrants' commands have paths relative to the file.
    with open_database(settings.data_directory, database) as engine, engine.connect() as connection:
        tournament_id, bot_specs = identify_tournament(
            connection, definition, plan, bot_specs, settings.data_directory.resolve(), output_paths
        )
    tournament = FileTournament(tournament_id, plan, bot_specs)
    _host_tournament(tournament, settings, interface, port, outputs)


def _host_tournament(
    tournament: FileTournament, settings: Settings, interface: str, port: int, outputs: OutputOptions
) -> None:
    import asyncio

    from cogmatch.cli.arena.tournament_readers import LocalTournamentReader
    from cogmatch.server.arena.lifecycle import start_node
    from cogmatch.server.transport.uvicorn_server import create_listener

    async def play_tournament(listener: socket.socket) -> None:
        async with start_node(settings, listener, tournament) as node:
            await _issue_missing_keys(node, tournament.plan)
            reader = LocalTournamentReader(node, tournament.id)
            if await asyncio.to_thread(_follow_tournament, reader, outputs, node.stopped.is_set):
                print_status(f"To open its pages again, run: {_format_serve_command(node)}")
                await node.page_activity.wait_for_last_refresh(node.stopped)
                return
        raise typer.Exit(_report_stop(settings, tournament.id))

    logging.getLogger("cogmatch.server").setLevel(logging.WARNING)
    with create_listener(interface, port) as listener:
        run_node(play_tournament(listener))


async def _issue_missing_keys(node: Node, plan: Plan) -> None:
    """Issue a key to each remote entrant's owner who has never had one."""
    from cogmatch.server import files
    from cogmatch.server.arena.queries.keys import issue_key

    lines = ""
    for owner in sorted({plan.owners[entrant.name] for entrant in plan.remote_entrants}):
        if issued := await node.store.commit_change(issue_key, owner, only_first=True):
            lines += f"{owner}: COGMATCH_KEY={issued.key} cogmatch bot BOT --arena {node.url}\n"
    if lines and sys.stderr.isatty():
        print_status(f"Give each owner their line:\n{lines}")
    elif lines:
        print_status(f"The owners' keys are in {files.write_private('cogmatch-keys-', lines.encode())}")


def _follow_tournament(
    reader: TournamentReader, outputs: OutputOptions, is_stopped: Callable[[], bool]
) -> bool:
    """Show the progress, then print and save the results. Return False if it was stopped before the end."""
    import orjson

    from cogmatch.cli.arena.standings import build_standings_table, print_latest_faults, show_progress
    from cogmatch.server import files

    info = show_progress(reader, is_stopped)
    if info.status == "cancelled":
        raise InvalidInputError("the tournament has been cancelled")
    if info.status != "finished":
        return False
    standings = reader.get_standings()
    if outputs.as_json:
        rows = [row.model_dump() for row in standings]
        print(orjson.dumps(info.model_dump() | {"standings": rows}).decode(), flush=True)
    else:
        print(sanitize_text(f"{info.name}: {info.played} matches of {info.game}\n"))
        create_console().print(build_standings_table(standings))
    if any(row.rating and row.rating.margin is None for row in standings):
        print_status("These matches are too few, or too similar, to give every rating an interval.")
    print_latest_faults(reader, standings)
    if outputs.standings_path:
        files.write_location(outputs.standings_path, reader.export_standings())
    if outputs.results_path:
        files.write_location(outputs.results_path, reader.export_results())
    return True


def _report_stop(settings: Settings, tournament_id: str) -> int:
    """Print the match count and return the exit status. Matches still finish while the node shuts down."""
    from cogmatch.server.arena.queries.tournaments import get_tournament
    from cogmatch.server.arena.store.database import open_database

    with open_database(settings.data_directory, settings.database) as engine, engine.connect() as connection:
        info = get_tournament(connection, tournament_id)
    assert info is not None
    print_status(f"Paused after {info.played} of {info.matches} matches. The same command resumes it.")
    return 128 + signal.SIGINT


def _format_serve_command(node: Node) -> str:
    """Return the command that serves the pages on the same port. The database URL is a secret."""
    settings, port = node.settings, node.address.rpartition(":")[2]
    argv = ["cogmatch", "serve", "--port", port, "--data", str(settings.data_directory)]
    if settings.public_url:
        argv += ["--public-url", settings.public_url]
    return shlex.join(argv) + (" --database URL" if settings.database else "")
