"""Authentication, authorization and rate limits."""

from typing import Annotated, Any

from fastapi import Depends, HTTPException, Query
from fastapi.security import HTTPBearer
from starlette.requests import HTTPConnection

from cogmatch.protocol.api.arena import Name
from cogmatch.server.arena.node import Node
from cogmatch.server.arena.queries import keys, sessions
from cogmatch.server.arena.web.rate_limit import BURST_SIZE, REQUESTS_PER_SECOND, RateLimiter
from cogmatch.server.session.routes import matches_secret

REGISTRATIONS_PER_HOUR = 100
SESSION_COOKIE = "cogmatch_session"
CSRF_HEADER = "X-CSRF-Token"
PRIVATE_HEADERS = {"Cache-Control": "no-store"}
"""For private downloads: a CDN may cache by file extension, regardless of the session cookie."""


class AccessControl:
    def __init__(self, node: Node) -> None:
        self.node = node
        self._request_limiter = RateLimiter(REQUESTS_PER_SECOND, BURST_SIZE)
        self._registration_limiter = RateLimiter(REGISTRATIONS_PER_HOUR / 3600, REGISTRATIONS_PER_HOUR)
        visitor_limit = node.settings.visitors.matches_per_hour
        self._visitor_limiter = RateLimiter(visitor_limit / 3600, visitor_limit)

    def is_admin(self, connection: HTTPConnection) -> bool:
        if session := get_browser_session(connection):
            return session.key_owner is None
        return matches_secret(_get_bearer_token(connection), self.node.settings.admin_token)

    async def find_key_owner(self, connection: HTTPConnection) -> keys.KeyOwner | None:
        if session := get_browser_session(connection):
            return session.key_owner
        key = _get_bearer_token(connection)
        return await self.node.store.run_query(keys.find_key_owner, key) if key else None

    async def find_cookie_session(self, connection: HTTPConnection) -> sessions.BrowserSession | None:
        if token := connection.cookies.get(SESSION_COOKIE):
            return await self.node.store.run_query(
                sessions.find_session, token, self.node.settings.admin_token
            )
        return None

    def limit_request(self, connection: HTTPConnection, owner: str | None = None) -> None:
        """Count a request against `owner`, or else the client's address. Raise 429 over the limit."""
        if not self.is_admin(connection):
            client = f"owner {owner}" if owner else _get_client_address(connection)
            self._enforce_limit(self._request_limiter, client, f"{REQUESTS_PER_SECOND} requests per second")

    def limit_registration(self, connection: HTTPConnection) -> None:
        description = f"{REGISTRATIONS_PER_HOUR} registrations per hour"
        self._enforce_limit(self._registration_limiter, _get_client_address(connection), description)

    def limit_visitor_match(self, connection: HTTPConnection) -> None:
        description = f"{self.node.settings.visitors.matches_per_hour} matches per hour from one address"
        self._enforce_limit(self._visitor_limiter, _get_client_address(connection), description)

    def get_base_url(self, connection: HTTPConnection) -> str:
        """Return this node's URL from the client's point of view."""
        scheme = "https" if connection.scope["scheme"] in ("https", "wss") else "http"
        return self.node.settings.public_url or f"{scheme}://{connection.url.netloc}"

    def _enforce_limit(self, limiter: RateLimiter, client: str, description: str) -> None:
        if delay_seconds := limiter.acquire_token(client):
            self.node.metrics.rejected_requests.labels("rate").inc()
            raise HTTPException(429, f"over the limit of {description}", {"Retry-After": str(delay_seconds)})


def get_access_control(connection: HTTPConnection) -> AccessControl:
    access: AccessControl = connection.app.state.access
    return access


def get_browser_session(connection: HTTPConnection) -> sessions.BrowserSession | None:
    """Always None on a route without `LOAD_SESSION`, such as a WebSocket or a public page."""
    return getattr(connection.state, "browser_session", None)


# The dependencies are async, because FastAPI runs a synchronous one in a thread.


async def _get_node(connection: HTTPConnection) -> Node:
    return get_access_control(connection).node


async def limit_request(connection: HTTPConnection) -> None:
    get_access_control(connection).limit_request(connection)


async def _load_session(connection: HTTPConnection) -> None:
    """Authenticate a request that has no bearer token by its cookie.

    Another site can make a browser send the cookie, but not the CSRF token. So without that token, a request
    that can change data is anonymous.
    """
    csrf_token = connection.headers.get(CSRF_HEADER)
    if _get_bearer_token(connection) or (csrf_token is None and connection.scope["method"] != "GET"):
        return
    session = await get_access_control(connection).find_cookie_session(connection)
    if session and csrf_token is not None and not matches_secret(csrf_token, session.csrf_token):
        raise HTTPException(403, f"the token in {CSRF_HEADER} belongs to another session; reload the page")
    connection.state.browser_session = session


async def require_admin(connection: HTTPConnection) -> None:
    if not get_access_control(connection).is_admin(connection):
        detail = "the admin token is required, as Authorization: Bearer TOKEN"
        raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


async def _require_key_owner(connection: HTTPConnection) -> keys.KeyOwner:
    if key_owner := await get_access_control(connection).find_key_owner(connection):
        return key_owner
    detail = "an owner's valid key is required, as Authorization: Bearer KEY"
    raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


async def _get_visible_owner(
    connection: HTTPConnection,
    owner: Annotated[Name | None, Query(description="A filter for the admin.")] = None,
) -> str | None:
    """Return the owner whose data the caller may access, or None for every owner."""
    if get_access_control(connection).is_admin(connection):
        return owner
    key_owner = await _require_key_owner(connection)
    if owner not in (None, key_owner.owner):
        raise HTTPException(403, "owner: only the admin can name another owner")
    return key_owner.owner


CurrentKeyOwner = Annotated[keys.KeyOwner, Depends(_require_key_owner)]
VisibleOwner = Annotated[str | None, Depends(_get_visible_owner)]
CurrentNode = Annotated[Node, Depends(_get_node)]
BEARER = Depends(HTTPBearer(auto_error=False, description="The admin token, or an owner's key."))
"""Documents the header in the OpenAPI schema, and checks nothing."""
LOAD_SESSION = Depends(_load_session)
ADMIN_ONLY = [BEARER, Depends(require_admin)]
ALLOW_ANONYMOUS: dict[str, Any] = {"security": [{}]}
"""The `openapi_extra` of a route on which `BEARER` is optional."""


def _get_bearer_token(connection: HTTPConnection) -> str:
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _get_client_address(connection: HTTPConnection) -> str:
    return connection.client.host if connection.client else ""
