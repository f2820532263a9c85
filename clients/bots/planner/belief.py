"""The planner's belief about the hidden state and about each other seat's policy."""

import time
from dataclasses import dataclass
from itertools import product
from random import Random
from typing import Any

from cogmatch.clients.sdk.bot import Turn
from cogmatch.clients.search import imagine, step
from cogmatch.engine.game import Baseline, Game, State

INITIAL_SAMPLE_COUNT = 120
"""Enough to sample nearly every initial state that is consistent with a first view."""
RESAMPLE_COUNT = 6


@dataclass(frozen=True)
class Particle:
    state: State
    policies: tuple[Baseline, ...]
    """The baseline that each slot is assumed to play."""


@dataclass(frozen=True)
class Forecast:
    """A particle advanced by one turn, and the number of values in which its view was wrong."""

    before: Particle
    after: State
    error_count: int


class Belief:
    """A particle filter: each turn keeps and corrects the particles that best predicted the new view."""

    def __init__(self, game: Game, view: Any, turn: Turn, random: Random, deadline: float) -> None:
        self._game, self._random, self._slot = game, random, view["slot"]
        states: dict[tuple[int, ...], State] = {}
        for _ in range(INITIAL_SAMPLE_COUNT if turn.number == 1 else RESAMPLE_COUNT):
            state = imagine(view, turn, random)
            states[tuple(state.frame())] = state
            if time.monotonic() > deadline:
                break
        baselines = [game.baselines[name] for name in dict.fromkeys([game.fallback, *game.baselines])]
        self.particles = [
            Particle(each, (baseline,) * each.seats) for baseline in baselines for each in states.values()
        ]
        self._exact_turns: list[bool] = []

    @property
    def has_predicted_all(self) -> bool:
        """Whether at least one turn was observed, and baselines predicted every turn exactly."""
        return bool(self._exact_turns) and all(self._exact_turns)

    def observe_turn(self, order: Any, view: Any, turn: Turn, deadline: float) -> None:
        """Condition on `view`, which followed this seat's `order`."""
        forecasts = []
        for particle in self.particles:
            forecasts.append(self._make_forecast(particle, order, view))
            if time.monotonic() > deadline:
                break
        forecasts.sort(key=lambda forecast: forecast.error_count)
        if forecasts[0].error_count:
            forecasts.insert(0, self._refit_policies(forecasts[0], order, view, deadline))
        exact = [forecast for forecast in forecasts if not forecast.error_count]
        self._exact_turns.append(bool(exact))
        self.particles = [
            Particle(imagine(view, turn, self._random, forecast.after), forecast.before.policies)
            for forecast in exact or forecasts[:RESAMPLE_COUNT]
        ]

    def list_likeliest(self, count: int) -> list[Particle]:
        """Up to `count` particles with distinct states, best first."""
        distinct: dict[tuple[int, ...], Particle] = {}
        for particle in self.particles:
            distinct.setdefault(tuple(particle.state.frame()), particle)
        return list(distinct.values())[:count]

    def _make_forecast(self, particle: Particle, order: Any, view: Any) -> Forecast:
        state = particle.state.clone()
        step(state, replace_policy(particle.policies, self._slot, lambda _: order))
        return Forecast(particle, state, count_differences(state.view(self._slot), view))

    def _refit_policies(self, first: Forecast, order: Any, view: Any, deadline: float) -> Forecast:
        """Try other baselines seat by seat. A small gain may be chance, so it must halve the error."""
        best, state = first, first.before.state
        for slot, baseline in product(range(state.seats), self._game.baselines.values()):
            policies = best.before.policies
            if time.monotonic() > deadline:
                break
            if slot != self._slot and baseline is not policies[slot]:
                other = self._make_forecast(
                    Particle(state, replace_policy(policies, slot, baseline)), order, view
                )
                best = other if other.error_count < best.error_count else best
        return best if 2 * best.error_count <= first.error_count else first


def replace_policy(policies: tuple[Baseline, ...], slot: int, policy: Baseline) -> tuple[Baseline, ...]:
    return (*policies[:slot], policy, *policies[slot + 1 :])


def count_differences(first: Any, second: Any) -> int:
    """The number of values that differ between two JSON documents."""
    if first == second:
        return 0
    if isinstance(first, dict) and isinstance(second, dict):
        return sum(count_differences(value, second.get(key)) for key, value in first.items())
    if isinstance(first, list) and isinstance(second, list):
        return sum(map(count_differences, first, second, strict=False)) + abs(len(first) - len(second))
    return 1
