"""Copies a database, which may be in use, into one consistent file."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
import tempfile
from pathlib import Path

from psycopg.conninfo import make_conninfo

from cogmatch.protocol.errors import InvalidInputError, prefix_errors
from cogmatch.server.arena.store import postgresql
from cogmatch.server.arena.store.database import DATABASE_FILE_NAME


def write_backup(output_path: Path, data_directory: Path, url: str | None) -> None:
    """Back up PostgreSQL at `url`, or else SQLite in `data_directory`, to a new file with mode 0600.

    `output_path` appears complete or not at all.
    """
    with prefix_errors(output_path):
        if output_path.exists(follow_symlinks=False):
            raise InvalidInputError("already exists, and a backup never replaces a file; choose another name")
        if not url and output_path.resolve().parent == data_directory.resolve():
            # The arena creates and deletes files there, such as SQLite's journals.
            raise InvalidInputError("is in the data directory; choose a file outside it")
        output_path.parent.mkdir(parents=True, exist_ok=True)
        temporary_file = tempfile.NamedTemporaryFile(dir=output_path.parent, suffix=".part", delete=False)  # noqa: SIM115
    temporary_path = Path(temporary_file.name)
    try:
        with temporary_file:
            if url:
                _dump_postgresql(url, temporary_path)
            else:
                _copy_sqlite(data_directory / DATABASE_FILE_NAME, temporary_path)
            os.fsync(temporary_file.fileno())
        temporary_path.replace(output_path)
    finally:
        temporary_path.unlink(missing_ok=True)


def _copy_sqlite(database_path: Path, output_path: Path) -> None:
    if not database_path.is_file():
        raise InvalidInputError(f"{database_path}: no such file; give the arena's --data or --database")
    try:
        with contextlib.closing(sqlite3.connect(database_path, timeout=30)) as database:
            database.execute("SELECT version_num FROM alembic_version")  # An empty file is a valid database.
            database.execute("VACUUM INTO ?", [str(output_path)])
    except sqlite3.Error as error:
        raise InvalidInputError(f"{database_path} could not be backed up: {error}") from None


def _dump_postgresql(url: str, output_path: Path) -> None:
    parsed_url = postgresql.parse_url(url)
    if not shutil.which("pg_dump"):
        raise InvalidInputError("pg_dump is not on PATH; install PostgreSQL's client programs")
    parameters = dict(parsed_url.get_dialect()().create_connect_args(parsed_url)[1])
    environment = dict(os.environ)
    if password := parameters.pop("password", None):
        environment["PGPASSWORD"] = password  # Other users can read a process's arguments.
    arguments = [
        "--format=custom",
        "--no-password",
        f"--file={output_path}",
        f"--dbname={make_conninfo(**parameters)}",
    ]
    result = subprocess.run(
        ["pg_dump", *arguments], env=environment, capture_output=True, text=True, errors="replace"
    )
    if result.returncode:
        raise InvalidInputError(
            " ".join(result.stderr.split()) or f"pg_dump exited with status {result.returncode}"
        )
