"""Reads and writes a location: a path, a file:// URI or an http(s):// URL."""

import os
import re
import secrets
import tempfile
from pathlib import Path
from urllib.parse import SplitResult, unquote, urlsplit

from cogmatch.protocol.errors import InvalidInputError, prefix_errors
from cogmatch.protocol.text.parsing import read_bytes
from cogmatch.server.files.http_requests import send_request

FILE_URI = re.compile(r"file:(//|//localhost|(?!//))(?P<path>/.*)", re.IGNORECASE)
type Location = str | Path


def read_location(location: Location, max_bytes: int) -> bytes:
    with prefix_errors(format_location(location)):
        path = parse_path(location)
        return read_bytes(path, max_bytes) if path else send_request("GET", str(location), max_bytes)


def write_location(location: Location, data: bytes, method: str = "PUT", is_private: bool = False) -> None:
    """A regular file is replaced atomically, and only its owner can read it if `is_private`.

    `method` is for an HTTP URL.
    """
    with prefix_errors(format_location(location)):
        if path := parse_path(location):
            _write_file(path, data, is_private)
        else:
            send_request(method, str(location), content=data)


def post_line(url: str, line: str) -> None:
    send_request("POST", url, content=line.encode(), content_type="text/plain; charset=utf-8")


def write_private(prefix: str, data: bytes) -> Path:
    """Write `data` to a new temporary file of mode 0600, and return its path."""
    with tempfile.NamedTemporaryFile(prefix=prefix, delete=False) as file:
        path = Path(file.name)
    try:
        path.write_bytes(data)
    except OSError:
        path.unlink()
        raise
    return path


def format_location(location: Location) -> str:
    """Return `location` without a URL's credentials and query, which are often secrets."""
    if path := parse_path(location):
        return str(path)
    parts = _split_url(str(location))
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def parse_path(location: Location) -> Path | None:
    """Return None for an HTTP URL."""
    text = str(location)
    if file_uri := FILE_URI.fullmatch(text):
        return Path(unquote(file_uri["path"]))
    if "://" not in text:
        return Path(os.path.expanduser(text))  # noqa: PTH111, as pathlib's raises for an unknown user.
    scheme = _split_url(text).scheme
    if scheme == "file":
        raise InvalidInputError(f"{text}: should be file:// and then an absolute path, or else a plain path")
    if scheme not in ("http", "https"):
        raise InvalidInputError(f"{scheme}:// is not supported; use a path, file://, http:// or https://")
    return None


def is_stream(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


def _split_url(url: str) -> SplitResult:
    try:
        return urlsplit(url)
    except ValueError:
        raise InvalidInputError(f"a URL's host cannot be read, after {url.partition('://')[0]}://") from None


def _write_file(path: Path, data: bytes, is_private: bool) -> None:
    if is_stream(path):
        path.write_bytes(data)
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        temporary_path.touch(0o600)
        with temporary_path.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if not is_private:
            temporary_path.chmod(0o644)  # A platform's runner reads it as another user.
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
