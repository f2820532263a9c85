"""Builds an analysis's summary, which is the output of `analyze --json`."""

from collections.abc import Iterable, Mapping

from cogmatch.server.analysis.dilemma import Dilemma, find_dilemma
from cogmatch.server.analysis.metrics import Metrics
from cogmatch.server.analysis.mixes import Analysis, Mix
from cogmatch.server.evaluation.summary import Summary, serialize_estimate
from cogmatch.server.stats.estimates import Sample, estimate_mean

CONDITIONS = ("mutual_gain", "exploitation", "fear", "greed")
FRACTION_RESOLUTION = 0.001


def build_summary(analysis: Analysis, rule_overrides: Mapping[str, int]) -> Summary:
    mixes = analysis.mixes
    return {
        "game": analysis.config.game.name,
        "variants": [analysis.variant],
        "rules": dict(rule_overrides),
        "seed": analysis.seed,
        "games": len(mixes[0].games),
        "first": analysis.first.bot.name,
        "second": analysis.second.bot.name,
        "schelling": [
            {"first_count": count, "first": _estimate_score(mix, True), "second": _estimate_score(mix, False)}
            for count, mix in enumerate(mixes)
        ],
        "outcomes": [
            {"first_count": count} | {name: _estimate_metric(mix, name) for name in Metrics._fields}
            for count, mix in enumerate(mixes)
        ],
        # The fallback's play says nothing about the two bots.
        "dilemma": None if analysis.has_failed else _summarize_dilemma(find_dilemma(mixes)),
        "bots": [analysis.first.to_dict(), analysis.second.to_dict()],
        "usage": analysis.usage and analysis.usage.model_dump(),
    }


def _summarize_dilemma(dilemma: Dilemma) -> Summary:
    summary: Summary = {
        "is_dilemma": dilemma.is_dilemma,
        "kind": dilemma.kind,
        "cooperator": dilemma.cooperator,
    }
    return summary | {name: serialize_estimate(getattr(dilemma, name)) for name in CONDITIONS}


def _estimate_score(mix: Mix, is_first: bool) -> Summary | None:
    samples = (game.get_mean_score(slots) for game in mix.games if (slots := game.get_slots(is_first)))
    return _estimate_samples(mix, samples, 1)


def _estimate_metric(mix: Mix, name: str) -> Summary | None:
    samples = (
        Sample(value, game.fingerprint)
        for game in mix.games
        if (value := getattr(game.metrics, name)) is not None
    )
    return _estimate_samples(mix, samples, 1 if name == "efficiency" else FRACTION_RESOLUTION)


def _estimate_samples(mix: Mix, samples: Iterable[Sample], resolution: float) -> Summary | None:
    estimate = serialize_estimate(estimate_mean(samples, resolution))
    return estimate | {"margin": 0.0} if estimate and mix.is_exact else estimate
