"""cogmatch health"""

from typing import Annotated

import typer

from cogmatch.protocol.errors import InvalidInputError

TIMEOUT_SECONDS = 4
MAX_BODY_BYTES = 500


def check_health(
    host: Annotated[
        str, typer.Option("--host", envvar="COGAME_HOST", help="The server's address.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(envvar="COGAME_PORT", min=1, max=65535, help="The server's port.")
    ] = 8080,
) -> None:
    """Exit 0 if `cogmatch host` or `cogmatch serve` is healthy. Otherwise print the cause, and exit 1."""
    # Containers run this every second, and http.client imports faster than httpx.
    from contextlib import closing
    from http.client import HTTPConnection, HTTPException

    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    try:
        with closing(HTTPConnection(host, port, timeout=TIMEOUT_SECONDS)) as connection:
            connection.request("GET", "/healthz")
            response = connection.getresponse()
            body = response.read(MAX_BODY_BYTES).decode(errors="replace").strip()
    except (OSError, HTTPException, UnicodeError) as error:
        raise InvalidInputError(f"GET /healthz on {host}:{port} failed: {error}") from None
    if response.status != 200:
        raise InvalidInputError(f"GET /healthz on {host}:{port} returned HTTP {response.status}: {body}")
