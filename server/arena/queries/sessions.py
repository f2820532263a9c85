"""Queries on browser sessions. Only a digest of each session's token is stored."""

import hmac
import secrets
import time
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select

from cogmatch.server.arena.queries.keys import KeyOwner
from cogmatch.server.arena.store.tables import keys, sessions

SESSION_DAYS = 7
SESSION_SECONDS = SESSION_DAYS * 24 * 3600
MAX_SESSIONS_PER_KEY = 50


class BrowserSession(NamedTuple):
    token: str
    key_owner: KeyOwner | None
    """None for the admin."""
    expires_at: float

    @property
    def csrf_token(self) -> str:
        return _derive_digest(self.token, "csrf")


def create_session(connection: Connection, key_owner: KeyOwner | None, admin_token: str) -> BrowserSession:
    """Also delete the expired sessions, and this key's oldest beyond `MAX_SESSIONS_PER_KEY`."""
    now, key_id = time.time(), key_owner.key_id if key_owner else None
    session = BrowserSession(secrets.token_urlsafe(32), key_owner, now + SESSION_SECONDS)
    values = {"digest": _hash_session(session, admin_token), "key": key_id, "expires_at": session.expires_at}
    connection.execute(insert(sessions), values)
    newest_first = select(sessions.c.digest).filter_by(key=key_id).order_by(sessions.c.expires_at.desc())
    is_excess = sessions.c.digest.in_(newest_first.offset(MAX_SESSIONS_PER_KEY))
    connection.execute(delete(sessions).where(is_excess | (sessions.c.expires_at <= now)))
    return session


def find_session(connection: Connection, token: str, admin_token: str) -> BrowserSession | None:
    """Return None if the session has expired or was deleted, or if its credential is no longer valid."""
    query = (
        select(sessions.c.key, keys.c.owner, sessions.c.expires_at)
        .outerjoin(keys, keys.c.id == sessions.c.key)
        .where(sessions.c.digest.in_([_hash_owner_token(token), _hash_admin_token(token, admin_token)]))
        .where(sessions.c.expires_at > time.time(), keys.c.revoked_at.is_(None))
    )
    if not (row := connection.execute(query).first()):
        return None
    return BrowserSession(token, None if row.key is None else KeyOwner(row.key, row.owner), row.expires_at)


def delete_session(connection: Connection, session: BrowserSession, admin_token: str) -> None:
    connection.execute(delete(sessions).where(sessions.c.digest == _hash_session(session, admin_token)))


def _hash_session(session: BrowserSession, admin_token: str) -> str:
    token = session.token
    return _hash_owner_token(token) if session.key_owner else _hash_admin_token(token, admin_token)


def _hash_owner_token(token: str) -> str:
    return _derive_digest(token, "owner")


def _hash_admin_token(token: str, admin_token: str) -> str:
    """The digest depends on `admin_token`, so replacing that token ends every admin session."""
    return _derive_digest(token, f"admin {admin_token}")


def _derive_digest(token: str, purpose: str) -> str:
    return hmac.digest(token.encode(), purpose.encode(), "sha256").hex()
