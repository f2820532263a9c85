"""Restricts each slot to the addresses of one host name, for deployments whose tokens are not secret."""

import asyncio
import socket
from collections.abc import Sequence

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send


class SeatHostMiddleware:
    """Rejects a request that names slot N unless it comes from `seat_hosts[N]`."""

    def __init__(self, app: ASGIApp, seat_hosts: Sequence[str]) -> None:
        self._app = app
        self._hosts = {str(slot): host for slot, host in enumerate(seat_hosts)}
        self._lookups: dict[str, asyncio.Task[set[str]]] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        rejection = await self._check_address(HTTPConnection(scope))
        await (rejection or self._app)(scope, receive, send)

    async def _check_address(self, connection: HTTPConnection) -> Response | None:
        slot = connection.query_params.get("slot", "")
        if (host := self._hosts.get(slot)) is None:
            return None
        # A container's name resolves only while it runs, so results are not cached. Concurrent requests
        # share one lookup, so that a flood of them cannot occupy every resolver thread.
        if host not in self._lookups or self._lookups[host].done():
            self._lookups[host] = asyncio.create_task(_resolve_host(host))
        addresses = await asyncio.shield(self._lookups[host])
        if not addresses:
            return PlainTextResponse(
                f"slot {slot} is reserved for the host {host}, which does not resolve\n", 503
            )
        if not connection.client or connection.client.host not in addresses:
            return PlainTextResponse(f"slot {slot} accepts connections only from the host {host}\n", 403)
        return None


async def _resolve_host(host: str) -> set[str]:
    try:
        records = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except OSError, UnicodeError:
        return set()
    return {str(address[0]) for *_, address in records}
