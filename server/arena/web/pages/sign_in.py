"""Renders the pages that need a browser session, and the sign-in form that replaces them without one."""

from typing import Any

from fastapi import Request, Response

from cogmatch.server.arena.web.access import get_browser_session
from cogmatch.server.arena.web.pages.rendering import render_page


async def render_sign_in_page(request: Request, is_admin: bool = False) -> Response:
    """The form reloads the requested URL once the session exists."""
    return await render_private_page(request, "sign_in.html", is_admin=is_admin)


async def render_private_page(request: Request, template: str, **context: Any) -> Response:
    """`template` extends private.html. The route needs the `LOAD_SESSION` dependency."""
    return await render_page(request, template, session=get_browser_session(request), **context)
