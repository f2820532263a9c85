"""Options that the arena's commands share."""

from pathlib import Path
from typing import Annotated

import typer

from cogmatch.server.sandbox.limits import MIB, SandboxLimits

DEFAULT_DATA_DIRECTORY = Path("cogmatch-data")
DEFAULT_PORT = 8080
DEFAULT_ARENA_URL = f"http://127.0.0.1:{DEFAULT_PORT}"
DEFAULT_BOT_MEMORY_MIB = SandboxLimits.memory_bytes // MIB
DEFAULT_BOT_CPU_SECONDS = SandboxLimits.cpu_seconds

ArenaUrl = Annotated[str, typer.Option("--arena", envvar="COGMATCH_ARENA", metavar="URL")]
TokenDirectory = Annotated[
    Path, typer.Option("--data", metavar="DIR", help="Holds the admin token, if the environment has none.")
]
GameOption = Annotated[str, typer.Option("--game", metavar="GAME", show_default=False)]
Interface = Annotated[str, typer.Option("--host", help="The bind address. 0.0.0.0 accepts other machines.")]
DataDirectory = Annotated[
    Path, typer.Option("--data", metavar="DIR", help="Holds the SQLite database and the admin token.")
]
Database = Annotated[
    str | None,
    typer.Option(envvar="COGMATCH_DATABASE", metavar="URL", help="A PostgreSQL database that nodes share."),
]
PublicUrl = Annotated[
    str | None,
    typer.Option(
        envvar="COGMATCH_PUBLIC_URL", metavar="URL", help="This node's external URL, behind a proxy."
    ),
]
SANDBOX_PANEL = "Sandbox"
BotMemory = Annotated[
    int, typer.Option(min=64, metavar="MIB", help="A sandboxed bot's memory.", rich_help_panel=SANDBOX_PANEL)
]
BotCpuSeconds = Annotated[
    float, typer.Option(min=1, help="A sandboxed bot's CPU time in one match.", rich_help_panel=SANDBOX_PANEL)
]
