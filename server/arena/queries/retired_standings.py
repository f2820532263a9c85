"""Queries on the last standings of a ladder's retired versions."""

from collections.abc import Mapping

from sqlalchemy import Connection, delete, insert, select

from cogmatch.protocol.api.arena import Standing
from cogmatch.server.arena.store.tables import retired_standings


def load_rows(connection: Connection, pool: str) -> dict[str, Standing]:
    query = select(*retired_standings.c["bot", "standing"]).where(retired_standings.c.pool == pool)
    return {bot: Standing(**fields, tied_ranks=[]) for bot, fields in connection.execute(query)}


def save_rows(connection: Connection, pool: str, rows: Mapping[str, Standing]) -> None:
    """Replace the stored rows of these bots. A retired version has no ties."""
    table = retired_standings
    connection.execute(delete(table).where(table.c.pool == pool, table.c.bot.in_(rows)))
    connection.execute(
        insert(table),
        [
            {"pool": pool, "bot": bot, "standing": row.model_dump(exclude={"tied_ranks"}) | {"tied_with": []}}
            for bot, row in rows.items()
        ],
    )
