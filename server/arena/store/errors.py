"""Classifies and describes database errors."""

import sqlite3
import zlib
from pathlib import Path

import orjson
from sqlalchemy import Engine, exc

INSUFFICIENT_PRIVILEGE = "42501"
"""PostgreSQL's SQLSTATE for a revoked grant, which is one way to make a database read-only."""


def is_outage(error: Exception) -> bool:
    """Whether `error` comes from the state of the database, so that the same statement can succeed later."""
    if isinstance(
        error, exc.OperationalError | exc.InterfaceError | exc.TimeoutError | sqlite3.OperationalError
    ):
        return True
    return isinstance(error, exc.DBAPIError) and (
        error.connection_invalidated or getattr(error.orig, "sqlstate", None) == INSUFFICIENT_PRIVILEGE
    )


def is_corruption(error: Exception) -> bool:
    """SQLite raises its base DatabaseError for a corrupt page. A corrupt value fails only when decoded."""
    is_corrupt_page = type(getattr(error, "orig", error)) is sqlite3.DatabaseError
    return is_corrupt_page or isinstance(error, zlib.error | orjson.JSONDecodeError)


def describe_corruption(engine: Engine, error: Exception) -> str:
    file_name = Path(engine.url.database or "").name
    return f"{file_name} is damaged ({describe_error(error)}); restore it from a backup"


def describe_error(error: Exception) -> str:
    """Return the first line of the driver's message, which contains no statement parameters."""
    return str(getattr(error, "orig", error)).partition("\n")[0]
