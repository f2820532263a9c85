"""Logs the files that a Python bot reads and writes to its content journal. `content.py` reads the log."""

import json
import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

from cogmatch.clients.sdk.libraries import is_library_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SYSTEM_PREFIXES = ("/dev/", "/etc/", "/proc/", "/run/", "/sys/", "/usr/", os.path.expanduser("~/."))
"""Files here belong to the host, unless they are inside the bot's directory."""
WRITE_FLAGS = os.O_WRONLY | os.O_RDWR

_audit: _FileAudit | None = None


def get_signature(path: str) -> str:
    """Return a value that changes whenever the regular file at `path` does, or "" if there is none."""
    try:
        status = os.stat(path)
    except OSError, ValueError:
        return ""
    fields = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return " ".join(map(str, fields)) if stat.S_ISREG(status.st_mode) else ""


def append_entry(journal_path: str, *fields: str) -> None:
    """Each entry is one `write` in append mode, so that any number of processes can share a journal."""
    with open(journal_path, "ab", buffering=0) as journal:
        journal.write(json.dumps(fields).encode() + b"\n")


def install_audit(
    journal_path: str, directory: str, *, before_read: Callable[[str], None] | None = None
) -> None:
    """Log this process's file accesses from now on. `before_read` receives each newly read path."""
    global _audit
    _audit = _FileAudit(journal_path, directory, before_read)
    sys.addaudithook(_audit.handle_event)


def detect_native_writes() -> AbstractContextManager[None]:
    """Attribute the block's changes of data files to the bot. `torch.save` raises no audit event."""
    return _audit.detect_native_writes() if _audit else nullcontext()


class _FileAudit:
    """Logs each path once, relative to `directory`, before the bot accesses it."""

    def __init__(self, journal_path: str, directory: str, before_read: Callable[[str], None] | None) -> None:
        self._before_read = before_read
        self._journal_path, self._directory = journal_path, directory
        self._read_paths: set[str] = set()
        self._written_paths = {journal_path}

    @contextmanager
    def detect_native_writes(self) -> Iterator[None]:
        signatures = {path: get_signature(path) for path in self._read_paths if not path.endswith(".py")}
        try:
            yield
        finally:
            for path, signature in signatures.items():
                if get_signature(path) != signature:
                    self._log_access("write", path)

    def handle_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            self._log_access("write" if arguments[2] & WRITE_FLAGS else "read", arguments[0])
        elif event == "sqlite3.connect":
            self._log_access("connect", arguments[0])
        elif event == "os.truncate":
            self._log_access("write", arguments[0])
        elif event == "os.remove":
            self._log_access("write", arguments[0], dir_fd=arguments[1])
        elif event == "os.rename":
            self._log_access("write", arguments[0], dir_fd=arguments[2])
            self._log_access("write", arguments[1], dir_fd=arguments[3])

    def _log_access(self, kind: str, location: Any, dir_fd: int = -1) -> None:
        is_write = kind == "write"
        with suppress(OSError, TypeError):  # A file descriptor in place of a path is a TypeError.
            path = os.fsdecode(location)
            if dir_fd >= 0 and not os.path.isabs(path):  # As in `shutil.rmtree`. Skipped without /proc.
                path = os.path.join(os.readlink(f"/proc/self/fd/{dir_fd}"), path)
            path = os.path.abspath(path)
            parent, file_name = os.path.split(path)
            if parent.endswith("/__pycache__"):
                if is_write:
                    return
                path = f"{os.path.dirname(parent)}/{file_name.partition('.')[0]}.py"
            logged_paths = self._written_paths if is_write else self._read_paths
            if path in logged_paths or path in self._written_paths or not self._is_content(path):
                return
            logged_paths.add(path)
            relative_path = os.path.relpath(path, self._directory)
            if self._before_read and kind == "read":
                self._before_read(relative_path)
            append_entry(self._journal_path, kind, relative_path, get_signature(path))

    def _is_content(self, path: str) -> bool:
        is_inside = path.startswith(os.path.join(self._directory, ""))
        return not is_library_path(path) and (is_inside or not path.startswith(SYSTEM_PREFIXES))
