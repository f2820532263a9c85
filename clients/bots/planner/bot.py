"""The planner's turn: update the belief, improve the plan, play its first step."""

import time
from random import Random
from typing import Any

from cogmatch.clients.bots.planner.belief import Belief
from cogmatch.clients.bots.planner.plans import Plan, PlanSearch, make_plan_policy
from cogmatch.clients.sdk.bot import Turn
from cogmatch.engine import GAMES


class Planner:
    """A subclass may change these settings."""

    work = 4000
    """Seat-turns simulated for one order. A fixed count makes the same match give the same orders."""
    seconds = 0.8
    """A cap for slow machines. It never takes more than half of the time that a turn has left."""
    guesses = 4
    """The maximum number of hidden states in which a plan is evaluated."""
    horizon = 4
    """Turns of look-ahead while more than one hidden state is possible."""

    def __init__(self) -> None:
        self._random = Random(0)
        self._belief: Belief | None = None
        self._plan: Plan = {}
        self._last_turn = 0
        self._last_order: Any = None

    def act(self, view: Any, turn: Turn) -> Any:
        game, slot = GAMES[turn.setup["game"]], view["slot"]
        start, seconds = time.monotonic(), min(self.seconds, turn.seconds_left / 2)
        if self._belief and turn.number == self._last_turn + 1:
            self._belief.observe_turn(self._last_order, view, turn, start + seconds / 2)
        else:
            self._belief = Belief(game, view, turn, self._random, start + seconds / 2)

        particles = self._belief.list_likeliest(self.guesses)
        horizon = self.horizon if len(particles) > 1 else turn.setup["turns"]
        search = PlanSearch(game, particles, slot, horizon, start + seconds)
        actions = game.actions.list_candidates(game.rules(**turn.setup["rules"]), view)
        if self._belief.has_predicted_all:
            self._plan = search.maximize_own_score(self._plan, actions, self._random, self.work)
        elif turn.number % particles[0].state.seats == slot:
            # Simultaneous deviations from the baseline invalidate forecasts, so planners take turns.
            self._plan = search.find_mutual_gain(actions)
        else:
            self._plan = {}
        self._last_turn = turn.number
        # No baseline says this, so another planner does not model this seat as a baseline.
        self._last_order = make_plan_policy(game, self._plan)(view) | {"say": "thinking ahead"}
        return self._last_order
