"""Builds a match's results from its final state."""

from collections.abc import Mapping, Sequence
from typing import Any

from cogmatch.engine.game import State
from cogmatch.protocol.match.config import Config
from cogmatch.protocol.match.records import PlayedOrder


def build_results(
    config: Config,
    state: State,
    reason: str,
    ending: str,
    turns: Sequence[list[PlayedOrder]] = (),
    counts: Mapping[str, list[int]] | None = None,
) -> dict[str, Any]:
    """Return a dict with the schema of `records.Results`. The seat counters default to 0."""
    seat_count, scores = state.seats, state.scores()
    best_score = max(scores)
    fallbacks = [0] * seat_count
    for orders in turns:
        for slot, entry in enumerate(orders):
            fallbacks[slot] += entry["source"] == "fallback"
    results = {
        "game": config.game.name,
        "seed": config.seed,
        "turns": state.turns_played,
        "reason": reason,
        "ending": ending,
        "names": config.get_names(seat_count),
        "aliases": list(config.game.aliases[:seat_count]),
        "scores": scores,
        "win": [score == best_score for score in scores],
        **state.results(),
        "fallbacks": fallbacks,
        "late": [0] * seat_count,
        "invalid": [0] * seat_count,
        "disconnects": [0] * seat_count,
        **(counts or {}),
    }
    if roles := state.roles():
        results["roles"] = roles
    return results
