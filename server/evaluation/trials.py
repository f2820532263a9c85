"""Plays games on all cores, yields them in the order scheduled, and logs each bot's faults."""

import os
import tempfile
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from cogmatch.clients.bots.llm.ledger import Ledger, share_ledger
from cogmatch.clients.sdk.content import track_content
from cogmatch.protocol.match.transcript import Usage
from cogmatch.server.evaluation.bot_log import BotLog, SeatAssignment
from cogmatch.server.evaluation.metering import MeteringLauncher, get_account
from cogmatch.server.evaluation.plan import FOCAL, SELF_PLAY, Population
from cogmatch.server.match.record import MatchRecord
from cogmatch.server.runner.match import MatchJob
from cogmatch.server.runner.worker_pool import play_jobs
from cogmatch.server.scheduling.lineups import Fixture


@dataclass(eq=False, slots=True)
class Trial:
    """One game of one bot under test."""

    assignment: SeatAssignment
    fixture: Fixture
    logs: list[BotLog]
    """By slot."""
    job: MatchJob
    focal_slots: tuple[int, ...]
    """The seats of the bot under test whose scores are measured."""
    is_submitted: bool = False
    is_logged: bool = False
    _record: MatchRecord | None = None

    @classmethod
    def from_fixture(
        cls,
        name: str,
        population: Population,
        fixture: Fixture,
        bot: BotLog,
        co_players: Mapping[str, BotLog],
    ) -> Self:
        logs = [bot if each in (FOCAL, SELF_PLAY) else co_players[each] for each in fixture.bots]
        focal_slots = tuple(slot for slot, each in enumerate(fixture.bots) if each == FOCAL)
        assignment = SeatAssignment(name, fixture.variant, fixture.seed, min(focal_slots, default=0))
        job = population.build_job(fixture, tuple(log.bot for log in logs))
        return cls(assignment, fixture, logs, job, focal_slots)

    @property
    def record(self) -> MatchRecord:
        assert self._record is not None
        return self._record

    @property
    def is_finished(self) -> bool:
        return self._record is not None

    @property
    def is_valid(self) -> bool:
        """Whether every bot started. Otherwise the fallback played a seat, and the game is not counted."""
        return not any(fault.kind == "start" for fault in self.record.faults)

    def set_record(self, record: MatchRecord) -> None:
        self._record = record
        for log in set(self.logs):
            log.count_failures([fault for fault in record.faults if self.logs[fault.slot] is log])

    def update_logs(self) -> None:
        self.is_logged, results = True, self.record.results
        for fault in self.record.faults:
            self.logs[fault.slot].add_fault(self.assignment, fault, results["turns"])
        if self.is_valid:
            for log, name, fallbacks in zip(self.logs, self.fixture.bots, results["fallbacks"]):
                if name != SELF_PLAY:
                    log.turns += results["turns"]
                    log.fallbacks += fallbacks


class TrialRunner:
    def __init__(self, logs: Sequence[BotLog], new_processes: bool) -> None:
        self._logs, self._new_processes = logs, new_processes
        self.usage: Usage | None = None
        """Of language models, by all bots."""
        self.exhaustion_cause: str | None = None
        """Set if a language-model budget ended the run."""

    def play_batches(
        self, batches: Iterable[Sequence[Trial]], process_count: int | None
    ) -> Generator[Sequence[Trial]]:
        """Yield each batch when all its trials have finished. A trial in several batches is played once.

        `batches` must be lazy: each log's bot first gets a content journal, so that an edit stops the run.
        """
        with tempfile.TemporaryDirectory(prefix="cogmatch-") as directory, share_ledger(os.environ) as ledger:
            for index, log in enumerate(self._logs):
                log.bot = track_content(log.bot, Path(directory, f"{index}.jsonl"))
            try:
                yield from self._play_in_order(batches, process_count, ledger)
            finally:
                accounts = ledger.read_state().accounts
                self.usage = sum(accounts.values(), Usage()) if accounts else None
                for log in self._logs:
                    log.usage = accounts.get(get_account(log.bot))

    def _play_in_order(
        self, batches: Iterable[Sequence[Trial]], process_count: int | None, ledger: Ledger
    ) -> Iterator[Sequence[Trial]]:
        pending_batches: deque[Sequence[Trial]] = deque()
        running_trials: dict[int, Trial] = {}

        def generate_jobs() -> Iterator[MatchJob]:
            for batch in batches:
                pending_batches.append(batch)
                for trial in batch:
                    if not trial.is_submitted:
                        trial.is_submitted, running_trials[id(trial.job)] = True, trial
                        yield trial.job

        create_launcher = partial(MeteringLauncher, reuse_processes=not self._new_processes)
        with closing(play_jobs(generate_jobs(), process_count, create_launcher)) as outcomes:
            for job, record in outcomes:
                # Once a language-model budget is reached, the scores are the fallback's.
                if any(record.results["fallbacks"]) and (cause := ledger.read_state().exhaustion_cause):
                    self.exhaustion_cause = cause
                    return
                running_trials.pop(id(job)).set_record(record)
                while pending_batches and all(trial.is_finished for trial in pending_batches[0]):
                    for trial in pending_batches[0]:
                        if not trial.is_logged:
                            trial.update_logs()
                    yield pending_batches.popleft()
