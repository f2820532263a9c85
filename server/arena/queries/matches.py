"""Queries that create, update and load matches. A match is stored as its config, orders and results."""

import secrets
import time
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson
from sqlalchemy import ColumnElement, Connection, bindparam, delete, insert, select, update

from cogmatch.engine import GAMES
from cogmatch.protocol.api.arena import TournamentStatus
from cogmatch.protocol.match.config import Config, read_stored_config
from cogmatch.server.arena.models.lineup import Participant, RatedEntry, UnratedEntry, get_sources
from cogmatch.server.arena.queries import bots, outcomes
from cogmatch.server.arena.store.database import insert_rows
from cogmatch.server.arena.store.store import RowWrite
from cogmatch.server.arena.store.tables import (
    challenges,
    invitations,
    live_turns,
    matches,
    nodes,
    tournaments,
)
from cogmatch.server.match.machine import MatchSnapshot
from cogmatch.server.match.record import MatchRecord
from cogmatch.server.session.urls import build_seat_query

IS_LIVE = (matches.c.status == "waiting") | (matches.c.status == "running")
# Building a statement costs more than running it, so the per-match statements are built once.
INSERT_MATCH = insert(matches)
UPDATE_LIVE_MATCH = update(matches).where(matches.c.id == bindparam("match"), IS_LIVE)
DELETE_TURNS = delete(live_turns).where(live_turns.c.match == bindparam("match"))


class StoredMatch(NamedTuple):
    id: str
    status: str
    node: str
    node_url: str | None
    entry: RatedEntry | None
    game: str
    config_values: dict[str, Any]
    snapshot: MatchSnapshot
    unrated_entry: UnratedEntry | None

    @property
    def lineup(self) -> tuple[Participant, ...]:
        entry = self.entry or self.unrated_entry
        return entry.lineup if entry else ()

    @property
    def config(self) -> Config:
        return read_stored_config(GAMES[self.game], self.config_values)


def generate_id() -> str:
    return secrets.token_hex(8)


def build_seat_path(match_id: str, config: Config, slot: int) -> str:
    return f"/matches/{match_id}/player?{build_seat_query(config, slot)}"


def create_match(
    connection: Connection, match_id: str, node_id: str, config: Config, entry: RatedEntry | None
) -> bool:
    """Insert a match. Return False if `entry`'s fixture is not playable or a bot has no free capacity."""
    row = _build_row(match_id, node_id, config.game.name, config.setup["variant"], entry)
    if entry:
        remote = entry.get_sources("remote")
        free = [
            bot for bot in bots.list_available(connection, remote.values()).values() if bot.free_capacity > 0
        ]
        if len(free) < len(remote) or not _is_playable(connection, entry):
            return False
    _insert_waiting_match(connection, row, config, entry.lineup if entry else ())
    return True


def create_unrated_match(
    connection: Connection, match_id: str, node_id: str, config: Config, entry: UnratedEntry
) -> None:
    row = _build_row(match_id, node_id, config.game.name, config.setup["variant"], None)
    _insert_waiting_match(connection, row | {"lineup": list(map(list, entry.lineup))}, config, entry.lineup)


def _insert_waiting_match(
    connection: Connection, row: dict[str, Any], config: Config, lineup: Sequence[Participant]
) -> None:
    for slot, bot in get_sources(lineup, "remote").items():
        path = build_seat_path(row["id"], config, slot)
        connection.execute(
            insert(invitations),
            {"match": row["id"], "slot": slot, "bot": bot, "path": path, "delivered": False},
        )
    # Every rule is stored, so that a later release's defaults cannot change the game.
    connection.execute(
        INSERT_MATCH, row | {"status": "waiting", "config": config.dump_secret() | config.dump_public()}
    )


