"""Database access: reads run on any thread, and writes run on one thread, in group commits."""

import asyncio
import contextlib
import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, Concatenate, NamedTuple

from sqlalchemy import Connection, Engine, Table

from cogmatch.server.arena.store.checkpointer import Checkpointer
from cogmatch.server.arena.store.database import acquire_write_lock, insert_rows, probe_write
from cogmatch.server.arena.store.errors import describe_corruption, describe_error, is_corruption, is_outage

log = logging.getLogger(__name__)

type Query[**P, T] = Callable[Concatenate[Connection, P], T]

RETRY_SECONDS = 0.25
CLOSE_TIMEOUT_SECONDS = 5.0


class DatabaseUnavailableError(Exception):
    """The database is down, full, read-only or corrupt. The operation is safe to retry."""


class RowWrite(NamedTuple):
    """An insert that needs no lock. All such rows of one `table` in a commit share one statement."""

    table: Table
    values: tuple[Any, ...]


type Change = RowWrite | Callable[[Connection], Any]
type AnyFuture = Future[Any] | asyncio.Future[Any]


class QueuedWrite(NamedTuple):
    change: Change
    retry: bool
    result: AnyFuture


class Store:
    """Writes that are submitted during one commit share the next, and are applied in submission order."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.is_shared = engine.dialect.name != "sqlite"
        """Whether other nodes may also write."""
        self.outage: str | None = None
        """The cause of the current outage, or None if the last commit succeeded."""
        self._is_corruption_logged = False
        self._queue: SimpleQueue[QueuedWrite | None] = SimpleQueue()
        self._checkpointer = None if self.is_shared else Checkpointer(engine)
        self._row_connection: Connection | None = None
        self._retries_stopped = threading.Event()
        self._closed = False
        self._writer = threading.Thread(target=self._write_until_closed, name="writer", daemon=True)
        self._writer.start()

    def run_query_sync[**P, T](self, query: Query[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run `query` on this thread. It blocks, so the event loop must call `run_query` instead."""
        try:
            with self.engine.connect() as connection:
                return query(connection, *args, **kwargs)
        except Exception as error:
            if is_corruption(error):
                raise self._report_corruption(error) from None
            if not is_outage(error):
                raise
            raise DatabaseUnavailableError(f"the database cannot be read: {describe_error(error)}") from None

    async def run_query[**P, T](self, query: Query[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.to_thread(lambda: self.run_query_sync(query, *args, **kwargs))

    def commit_change[**P, T](
        self, change: Query[P, T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """The future resolves once `change` is committed. An outage raises DatabaseUnavailableError."""
        return self._submit_from_loop(lambda connection: change(connection, *args, **kwargs), retry=False)

    def commit_with_retry[**P, T](
        self, change: Query[P, T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """Retry `change` during an outage until it commits or `stop_retrying` is called.

        `change` must be idempotent, because a lost connection can hide a successful commit.
        """
        return self._submit_from_loop(lambda connection: change(connection, *args, **kwargs), retry=True)

    def commit_row(self, row: RowWrite) -> asyncio.Future[None]:
        """Insert `row`, with the retries of `commit_with_retry`."""
        return self._submit_from_loop(row, retry=True)

    def commit_from_thread(self, change: Callable[[Connection], Any]) -> Future[Any]:
        """Like `commit_with_retry`, from any thread."""
        result: Future[Any] = Future()
        result.set_running_or_notify_cancel()
        self._queue_write(QueuedWrite(change, True, result))
        return result

    def stop_retrying(self) -> None:
        """Make every write fail during an outage, so that the node can stop."""
        self._retries_stopped.set()

    def close(self) -> None:
        self._closed = True
        self.stop_retrying()
        self._queue.put(None)
        self._writer.join(CLOSE_TIMEOUT_SECONDS)
        if self._checkpointer:
            self._checkpointer.close(CLOSE_TIMEOUT_SECONDS)

    def _submit_from_loop(self, change: Change, retry: bool) -> asyncio.Future[Any]:
        result = asyncio.get_running_loop().create_future()
        self._queue_write(QueuedWrite(change, retry, result))
        return result

    def _queue_write(self, write: QueuedWrite) -> None:
        if self._closed:
            write.result.set_exception(DatabaseUnavailableError("the server is stopping"))
        else:
            self._queue.put(write)

    def _write_until_closed(self) -> None:
        batch: list[QueuedWrite] = []
        while True:
            received = [] if batch else [self._queue.get()]
            received += [self._queue.get() for _ in range(self._queue.qsize())]
            batch = self._try_commit(batch + [write for write in received if write])
            if None in received:
                self._close_row_connection()
                return
            if batch:
                self._retries_stopped.wait(RETRY_SECONDS)

    def _try_commit(self, batch: list[QueuedWrite]) -> list[QueuedWrite]:
        """Commit `batch`, and return the writes to retry."""
        if not batch:
            return []
        try:
            results = self._commit_batch(batch)
        except Exception as error:
            self._close_row_connection()
            if is_outage(error):
                return self._handle_outage(batch, f"the database cannot be written: {describe_error(error)}")
            if len(batch) > 1:  # Isolate the failing write.
                return [retried for write in batch for retried in self._try_commit([write])]
            _resolve_futures(
                [(batch[0].result, self._report_corruption(error) if is_corruption(error) else error)]
            )
            return []
        if self.outage:
            self.outage = None
            log.info("The database can be written again")
        if self._checkpointer:
            self._checkpointer.record_commit()
        _resolve_futures(zip((write.result for write in batch), results))
        return []

    def _commit_batch(self, batch: list[QueuedWrite]) -> list[Any]:
        rows: dict[Table, list[tuple[Any, ...]]] = defaultdict(list)
        for change, _, _ in batch:
            if isinstance(change, RowWrite):
                rows[change.table].append(change.values)
        has_only_rows = len(batch) == sum(map(len, rows.values()))
        with self._get_row_connection() if has_only_rows else self._begin_locked_transaction() as connection:
            for table, values in rows.items():
                insert_rows(connection, table, values)
            return [None if isinstance(change, RowWrite) else change(connection) for change, _, _ in batch]

    @contextlib.contextmanager
    def _begin_locked_transaction(self) -> Iterator[Connection]:
        with self.engine.begin() as connection:
            acquire_write_lock(connection)
            yield connection

    def _get_row_connection(self) -> contextlib.nullcontext[Connection]:
        """It stays open and commits each statement, which saves a checkout and two round trips a turn."""
        if self._row_connection is None:
            self._row_connection = self.engine.connect().execution_options(isolation_level="AUTOCOMMIT")
        return contextlib.nullcontext(self._row_connection)

    def _close_row_connection(self) -> None:
        connection, self._row_connection = self._row_connection, None
        if connection:
            connection.close()

    def _handle_outage(self, batch: list[QueuedWrite], cause: str) -> list[QueuedWrite]:
        if self.outage is None:
            log.error("Matches are held, as %s", cause)
            batch = [*batch, QueuedWrite(probe_write, True, Future())]  # Detects the end of the outage.
        self.outage = cause
        can_retry = not self._retries_stopped.is_set()
        failed = [write for write in batch if not (write.retry and can_retry)]
        _resolve_futures((write.result, DatabaseUnavailableError(cause)) for write in failed)
        return [write for write in batch if write.retry and can_retry]

    def _report_corruption(self, error: Exception) -> DatabaseUnavailableError:
        """Corruption is permanent, so it fails the operations that touch it and starts no outage."""
        message = describe_corruption(self.engine, error)
        if not self._is_corruption_logged:
            self._is_corruption_logged = True
            log.error("%s", message)
        return DatabaseUnavailableError(message)


def _resolve_futures(outcomes: Iterable[tuple[AnyFuture, object]]) -> None:
    """Give each future its result or exception. An event loop is woken once for all of its futures."""
    by_loop = defaultdict(list)
    for future, outcome in outcomes:
        if isinstance(future, Future):
            _set_outcomes([(future, outcome)])
        else:
            by_loop[future.get_loop()].append((future, outcome))
    for loop, loop_outcomes in by_loop.items():
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(_set_outcomes, loop_outcomes)


def _set_outcomes(outcomes: Iterable[tuple[AnyFuture, object]]) -> None:
    for future, outcome in outcomes:
        if future.cancelled():
            continue
        if isinstance(outcome, Exception):
            future.set_exception(outcome)
        else:
            future.set_result(outcome)
