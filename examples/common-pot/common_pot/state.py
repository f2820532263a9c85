"""The rules. A turn is one day, and has one tick."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from random import Random
from typing import Any, Self

from cogmatch.engine.game import Event, Frame, State, define_rule
from common_pot.shapes import Order, View

WAGES = range(4, 10)


@dataclass(frozen=True)
class Rules:
    num_agents: int = define_rule(4, 2, 4, "Seats in play")
    days: int = define_rule(5, 1, 20, "Turns in a game")


class PotState:
    """`cogmatch.engine.game.State` documents each method."""

    def __init__(self, rules: Rules, random: Random) -> None:
        self.seats, self.turns, self.turns_played = rules.num_agents, rules.days, 0
        self.wages = [random.choice(WAGES) for _ in range(self.seats)]
        self.pot, self.coins, self.notes = 0, [0] * self.seats, [""] * self.seats

    def play_turn(
        self, orders: Sequence[Order], frames: list[Frame] | None = None, events: list[Event] | None = None
    ) -> None:
        gifts = [min(order["give"], wage) for order, wage in zip(orders, self.wages, strict=True)]
        self.pot = 2 * sum(gifts)
        for slot, order in enumerate(orders):
            self.coins[slot] += self.wages[slot] - gifts[slot] + self.pot // self.seats
            self.notes[slot] = order.get("notes", "")
        if frames is not None:
            frames.append(self.frame())
        if events is not None:
            events.append({"t": self.turns_played, "k": "pot", "pot": self.pot, "gifts": gifts})
        self.turns_played += 1

    def ending(self) -> str | None:
        return "day_limit" if self.turns_played >= self.turns else None

    def closing_events(self, reason: str, ending: str) -> list[Event]:
        return []

    def view(self, slot: int) -> View:
        return {
            "slot": slot,
            "turn": self.turns_played + 1,
            "pot": self.pot,
            "coins": self.coins[slot],
            "wage": self.wages[slot],
            "notes": self.notes[slot],
        }

    def public_view(self) -> dict[str, Any]:
        return {"turn": self.turns_played + 1, "pot": self.pot}

    def frame(self) -> Frame:
        return [self.pot, *self.coins]

    def seat_frames(self, slot: int, frames: list[Frame]) -> list[Frame]:
        return [[frame[0], frame[1 + slot]] for frame in frames]

    def scores(self) -> list[int]:
        return self.coins.copy()

    def positions(self) -> list[list[int]]:
        return [[slot, 0] for slot in range(self.seats)]

    def roles(self) -> list[str]:
        return [f"earns {wage}" for wage in self.wages]

    def results(self) -> dict[str, Any]:
        return {"last_pot": self.pot}

    def clone(self) -> Self:
        return deepcopy(self)


def imagine(rules: Rules, view: View, frames: list[Frame], random: Random, prior: State | None) -> PotState:
    """Take the other seats' wages from `prior`, or sample them."""
    state, slot = prior.clone() if isinstance(prior, PotState) else PotState(rules, random), view["slot"]
    state.turns_played, state.pot = view["turn"] - 1, view["pot"]
    state.coins[slot], state.wages[slot], state.notes[slot] = view["coins"], view["wage"], view["notes"]
    return state
