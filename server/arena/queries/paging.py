"""Cursor pagination, newest first. A cursor stays valid while rows are inserted."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Column, Connection, Row, Select

MAX_PAGE_SIZE = 500


class PageRequest(NamedTuple):
    cursor: int | None = None
    limit: int = 50


def paginate_query(
    connection: Connection, query: Select[*tuple[Any, ...]], serial: Column[int], page_request: PageRequest
) -> tuple[Sequence[Row[*tuple[Any, ...]]], int | None]:
    """Return one page of rows, and the next cursor or None."""
    if page_request.cursor is not None:
        query = query.where(serial <= page_request.cursor)
    rows = connection.execute(query.order_by(serial.desc()).limit(page_request.limit + 1)).all()
    next_cursor = getattr(rows[-1], serial.name) if len(rows) > page_request.limit else None
    return rows[: page_request.limit], next_cursor


def paginate_list[T](items: Sequence[T], page_request: PageRequest) -> tuple[list[T], int | None]:
    """Return one page of `items`, and the next cursor or None. The cursor is an index into `items`."""
    stop = (page_request.cursor or 0) + page_request.limit
    return list(items[page_request.cursor : stop]), stop if stop < len(items) else None
