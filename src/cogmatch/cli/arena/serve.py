"""cogmatch serve"""

import logging
import os
import socket
from typing import Annotated

import typer

from cogmatch.cli.arena.client import TOKEN_FILE, TOKEN_VARIABLE, load_admin_token
from cogmatch.cli.arena.node import configure_json_logging, prepare_sandbox, require_arena_extra, run_node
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
from cogmatch.server.arena.models.settings import Settings, UploadSettings, VisitorSettings

log = logging.getLogger(__name__)

SANDBOXES_PER_CORE = 8
UNRATED_PANEL = "Unrated matches"


def serve_arena(
    port: Annotated[int, typer.Option(help="0 selects a free port.")] = DEFAULT_PORT,
    interface: Interface = "127.0.0.1",
    data_directory: DataDirectory = DEFAULT_DATA_DIRECTORY,
    database: Database = None,
    public_url: PublicUrl = None,
    open_registration: Annotated[
        bool, typer.Option("--open-registration", help="Let anyone register a new owner and get its key.")
    ] = False,
    llm_seats: Annotated[
        bool, typer.Option("--llm-seats", help="Play prompt-only seats, with your model's API key.")
    ] = False,
    ladder_rate: Annotated[
        float, typer.Option(min=0, max=60_000, help="Ladder matches per minute and game; 0 disables it.")
    ] = Settings.ladder_rate,
    max_matches: Annotated[
        int, typer.Option(min=1, help="The maximum number of live matches.")
    ] = Settings.max_matches,
    failover_seconds: Annotated[
        float,
        typer.Option(min=1, max=3600, help="The heartbeat timeout, after which other nodes take over."),
    ] = Settings.failover_seconds,
    uploads: Annotated[
        bool,
        typer.Option(
            "--uploads",
            help="Accept bots from `cogmatch submit`, and run them in a sandbox.",
            rich_help_panel=SANDBOX_PANEL,
        ),
    ] = False,
    bot_memory: BotMemory = DEFAULT_BOT_MEMORY_MIB,
    bot_cpu_seconds: BotCpuSeconds = DEFAULT_BOT_CPU_SECONDS,
    max_sandboxes: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="No match starts while this many run. Default: 8 per core.",
            rich_help_panel=SANDBOX_PANEL,
        ),
    ] = None,
    submissions_per_hour: Annotated[
        int, typer.Option(min=1, help="For each owner.", rich_help_panel=SANDBOX_PANEL)
    ] = 60,
    challenges_per_hour: Annotated[
        int, typer.Option(min=0, help="For each owner; 0 disables them.", rich_help_panel=UNRATED_PANEL)
    ] = Settings.challenges_per_hour,
    visitor_matches: Annotated[
        int,
        typer.Option(
            min=0, help="Let visitors start up to this many at once.", rich_help_panel=UNRATED_PANEL
        ),
    ] = VisitorSettings.max_matches,
    visitor_matches_per_hour: Annotated[
        int, typer.Option(min=1, help="For each client address.", rich_help_panel=UNRATED_PANEL)
    ] = VisitorSettings.matches_per_hour,
    visitor_turn_seconds: Annotated[
        float,
        typer.Option(min=1, max=3600, help="A visitor's time for a turn.", rich_help_panel=UNRATED_PANEL),
    ] = VisitorSettings.turn_seconds,
) -> None:
    """Run the arena: many matches at once, remote bots, a ladder and tournaments."""
    from cogmatch.clients.sdk.lobby import normalize_arena_url
    from cogmatch.server.processes import count_cores
    from cogmatch.server.transport.uvicorn_server import create_listener

    with require_arena_extra():
        from cogmatch.server.arena.lifecycle import start_node

    async def serve_until_stopped(settings: Settings, listener: socket.socket) -> None:
        async with start_node(settings, listener) as node:
            log.info("The arena is open at http://%s", node.address, extra={"node": node.id})
            if not os.environ.get(TOKEN_VARIABLE, "").strip():
                log.info("Its admin token is in %s", data_directory / TOKEN_FILE)
            await node.stopped.wait()

    upload_settings = None
    if uploads:
        upload_settings = UploadSettings(
            prepare_sandbox(data_directory, bot_memory, bot_cpu_seconds),
            max_sandboxes or SANDBOXES_PER_CORE * count_cores(),
            submissions_per_hour,
        )
    with create_listener(interface, port) as listener:
        settings = Settings(
            data_directory=data_directory,
            admin_token=load_admin_token(data_directory, generate=True) or "",
            database=database,
            public_url=normalize_arena_url(public_url) if public_url else None,
            open_registration=open_registration,
            llm_seats=llm_seats,
            ladder_rate=ladder_rate,
            max_matches=max_matches,
            failover_seconds=failover_seconds,
            uploads=upload_settings,
            challenges_per_hour=challenges_per_hour,
            visitors=VisitorSettings(visitor_matches, visitor_matches_per_hour, visitor_turn_seconds),
        )
        configure_json_logging()
        run_node(serve_until_stopped(settings, listener))
