"""Finds the session that a request to /matches/ID addresses: a live match, or a finished one."""

import contextlib
from collections import OrderedDict
from collections.abc import Iterator

from fastapi import HTTPException
from starlette.requests import HTTPConnection

from cogmatch.protocol.errors import InvalidInputError
from cogmatch.server.arena.queries import matches
from cogmatch.server.arena.store.store import DatabaseUnavailableError
from cogmatch.server.arena.web.access import AccessControl
from cogmatch.server.arena.web.inputs import ID_PATTERN
from cogmatch.server.match.machine import Match
from cogmatch.server.session.routes import RequestDeniedError, matches_secret
from cogmatch.server.session.session import MatchSession

FINISHED_SESSION_CACHE_SIZE = 32


class MatchSessionFinder:
    def __init__(self, access: AccessControl) -> None:
        self._access, self._node = access, access.node
        self._finished_sessions: OrderedDict[str, MatchSession] = OrderedDict()

    async def find_session(self, connection: HTTPConnection) -> MatchSession:
        with convert_errors_to_denials():
            return await self._load_session(connection, connection.path_params["match"])

    async def _load_session(self, connection: HTTPConnection, match_id: str) -> MatchSession:
        live_match = await self._node.match_manager.find_match(match_id)
        if session := live_match.session if live_match else self._finished_sessions.get(match_id):
            if connection.scope["type"] == "http":  # The session limits its own WebSockets.
                self._access.limit_request(connection)
            return session
        if "token" not in connection.query_params:
            self._access.limit_request(connection)
        stored = (
            await self._node.store.run_query(matches.load_match, match_id)
            if ID_PATTERN.fullmatch(match_id)
            else None
        )
        if "token" in connection.query_params:
            self._limit_unless_seat(connection, stored.config_values.get("tokens", []) if stored else [])
        if stored is None:
            raise RequestDeniedError(401 if connection.url.path.endswith("/player") else 404, "no such match")
        if stored.snapshot.results is None:  # A match that the admin has voided keeps its replay.
            if stored.status == "void":
                raise RequestDeniedError(410, "this match is void")
            if stored.node == self._node.id:
                raise RequestDeniedError(503, "the server is restarting")
            raise RequestDeniedError(421, f"this match is being played at {stored.node_url}")
        session = self._finished_sessions[match_id] = MatchSession(Match(stored.config, 0, stored.snapshot))
        if len(self._finished_sessions) > FINISHED_SESSION_CACHE_SIZE:
            self._finished_sessions.popitem(last=False)
        return session

    def _limit_unless_seat(self, connection: HTTPConnection, tokens: list[str]) -> None:
        """Exempt a seat with a valid token, so that other clients at its address cannot lock it out."""
        provided_token = connection.query_params.get("token", "")
        if not (
            connection.scope["path"].endswith("/player")
            and any(matches_secret(provided_token, token) for token in tokens)
        ):
            self._access.limit_request(connection)


@contextlib.contextmanager
def convert_errors_to_denials() -> Iterator[None]:
    """These routes bypass FastAPI's exception handlers, so their errors become plain-text responses."""
    try:
        yield
    except HTTPException as error:
        raise RequestDeniedError(error.status_code, error.detail) from None
    except InvalidInputError as error:
        raise RequestDeniedError(422, str(error)) from None
    except DatabaseUnavailableError as error:
        raise RequestDeniedError(503, str(error)) from None
