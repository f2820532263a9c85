"""/api/keys"""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Request

from cogmatch.protocol.api.arena import IssuedKey, KeyInfo, NewKey, Page
from cogmatch.server.arena.queries import keys
from cogmatch.server.arena.web.access import (
    ADMIN_ONLY,
    ALLOW_ANONYMOUS,
    BEARER,
    CurrentNode,
    get_access_control,
    require_admin,
)
from cogmatch.server.arena.web.inputs import Pagination, describe_body, make_not_found_error, read_body

MAX_KEY_BODY_BYTES = 4096
"""Small, because anonymous clients may send it, and it is parsed on the event loop."""

router = APIRouter(prefix="/keys", tags=["keys"])


@router.post("", dependencies=[BEARER], openapi_extra=describe_body(NewKey) | ALLOW_ANONYMOUS)
async def issue_key(request: Request, node: CurrentNode) -> IssuedKey:
    """Under open registration, anyone may request the first key of a new owner."""
    access = get_access_control(request)
    if not node.settings.open_registration:
        await require_admin(request)
    owner = (await read_body(request, NewKey, MAX_KEY_BODY_BYTES)).owner
    if is_anonymous := not access.is_admin(request):
        access.limit_registration(request)
    if issued := await node.store.commit_change(keys.issue_key, owner, only_first=is_anonymous):
        return issued
    raise HTTPException(409, f"owner: {owner} is taken; choose another name, or ask the host for a key")


@router.get("", dependencies=ADMIN_ONLY)
async def list_keys(node: CurrentNode, pagination: Pagination) -> Page[KeyInfo]:
    return await node.store.run_query(keys.list_keys, pagination)


@router.delete("/{key}", dependencies=ADMIN_ONLY)
async def revoke_key(
    node: CurrentNode, key: Annotated[int, Path(ge=0, lt=2**31, description="The key's id.")]
) -> KeyInfo:
    """Disconnects the key's bots from the lobby immediately. Their ratings remain."""
    if not (revoked := await node.store.commit_change(keys.revoke_key, key)):
        raise make_not_found_error("key")
    node.lobby.task.request_run()
    return revoked
