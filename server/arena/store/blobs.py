"""Writes and reads a large binary column.

`sqlite3` holds the GIL while it copies a parameter or a result, which stalls the event loop for 2 ms per MiB.
Its incremental blob I/O releases the GIL.
"""

import sqlite3
from collections.abc import Mapping

from sqlalchemy import Column, ColumnElement, Connection, Integer, func, insert, literal_column, select

ROW_ID = literal_column("rowid", Integer)


def insert_with_blob(
    connection: Connection, values: Mapping[str, object], column: Column[bytes], content: bytes
) -> None:
    """Insert a row with `values`, and with `content` in `column`."""
    statement = insert(column.table).values(values)
    if not isinstance(driver := connection.connection.driver_connection, sqlite3.Connection):
        connection.execute(statement, {column.name: content})
        return
    row_id = connection.execute(statement.values({column: func.zeroblob(len(content))})).lastrowid
    with driver.blobopen(column.table.name, column.name, row_id) as blob:
        blob.write(content)


def read_blob(connection: Connection, column: Column[bytes], condition: ColumnElement[bool]) -> bytes:
    """Return `column` of the one row that satisfies `condition`."""
    if not isinstance(driver := connection.connection.driver_connection, sqlite3.Connection):
        return connection.execute(select(column).where(condition)).scalar_one()
    if not driver.in_transaction:  # Otherwise another row could take the id before the blob is opened.
        connection.exec_driver_sql("BEGIN")
    row_id = connection.execute(select(ROW_ID).where(condition)).scalar_one()
    with driver.blobopen(column.table.name, column.name, row_id, readonly=True) as blob:
        return blob.read()
