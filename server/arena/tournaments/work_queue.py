"""The durable work queue, which distributes batches of fixtures among nodes. Only this module imports DBOS.

A batch can run more than once, so it skips the fixtures that have results. Only `poll_queue` does not block.
The names of workflows, steps and queues are stored, and must not change.
"""

import contextlib
import logging
import threading
from collections.abc import Callable, Collection, Iterator
from itertools import count
from pathlib import Path

from dbos import DBOS, DBOSClient, DBOSConfig, DBOSPortableJSONSerializer, SetEnqueueOptions, SetWorkflowID
from sqlalchemy import Engine

from cogmatch.server.arena.models.plan import QueueKind
from cogmatch.server.arena.store import postgresql
from cogmatch.server.processes import count_cores

APPLICATION_NAME = "cogmatch"
APPLICATION_VERSION = "1"
"""The version of the workflows' steps and arguments. DBOS never resumes a workflow of another version."""
IDLE_POLL_SECONDS = 3.0
"""One poll costs milliseconds of CPU, so a node calls `poll_queue` more often only while it has work."""
MAX_CONCURRENT_REMOTE_BATCHES = 16
"""Per tournament and node. Such batches mostly wait for remote bots."""
STOP_TIMEOUT_SECONDS = 2.0
MAX_RECOVERY_ATTEMPTS = 1_000_000

# DBOS is a singleton, so its workflows reach this state through globals.
_play_batch: Callable[[str, range], None]
_played_kinds: Collection[QueueKind] = ()
_running_workflow_ids: set[str | None] = set()
_suspected_workflow_ids: set[str] = set()


class BatchInterrupt(BaseException):
    """Leaves a batch pending. DBOS would record an `Exception` as the batch's outcome."""


def start_queue(
    engine: Engine,
    node_id: str,
    queue_prefix: str,
    play_batch: Callable[[str, range], None],
    kinds: Collection[QueueKind],
) -> None:
    """Start calling `play_batch(tournament_id, fixtures)` for the batches of `kinds` under `queue_prefix`."""
    global _play_batch, _played_kinds
    _play_batch, _played_kinds = play_batch, kinds
    url, schema = _get_location(engine)
    config: DBOSConfig = {
        "name": APPLICATION_NAME,
        "system_database_url": url,
        "dbos_system_schema": schema,
        "application_version": APPLICATION_VERSION,
        "executor_id": node_id,
        "serializer": DBOSPortableJSONSerializer(),
        "use_listen_notify": False,
        "notification_listener_polling_interval_sec": 0.1,  # Unused, but a stop awaits one poll.
        "log_level": "ERROR",
    }
    concurrency_by_kind: dict[QueueKind, int] = {
        # Twice the worker count, so that a worker that finishes a batch need not wait for the next poll.
        "direct": 2 * count_cores(),
        "seated": MAX_CONCURRENT_REMOTE_BATCHES,
        # Few, because sandboxes are bound by CPU, and other nodes should get batches too.
        "sandboxed": count_cores() + 1,
    }
    concurrency_by_queue = {_get_queue_name(queue_prefix, kind): concurrency_by_kind[kind] for kind in kinds}
    DBOS(config=config)
    logging.getLogger("dbos").handlers.clear()
    logging.getLogger("dbos").propagate = True
    DBOS.listen_queues(list(concurrency_by_queue))
    try:
        _register_queues(url, schema, concurrency_by_queue)
        DBOS.launch()
    except Exception:
        DBOS.destroy()
        raise


def stop_queue() -> None:
    """Running batches stay pending, as after a crash, and the next start recovers them."""
    # DBOS closes its database without waiting for them, and then logs each failure to record one.
    logging.getLogger("dbos").disabled = True
    # During a database outage, `destroy` blocks.
    thread = threading.Thread(target=DBOS.destroy, daemon=True)
    thread.start()
    thread.join(STOP_TIMEOUT_SECONDS)


