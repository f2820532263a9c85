"""Queries on remote bots: their versions, lobby connections, strikes and invitations."""

import hashlib
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, insert, select, update

from cogmatch.protocol.api.arena import MAX_NAME_LENGTH
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.server.arena.models.bot_ids import strip_version
from cogmatch.server.arena.models.strikes import Strikes
from cogmatch.server.arena.queries.competition_reads import check_entry_allowed
from cogmatch.server.arena.queries.keys import KeyOwner
from cogmatch.server.arena.store.tables import bots, invitations, keys, matches, nodes

MAX_VERSIONS_PER_OWNER = 200
MAX_ONLINE_PER_OWNER = 16
SUSPENSION_SECONDS = 300.0
"""How long a suspended bot gets no invitations. Reconnecting to the lobby resets its strikes."""


class Registration(NamedTuple):
    bot_id: str
    """`owner/name@version`, as requested."""
    digest: str
    """The bot's content digest, or "" if it sent none."""
    key_owner: KeyOwner
    games: list[str]
    capacity: int
    node_id: str
    connection_id: str


@dataclass
class AvailableBot:
    id: str
    owner: str
    games: list[str]
    free_capacity: int
    """How many more concurrent matches it accepts."""


class Invitation(NamedTuple):
    match_id: str
    game: str
    node_id: str
    node_url: str
    slot: int
    path: str
    delivered: bool


@dataclass
class LobbyState:
    """The stored state of one bot's latest lobby connection."""

    connection_id: str
    online: bool
    revoked: bool
    invitations: list[Invitation] = field(default_factory=list)


def register_bot(connection: Connection, registration: Registration) -> str:
    """Mark a bot online, replacing any earlier connection, and return its id with the assigned version."""
    bot_id = _resolve_version(connection, registration.bot_id, registration.digest)
    key_id, owner = registration.key_owner
    counts = select(func.count(), func.count(bots.c.node)).where(bots.c.owner == owner, bots.c.id != bot_id)
    version_count, online_count = connection.execute(counts).one()
    if version_count >= MAX_VERSIONS_PER_OWNER:
        raise InvalidInputError(f"an owner may have {MAX_VERSIONS_PER_OWNER} bots and versions")
    if online_count >= MAX_ONLINE_PER_OWNER:
        raise InvalidInputError(f"an owner may have {MAX_ONLINE_PER_OWNER} bots online")
    old_games = connection.scalar(select(bots.c.games).where(bots.c.id == bot_id)) or []
    for game in sorted(set(old_games) ^ set(registration.games)):  # Either change can alter the active bot.
        check_entry_allowed(connection, game, owner, time.time(), is_remote=True)
    # `versions` detects a registration by this value, so it must increase even if the clock does not.
    connected_at = max(time.time(), (connection.scalar(select(func.max(bots.c.connected_at))) or 0) + 0.001)
    created_at = connection.scalar(delete(bots).where(bots.c.id == bot_id).returning(bots.c.created_at))
    connection.execute(
        insert(bots).values(
            id=bot_id,
            digest=registration.digest,
            owner=owner,
            key=key_id,
            games=registration.games,
            capacity=registration.capacity,
            node=registration.node_id,
            connection_id=registration.connection_id,
            connected_at=connected_at,
            created_at=created_at or time.time(),
            strikes=0,
        )
    )
    return bot_id


def _resolve_version(connection: Connection, bot_id: str, digest: str) -> str:
    """Return `bot_id`, unless other content has that version. Then append a suffix derived from `digest`."""
    while connection.scalar(select(bots.c.digest).where(bots.c.id == bot_id)) not in (None, digest):
        name, _, version = bot_id.rpartition("@")
        suffix = "-" + hashlib.sha256(f"{version} {digest}".encode()).hexdigest()[:8]
        bot_id = f"{name}@{version[: MAX_NAME_LENGTH - len(suffix)]}{suffix}"
    return bot_id


def unregister_bot(connection: Connection, bot_id: str, connection_id: str) -> None:
    is_current = (bots.c.id == bot_id) & (bots.c.connection_id == connection_id)
    connection.execute(update(bots).where(is_current).values(node=None))


