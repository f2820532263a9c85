"""Queries on owners' keys. A key has 160 random bits, so an unsalted SHA-256 digest is safe to store."""

import hashlib
import secrets
import time
from typing import NamedTuple

from sqlalchemy import Connection, func, insert, select, update

from cogmatch.protocol.api.arena import IssuedKey, KeyInfo, Page
from cogmatch.server.arena.queries.paging import PageRequest, paginate_query
from cogmatch.server.arena.store.tables import keys

PUBLIC_COLUMNS = keys.c["id", "owner", "created_at", "revoked_at"]


class KeyOwner(NamedTuple):
    key_id: int
    owner: str


def issue_key(connection: Connection, owner: str, only_first: bool = False) -> IssuedKey | None:
    """If `only_first` is true, return None when `owner` has ever had a key."""
    if only_first and connection.execute(select(keys.c.id).where(keys.c.owner == owner)).first():
        return None
    key = f"cog_{secrets.token_hex(20)}"
    values = {"owner": owner, "digest": _hash_key(key), "created_at": time.time()}
    return IssuedKey(
        **connection.execute(insert(keys).returning(*PUBLIC_COLUMNS), values).one()._asdict(), key=key
    )


def revoke_key(connection: Connection, key_id: int) -> KeyInfo | None:
    revoked_at = func.coalesce(keys.c.revoked_at, time.time())
    row = connection.execute(
        update(keys).where(keys.c.id == key_id).values(revoked_at=revoked_at).returning(*PUBLIC_COLUMNS)
    )
    return next((KeyInfo(**each._asdict()) for each in row.all()), None)


def find_key_owner(connection: Connection, key: str) -> KeyOwner | None:
    query = select(keys.c.id, keys.c.owner).where(
        keys.c.digest == _hash_key(key), keys.c.revoked_at.is_(None)
    )
    return KeyOwner(*row) if (row := connection.execute(query).first()) else None


def list_valid_owners(connection: Connection) -> set[str]:
    """Return the owners that have a key which is not revoked."""
    return set(connection.scalars(select(keys.c.owner).where(keys.c.revoked_at.is_(None))))


def list_keys(connection: Connection, page_request: PageRequest) -> Page[KeyInfo]:
    rows, next_cursor = paginate_query(connection, select(*PUBLIC_COLUMNS), keys.c.id, page_request)
    return Page[KeyInfo](items=[KeyInfo(**row._asdict()) for row in rows], next=next_cursor)


def _hash_key(key: str) -> str:
    return hashlib.sha256(key.strip().encode()).hexdigest()
