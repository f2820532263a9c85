"""/api/session: signs a browser in and out."""

from typing import Any
from urllib.parse import quote, urlsplit

from fastapi import APIRouter, HTTPException, Request, Response

from cogmatch.protocol.api.teams import SessionInfo
from cogmatch.server.arena.queries import sessions
from cogmatch.server.arena.web.access import (
    BEARER,
    SESSION_COOKIE,
    CurrentNode,
    get_access_control,
    get_browser_session,
)

router = APIRouter(prefix="/session", tags=["session"])


@router.post("", dependencies=[BEARER])
async def create_session(request: Request, response: Response, node: CurrentNode) -> SessionInfo:
    """Exchange a key or the admin token for a session cookie, which the API accepts in its place."""
    access = get_access_control(request)
    key_owner = await access.find_key_owner(request)
    # A session cannot create another, which would outlive its sign-out.
    if get_browser_session(request) or not (key_owner or access.is_admin(request)):
        raise HTTPException(
            401, "the key or token is missing, wrong or revoked", {"WWW-Authenticate": "Bearer"}
        )
    if replaced := await access.find_cookie_session(request):
        await node.store.commit_change(sessions.delete_session, replaced, node.settings.admin_token)
    session = await node.store.commit_change(sessions.create_session, key_owner, node.settings.admin_token)
    options = _get_cookie_options(request)
    response.set_cookie(SESSION_COOKIE, session.token, max_age=sessions.SESSION_SECONDS, **options)
    owner = key_owner.owner if key_owner else None
    return SessionInfo(owner=owner, csrf_token=session.csrf_token, expires_at=session.expires_at)


@router.delete("", status_code=204)
async def delete_session(request: Request, response: Response, node: CurrentNode) -> None:
    """Sign out, on every node."""
    if not (session := get_browser_session(request)):
        raise HTTPException(401, "a session cookie and its token in X-CSRF-Token are required")
    await node.store.commit_change(sessions.delete_session, session, node.settings.admin_token)
    response.delete_cookie(SESSION_COOKIE, **_get_cookie_options(request))


def _get_cookie_options(request: Request) -> dict[str, Any]:
    url = urlsplit(get_access_control(request).get_base_url(request))
    path = quote(url.path, safe="/%+@:,=") or "/"
    return {"path": path, "secure": url.scheme == "https", "httponly": True, "samesite": "lax"}
