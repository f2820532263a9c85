"""A client for an arena's API, and its credentials."""

import os
import secrets
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cogmatch.protocol.errors import InvalidInputError, prefix_errors

if TYPE_CHECKING:
    import httpx

TOKEN_VARIABLE = "COGMATCH_ADMIN_TOKEN"
TOKEN_FILE = "admin-token"
KEY_VARIABLE = "COGMATCH_KEY"
POLL_SECONDS = 0.25


def load_admin_token(data_directory: Path | None, generate: bool = False) -> str | None:
    """Read the token from the environment, else from `data_directory`. `generate` creates a missing file."""
    if token := os.environ.get(TOKEN_VARIABLE, "").strip():
        if not (token.isascii() and token.isprintable()):
            raise InvalidInputError(f"{TOKEN_VARIABLE} should be printable ASCII, as it is sent in a header")
        return token
    if data_directory is None:
        return None
    path = data_directory / TOKEN_FILE
    with prefix_errors(path):
        token = path.read_text(encoding="utf-8-sig").strip() if path.exists() else ""
        if generate and not token:
            data_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
            path.write_text((token := secrets.token_hex(20)) + "\n")
    return token or None


class ArenaUnavailableError(InvalidInputError):
    """A network error or a 5xx response. The request may succeed if retried."""


class ArenaClient:
    """A client for an arena's API. An error response raises InvalidInputError with its `detail`."""

    def __init__(self, url: str, data_directory: Path | None = None, key: str | None = None) -> None:
        """Requests carry the owner's `key` if it is given, and otherwise the admin token."""
        import httpx

        from cogmatch.clients.sdk.lobby import normalize_arena_url
        from cogmatch.protocol.proxies import is_loopback

        self.url = normalize_arena_url(url)
        is_local = is_loopback(httpx.URL(self.url).host)
        # The token in `data_directory` is never sent to another machine.
        token = key or load_admin_token(data_directory if is_local else None)
        self._unauthorized_cause = (
            "the arena does not know this key, or has revoked it; copy it again, or ask the host for another"
            if key
            else f"the admin token is required: set {TOKEN_VARIABLE}, or on its machine pass --data"
        )
        self._client = httpx.Client(
            base_url=f"{self.url}/api",
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=60,
            trust_env=not is_local,
        )

    def send_request(self, method: str, path: str, **options: Any) -> httpx.Response:
        import httpx

        try:
            response = self._client.request(method, path, **options)
            if response.status_code == httpx.codes.NOT_FOUND:
                self._verify_url()
        except httpx.HTTPError as error:
            raise ArenaUnavailableError(f"could not reach the arena at {self.url}: {error}") from None
        if response.is_success:
            return response
        is_json = response.headers.get("content-type") == "application/json"
        if response.status_code == httpx.codes.UNAUTHORIZED:
            cause = self._unauthorized_cause
        elif is_json and "detail" in response.json():
            cause = response.json()["detail"]
        else:
            cause = f"HTTP {response.status_code} from {self.url}"
        raise (ArenaUnavailableError if response.is_server_error else InvalidInputError)(cause)

    def get_all_pages(self, path: str, **filters: str) -> list[Any]:
        """Return the items of every page of the list at `path`."""
        items: list[Any] = []
        params: dict[str, str | int] = {"limit": 500, **filters}
        while True:
            page = self.send_request("GET", path, params=params).json()
            items += page["items"]
            if page["next"] is None:
                return items
            params["cursor"] = page["next"]

    def _verify_url(self) -> None:
        """Raise InvalidInputError if there is no API under the URL, as under that of one of the pages."""
        import httpx

        if self._client.get("/competitions", params={"limit": 1}).status_code == httpx.codes.NOT_FOUND:
            raise InvalidInputError(f"there is no arena at {self.url}; give the URL of its home page")


def create_owner_client(arena_url: str) -> ArenaClient:
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not key:
        raise InvalidInputError(f"set {KEY_VARIABLE} to the key that the arena's host gave you")
    if not (key.isascii() and key.isprintable()):
        raise InvalidInputError(f"{KEY_VARIABLE} holds non-ASCII or control characters; copy the key again")
    return ArenaClient(arena_url, key=key)
