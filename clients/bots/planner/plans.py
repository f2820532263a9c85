"""Searches over plans, each evaluated by a rollout from every particle."""

import contextlib
import math
import time
from collections.abc import Iterator
from itertools import islice
from random import Random
from typing import Any

from cogmatch.clients.bots.planner.belief import Particle, replace_policy
from cogmatch.clients.search import step
from cogmatch.engine.game import Baseline, Game

Plan = dict[int, int]
"""An action for some of the turns, by turn number. In the others, the seat plays the fallback baseline."""


def make_plan_policy(game: Game, plan: Plan) -> Baseline:
    decode_action, fallback = game.actions.decode_action, game.baselines[game.fallback]

    def choose_order(view: Any) -> Any:
        action = plan.get(view["turn"])
        return fallback(view) if action is None else decode_action(view, action)

    return choose_order


class PlanSearch:
    """One turn's search. At `deadline` it returns the best plan so far."""

    def __init__(
        self, game: Game, particles: list[Particle], slot: int, horizon: int, deadline: float
    ) -> None:
        self._game, self._particles, self._slot, self._deadline = game, particles, slot, deadline
        state = particles[0].state
        self._turns = range(state.turns_played + 1, min(state.turns_played + horizon, state.turns) + 1)
        self._seat_turns_per_plan = len(particles) * len(self._turns) * state.seats
        self._best: Plan = {}

    def maximize_own_score(self, previous_plan: Plan, actions: list[int], random: Random, work: int) -> Plan:
        """Hill-climb on this seat's score from `previous_plan`, simulating about `work` seat-turns."""
        best_value = -math.inf
        with contextlib.suppress(TimeoutError):
            for plan in islice(
                self._generate_candidates(previous_plan, actions, random),
                max(1, work // self._seat_turns_per_plan),
            ):
                score = sum(scores[self._slot] for scores in self._roll_out_plan(plan))
                if score > best_value:
                    self._best, best_value = plan, score
        return self._best

    def find_mutual_gain(self, actions: list[int]) -> Plan:
        """Deviate only for an action that raises this seat's score and the total in every particle."""
        best_value = 0
        with contextlib.suppress(TimeoutError):
            baseline_scores = list(self._roll_out_plan({}))
            for plan in self._list_single_actions(actions):
                gains = []
                for scores, before in zip(self._roll_out_plan(plan), baseline_scores):
                    gains.append(min(scores[self._slot] - before[self._slot], sum(scores) - sum(before)))
                    if gains[-1] <= best_value:
                        break
                else:
                    self._best, best_value = plan, min(gains)
        return self._best

    def _generate_candidates(self, previous_plan: Plan, actions: list[int], random: Random) -> Iterator[Plan]:
        yield {}
        if previous_plan:
            yield previous_plan
        yield from self._list_single_actions(actions)
        if len(self._turns) == 1:
            return
        # Repeating an action can raise the score where a single use does not.
        yield from (dict.fromkeys(self._turns, action) for action in actions)
        while True:
            yield self._best | {random.choice(self._turns): random.choice(actions)}

    def _list_single_actions(self, actions: list[int]) -> list[Plan]:
        return [{self._turns[0]: action} for action in actions]

    def _roll_out_plan(self, plan: Plan) -> Iterator[list[int]]:
        """The scores at the horizon, in each particle."""
        policy = make_plan_policy(self._game, plan)
        for particle in self._particles:
            state, policies = particle.state.clone(), replace_policy(particle.policies, self._slot, policy)
            while state.turns_played < self._turns[-1] and not state.ending():
                if time.monotonic() > self._deadline:
                    raise TimeoutError
                step(state, policies)
            yield state.scores()
