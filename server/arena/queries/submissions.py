"""Queries on submissions and their bundles. A pending submission is a durable validation job."""

import time
from collections.abc import Collection, Iterable
from dataclasses import asdict
from itertools import count
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, delete, exists, func, insert, select, update

from cogmatch.protocol.api.arena import Page
from cogmatch.protocol.api.uploads import Submission
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.server.arena.models.quota import QUOTA_WINDOW_SECONDS, QuotaError
from cogmatch.server.arena.queries import versions
from cogmatch.server.arena.queries.bots import MAX_VERSIONS_PER_OWNER
from cogmatch.server.arena.queries.competition_reads import check_entry_allowed
from cogmatch.server.arena.queries.keys import KeyOwner
from cogmatch.server.arena.queries.paging import PageRequest, paginate_query
from cogmatch.server.arena.store.blobs import insert_with_blob, read_blob
from cogmatch.server.arena.store.tables import bots, bundles, nodes, submissions
from cogmatch.server.sandbox.bundle import EntryPoint
from cogmatch.server.sandbox.limits import MIB, format_size

MAX_STORED_BYTES_PER_OWNER = 1024 * MIB
MAX_VALIDATION_OUTPUTS_PER_OWNER = 100
IS_PENDING = submissions.c.status == "pending"
NEEDS_BUNDLE = submissions.c.status != "rejected"


class StoredBundle(NamedTuple):
    digest: str
    archive: bytes
    entry_point: EntryPoint


class ValidationResult(NamedTuple):
    match_id: str
    cause: str | None
    """None if the bot is accepted."""
    output: str


def check_rate(connection: Connection, owner: str, hourly_limit: int, failure_times: Iterable[float]) -> None:
    """`failure_times` are those of the owner's uploads that created no submission."""
    query = select(submissions.c.created_at).where(submissions.c.owner == owner)
    stored_times = connection.scalars(query.order_by(submissions.c.id.desc()).limit(hourly_limit))
    times = sorted([*stored_times, *failure_times])
    if len(times) < hourly_limit:
        return
    if (retry_seconds := times[-hourly_limit] + QUOTA_WINDOW_SECONDS - time.time()) > 0:
        raise QuotaError(f"{hourly_limit} submissions per hour", retry_seconds)


def create_submission(
    connection: Connection,
    key_owner: KeyOwner,
    game: str,
    name: str,
    bundle: StoredBundle,
    received_at: float,
) -> Submission:
    """Raise InvalidInputError if the owner is at a limit, or its competition takes no entry from it."""
    key_id, owner = key_owner
    check_entry_allowed(connection, game, owner, received_at)
    _check_quotas(connection, owner, bundle)
    if not connection.scalar(select(exists().where(bundles.c.digest == bundle.digest))):
        row = {
            "digest": bundle.digest,
            "entry_point": asdict(bundle.entry_point),
            "size": len(bundle.archive),
        }
        insert_with_blob(connection, row, bundles.c.archive, bundle.archive)
    values = {"owner": owner, "key": key_id, "game": game, "name": name, "digest": bundle.digest}
    statement = insert(submissions).values(status="pending", output="", created_at=received_at, **values)
    return _build_submission(connection.execute(statement.returning(submissions)).one())


def _check_quotas(connection: Connection, owner: str, bundle: StoredBundle) -> None:
    version_count = connection.execute(select(func.count()).where(bots.c.owner == owner)).scalar_one()
    pending = select(func.count()).where(submissions.c.owner == owner, IS_PENDING)
    if version_count + connection.execute(pending).scalar_one() >= MAX_VERSIONS_PER_OWNER:
        raise InvalidInputError(f"an owner may have {MAX_VERSIONS_PER_OWNER} bots and versions")
    digests = select(submissions.c.digest).where(submissions.c.owner == owner, NEEDS_BUNDLE)
    sizes = select(bundles.c.size).where(bundles.c.digest.in_(digests), bundles.c.digest != bundle.digest)
    if sum(connection.scalars(sizes)) + len(bundle.archive) > MAX_STORED_BYTES_PER_OWNER:
        raise InvalidInputError(f"an owner may store {format_size(MAX_STORED_BYTES_PER_OWNER)} of archives")


def list_claimable(connection: Connection, node_id: str, games: Collection[str]) -> list[int]:
    """Return each owner's oldest pending submission, unless another live node has claimed it.

    Validating an owner's submissions in order makes its last upload its newest version.
    """
    oldest_ids = select(func.min(submissions.c.id)).where(IS_PENDING).group_by(submissions.c.owner)
    is_claimed = exists().where(nodes.c.id == submissions.c.node, nodes.c.alive, nodes.c.id != node_id)
    query = select(submissions.c.id).where(submissions.c.id.in_(oldest_ids), ~is_claimed)
    return list(connection.scalars(query.where(submissions.c.game.in_(games)).order_by(submissions.c.id)))


