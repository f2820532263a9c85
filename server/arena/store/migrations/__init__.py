"""The schema's versions. Alembic is slow to import, so it runs only for a database of another version."""

from pathlib import Path

from sqlalchemy import Column, Connection, MetaData, PrimaryKeyConstraint, String, Table, inspect

from cogmatch.protocol.errors import InvalidInputError
from cogmatch.server.arena.store.tables import metadata

HEAD_REVISION = "2"

_version_table = Table(
    "alembic_version",
    MetaData(),
    Column("version_num", String(32)),
    PrimaryKeyConstraint("version_num", name="alembic_version_pkc"),
)


def upgrade_schema(connection: Connection, revision: str) -> None:
    """Bring the database to `revision`, inside the caller's transaction."""
    if _version_table.name in inspect(connection).get_table_names():
        if connection.scalar(_version_table.select()) != revision:
            _run_migrations(connection, revision)
    elif revision == HEAD_REVISION:
        metadata.create_all(connection, checkfirst=False)
        _version_table.create(connection)
        connection.execute(_version_table.insert().values(version_num=revision))
    else:
        _run_migrations(connection, revision)


def _run_migrations(connection: Connection, revision: str) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    try:
        command.upgrade(config, revision)
    except CommandError:
        raise InvalidInputError("a later release of cogmatch wrote this database; upgrade cogmatch") from None
