"""PostgreSQL's connection settings and start-up checks."""

import contextlib
from typing import Any

from sqlalchemy import URL, Connection, Dialect, Engine, event, make_url, text
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import ArgumentError
from sqlalchemy.schema import CreateSchema

from cogmatch.protocol.errors import InvalidInputError

# libpq's client-side parameters only, because PgBouncer rejects a connection that sends `options`.
DEFAULT_PARAMETERS = {"connect_timeout": "5", "tcp_user_timeout": "10000", "client_encoding": "utf8"}
WRITE_LOCK_KEY = 0x636F67
ACQUIRE_WRITE_LOCK = (
    "SELECT set_config('idle_in_transaction_session_timeout', '10s', true), "
    f"pg_advisory_xact_lock({WRITE_LOCK_KEY})"
)
"""Serializes writers, as SQLite does. The timeout releases the lock of a node that freezes."""
READ_ONLY_TRANSACTION = "25006"


def parse_url(value: str) -> URL:
    """Parse `--database`. Parameters in the URL's query take precedence over `DEFAULT_PARAMETERS`."""
    with contextlib.suppress(ArgumentError, ValueError):
        if (url := make_url(value.strip())).drivername.partition("+")[0] in ("postgresql", "postgres"):
            return url.set(drivername="postgresql+psycopg", query={**DEFAULT_PARAMETERS, **url.query})
    raise InvalidInputError(
        "--database should look like postgresql://USER:PASSWORD@HOST/NAME; leave it out for SQLite"
    )


def get_explicit_url(connection: Connection) -> URL:
    """Return the URL of `connection` with its database name, which libpq may have chosen by default."""
    driver_connection: Any = connection.connection.driver_connection
    return connection.engine.url.set(database=driver_connection.info.dbname)


def get_queue_schema(connection: Connection) -> str:
    """Return the schema of the work queue. Arenas in different schemas of one database must not share it."""
    schema = connection.scalar(text("SELECT current_schema()"))
    return "dbos" if schema == "public" else f"{schema}_dbos"


def prepare_schemas(connection: Connection) -> None:
    """Check the arena's schema and create the work queue's, so that a failure is reported at start-up."""
    schema, search_path = connection.execute(
        text("SELECT current_schema(), current_setting('search_path')")
    ).one()
    if schema is None:
        raise InvalidInputError(f"no schema in the search_path ({search_path}) exists; create it first")
    if _has_ignored_search_path(connection):
        raise InvalidInputError(
            f"cogmatch 0.1.0 ignored search_path and stored its tables in the schema public, not {schema}; "
            "remove search_path from the URL, or move the tables"
        )
    queue_schema = get_queue_schema(connection)
    if not connection.dialect.has_schema(connection, queue_schema):
        connection.execute(CreateSchema(queue_schema))


def _has_ignored_search_path(connection: Connection) -> bool:
    """Whether the current schema is empty, and `public` holds an arena at database version 1."""
    has_table = connection.dialect.has_table
    return (
        not has_table(connection, "live_turns")
        and has_table(connection, "live_turns", schema="public")
        and connection.scalar(text("SELECT version_num FROM public.alembic_version")) == "1"
    )


# These listeners are global, so that they also apply to the engines that DBOS creates.


@event.listens_for(Engine, "do_connect")
def _disable_prepared_statements(
    dialect: Dialect, _record: object, _args: object, parameters: dict[str, Any]
) -> None:
    """Under transaction pooling, a connection's transactions run in different server sessions."""
    if dialect.name == "postgresql":
        parameters["prepare_threshold"] = None


@event.listens_for(Engine, "handle_error")
def _reconnect_if_read_only(context: ExceptionContext) -> None:
    """Treat it as a lost connection: the session can stay read-only after a failover or a setting change."""
    if getattr(context.original_exception, "sqlstate", None) == READ_ONLY_TRANSACTION:
        context.is_disconnect = True
