"""Plays an evaluation's plan, and compares each bot's games with the baseline's."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from statistics import fmean

from cogmatch.protocol.match.transcript import Usage
from cogmatch.server.evaluation.aggregation import BotAggregate, Scores
from cogmatch.server.evaluation.bot_log import BotLog
from cogmatch.server.evaluation.plan import Plan
from cogmatch.server.evaluation.result_table import ResultTable
from cogmatch.server.evaluation.trials import Trial, TrialRunner
from cogmatch.server.runner.match import MatchJob
from cogmatch.server.stats.estimates import Sample, SequentialTest, Verdict


class Evaluation:
    def __init__(self, plan: Plan, result_table: ResultTable | None = None) -> None:
        self.plan = plan
        self.aggregates = [BotAggregate(bot) for bot in plan.bots]
        self.co_players = {name: BotLog(bot) for name, bot in plan.co_players.items()}
        self.rounds: list[tuple[Sample, Sample]] = []
        """With two bots: the mean score of each over all populations, for every slot and seed."""
        self.usage: Usage | None = None
        """Of language models, by all bots and co-players."""
        self._result_table = result_table
        self._test = SequentialTest(plan.games)
        self._current_round: list[list[Scores]] = []

    @property
    def verdict(self) -> Verdict | None:
        return self._test.verdict

    @property
    def has_failed(self) -> bool:
        """Whether a bot has no scores of its own, or a co-player did not play as itself."""
        logs = [*self.aggregates, *self.co_players.values()]
        return any(log.has_failed for log in logs) or not all(each.turns for each in self.aggregates)

    def run(self, process_count: int | None = None, advance: Callable[[], object] = lambda: None) -> None:
        """`advance` is called once for each game in each population."""
        runner = TrialRunner([*self.aggregates, *self.co_players.values()], self.plan.new_processes)
        with closing(runner.play_batches(self._generate_batches(), process_count)) as batches:
            for control, *trials in batches:
                self._count_games(control, trials)
                advance()
                if self.plan.stop_early and self.verdict:
                    break
        self.usage = runner.usage
        for aggregate in self.aggregates:
            aggregate.dropped = aggregate.dropped or runner.exhaustion_cause

    def _generate_batches(self) -> Iterator[list[Trial]]:
        """A batch is the baseline's trial, and then that of each bot that is not dropped."""
        plan, baseline = self.plan, BotLog(self.plan.baseline)
        controls: dict[MatchJob, Trial] = {}
        for index in range(plan.games):
            if index % len(plan.game.aliases) == 0:
                controls.clear()
            for name, population in plan.populations.items():
                bots = [aggregate for aggregate in self.aggregates if not aggregate.dropped]
                if not bots or any(log.dropped for log in self.co_players.values()):
                    return
                # Several copies take most of the same seats in each rotation, so each game needs a new deal.
                fixture = population.get_fixture(index, plan.seed, shares_deals=population.copies == 1)
                control, *trials = (
                    Trial.from_fixture(name, population, fixture, bot, self.co_players)
                    for bot in (baseline, *bots)
                )
                # Among copies of itself, the baseline plays the same game whichever slot is being measured.
                yield [controls.setdefault(control.job, control), *trials]

    def _count_games(self, control: Trial, trials: Sequence[Trial]) -> None:
        baseline = Scores.from_results(
            control.record.results, trials[0].fixture.variant, trials[0].focal_slots
        )
        scores = []
        for trial in trials:
            aggregate = trial.logs[trial.assignment.slot]
            if trial.is_valid and control.is_valid and isinstance(aggregate, BotAggregate):
                scores.append(aggregate.add_game(trial, baseline))
                if self._result_table:
                    self._result_table.add_game(trial, aggregate.bot.name)
        if len(self.aggregates) == 2:
            self._compare_scores(scores)

    def _compare_scores(self, scores: list[Scores]) -> None:
        """Populations alternate and differ widely, so the test is given one pair for all of them."""
        self._current_round.append(scores)
        if len(self._current_round) == len(self.plan.populations):
            if all(len(pair) == 2 for pair in self._current_round):
                first, second = (
                    Sample(fmean(game.own.value for game in games), hash(games))
                    for games in zip(*self._current_round)
                )
                self.rounds.append((first, second))
                self._test.add_pair(first, second)
            self._current_round = []
