"""Aggregates one bot's games incrementally into the data that a report needs."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import orjson

from cogmatch.server.evaluation.bot_log import BotLog, SeatAssignment
from cogmatch.server.evaluation.trials import Trial
from cogmatch.server.match.record import MatchRecord
from cogmatch.server.match.replay import make_replay
from cogmatch.server.match.results import serialize_outcome
from cogmatch.server.runner.match import MatchJob
from cogmatch.server.stats.estimates import Sample

WORST_GAME_COUNT = 3


class Scores(NamedTuple):
    """The mean score of some slots in one game, and that of the other slots. A mean of no slots is 0."""

    own: Sample
    co_players: Sample

    @staticmethod
    def from_results(results: dict[str, Any], variant: str, slots: tuple[int, ...]) -> Scores:
        fingerprint = hash((serialize_outcome(results), variant, slots))
        scores = results["scores"]
        own_total = sum(scores[slot] for slot in slots)
        own_mean = own_total / len(slots) if len(slots) > 1 else own_total  # One seat's stays an integer.
        co_player_mean = (sum(scores) - own_total) / max(1, len(scores) - len(slots))
        return Scores(Sample(own_mean, fingerprint), Sample(co_player_mean, fingerprint))


class WorstGame(NamedTuple):
    gain: float
    assignment: SeatAssignment
    scores: Scores
    job: MatchJob
    record: MatchRecord

    def serialize_replay(self) -> bytes:
        return orjson.dumps(make_replay(self.job.config, self.record.turns, self.record.results))


@dataclass(eq=False)
class BotAggregate(BotLog):
    games: dict[str, list[tuple[Scores, Scores]]] = field(default_factory=lambda: defaultdict(list))
    """By population: the bot's scores, and the baseline's in the same seats."""
    worst_games: list[WorstGame] = field(default_factory=list)

    def add_game(self, trial: Trial, baseline: Scores) -> Scores:
        scores = Scores.from_results(trial.record.results, trial.fixture.variant, trial.focal_slots)
        self.games[trial.assignment.population].append((scores, baseline))
        gain = scores.own.value - baseline.own.value
        is_among_worst = len(self.worst_games) < WORST_GAME_COUNT or gain < self.worst_games[-1].gain
        if is_among_worst and all(game.scores != scores for game in self.worst_games):
            self.worst_games.append(WorstGame(gain, trial.assignment, scores, trial.job, trial.record))
            self.worst_games = sorted(self.worst_games, key=lambda game: game.gain)[:WORST_GAME_COUNT]
        return scores