def claim_submission(connection: Connection, submission_id: int, node_id: str) -> Submission | None:
    submission = get_submission(connection, submission_id)
    if not submission or submission_id not in list_claimable(connection, node_id, [submission.game]):
        return None
    connection.execute(update(submissions).where(submissions.c.id == submission_id).values(node=node_id))
    return submission


def finish_validation(connection: Connection, submission_id: int, result: ValidationResult) -> bool:
    """Accept or reject a submission. Return False if it is no longer pending."""
    is_selected = submissions.c.id == submission_id
    if not (row := connection.execute(select(submissions).where(is_selected, IS_PENDING)).first()):
        return False
    bot_id = None if result.cause else _activate_submission(connection, row)
    values = {"cause": result.cause, "output": result.output, "match": result.match_id, "bot": bot_id}
    status = "accepted" if bot_id else "rejected"
    connection.execute(update(submissions).where(is_selected).values(status=status, **values))
    is_needed = exists().where(submissions.c.digest == row.digest, NEEDS_BUNDLE)
    connection.execute(delete(bundles).where(bundles.c.digest == row.digest, ~is_needed))
    _clear_old_outputs(connection, row.owner)
    return True


def _clear_old_outputs(connection: Connection, owner: str) -> None:
    ids = select(submissions.c.id).where(submissions.c.owner == owner, submissions.c.output != "")
    old_ids = ids.order_by(submissions.c.id.desc()).offset(MAX_VALIDATION_OUTPUTS_PER_OWNER).correlate(None)
    connection.execute(update(submissions).where(submissions.c.id.in_(old_ids)).values(output=""))


def _activate_submission(connection: Connection, row: Row[*tuple[Any, ...]]) -> str:
    """Return the bot's id. Content that this name has had before keeps its version, and so its results."""
    same_content = [
        column == row._mapping[column] for column in submissions.c["owner", "name", "game", "digest"]
    ]
    bot_id: str | None = connection.scalar(select(func.max(submissions.c.bot)).where(*same_content))
    if bot_id:
        versions.set_selection(connection, row.game, row.owner, bot_id, last_submission_id=row.id - 1)
        return bot_id
    taken_ids = set(connection.scalars(select(bots.c.id).where(bots.c.owner == row.owner)))
    bot_id = next(
        each for number in count(1) if (each := f"{row.owner}/{row.name}@{number}") not in taken_ids
    )
    connection.execute(
        insert(bots).values(
            id=bot_id,
            owner=row.owner,
            key=row.key,
            games=[row.game],
            submission=row.id,
            digest=f"bundle:{row.digest}",  # A remote bot sends only hexadecimal, so none can take this id.
            capacity=0,
            connection_id="",
            connected_at=0,
            created_at=row.created_at,  # A remote version that connected during the validation is newer.
            strikes=0,
        )
    )
    versions.set_selection(connection, row.game, row.owner, None, last_submission_id=row.id - 1)
    return bot_id


def get_submission(connection: Connection, submission_id: int) -> Submission | None:
    row = connection.execute(select(submissions).where(submissions.c.id == submission_id)).first()
    return _build_submission(row) if row else None


def list_submissions(
    connection: Connection, owner: str | None, page_request: PageRequest
) -> Page[Submission]:
    query = select(submissions) if owner is None else select(submissions).where(submissions.c.owner == owner)
    rows, next_cursor = paginate_query(connection, query, submissions.c.id, page_request)
    return Page[Submission](items=list(map(_build_submission, rows)), next=next_cursor)


def get_bot_digests(connection: Connection, bot_ids: Collection[str]) -> dict[str, str]:
    query = select(bots.c.id, submissions.c.digest).join(submissions, submissions.c.id == bots.c.submission)
    return {row.id: row.digest for row in connection.execute(query.where(bots.c.id.in_(bot_ids)))}


def load_bundle(connection: Connection, digest: str) -> StoredBundle:
    is_selected = bundles.c.digest == digest
    fields = connection.execute(select(bundles.c.entry_point).where(is_selected)).scalar_one()
    entry_point = EntryPoint(fields["python_file"], fields["argv"] and tuple(fields["argv"]))
    return StoredBundle(digest, read_blob(connection, bundles.c.archive, is_selected), entry_point)


def _build_submission(row: Row[*tuple[Any, ...]]) -> Submission:
    return Submission(**{name: getattr(row, name) for name in Submission.model_fields})