def clear_lobby(connection: Connection, node_id: str) -> None:
    connection.execute(update(bots).where(bots.c.node == node_id).values(node=None))


def list_available(connection: Connection, bot_ids: Iterable[str] | None = None) -> dict[str, AvailableBot]:
    """Return the bots that are online and not suspended, in order of connection. `bot_ids` filters them."""
    match_count = select(func.count()).where(invitations.c.bot == bots.c.id).scalar_subquery()
    query = select(
        *bots.c["id", "owner", "games", "capacity", "strikes", "last_strike_at"],
        match_count.label("match_count"),
    )
    query = query.where(bots.c.node.is_not(None)).order_by(bots.c.connected_at)
    if bot_ids is not None:
        query = query.where(bots.c.id.in_(bot_ids))
    since = time.time() - SUSPENSION_SECONDS
    return {
        row.id: AvailableBot(row.id, row.owner, row.games, row.capacity - row.match_count)
        for row in connection.execute(query)
        if not Strikes(row.strikes, row.last_strike_at).is_suspended(since)
    }


def list_suspended_ids(connection: Connection) -> set[str]:
    """Unlike `suspensions.list_suspended`, this includes offline and uploaded bots."""
    rows = connection.execute(select(*bots.c["id", "strikes", "last_strike_at"]).where(bots.c.strikes > 0))
    since = time.time() - SUSPENSION_SECONDS
    return {bot_id for bot_id, *strikes in rows if Strikes(*strikes).is_suspended(since)}


def index_versions(available: Mapping[str, AvailableBot], game: str) -> dict[str, AvailableBot]:
    """Map `owner/name@version` to that version, and `owner/name` to the version that connected last."""
    by_id = {bot.id: bot for bot in available.values() if game in bot.games}
    return {strip_version(bot_id): bot for bot_id, bot in by_id.items()} | by_id


def mark_delivered(connection: Connection, paths: list[str]) -> None:
    connection.execute(update(invitations).where(invitations.c.path.in_(paths)).values(delivered=True))


def has_undelivered_invitation(connection: Connection, match_id: str, slots: list[int]) -> bool:
    is_selected = (invitations.c.match == match_id) & invitations.c.slot.in_(slots)
    return bool(connection.scalar(select(func.count()).where(is_selected, ~invitations.c.delivered)))


def release_bots(
    connection: Connection, match_id: str, bot_ids: Iterable[str], stalled_ids: set[str]
) -> None:
    """Delete a finished match's invitations, and update the strikes of its `bot_ids`."""
    connection.execute(delete(invitations).where(invitations.c.match == match_id))
    started_at = select(matches.c.created_at).where(matches.c.id == match_id).scalar_subquery()
    query = select(*bots.c["id", "strikes", "last_strike_at"], started_at.label("started_at")).where(
        bots.c.id.in_(bot_ids)
    )
    for row in connection.execute(query).all():
        old = Strikes(row.strikes, row.last_strike_at)
        if (new := old.record_match(row.id in stalled_ids, row.started_at, time.time())) != old:
            values = {"strikes": new.consecutive_count, "last_strike_at": new.last_strike_at}
            connection.execute(update(bots).where(bots.c.id == row.id).values(values))


def read_lobby_states(connection: Connection, bot_ids: list[str]) -> dict[str, LobbyState]:
    state_query = (
        select(bots.c.id, bots.c.connection_id, bots.c.node.is_not(None), keys.c.revoked_at.is_not(None))
        .join(keys, keys.c.id == bots.c.key)
        .where(bots.c.id.in_(bot_ids))
    )
    states = {
        bot_id: LobbyState(connection_id, online, revoked)
        for bot_id, connection_id, online, revoked in connection.execute(state_query)
    }
    invitation_query = (
        select(
            invitations.c.bot,
            *matches.c["id", "game"],
            *nodes.c["id", "url"],
            *invitations.c["slot", "path", "delivered"],
        )
        .join(matches, matches.c.id == invitations.c.match)
        .join(nodes, nodes.c.id == matches.c.node)
        .where(invitations.c.bot.in_(states))
        .order_by(matches.c.serial)
    )
    for bot_id, *fields in connection.execute(invitation_query):
        states[bot_id].invitations.append(Invitation(*fields))
    return states
