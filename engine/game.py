"""The interface that every game implements.

Views, orders and events are JSON-compatible dicts, so a bot receives the same value in-process as over a
socket.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from random import Random
from typing import Any, Protocol, Self

from cogmatch.engine.features import FeatureWriter

Frame = list[int]
Event = dict[str, Any]
Baseline = Callable[[Any], Any]


def define_rule(default: int, low: int, high: int, description: str, *, omit_default: bool = False) -> Any:
    """Declare a field of a game's rules dataclass, with its default, inclusive range and description.

    Set `omit_default` on a rule that is added after a release. Messages, replays and tournament ids then
    leave it out while it has its default, so existing ones do not change.
    """
    metadata = {"low": low, "high": high, "description": description, "omit_default": omit_default}
    return field(default=default, metadata=metadata)


class State(Protocol):
    """One game in progress. The same rules, seed and orders always give the same frames and events."""

    @property
    def seats(self) -> int: ...

    @property
    def turns(self) -> int:
        """Turns in a full game."""

    @property
    def turns_played(self) -> int: ...

    def play_turn(
        self, orders: Sequence[Any], frames: list[Frame] | None = None, events: list[Event] | None = None
    ) -> None:
        """Run one turn's ticks with one order per slot.

        Each order must be valid: the output of `GameModels.read_order`, a baseline or `Actions`. One full
        frame per tick is appended to `frames`, and the events to `events`. Events must not contain notes.
        """

    def ending(self) -> str | None:
        """Return the name of the game's own ending, or None while the game continues."""

    def closing_events(self, reason: str, ending: str) -> list[Event]:
        """Return the final events of the log, whether the game or its host ended it."""

    def view(self, slot: int) -> Any:
        """Return what `slot` may know between turns. Mutating a view must not affect the game."""

    def public_view(self) -> dict[str, Any]:
        """Return what every seat may know between turns. Anonymous spectators receive it."""

    def frame(self) -> Frame:
        """Return the full frame of the last tick, or the initial position before the first turn."""

    def seat_frames(self, slot: int, frames: list[Frame]) -> list[Frame]:
        """Return what `slot` may see of the full `frames`: all of them if `has_public_state`."""

    def scores(self) -> list[int]: ...

    def positions(self) -> list[list[int]]:
        """Return each slot's [x, y]."""

    def roles(self) -> list[str] | None:
        """Return the role that the seed assigned to each slot, or None if the game has no roles."""

    def results(self) -> dict[str, Any]:
        """Return the game's own result fields. The match adds names, scores, the ending and fault counts."""

    def clone(self) -> Self:
        """Return an independent copy."""


@dataclass(frozen=True)
class Actions:
    """A discrete action space, for search and reinforcement learning."""

    names: tuple[str, ...]
    decode_action: Callable[[Any, int], Any]
    """(view, action index) -> a valid order, even for a masked action."""
    build_mask: Callable[[Any, Any], bytes]
    """(rules, view) -> one byte per action: 1 if the action has the effect that it is named for, else 0."""
    list_candidates: Callable[[Any, Any], list[int]]
    """(rules, view) -> the indexes of the actions that a search should try."""


@dataclass(frozen=True)
class StateEncoding:
    """`Game.encode_view` and `Actions` as functions of a state and a slot, which need not build a view.

    Each must give exactly what its counterpart gives for `state.view(slot)`.
    """

    write_observation: Callable[[Any, int, FeatureWriter], None]
    """(state, slot, features) -> None."""
    build_mask: Callable[[Any, int], bytes]
    """(state, slot) -> the action mask."""
    decode_action: Callable[[Any, int, int], Any]
    """(state, slot, action index) -> an order, which the caller must not mutate."""
    write_hidden_state: Callable[[Any, FeatureWriter], None] | None = None
    """(state, features) -> None. Appends what the global state has besides the seats' observations."""


@dataclass(frozen=True)
class Scenario:
    """A test of a bot: `copies` of it play among `co_players`, and their mean score is normalized."""

    co_players: tuple[str, ...]
    """Keys of `Game.policies`, which share the other seats evenly. Empty if the copies take every seat."""
    copies: int
    anchors: tuple[float, float]
    """The mean scores that normalize to 0 and 1: those of the worst and the best reference bot."""
    variant: str | None = None
    """None for the default variant."""


@dataclass(frozen=True)
class Suite:
    """One version of a game's scenarios. A published version never changes."""

    reference_bots: tuple[str, ...]
    """The keys of `Game.policies` that gave the anchors, under `eval`'s default games and seed."""
    scenarios: Mapping[str, Scenario]


@dataclass(frozen=True)
class Game:
    """A game's constants, and the functions that create and encode its states."""

    name: str
    title: str
    turn_name: str
    """The rules' term for a turn."""
    aliases: tuple[str, ...]
    has_public_state: bool
    """Whether frames, events and played orders are public during a match."""
    rules: type[Any]
    """A dataclass of `define_rule` fields, including `num_agents`. The seed is not a rule."""
    seeds: range
    variants: Mapping[str, Mapping[str, int]]
    """Named overrides of the rules; the first is the default."""
    get_variant_name: Callable[[Any], str]
    build_board: Callable[[Any], Mapping[str, Any]]
    """(rules) -> the board as JSON."""
    start: Callable[[Any, int], State]
    """(rules, seed) -> the initial state."""
    imagine: Callable[[Any, Any, list[Frame], Random, State | None], State]
    """(rules, view, frames, random, prior) -> a state in which the seat has exactly `view`.

    `frames` are the seat's frames of the previous turn, or empty. Hidden state is copied from `prior` where
    that is given and consistent with `view`, and is otherwise sampled from `random`.
    """
    actions: Actions
    encode_view: Callable[[Any, Any], list[float]]
    """(rules, view) -> a fixed number of features in [0, 1]."""
    render_text: Callable[[Any], str]
    """(state) -> the full state as text, including hidden parts."""
    baselines: Mapping[str, Baseline]
    """Pure functions from a seat's view to its order."""
    fallback: str
    """The baseline that plays for a seat with no order."""
    idle_order: Mapping[str, Any]
    """A valid order that does nothing, for a seat that must not benefit from the fallback."""
    populations: Mapping[str, tuple[str, ...]]
    """Named sets of co-players for evaluation: the baselines that fill the other seats."""
    scripted_bots: Mapping[str, Baseline] = field(default_factory=dict)
    """More pure functions, which play only where they are named. Ladders and the planner ignore them."""
    state_encoding: StateEncoding | None = None
    """Optional. It makes the RL environments faster."""
    suites: Mapping[int, Suite] = field(default_factory=dict)
    """The scenario suites, by version."""

    @cached_property
    def policies(self) -> dict[str, Baseline]:
        """Every bot that runs in the match's process, by name."""
        return {**self.baselines, **self.scripted_bots}
