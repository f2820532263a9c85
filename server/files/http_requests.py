"""Sends one HTTP request, with retries and a limit on the size of the response."""

from typing import TYPE_CHECKING

from cogmatch import __version__
from cogmatch.protocol.errors import InvalidInputError, quote_value
from cogmatch.protocol.proxies import build_direct_mounts
from cogmatch.protocol.text.parsing import make_size_error

if TYPE_CHECKING:
    import httpx

HTTP_TIMEOUT_SECONDS = 10.0
HTTP_ATTEMPTS = 3
FIRST_RETRY_DELAY_SECONDS = 0.5


def send_request(
    method: str,
    url: str,
    max_bytes: int | None = None,
    content: bytes | None = None,
    content_type: str = "application/json",
) -> bytes:
    """Return the response body if `max_bytes` is given. Retries network errors, HTTP 429 and 5xx."""
    import httpx
    import tenacity

    def is_transient(error: BaseException) -> bool:
        if isinstance(error, httpx.HTTPStatusError):
            return (
                error.response.is_server_error or error.response.status_code == httpx.codes.TOO_MANY_REQUESTS
            )
        return isinstance(error, httpx.HTTPError)

    @tenacity.retry(
        retry=tenacity.retry_if_exception(is_transient),
        stop=tenacity.stop_after_attempt(HTTP_ATTEMPTS),
        wait=tenacity.wait_exponential(FIRST_RETRY_DELAY_SECONDS),
        reraise=True,
    )
    def fetch_body(client: httpx.Client) -> bytes:
        with client.stream(method, url, content=content, follow_redirects=content is None) as response:
            response.raise_for_status()
            return _read_body(response, max_bytes) if max_bytes else b""

    headers = {"User-Agent": f"cogmatch/{__version__}", "Accept-Encoding": "gzip"}
    if content is not None:
        headers["Content-Type"] = content_type
    try:
        mounts = build_direct_mounts(url)
        with httpx.Client(headers=headers, timeout=HTTP_TIMEOUT_SECONDS, mounts=mounts) as client:
            return fetch_body(client)
    except httpx.HTTPStatusError as error:  # Its message includes the URL, which may hold a secret.
        raise InvalidInputError(f"{method} failed: HTTP {error.response.status_code}") from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise InvalidInputError(f"{method} failed: {str(error) or type(error).__name__}") from None


def _read_body(response: httpx.Response, max_bytes: int) -> bytes:
    # httpx decompresses each chunk whole, and only a single layer of gzip bounds the size of that.
    encoding = response.headers.get("Content-Encoding", "identity")
    if encoding.lower() not in ("identity", "gzip"):
        raise InvalidInputError(f"its Content-Encoding should be gzip or none, not {quote_value(encoding)}")
    data = bytearray()
    for chunk in response.iter_bytes():
        data += chunk
        if len(data) > max_bytes:
            raise make_size_error(max_bytes)
    return bytes(data)
