"""cogmatch backup"""

from pathlib import Path
from typing import Annotated

import typer

from cogmatch.cli.arena.node import require_arena_extra
from cogmatch.cli.arena.options import DEFAULT_DATA_DIRECTORY, Database, DataDirectory
from cogmatch.cli.terminal import print_status


def create_backup(
    output_path: Annotated[Path, typer.Argument(metavar="FILE", help="A new file.", show_default=False)],
    data_directory: DataDirectory = DEFAULT_DATA_DIRECTORY,
    database: Database = None,
) -> None:
    """Write a consistent copy of the arena's database to a private file. The arena may be running."""
    with require_arena_extra():
        from cogmatch.server.arena.store.backup import write_backup

    write_backup(output_path, data_directory, database)
    print_status(f"Wrote {output_path}")
