"""Plays every mix of two bots, from none of the first to only the first, on the same deals."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

from cogmatch.clients.sdk.bot_spec import BotSpec
from cogmatch.protocol.match.config import Config
from cogmatch.protocol.match.transcript import Usage
from cogmatch.server.analysis.metrics import Metrics, measure_game
from cogmatch.server.evaluation.bot_log import BotLog
from cogmatch.server.evaluation.plan import Population
from cogmatch.server.evaluation.result_table import ResultTable
from cogmatch.server.evaluation.trials import Trial, TrialRunner
from cogmatch.server.match.results import serialize_outcome
from cogmatch.server.stats.estimates import Sample

SECOND = "second"
"""The second bot's name in a fixture. The first is the bot under test."""
MIN_EXACT_REPEATS = 4
"""The games, each with its own seed, after which a seating with only one outcome counts as deterministic."""


class MixGame(NamedTuple):
    scores: list[int]
    first_slots: tuple[int, ...]
    second_slots: tuple[int, ...]
    metrics: Metrics
    fingerprint: int

    def get_slots(self, is_first: bool) -> tuple[int, ...]:
        return self.first_slots if is_first else self.second_slots

    def get_mean_score(self, slots: tuple[int, ...]) -> Sample:
        return Sample(fmean([self.scores[slot] for slot in slots]), (self.fingerprint, slots))


@dataclass
class Mix:
    population: Population
    games: list[MixGame] = field(default_factory=list)

    @cached_property
    def is_exact(self) -> bool:
        """Whether its means have no sampling error: all seatings are equally frequent and deterministic.

        Read it only after the run.
        """
        seatings = Counter(game.first_slots for game in self.games)
        repeat_counts = set(seatings.values())
        return (
            len(seatings) == math.comb(self.population.seats, self.population.copies)
            and len(seatings) == len({game.fingerprint for game in self.games})
            and len(repeat_counts) == 1
            and min(repeat_counts) >= MIN_EXACT_REPEATS
        )


class Analysis:
    def __init__(
        self, config: Config, variant: str, first: BotSpec, second: BotSpec, games: int, seed: int
    ) -> None:
        """`games`, for each mix, is rounded up to a multiple of the seats, so that slots are balanced."""
        self.config, self.variant, self.seed = config, variant, seed
        self.games = math.ceil(games / config.seats) * config.seats
        self.first, self.second = BotLog(first), BotLog(second)
        self.mixes = [
            Mix(Population((SECOND,), {variant: config}, count)) for count in range(config.seats + 1)
        ]
        """Indexed by the number of seats that the first bot takes."""
        self.usage: Usage | None = None

    @property
    def has_failed(self) -> bool:
        return self.first.has_failed or self.second.has_failed or not self.mixes[0].games

    def run(
        self, process_count: int | None, advance: Callable[[], object], result_table: ResultTable | None
    ) -> None:
        """`advance` is called `games` times."""
        runner = TrialRunner([self.first, self.second], new_processes=False)
        with closing(runner.play_batches(self._generate_batches(), process_count)) as batches:
            for trials in batches:
                if all(trial.is_valid for trial in trials):  # Each index is in all mixes, so that they pair.
                    for mix, trial in zip(self.mixes, trials):
                        mix.games.append(_build_game(trial))
                        if result_table:
                            result_table.add_game(trial, self.first.bot.name)
                advance()
        self.usage = runner.usage
        for log in self.first, self.second:
            log.dropped = log.dropped or runner.exhaustion_cause

    def _generate_batches(self) -> Iterator[list[Trial]]:
        """A batch is one game of each mix."""
        for index in range(self.games):
            if self.first.dropped or self.second.dropped:
                return
            yield [self._create_trial(mix.population, index) for mix in self.mixes]

    def _create_trial(self, population: Population, index: int) -> Trial:
        fixture = population.get_fixture(index, self.seed, shares_deals=False)
        name = f"first_count={population.copies}"
        trial = Trial.from_fixture(name, population, fixture, self.first, {SECOND: self.second})
        trial.job = trial.job._replace(records_totals=True)
        return trial


def _build_game(trial: Trial) -> MixGame:
    results = trial.record.results
    return MixGame(
        results["scores"],
        trial.focal_slots,
        tuple(slot for slot, name in enumerate(trial.fixture.bots) if name == SECOND),
        measure_game(trial.job.config, trial.record),
        hash((serialize_outcome(results), trial.focal_slots)),
    )
