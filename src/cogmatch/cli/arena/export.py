"""cogmatch export"""

from pathlib import Path
from typing import Annotated

import typer

from cogmatch.cli.arena.options import DEFAULT_ARENA_URL, ArenaUrl
from cogmatch.cli.terminal import print_status
from cogmatch.protocol.errors import InvalidInputError, prefix_errors

MANIFEST_NAME = ".cogmatch-export"
"""Lists the files of an export, which are the only ones that the next export may replace."""


def export_site(
    directory: Annotated[
        Path,
        typer.Argument(metavar="DIRECTORY", help="New, empty, or an earlier export.", show_default=False),
    ],
    replay_count: Annotated[
        int,
        typer.Option(
            "--replays", min=0, max=20, metavar="N", help="Include the latest N replays of each bot."
        ),
    ] = 1,
    match_ids: Annotated[
        list[str] | None,
        typer.Option("--replay", metavar="MATCH", help="Include it, by id or URL. Repeatable."),
    ] = None,
    arena_url: ArenaUrl = DEFAULT_ARENA_URL,
) -> None:
    """Write an arena's standings, bot pages and chosen replays as a static site."""
    import shutil
    import tempfile

    from cogmatch.clients.static_site.exporter import SiteExporter
    from cogmatch.protocol.api.teams import extract_match_id

    with prefix_errors(directory):
        old_names = _read_manifest(directory)
    exporter = SiteExporter(arena_url)
    # The download is staged, so that a failure leaves an earlier export intact.
    with tempfile.TemporaryDirectory() as staging_directory:
        names = []
        for name, content in exporter.build_files(replay_count, list(map(extract_match_id, match_ids or []))):
            Path(staging_directory, name).write_bytes(content)
            names.append(name)
        with prefix_errors(directory):
            if taken := [name for name in names if name not in old_names and (directory / name).exists()]:
                raise InvalidInputError(f"{taken[0]} exists, and is not from an export; move it")
            directory.mkdir(parents=True, exist_ok=True)
            (directory / MANIFEST_NAME).write_text("\n".join(sorted(old_names.union(names))), "utf-8")
            for name in names:
                shutil.move(Path(staging_directory, name), directory / name)
            for name in old_names.difference(names):
                (directory / name).unlink(missing_ok=True)
            (directory / MANIFEST_NAME).write_text("\n".join(sorted(names)), "utf-8")
    print_status(f"Wrote {len(names)} files. Open {directory / 'index.html'}")


def _read_manifest(directory: Path) -> set[str]:
    if (path := directory / MANIFEST_NAME).is_file():
        return {Path(name).name for name in path.read_text("utf-8").split()}
    if directory.exists() and any(not entry.name.startswith(".") for entry in directory.iterdir()):
        raise InvalidInputError("is not empty, and is not an earlier export; name a new directory")
    return set()