def schedule_batches(
    queue_prefix: str, tournament_id: str, match_count: int, batch_size: int, kind: QueueKind
) -> None:
    """Enqueue all of a tournament's batches, unless some are already enqueued or pending.

    The queue can run out before the tournament is complete: after deferred fixtures, a failed workflow
    or a restored backup.
    """
    queue_name = _get_queue_name(queue_prefix, kind)
    for attempt in count():
        workflow_id = f"{tournament_id}.{attempt}."  # Also the prefix of its batches' ids.
        if DBOS.get_workflow_status(workflow_id) is None:
            with SetWorkflowID(workflow_id), SetEnqueueOptions(queue_partition_key=tournament_id):
                DBOS.enqueue_workflow(
                    queue_name, _split_tournament, queue_name, tournament_id, match_count, batch_size
                )
            poll_queue(queue_prefix, kind)
            return
        if DBOS.list_workflows(workflow_id_prefix=workflow_id, status=["ENQUEUED", "PENDING"], limit=1):
            return


def poll_queue(queue_prefix: str, kind: QueueKind) -> None:
    """Have DBOS dequeue batches now, on its own thread, if this node plays batches of `kind`."""
    if kind in _played_kinds:
        DBOS.wake_queue(_get_queue_name(queue_prefix, kind))


def recover_batches(node_id: str) -> None:
    """Enqueue again the workflows that the failed node `node_id` had dequeued."""
    DBOS.recover_workflows([node_id])


def requeue_abandoned_workflows(node_ids: list[str]) -> None:
    """Enqueue again each pending workflow of `node_ids` that was not running here in two consecutive calls.

    DBOS leaves a workflow pending until a restart if it cannot record its outcome, as on a full disk.
    """
    global _suspected_workflow_ids
    pending = DBOS.list_workflows(executor_id=node_ids, status="PENDING", load_input=False, load_output=False)
    idle = [workflow for workflow in pending if workflow.workflow_id not in _running_workflow_ids]
    for workflow in idle:
        if workflow.workflow_id in _suspected_workflow_ids:
            DBOS.resume_workflow(
                workflow.workflow_id,
                queue_name=workflow.queue_name,
                queue_partition_key=workflow.queue_partition_key,
            )
    _suspected_workflow_ids = {workflow.workflow_id for workflow in idle} - _suspected_workflow_ids


@DBOS.workflow(name="split", max_recovery_attempts=MAX_RECOVERY_ATTEMPTS)
def _split_tournament(queue_name: str, tournament_id: str, match_count: int, batch_size: int) -> None:
    with _mark_running():
        for start in range(0, match_count, batch_size):
            stop = min(start + batch_size, match_count)
            with SetEnqueueOptions(queue_partition_key=tournament_id):
                DBOS.enqueue_workflow(queue_name, _run_batch, tournament_id, start, stop)


@DBOS.workflow(name="batch", max_recovery_attempts=MAX_RECOVERY_ATTEMPTS)
def _run_batch(tournament_id: str, start: int, stop: int) -> None:
    with _mark_running():
        _play_fixtures(tournament_id, start, stop)


@DBOS.step(name="play")
def _play_fixtures(tournament_id: str, start: int, stop: int) -> None:
    _play_batch(tournament_id, range(start, stop))


@contextlib.contextmanager
def _mark_running() -> Iterator[None]:
    _running_workflow_ids.add(workflow_id := DBOS.workflow_id)
    try:
        yield
    finally:
        _running_workflow_ids.discard(workflow_id)


def _get_location(engine: Engine) -> tuple[str, str]:
    """Return the URL and the schema of the queue that belongs to the arena's database."""
    if engine.dialect.name == "sqlite":
        path = Path(engine.url.database or "").with_name("work.db")
        return engine.url.set(database=str(path)).render_as_string(), "dbos"
    with engine.connect() as connection:
        url = postgresql.get_explicit_url(connection)
        return url.render_as_string(hide_password=False), postgresql.get_queue_schema(connection)


def _register_queues(url: str, schema: str, concurrency_by_queue: dict[str, int]) -> None:
    """Register before the launch, because a running DBOS polls for new queues only once a second."""
    DBOS.migrate(url, schema=schema)
    client = DBOSClient(
        system_database_url=url,
        dbos_system_schema=schema,
        application_name=APPLICATION_NAME,
        retry_connection_errors=False,
    )
    try:
        for name, concurrency in concurrency_by_queue.items():
            existing = client.retrieve_queue(name)  # All nodes share the setting, so the largest value wins.
            concurrency = max(concurrency, (existing and existing.partition_worker_concurrency) or 0)
            client.register_queue(
                name, partition_worker_concurrency=concurrency, polling_interval_sec=IDLE_POLL_SECONDS
            )
    finally:
        client.destroy()


def _get_queue_name(prefix: str, kind: QueueKind) -> str:
    return f"{prefix}-{kind}"
