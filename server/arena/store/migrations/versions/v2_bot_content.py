"""Version 2 of the arena's database."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    _index_finished_matches()
    op.add_column("nodes", sa.Column("tournament", sa.Text))
    op.alter_column("nodes", "run", new_column_name="run_id")
    op.alter_column("nodes", "beats", new_column_name="heartbeat_count")
    op.alter_column("bots", "visit", new_column_name="connection_id")
    op.alter_column("bots", "arrived_at", new_column_name="connected_at")
    op.alter_column("bots", "struck_at", new_column_name="last_strike_at")
    op.add_column("bots", sa.Column("digest", sa.Text))
    _add_uploads()
    _add_teams()
    _add_competitions()
    _add_retired_standings()
    op.create_table(
        "entrant_files",
        sa.Column("tournament", sa.Text, primary_key=True),
        sa.Column("entrant", sa.Text, primary_key=True),
        sa.Column("path", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text),
    )


def _add_competitions() -> None:
    op.add_column("tournaments", sa.Column("forfeit_at", sa.Double))
    op.create_table(
        "competitions",
        sa.Column("serial", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("id", sa.Text, nullable=False, unique=True),
        sa.Column("game", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("rules", sa.JSON, nullable=False),
        sa.Column("extended_until", sa.Text),
        sa.Column("frozen_at", sa.Double),
        sa.Column("final", sa.Text),
    )
    op.create_table(
        "teams",
        sa.Column("competition", sa.Text, primary_key=True),
        sa.Column("owner", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("disqualified", sa.Boolean, nullable=False),
        sa.Column("frozen_bot", sa.Text),
    )
    op.create_table(
        "actions",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("competition", sa.Text, nullable=False, index=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("created_at", sa.Double, nullable=False),
    )


def _index_finished_matches() -> None:
    op.drop_index("matches_by_status", "matches")
    op.drop_index("matches_by_game", "matches")
    op.create_index("matches_by_status", "matches", ["status", "finished_at", "serial"])
    op.create_index("matches_by_game", "matches", ["game", "status", "finished_at", "serial"])
    op.create_index("matches_by_pool_status", "matches", ["pool", "status", "finished_at", "serial"])
    match_players = op.create_table(
        "match_players",
        sa.Column("bot", sa.Text, primary_key=True),
        sa.Column("finished_at", sa.Double, primary_key=True),
        sa.Column("match", sa.Text, primary_key=True),
        sqlite_with_rowid=False,
    )
    query = sa.text(
        "SELECT serial, id, finished_at, lineup FROM matches "
        "WHERE serial > :serial AND pool IS NOT NULL AND results IS NOT NULL ORDER BY serial LIMIT 10000"
    ).columns(lineup=sa.JSON)
    serial = -1
    while batch := op.get_bind().execute(query, {"serial": serial}).all():
        rows = [
            {"bot": bot, "finished_at": row.finished_at, "match": row.id}
            for row in batch
            for bot in {name for name, *_ in row.lineup}
        ]
        op.bulk_insert(match_players, rows)
        serial = batch[-1].serial


def _add_uploads() -> None:
    op.add_column("bots", sa.Column("created_at", sa.Double))
    op.add_column("bots", sa.Column("submission", sa.Integer))
    op.execute("UPDATE bots SET created_at = connected_at")
    op.create_table(
        "active_bots",
        sa.Column("game", sa.Text, primary_key=True),
        sa.Column("owner", sa.Text, primary_key=True),
        sa.Column("bot", sa.Text, nullable=False),
        sa.Column("last_submission", sa.Integer, nullable=False),
    )
    op.create_table(
        "bundles",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("entry_point", sa.JSON, nullable=False),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("archive", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "submissions",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("owner", sa.Text, nullable=False, index=True),
        sa.Column("key", sa.Integer, nullable=False),
        sa.Column("game", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("digest", sa.Text, nullable=False, index=True),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("status", sa.Text, nullable=False, index=True),
        sa.Column("node", sa.Text),
        sa.Column("match", sa.Text),
        sa.Column("bot", sa.Text),
        sa.Column("cause", sa.Text),
        sa.Column("output", sa.Text, nullable=False),
    )
    op.create_table(
        "outputs",
        sa.Column("serial", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("match", sa.Text, nullable=False, index=True),
        sa.Column("slot", sa.Integer, nullable=False),
        sa.Column("bot", sa.Text, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("is_ladder", sa.Boolean, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("faults", sa.JSON, nullable=False),
        sa.Column("output", sa.LargeBinary, nullable=False),
    )
    op.create_index("outputs_by_owner", "outputs", ["owner", "serial", "is_ladder"])


def _add_teams() -> None:
    op.add_column("outputs", sa.Column("turn_offsets", sa.JSON))
    op.create_table(
        "sessions",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("key", sa.Integer, index=True),
        sa.Column("expires_at", sa.Double, nullable=False),
    )
    op.create_table(
        "challenges",
        sa.Column("serial", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("match", sa.Text, nullable=False, unique=True),
        sa.Column("owner", sa.Text, nullable=False, index=True),
        sa.Column("created_at", sa.Double, nullable=False),
    )


def _add_retired_standings() -> None:
    op.create_table(
        "retired_standings",
        sa.Column("pool", sa.Text, primary_key=True),
        sa.Column("bot", sa.Text, primary_key=True),
        sa.Column("standing", sa.JSON, nullable=False),
    )
