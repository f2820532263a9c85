"""Forwards the log to a platform's collector. Delivery is best-effort, and never blocks a match."""

import contextlib
import logging
import queue
import threading
from collections.abc import Iterator

from cogmatch.protocol.errors import InvalidInputError
from cogmatch.server import files

MAX_QUEUED_LINES = 1000
FLUSH_TIMEOUT_SECONDS = 2.0


class _LineQueueHandler(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def emit(self, record: logging.LogRecord) -> None:
        if self.lines.qsize() < MAX_QUEUED_LINES:
            self.lines.put(self.format(record))

    def post_lines(self, url: str) -> None:
        """POST each queued line to `url`, until None is queued."""
        for line in iter(self.lines.get, None):
            with contextlib.suppress(InvalidInputError):
                files.post_line(url, line)


@contextlib.contextmanager
def forward_log(url: str) -> Iterator[None]:
    handler, logger = _LineQueueHandler(), logging.getLogger("cogmatch")
    thread = threading.Thread(target=handler.post_lines, args=[url], daemon=True)
    thread.start()
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        handler.lines.put(None)
        thread.join(FLUSH_TIMEOUT_SECONDS)
