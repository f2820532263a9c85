"""Builds an evaluation's summary, which is the output of `eval --json`."""

from collections.abc import Sequence
from dataclasses import asdict
from statistics import fmean
from typing import Any

from cogmatch.clients.sdk.bot_spec import get_baseline_name
from cogmatch.protocol.api.arena import Estimate
from cogmatch.server.evaluation.aggregation import BotAggregate, Scores
from cogmatch.server.evaluation.evaluate import Evaluation
from cogmatch.server.evaluation.plan import Plan, Population
from cogmatch.server.stats.estimates import (
    Sample,
    SequentialTest,
    Verdict,
    estimate_mean,
    estimate_paired_difference,
)

NORMALIZED_RESOLUTION = 0.01

type Summary = dict[str, Any]


def build_summary(evaluation: Evaluation) -> Summary:
    plan = evaluation.plan
    summary = {
        "game": plan.game.name,
        "variants": plan.variants,
        "seed": plan.seed,
        "baseline": plan.baseline.name,
        "bots": [_summarize_bot(plan, aggregate) for aggregate in evaluation.aggregates],
        "usage": evaluation.usage and evaluation.usage.model_dump(),
        "comparison": _summarize_comparison(evaluation) if evaluation.rounds else None,
    }
    if co_players := [log for log in evaluation.co_players.values() if not get_baseline_name(log.bot)]:
        summary["co_players"] = [log.to_dict() for log in co_players]
    if plan.suite_version is not None:
        summary["suite"] = plan.suite_version
    return summary


def parse_estimate(serialized: Summary | None) -> Estimate | None:
    return None if serialized is None else Estimate(serialized["mean"], serialized["margin"])


def serialize_estimate(estimate: Estimate | None) -> Summary | None:
    return None if estimate is None else {"mean": estimate.value, "margin": estimate.margin}


def _summarize_bot(plan: Plan, aggregate: BotAggregate) -> Summary:
    populations = {
        name: _summarize_population(population, games)
        for name, population in plan.populations.items()
        if (games := aggregate.games.get(name))
    }
    summary = {"name": aggregate.bot.name, "populations": populations} | aggregate.to_dict()
    summary["worst"] = [
        game.assignment._asdict() | {"score": game.scores.own.value, "gain": game.gain}
        for game in aggregate.worst_games
    ]
    if plan.suite_version is not None:
        summary["suite_score"] = serialize_estimate(_estimate_suite_score(plan, aggregate))
    return summary


def _summarize_population(population: Population, games: Sequence[tuple[Scores, Scores]]) -> Summary:
    (own, co_players), (baseline, baseline_co_players) = (zip(*side) for side in zip(*games))
    score = estimate_mean(own)
    co_player_gain = estimate_paired_difference(co_players, baseline_co_players)
    summary: Summary = {
        "games": len(games),
        "distinct": len(set(own)),
        "score": serialize_estimate(score),
        "baseline_score": serialize_estimate(estimate_mean(baseline)),
        "gain": serialize_estimate(estimate_paired_difference(own, baseline)),
        "table_mates": serialize_estimate(co_player_gain),
    }
    if population.copies > 1 or population.scenario:
        summary["copies"] = population.copies
        if population.copies == population.seats:
            summary["table_mates"] = None
    if population.rule_overrides:
        summary["rules"] = dict(population.rule_overrides)
    if population.scenario and score:
        low, high = summary["anchors"] = population.scenario.anchors
        margin = score.margin and score.margin / (high - low)
        summary["normalized"] = serialize_estimate(Estimate((score.value - low) / (high - low), margin))
    return summary


def _estimate_suite_score(plan: Plan, aggregate: BotAggregate) -> Estimate | None:
    """Return the mean normalized score, or None unless the bot played every game of the suite.

    Scenarios have deals in common, so one sample is the mean of the games that have the same index.
    """
    columns = []
    for name, population in plan.populations.items():
        if len(games := aggregate.games.get(name, [])) < plan.games:
            return None
        assert population.scenario is not None
        low, high = population.scenario.anchors
        columns.append([(own, (own.value - low) / (high - low)) for (own, _), _ in games])
    samples = (Sample(fmean(value for _, value in row), row) for row in zip(*columns))
    return estimate_mean(samples, NORMALIZED_RESOLUTION)


def _summarize_comparison(evaluation: Evaluation) -> Summary:
    first, second = evaluation.aggregates
    by_population = {
        name: estimate_paired_difference(
            *([scores.own for scores, _ in aggregate.games[name]] for aggregate in (first, second))
        )
        for name in evaluation.plan.populations
        if len(first.games[name]) == len(second.games[name])
    }
    difference = estimate_paired_difference(*zip(*evaluation.rounds))
    assert difference is not None
    verdict = choose_verdict(evaluation.verdict, evaluation.rounds, difference, evaluation.plan.stop_early)
    return {
        "first": first.bot.name,
        "second": second.bot.name,
        "pairs": len(evaluation.rounds),
        "difference": serialize_estimate(difference),
        "populations": {name: serialize_estimate(estimate) for name, estimate in by_population.items()},
        "verdict": verdict and asdict(verdict),
    }


def choose_verdict(
    sequential: Verdict | None, pairs: Sequence[tuple[Sample, Sample]], difference: Estimate, stop_early: bool
) -> Verdict | None:
    """Return a verdict that does not contradict the interval of `difference`.

    With `stop_early`, only the sequential test is valid. With a fixed number of games, the interval is.
    """
    if sequential is None:
        return None
    excludes_zero = difference.margin is not None and abs(difference.value) > difference.margin
    distinct_count = len(set(pairs))
    if excludes_zero and distinct_count >= SequentialTest.MIN_DISTINCT and not stop_early:
        explanation = "the {} bot scores more, at 95% confidence"
        if difference.value > 0:
            return Verdict("decided", "first", len(pairs), explanation.format("first"))
        return Verdict("decided", "second", len(pairs), explanation.format("second"))
    if sequential.reason == "decided" and stop_early:
        return sequential
    if sequential.reason == "repeats" or (sequential.reason == "identical" and not difference.value):
        return sequential
    if not excludes_zero:
        explanation = f"{len(pairs)} pairs were not enough to tell the two bots apart"
    elif distinct_count < SequentialTest.MIN_DISTINCT:
        explanation = (
            f"the interval excludes 0, but a decision needs {SequentialTest.MIN_DISTINCT} distinct pairs, "
            f"and there are {distinct_count}"
        )
    else:
        explanation = "the interval excludes 0, but the stricter test of --stop-early needs more pairs"
    return Verdict("limit", None, len(pairs), explanation)
