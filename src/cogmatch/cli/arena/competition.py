"""cogmatch competition"""

import csv
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cogmatch.cli.arena.client import ArenaClient
from cogmatch.cli.arena.options import DEFAULT_ARENA_URL, DEFAULT_DATA_DIRECTORY, ArenaUrl, TokenDirectory
from cogmatch.cli.terminal import print_status, sanitize_text
from cogmatch.protocol.errors import InvalidInputError, prefix_errors

if TYPE_CHECKING:
    from cogmatch.protocol.api.competition import CompetitionInfo

KEY_COLUMNS = "team", "owner", "key"


def save_competition(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="The competition, in TOML.", show_default=False)
    ],
    keys_path: Annotated[
        Path | None,
        typer.Option(
            "--keys", metavar="FILE", help="New keys are appended here. Default: FILE's stem + -keys.csv."
        ),
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="Only read the file, and print its teams.")] = False,
    arena_url: ArenaUrl = DEFAULT_ARENA_URL,
    data_directory: TokenDirectory = DEFAULT_DATA_DIRECTORY,
) -> None:
    """Create or update a competition on a running arena, and issue its teams' keys."""
    from cogmatch.protocol.api.competition import SavedCompetition, read_competition_file
    from cogmatch.protocol.text.spreadsheets import escape_cell
    from cogmatch.protocol.text.times import format_time
    from cogmatch.server import files

    with prefix_errors(file):
        definition, roster_path = read_competition_file(file)
        teams = definition.get_teams()
    if check:
        print(f"Opens: {format_time(definition.opens_at) if definition.opens_at else 'when created'}")
        print(f"Closes: {format_time(definition.closes_at)}")
        for owner, name in teams.items():
            print(sanitize_text(f"{owner}\t{name}"))
        return
    keys_path = keys_path or file.with_name(f"{file.stem}-keys.csv")
    files.check_outputs([keys_path], [file, roster_path, *files.list_data_files(data_directory, None)])
    _check_keys_file(keys_path)
    client = ArenaClient(arena_url, data_directory)
    with prefix_errors(file):
        response = client.send_request("POST", "/competitions", json=definition.model_dump(mode="json"))
    saved = SavedCompetition.model_validate_json(response.content, extra="ignore")
    if rows := [(escape_cell(teams[key.owner]), escape_cell(key.owner), key.key) for key in saved.keys]:
        _append_keys(keys_path, rows)
        print_status(f"New keys: {len(rows)}, in {keys_path}. Give each team only its own.")
    if saved.existing_owners:
        print_status(
            f"These owners already had a key, and got no new one: {', '.join(saved.existing_owners)}. "
            "`cogmatch admin rotate-key` replaces a key."
        )
    known_owners = _read_key_owners(keys_path) | set(saved.existing_owners)
    if missing_owners := [owner for owner in teams if owner not in known_owners]:
        print_status(
            f"{keys_path} has no key for these owners: {', '.join(missing_owners)}. The arena cannot show a "
            "key again. If one is lost, `cogmatch admin rotate-key OWNER --reason TEXT` prints a new one."
        )
    print(sanitize_text(format_summary(saved.competition, client.url)))


def format_summary(info: CompetitionInfo, arena_url: str) -> str:
    from urllib.parse import quote

    from cogmatch.protocol.text.times import format_time

    return (
        f"{info.name} ({info.game}): {info.phase}\nTeams: {info.team_count}\n"
        f"Opens: {format_time(info.opens_at)}\nCloses: {format_time(info.closes_at)}\n"
        f"Page: {arena_url}/competitions/{quote(info.id)}"
    )


def _check_keys_file(path: Path) -> None:
    with prefix_errors(path):
        if path.exists() and not path.is_file():
            raise InvalidInputError("should be a regular file")
        first_line = path.read_bytes().partition(b"\n")[0] if path.exists() else b""
        if first_line and not all(column.encode() in first_line for column in KEY_COLUMNS):
            raise InvalidInputError("exists, and is not a file of keys; name another with --keys")


def _read_key_owners(path: Path) -> set[str]:
    """A spreadsheet may have saved the file with another delimiter."""
    from cogmatch.protocol.api.roster import DELIMITERS
    from cogmatch.protocol.text.parsing import decode_text

    with prefix_errors(path):
        lines = decode_text(path.read_bytes()).splitlines() if path.exists() else []
    rows = (row for delimiter in DELIMITERS for row in csv.DictReader(lines, delimiter=delimiter))
    return {row["owner"].removeprefix("'") for row in rows if row.get("owner") and row.get("key")}


def _append_keys(path: Path, rows: list[tuple[str, str, str]]) -> None:
    """Earlier rows are kept, because the arena cannot show a key again."""
    from cogmatch.protocol.text.spreadsheets import BYTE_ORDER_MARK, format_csv

    with prefix_errors(path), open(path, "ab", opener=_open_private) as file:
        if not (content := path.read_bytes()):
            file.write((BYTE_ORDER_MARK + format_csv([KEY_COLUMNS])).encode())
        elif not content.endswith(b"\n"):
            file.write(b"\r\n")
        file.write(format_csv(rows).encode())
        file.flush()
        os.fsync(file.fileno())


def _open_private(path: str, flags: int) -> int:
    descriptor = os.open(path, flags, 0o600)
    os.fchmod(descriptor, 0o600)
    return descriptor