def build_turn_row(match_id: str, snapshot: MatchSnapshot, number: int) -> RowWrite:
    fields = [snapshot.turns[number - 1], snapshot.counts, snapshot.elapsed_seconds]
    return RowWrite(live_turns, (match_id, number, orjson.dumps(fields).decode()))


def make_resumable(connection: Connection, match_id: str, status: str, turns: Sequence[RowWrite]) -> None:
    if connection.execute(
        UPDATE_LIVE_MATCH, {"match": match_id, "status": status, "resumable": True}
    ).rowcount:
        insert_rows(connection, live_turns, [turn.values for turn in turns])


def finish_match(
    connection: Connection,
    match_id: str,
    record: MatchRecord,
    variant: str,
    entry: RatedEntry | None,
    resumable: bool,
    unrated_entry: UnratedEntry | None = None,
) -> bool:
    """Store the results. Return False if the match is void, in which case they must not be published."""
    now, remote = time.time(), entry.get_sources("remote") if entry else {}
    absent_slots = [fault.slot for fault in record.faults if fault.kind == "start" and fault.slot in remote]
    if absent_slots and bots.has_undelivered_invitation(connection, match_id, absent_slots):
        void_match(connection, match_id)  # The host failed to invite that bot.
    if not connection.execute(
        UPDATE_LIVE_MATCH, {"match": match_id} | _build_finish_values(record, now)
    ).rowcount:
        return bool(connection.scalar(select(matches.c.status == "finished").where(matches.c.id == match_id)))
    if resumable:
        connection.execute(DELETE_TURNS, {"match": match_id})
    if entry:
        rated = outcomes.RatedResult(match_id, variant, entry.names, record.results, record.faults, now)
        outcomes.add_outcomes(connection, entry.pool, [rated])
    if bot_ids := remote | (entry.get_sources("uploaded") if entry else {}):
        stalled = {bot_ids[fault.slot] for fault in record.faults if fault.slot in bot_ids and fault.is_stall}
        bots.release_bots(connection, match_id, bot_ids.values(), stalled)
    elif unrated_entry:  # An unrated match neither adds nor clears a strike.
        bots.release_bots(connection, match_id, (), set())
    return True


class CompletedMatch(NamedTuple):
    """A tournament match that a worker process ran. It is first stored when it has finished."""

    entry: RatedEntry
    variant: str
    config_values: dict[str, Any]
    record: MatchRecord


def add_completed(connection: Connection, node_id: str, completed: Sequence[CompletedMatch]) -> None:
    """Insert the `completed` matches of one tournament, skipping fixtures that already have a result."""
    now, pool = time.time(), completed[0].entry.pool
    if get_tournament_status(connection, pool) == "cancelled":
        return
    fixtures = [entry.fixture or 0 for entry, *_ in completed]
    finished = list_finished_fixtures(connection, pool, range(min(fixtures), max(fixtures) + 1))
    rows, rated = [], []
    for entry, variant, config_values, record in completed:
        if entry.fixture not in finished:
            row = _build_row(match_id := generate_id(), node_id, record.results["game"], variant, entry)
            rows.append(row | _build_finish_values(record, now) | {"config": config_values})
            rated.append(
                outcomes.RatedResult(match_id, variant, entry.names, record.results, record.faults, now)
            )
    if rows:
        connection.execute(INSERT_MATCH, rows)
        outcomes.add_outcomes(connection, pool, rated)


def add_unrated(
    connection: Connection, match_id: str, node_id: str, config: Config, record: MatchRecord
) -> None:
    """Insert a match that has been played without being stored."""
    row = _build_row(match_id, node_id, config.game.name, config.setup["variant"], None)
    config_values = config.dump_public() | {"seed": config.seed, "players": record.results["names"]}
    connection.execute(
        INSERT_MATCH, row | _build_finish_values(record, time.time()) | {"config": config_values}
    )


