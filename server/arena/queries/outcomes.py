"""The outcomes and faults of rated matches. A pool is a game's ladder or one tournament."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection, bindparam, func, insert, select

from cogmatch.protocol.api.arena import BotFault
from cogmatch.protocol.api.uploads import SeatFault
from cogmatch.server.arena.store.store import Store
from cogmatch.server.arena.store.tables import faults, match_players, outcomes
from cogmatch.server.match.faults import FATAL_FAULTS, Fault
from cogmatch.server.match.results import serialize_outcome
from cogmatch.server.stats.game_table import Outcome

MAX_CAUSE_LENGTH = 2000
READ_BATCH_SIZE = 2000
"""Small enough that decoding a batch holds the GIL only briefly."""
SELECT_COUNT = select(func.coalesce(func.max(outcomes.c.position), 0)).where(
    outcomes.c.pool == bindparam("pool")
)
SELECT_BATCH = (
    select(outcomes.c.match, outcomes.c.outcome)
    .where(outcomes.c.pool == bindparam("pool"), outcomes.c.position > bindparam("position"))
    .order_by(outcomes.c.position)
    .limit(READ_BATCH_SIZE)
)


class RatedResult(NamedTuple):
    match_id: str
    variant: str
    bots: Sequence[str]
    results: dict[str, Any]
    faults: Sequence[Fault]
    finished_at: float


def count_outcomes(connection: Connection, pool: str) -> int:
    outcome_count: int = connection.execute(SELECT_COUNT, {"pool": pool}).scalar_one()
    return outcome_count


def add_outcomes(connection: Connection, pool: str, matches: Sequence[RatedResult]) -> None:
    rows, fault_rows = [], []
    for position, rated in enumerate(matches, start=count_outcomes(connection, pool) + 1):
        key_columns = {"pool": pool, "position": position, "match": rated.match_id}
        rows.append(key_columns | {"outcome": _serialize_result(rated)})
        # One fault is stored per seat: its fatal one, or else its first.
        by_severity = sorted(rated.faults, key=lambda fault: (fault.kind in FATAL_FAULTS, -fault.turn))
        for fault in {fault.slot: fault for fault in by_severity}.values():
            cause = sanitize_cause(fault.cause)
            fault_rows.append(key_columns | fault.to_dict() | {"bot": rated.bots[fault.slot], "cause": cause})
    player_rows = [
        {"bot": bot, "finished_at": rated.finished_at, "match": rated.match_id}
        for rated in matches
        for bot in set(rated.bots)
    ]
    for table, values in (outcomes, rows), (faults, fault_rows), (match_players, player_rows):
        if values:
            connection.execute(insert(table), values)


def sanitize_cause(cause: str) -> str:
    """Return the end of `cause`, without the characters that PostgreSQL cannot store."""
    return cause[-MAX_CAUSE_LENGTH:].replace("\0", "").encode(errors="replace").decode()


def iter_batches(store: Store, pool: str, position: int = 0) -> Iterator[dict[str, Outcome]]:
    """Yield the outcomes after `position`, by match id. Blocks, but holds no connection between batches."""
    while batch := store.run_query_sync(_read_batch, pool, position):
        yield batch
        if len(batch) < READ_BATCH_SIZE:
            break
        position += len(batch)


def list_latest_faults(
    connection: Connection, pool: str, bot: str, limit: int, with_causes: bool
) -> list[BotFault]:
    query = select(*faults.c["match", "slot", "turn", "kind", "cause"]).where(
        faults.c.pool == pool, faults.c.bot == bot
    )
    rows = connection.execute(query.order_by(faults.c.position.desc()).limit(limit))
    return [BotFault.model_validate(row._asdict() | ({} if with_causes else {"cause": None})) for row in rows]


def list_seat_faults(
    connection: Connection, pool: str, bot: str, match_id: str, slot: int
) -> list[SeatFault]:
    query = select(*faults.c["turn", "kind", "cause"]).filter_by(
        pool=pool, bot=bot, match=match_id, slot=slot
    )
    return [SeatFault(**row._asdict()) for row in connection.execute(query)]


def _read_batch(connection: Connection, pool: str, position: int) -> dict[str, Outcome]:
    rows = connection.execute(SELECT_BATCH, {"pool": pool, "position": position}).all()
    return {match: Outcome(*orjson.loads(outcome)) for match, outcome in rows}


def _serialize_result(rated: RatedResult) -> str:
    results = rated.results
    fingerprint = hashlib.blake2b(serialize_outcome(results), digest_size=8).hexdigest()
    outcome = Outcome(
        rated.variant,
        rated.bots,
        results["scores"],
        results.get("roles"),
        results["fallbacks"],
        results["turns"],
        results["ending"],
        fingerprint,
        round(rated.finished_at, 3),
        repeats_missed_orders=True,
    )
    return orjson.dumps(tuple(outcome)).decode()
