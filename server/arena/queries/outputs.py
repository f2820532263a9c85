"""Queries on the output of uploaded bots, by match and seat."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select

from cogmatch.protocol.api.arena import Page
from cogmatch.protocol.api.uploads import SeatOutput
from cogmatch.server.arena.models.bot_ids import get_owner
from cogmatch.server.arena.queries.paging import PageRequest, paginate_query
from cogmatch.server.arena.store.tables import outputs

MAX_LADDER_OUTPUTS_PER_OWNER = 2000
"""A ladder never ends, so its oldest outputs are deleted. Challenges count as ladder matches here."""


class OutputFilter(NamedTuple):
    """A field that is None matches every row."""

    owner: str | None = None
    match: str | None = None
    bot: str | None = None


def add_outputs(connection: Connection, seat_outputs: Sequence[SeatOutput], can_expire: bool) -> None:
    """Replace the outputs of one match. `can_expire` is true for ladder matches and challenges."""
    connection.execute(delete(outputs).where(outputs.c.match == seat_outputs[0].match))
    for seat in seat_outputs:
        owner, output = get_owner(seat.bot), zlib.compress(seat.output.encode(), level=1)
        values = seat.model_dump() | {"owner": owner, "output": output, "is_ladder": can_expire}
        connection.execute(insert(outputs), values)
        if can_expire:
            expired = select(outputs.c.serial).where(
                outputs.c.owner == owner, outputs.c.is_ladder == can_expire
            )
            expired = expired.order_by(outputs.c.serial.desc()).offset(MAX_LADDER_OUTPUTS_PER_OWNER)
            connection.execute(delete(outputs).where(outputs.c.serial.in_(expired)))


def list_outputs(
    connection: Connection, filters: OutputFilter, page_request: PageRequest
) -> Page[SeatOutput]:
    query = select(outputs).filter_by(
        **{name: value for name, value in filters._asdict().items() if value is not None}
    )
    rows, next_cursor = paginate_query(connection, query, outputs.c.serial, page_request)
    items = [
        SeatOutput.model_validate(
            {name: getattr(row, name) for name in SeatOutput.model_fields}
            | {"output": zlib.decompress(row.output).decode(), "turn_offsets": row.turn_offsets or []}
        )
        for row in rows
    ]
    return Page[SeatOutput](items=items, next=next_cursor)
