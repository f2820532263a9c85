"""Copies SQLite's write-ahead log into the database file, so that a copy of that file is nearly current."""

import threading

from sqlalchemy import Engine

from cogmatch.server.arena.store.database import checkpoint_wal

CHECKPOINT_DELAY_SECONDS = 1.0
CHECKPOINT_PASSES = 3
"""SQLite reuses the log only after a pass during which nothing was committed. Each pass is shorter."""


class Checkpointer:
    """Runs on its own thread, because a checkpoint takes as long as many commits."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._has_new_commits, self._closed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run_until_closed, name="checkpointer", daemon=True)
        self._thread.start()

    def record_commit(self) -> None:
        if not self._has_new_commits.is_set():
            self._has_new_commits.set()

    def close(self, timeout_seconds: float) -> None:
        self._closed.set()
        self._has_new_commits.set()
        self._thread.join(timeout_seconds)

    def _run_until_closed(self) -> None:
        while self._has_new_commits.wait() and not self._closed.wait(CHECKPOINT_DELAY_SECONDS):
            for _ in range(CHECKPOINT_PASSES):
                self._has_new_commits.clear()
                if not checkpoint_wal(self._engine) or self._closed.is_set():
                    self._has_new_commits.set()
                if not self._has_new_commits.is_set():
                    break
