"""Opens a WebSocket to a server that may be starting or restarting."""

import contextlib
import math
import random
import ssl
import time
from collections.abc import AsyncIterator, Generator, Mapping
from http import HTTPStatus
from urllib.parse import urlsplit

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import InvalidHandshake, InvalidStatus, InvalidURI
from websockets.typing import Subprotocol

from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.proxies import is_loopback
from cogmatch.protocol.wire import CONNECT_TIMEOUT_HEADER, DEFAULT_CONNECT_TIMEOUT_SECONDS

MIN_RETRY_DELAY_SECONDS, MAX_RETRY_DELAY_SECONDS = 0.02, 1.0
MAX_MESSAGE_BYTES = 16 * 1024 * 1024


@contextlib.asynccontextmanager
async def open_socket(
    url: str, subprotocol: str, timeout: float, headers: Mapping[str, str] | None = None
) -> AsyncIterator[ClientConnection]:
    """Connect, retrying for `timeout` seconds. Errors name the host but never `url`, which holds a token."""
    deadline = time.monotonic() + timeout

    def classify_error(error: Exception) -> Exception | None:
        """Return the exception to raise, or None to retry."""
        cause = str(error) or "no response"
        if isinstance(error, ssl.SSLCertVerificationError):
            return InvalidInputError(f"the server's certificate was rejected: {error}")
        if isinstance(error, InvalidStatus):
            status, body = error.response.status_code, error.response.body[:300].decode(errors="replace")
            cause = f"HTTP {status} {body.strip()!r}"
            if status < HTTPStatus.INTERNAL_SERVER_ERROR and status != HTTPStatus.TOO_MANY_REQUESTS:
                return InvalidInputError(f"the server rejected the connection: {cause}")
        elif not isinstance(error, OSError | InvalidHandshake):
            return error
        if time.monotonic() < deadline:
            return None
        address = urlsplit(url).netloc.rpartition("@")[2]
        return InvalidInputError(f"could not reach {address} in {timeout:g} s: {cause}")

    try:
        connections = aiter(
            connect(
                url,
                subprotocols=[Subprotocol(subprotocol)],
                additional_headers=headers,
                compression=None,
                max_size=MAX_MESSAGE_BYTES,
                ping_timeout=None,
                close_timeout=1,
                proxy=None if is_loopback(urlsplit(url).hostname) else True,
                process_exception=classify_error,
                reconnect_delays=_generate_retry_delays,
            )
        )
        socket = await anext(connections)
    except InvalidURI, ValueError:
        raise InvalidInputError("the URL should look like ws://HOST:PORT/player?slot=0&token=TOKEN") from None
    async with contextlib.aclosing(connections):  # type: ignore[type-var]
        yield socket


def get_reconnect_timeout(socket: ClientConnection) -> float:
    """Return the seconds to retry for after losing a seat's `socket`: at least the server's own wait."""
    with contextlib.suppress(LookupError, ValueError):
        if socket.response and math.isfinite(
            seconds := float(socket.response.headers[CONNECT_TIMEOUT_HEADER])
        ):
            return max(seconds, DEFAULT_CONNECT_TIMEOUT_SECONDS)
    return DEFAULT_CONNECT_TIMEOUT_SECONDS


def _generate_retry_delays() -> Generator[float]:
    """websockets' default backoff starts at up to 5 s, which would cost a reconnecting seat its turn."""
    delay = MIN_RETRY_DELAY_SECONDS
    while True:
        yield delay * random.SystemRandom().uniform(0.5, 1)  # The global generator is the bot's, and seeded.
        delay = min(delay * 2, MAX_RETRY_DELAY_SECONDS)