def void_matches(connection: Connection, *conditions: ColumnElement[bool]) -> list[str]:
    """Void the live matches that meet `conditions`, release their fixtures and bots, and return their ids."""
    statement = update(matches).where(IS_LIVE, *conditions).values(status="void", fixture=None)
    voided = list(connection.scalars(statement.values(finished_at=time.time()).returning(matches.c.id)))
    for table in invitations, live_turns:
        connection.execute(delete(table).where(table.c.match.in_(voided)))
    return voided


def void_match(connection: Connection, match_id: str) -> None:
    void_matches(connection, matches.c.id == match_id)


def filter_void(connection: Connection, match_ids: Sequence[str]) -> list[str]:
    return list(
        connection.scalars(
            select(matches.c.id).where(matches.c.id.in_(match_ids), matches.c.status == "void")
        )
    )


def list_live_on_node(connection: Connection, node_id: str) -> list[str]:
    return list(connection.scalars(select(matches.c.id).where(IS_LIVE, matches.c.node == node_id)))


def find_fixture_match(connection: Connection, pool: str, fixture: int) -> str | None:
    """Return the id of the live or finished match of `fixture`, or None."""
    query = select(matches.c.id).where(matches.c.pool == pool, matches.c.fixture == fixture)
    return connection.scalars(query).first()


def list_finished_fixtures(connection: Connection, pool: str, fixtures: range) -> set[int]:
    """Includes the fixtures whose match was voided after it finished."""
    within = matches.c.fixture.between(fixtures.start, fixtures.stop - 1)
    query = select(matches.c.fixture, matches.c.status).where(matches.c.pool == pool, within)
    return {fixture for fixture, status in connection.execute(query) if status in ("finished", "void")}


def load_match(connection: Connection, match_id: str) -> StoredMatch | None:
    query = select(matches, nodes.c.url, challenges.c.owner).outerjoin(nodes, nodes.c.id == matches.c.node)
    query = query.outerjoin(challenges, challenges.c.match == matches.c.id)
    if (row := connection.execute(query.where(matches.c.id == match_id)).first()) is None:
        return None
    snapshot = MatchSnapshot()
    if row.results is not None:
        snapshot.turns, snapshot.results = orjson.loads(zlib.decompress(row.turns)), row.results
    else:
        turns = (
            select(live_turns.c.progress).where(live_turns.c.match == match_id).order_by(live_turns.c.number)
        )
        for turn, snapshot.counts, snapshot.elapsed_seconds in connection.scalars(turns):
            snapshot.turns.append(turn)
    lineup = tuple(Participant(*each) for each in row.lineup or ())
    entry = RatedEntry(row.pool, row.fixture, lineup) if row.pool else None
    unrated_entry = UnratedEntry(lineup, row.owner) if lineup and not entry else None
    return StoredMatch(
        match_id, row.status, row.node, row.url, entry, row.game, row.config, snapshot, unrated_entry
    )


def get_tournament_status(connection: Connection, tournament_id: str) -> TournamentStatus | None:
    query = select(tournaments.c.status).where(tournaments.c.id == tournament_id)
    status: TournamentStatus | None = connection.scalar(query)
    return status


def _is_playable(connection: Connection, entry: RatedEntry) -> bool:
    if entry.fixture is None:
        return True
    return get_tournament_status(connection, entry.pool) == "running" and not find_fixture_match(
        connection, entry.pool, entry.fixture
    )


def _build_row(
    match_id: str, node_id: str, game: str, variant: str, entry: RatedEntry | None
) -> dict[str, Any]:
    row = {
        "id": match_id,
        "game": game,
        "variant": variant,
        "node": node_id,
        "resumable": False,
        "created_at": time.time(),
    }
    return row | (entry._asdict() | {"lineup": list(map(list, entry.lineup))} if entry else {})


def _build_finish_values(record: MatchRecord, now: float) -> dict[str, Any]:
    turns = zlib.compress(record.turns_json, level=1)
    return {"status": "finished", "finished_at": now, "results": record.results, "turns": turns}
