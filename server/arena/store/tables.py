"""The current schema. Every change here needs a migration in `migrations/versions`."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

metadata = MetaData()
Serial = BigInteger().with_variant(Integer, "sqlite")
Json = JSON(none_as_null=True)

keys = Table(
    "keys",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("owner", Text, nullable=False, index=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("created_at", Double, nullable=False),
    Column("revoked_at", Double),
)

sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("key", Integer, index=True),  # Null for the admin.
    Column("expires_at", Double, nullable=False),
)

challenges = Table(
    "challenges",
    metadata,
    Column("serial", Serial, primary_key=True),
    Column("match", Text, nullable=False, unique=True),
    Column("owner", Text, nullable=False, index=True),
    Column("created_at", Double, nullable=False),
)

nodes = Table(
    "nodes",
    metadata,
    Column("id", Text, primary_key=True),
    Column("url", Text, nullable=False),
    Column("run_id", Text, nullable=False),  # Generated at each process start.
    Column("heartbeat_count", BigInteger, nullable=False),
    Column("alive", Boolean, nullable=False),
    Column("tournament", Text),  # The file tournament that it plays, if it is not a `serve` process.
)

bots = Table(
    "bots",
    metadata,
    Column("id", Text, primary_key=True),  # owner/name@version
    Column("owner", Text, nullable=False, index=True),
    Column("key", Integer, nullable=False),
    Column("games", Json, nullable=False),
    Column("capacity", Integer, nullable=False),
    Column("node", Text, index=True),  # The node of its lobby connection; null while offline.
    Column("connection_id", Text, nullable=False),
    Column("connected_at", Double, nullable=False),
    Column("strikes", Integer, nullable=False),  # Consecutive matches that it stalled or never joined.
    Column("last_strike_at", Double),
    Column("digest", Text),  # Of its content: "" if it sent none, null if stored by version 1.
    Column("created_at", Double),
    Column("submission", Integer),  # Null for a remote bot. An uploaded bot is never in the lobby.
)

active_bots = Table(
    "active_bots",  # An owner with no row for a game has its newest bot active.
    metadata,
    Column("game", Text, primary_key=True),
    Column("owner", Text, primary_key=True),
    Column("bot", Text, nullable=False),
    Column("last_submission", Integer, nullable=False),  # Only a submission with a higher id replaces it.
)

bundles = Table(
    "bundles",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("entry_point", Json, nullable=False),
    Column("size", Integer, nullable=False),
    Column("archive", LargeBinary, nullable=False),  # A zip.
)

submissions = Table(
    "submissions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("owner", Text, nullable=False, index=True),
    Column("key", Integer, nullable=False),
    Column("game", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("digest", Text, nullable=False, index=True),
    Column("created_at", Double, nullable=False),
    Column("status", Text, nullable=False, index=True),
    Column("node", Text),  # The last node that started its validation.
    Column("match", Text),
    Column("bot", Text),
    Column("cause", Text),
    Column("output", Text, nullable=False),
)

outputs = Table(
    "outputs",
    metadata,
    Column("serial", Serial, primary_key=True),
    Column("match", Text, nullable=False, index=True),
    Column("slot", Integer, nullable=False),
    Column("bot", Text, nullable=False),
    Column("owner", Text, nullable=False),
    Column("is_ladder", Boolean, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("faults", Json, nullable=False),
    Column("output", LargeBinary, nullable=False),  # UTF-8 under zlib.
    Column("turn_offsets", Json),
    Index("outputs_by_owner", "owner", "serial", "is_ladder"),
)

matches = Table(
    "matches",
    metadata,
    Column("serial", Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("game", Text, nullable=False),
    Column("variant", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("node", Text, nullable=False),
    Column("resumable", Boolean, nullable=False),  # Whether every published turn is in `live_turns`.
    Column("pool", Text),  # Where it is rated: a game's name for its ladder, or a tournament's id.
    Column("fixture", Integer),  # Its index in the tournament's schedule; null if voided while live.
    Column("created_at", Double, nullable=False),
    Column("finished_at", Double),
    Column("lineup", Json),
    Column("config", Json, nullable=False),
    Column("results", Json),
    Column("turns", LargeBinary),  # Once finished: the orders, as JSON under zlib.
    Index("matches_by_status", "status", "finished_at", "serial"),
    Index("matches_by_game", "game", "status", "finished_at", "serial"),
    Index("matches_by_pool", "pool", "serial"),
    Index("matches_by_pool_status", "pool", "status", "finished_at", "serial"),
    Index("matches_by_fixture", "pool", "fixture", unique=True),
)

# Indexes the finished rated matches by bot.
match_players = Table(
    "match_players",
    metadata,
    Column("bot", Text, primary_key=True),  # Its name in the standings.
    Column("finished_at", Double, primary_key=True),
    Column("match", Text, primary_key=True),
    sqlite_with_rowid=False,
)

live_turns = Table(
    "live_turns",
    metadata,
    Column("match", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("progress", Json, nullable=False),
    sqlite_with_rowid=False,
)

invitations = Table(
    "invitations",
    metadata,
    Column("match", Text, primary_key=True),
    Column("slot", Integer, primary_key=True),
    Column("bot", Text, nullable=False, index=True),
    Column("path", Text, nullable=False),
    Column("delivered", Boolean, nullable=False),
)

outcomes = Table(
    "outcomes",
    metadata,
    Column("pool", Text, primary_key=True),
    Column("position", Integer, primary_key=True),  # From 1, with no gaps, in the order of commits.
    Column("match", Text, nullable=False),
    Column("outcome", Text, nullable=False),  # A `game_table.Outcome` as JSON, to be read in bulk.
    sqlite_with_rowid=False,
)

faults = Table(
    "faults",
    metadata,
    Column("pool", Text, primary_key=True),
    Column("bot", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("slot", Integer, primary_key=True),
    Column("match", Text, nullable=False),
    Column("turn", Integer, nullable=False),
    Column("kind", Text, nullable=False),
    Column("cause", Text, nullable=False),
)

tournaments = Table(
    "tournaments",
    metadata,
    Column("serial", Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("status", Text, nullable=False),
    Column("from_file", Boolean, nullable=False),  # If true, only `cogmatch tournament` plays it.
    Column("created_at", Double, nullable=False),
    Column("plan", Json, nullable=False),
    Column("forfeit_at", Double),  # For display. Each node runs its own timeouts.
)

competitions = Table(
    "competitions",
    metadata,
    Column("serial", Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("game", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("rules", Json, nullable=False),  # A `CompetitionRules`.
    Column("extended_until", Text),  # ISO 8601, which keeps the offset.
    Column("frozen_at", Double),
    Column("final", Text),  # A tournament's id.
)

teams = Table(
    "teams",
    metadata,
    Column("competition", Text, primary_key=True),
    Column("owner", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("disqualified", Boolean, nullable=False),
    Column("frozen_bot", Text),
)

actions = Table(
    "actions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("competition", Text, nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("reason", Text),
    Column("created_at", Double, nullable=False),
)

retired_standings = Table(
    "retired_standings",
    metadata,
    Column("pool", Text, primary_key=True),
    Column("bot", Text, primary_key=True),
    Column("standing", Json, nullable=False),  # The fields of a `Standing`.
)

entrant_files = Table(
    "entrant_files",
    metadata,
    Column("tournament", Text, primary_key=True),
    Column("entrant", Text, primary_key=True),
    Column("path", Text, primary_key=True),  # As a JSON string, because a file name need not be UTF-8.
    Column("digest", Text),  # Null for a file that the bot writes.
)
