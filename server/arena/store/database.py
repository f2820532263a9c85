"""Opens SQLite or PostgreSQL, and migrates its schema."""

import contextlib
import fcntl
from collections.abc import Iterator, Sequence
from itertools import batched, chain
from pathlib import Path
from typing import Any

import orjson
from sqlalchemy import URL, Connection, Engine, Table, create_engine, event
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from cogmatch.protocol.errors import InvalidInputError, prefix_errors
from cogmatch.server.arena.store import migrations, postgresql
from cogmatch.server.arena.store.errors import describe_corruption, describe_error, is_corruption

DATABASE_FILE_NAME = "arena.db"
ROWS_PER_STATEMENT = 250
AUTO_CHECKPOINT_PAGES = 10_000
"""A commit makes its own checkpoint once the log is this long. `Checkpointer` usually keeps it shorter."""


@contextlib.contextmanager
def open_database(data_directory: Path, url: str | None) -> Iterator[Engine]:
    """Open PostgreSQL at `url`, or else SQLite in `data_directory`, which is locked while open."""
    with contextlib.ExitStack() as stack:
        if url:
            engine = _create_engine(postgresql.parse_url(url), pool_pre_ping=True)
            location = str(engine.url.set(query={}))  # Without the password.
        else:
            location = str(stack.enter_context(_lock_database_file(data_directory)))
            engine = _create_engine(URL.create("sqlite", database=location), connect_args={"timeout": 30})
            event.listen(engine, "connect", _configure_sqlite)
        stack.callback(engine.dispose)
        with prefix_errors(location):
            migrate_database(engine)
        yield engine


def migrate_database(engine: Engine, revision: str = migrations.HEAD_REVISION) -> None:
    try:
        with engine.begin() as connection:
            acquire_write_lock(connection)
            if engine.dialect.name == "postgresql":
                postgresql.prepare_schemas(connection)
            migrations.upgrade_schema(connection, revision)
    except DBAPIError as error:
        if is_corruption(error):
            raise InvalidInputError(describe_corruption(engine, error)) from None
        raise InvalidInputError(f"the database cannot be opened: {describe_error(error)}") from None


def acquire_write_lock(connection: Connection) -> None:
    """Block other writers until the transaction ends, so that its reads stay valid."""
    is_sqlite = connection.dialect.name == "sqlite"
    connection.exec_driver_sql("BEGIN IMMEDIATE" if is_sqlite else postgresql.ACQUIRE_WRITE_LOCK)


def insert_rows(connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]]) -> None:
    """Insert those of `rows` whose keys are new. A row has every column's value, JSON as text.

    Under `executemany`, the writer would wait for the GIL after each row.
    """
    placeholder = "?" if connection.dialect.name == "sqlite" else "%s"
    row_sql = f"({', '.join([placeholder] * len(table.columns))})"
    for chunk in batched(rows, ROWS_PER_STATEMENT, strict=False):
        statement = (
            f"INSERT INTO {table.name} VALUES {', '.join([row_sql] * len(chunk))} ON CONFLICT DO NOTHING"
        )
        connection.exec_driver_sql(statement, tuple(chain.from_iterable(chunk)))


def probe_write(connection: Connection) -> None:
    """Change no data. Unlike an empty commit, this fails if the database is full or read-only."""
    connection.exec_driver_sql("UPDATE alembic_version SET version_num = version_num")


def checkpoint_wal(engine: Engine) -> bool:
    """Copy SQLite's write-ahead log into the main file. Return False if a reader or an error prevents it."""
    try:
        with engine.connect() as connection:
            row = connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").one()
    except SQLAlchemyError:
        return False
    is_busy, frame_count, copied_count = row
    return not is_busy and copied_count == frame_count


def _create_engine(url: URL, **options: Any) -> Engine:
    return create_engine(
        url,
        json_serializer=lambda value: orjson.dumps(value).decode(),
        json_deserializer=orjson.loads,
        hide_parameters=True,  # They contain tokens and notes.
        max_overflow=25,
        pool_use_lifo=True,  # SQLite discards a connection's page cache when another connection writes.
        **options,
    )


def _configure_sqlite(connection: Any, _: object) -> None:
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA synchronous=FULL")
    connection.execute(f"PRAGMA wal_autocheckpoint={AUTO_CHECKPOINT_PAGES}")


@contextlib.contextmanager
def _lock_database_file(data_directory: Path) -> Iterator[Path]:
    with prefix_errors(data_directory):
        data_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (data_directory / "lock").open("w")
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InvalidInputError(
                f"{data_directory}: another cogmatch is using this directory; choose another with --data"
            ) from None
        path = data_directory.resolve() / DATABASE_FILE_NAME
        with prefix_errors(path):
            path.touch(mode=0o600)
        yield path
