"""Stores uploads, and accepts or rejects each pending submission by playing its validation match."""

import asyncio
import contextlib
import logging
import time
import zlib
from collections import deque
from collections.abc import AsyncIterator
from typing import IO

from sqlalchemy import Connection

from cogmatch.engine import GAMES
from cogmatch.protocol.api.uploads import NewSubmission, SeatFault, Submission
from cogmatch.protocol.errors import prefix_errors, quote_value
from cogmatch.protocol.text.names import find_game
from cogmatch.server.arena.models.quota import QuotaError
from cogmatch.server.arena.queries import matches, submissions
from cogmatch.server.arena.queries.keys import KeyOwner
from cogmatch.server.arena.services.periodic_task import PeriodicTask
from cogmatch.server.arena.services.upload_runner import UploadRunner, build_seat_output
from cogmatch.server.arena.store.store import DatabaseUnavailableError, Store
from cogmatch.server.sandbox.packing import read_upload

log = logging.getLogger(__name__)

POLL_SECONDS = 1.0
RETRY_SECONDS = 5.0


class SubmissionService:
    def __init__(self, store: Store, node_id: str, runner: UploadRunner) -> None:
        self.task = PeriodicTask(self._start_validations)
        self._store, self._node_id, self._runner = store, node_id, runner
        self._validations: dict[int, asyncio.Task[None]] = {}
        self._uploading_owners: set[str] = set()
        self._failure_times: dict[str, deque[float]] = {}
        """By owner. A failed upload costs as much to inflate as any other, but leaves no row to count."""
        self._packing_lock = asyncio.Lock()
        """One archive at a time is inflated in memory."""
        self._arrival_times: dict[str, float] = {}
        """By owner, for the uploads that have been received in full, and are not yet stored."""

    def has_unstored_upload(self, received_before: float) -> bool:
        return any(received_at < received_before for received_at in self._arrival_times.values())

    @contextlib.asynccontextmanager
    async def reserve_upload(self, owner: str) -> AsyncIterator[None]:
        """Wrap reading a body and `submit_bot`. Raises QuotaError before any of the body is read."""
        if owner in self._uploading_owners:
            raise QuotaError("one upload at a time", retry_seconds=0)
        self._uploading_owners.add(owner)
        try:
            hourly_limit = self._runner.settings.submissions_per_hour
            failure_times = self._failure_times.setdefault(owner, deque(maxlen=hourly_limit))
            await self._store.run_query(submissions.check_rate, owner, hourly_limit, tuple(failure_times))
            try:
                yield
            except Exception:
                failure_times.append(time.time())
                raise
        finally:
            self._uploading_owners.remove(owner)

    async def submit_bot(self, key_owner: KeyOwner, details: NewSubmission, file: IO[bytes]) -> Submission:
        """Return a pending submission, or raise InvalidInputError if `file` is not a valid bundle."""
        with prefix_errors("game"):
            game = find_game(details.game)

        def pack_bundle() -> submissions.StoredBundle:
            with prefix_errors(f"file {quote_value(details.filename)}"):
                bundle = read_upload(file.read(), details.filename, details.command)
            archive = bundle.build_archive(zlib.Z_BEST_SPEED)  # Every other upload waits for this.
            return submissions.StoredBundle(bundle.digest, archive, bundle.entry_point)

        received_at = self._arrival_times[key_owner.owner] = time.time()
        try:
            async with self._packing_lock:
                bundle = await asyncio.to_thread(pack_bundle)
                submission = await self._store.commit_change(
                    submissions.create_submission, key_owner, game.name, details.name, bundle, received_at
                )
        finally:
            del self._arrival_times[key_owner.owner]
        self.task.request_run()
        return submission

    async def close(self) -> None:
        """Unfinished validations stay pending, for this node's next start or for another node."""
        for task in (tasks := list(self._validations.values())):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _start_validations(self) -> float | None:
        for submission_id in await self._store.run_query(
            submissions.list_claimable, self._node_id, list(GAMES)
        ):
            has_capacity = len(self._validations) < max(1, self._runner.settings.max_sandboxes // 2)
            if has_capacity and submission_id not in self._validations:
                self._validations[submission_id] = asyncio.create_task(self._run_validation(submission_id))
        return POLL_SECONDS if self._store.is_shared else None

    async def _run_validation(self, submission_id: int) -> None:
        try:
            if submission := await self._store.commit_change(
                submissions.claim_submission, submission_id, self._node_id
            ):
                await self._validate_submission(submission)
        except Exception as error:  # The host's failure never rejects a bot.
            if not isinstance(error, DatabaseUnavailableError):
                log.exception("A validation match failed and will be retried")
            await asyncio.sleep(RETRY_SECONDS)
        finally:
            del self._validations[submission_id]
            self.task.request_run()

    async def _validate_submission(self, submission: Submission) -> None:
        name, match_id = f"{submission.owner}/{submission.name}", matches.generate_id()
        config, record = await self._runner.play_validation(GAMES[submission.game], name, submission.digest)
        seat = build_seat_output(match_id, 0, name, record.outputs.get(0, ""), record.faults)
        # A fault after the last turn, as in `finish`, cannot cost the bot a point.
        faults = [fault for fault in seat.faults if fault.turn <= record.results["turns"]]
        result = submissions.ValidationResult(
            match_id, _describe_fault(faults[0]) if faults else None, seat.output
        )

        def store_result(connection: Connection) -> None:
            if submissions.finish_validation(connection, submission.id, result):
                matches.add_unrated(connection, match_id, self._node_id, config, record)

        await self._store.commit_with_retry(store_result)
        log.info("Submission validated", extra={"submission": submission.id, "is_accepted": not faults})


def _describe_fault(fault: SeatFault) -> str:
    return f"{f'turn {fault.turn}' if fault.turn else 'at its start'}: {fault.cause}"
