"""Seeded random rules, orders and games for any game, derived from its rule ranges and its order type."""

import dataclasses
import functools
import itertools
import typing
from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

from cogmatch.engine.game import Event, Frame, Game, State
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.games import MODELS

TEXTS = ["", "hello", "  two\r\nlines ", "é🍌" * 200]
EXTREME_INTEGERS = [0, -1, 7, 100, 2**63, -(10**30)]

_get_type_hints = functools.cache(typing.get_type_hints)


def sample_rules(game: Game, random: Random, **overrides: int) -> Any:
    """Set about a third of the rules to a bound of their range or to a value within it."""
    values = {}
    for field in dataclasses.fields(game.rules):
        if random.random() < 1 / 3:
            low, high = field.metadata["low"], field.metadata["high"]
            value = random.choice([low, high, random.randint(low, high)])
            values[field.name] = bool(value) if isinstance(field.default, bool) else value
    return game.rules(**values | overrides)


def sample_order(game: Game, random: Random) -> Any:
    """Return a value of the game's order type. Some numbers and texts are far beyond the game's limits."""
    order_type = MODELS[game.name].order
    return {
        key: _sample_value(hint, random, {})
        for key, hint in _get_type_hints(order_type).items()
        if key in order_type.__required_keys__ or random.random() < 0.7
    }


def sample_game(game: Game, index: int, **overrides: int) -> tuple[Any, int, list[list[Any]]]:
    """Return the rules, the seed and each turn's valid orders of game `index` in an infinite series.

    Half of the orders come from the fallback baseline, because random orders alone rarely make progress.
    """
    random = Random(f"{game.name} {index}")
    rules = sample_rules(game, random, **overrides)
    seed = random.randrange(game.seeds.start, game.seeds.stop)
    state, turns = game.start(rules, seed), []
    while state.ending() is None:
        if state.turns_played >= state.turns:
            raise AssertionError(f"State.ending() is None after all {state.turns} turns")
        orders = [_choose_order(game, state, slot, random) for slot in range(state.seats)]
        state.play_turn(orders)
        turns.append(orders)
    return rules, seed, turns


def play_turns(
    state: State,
    turns: Sequence[list[Any]],
    frames: list[Frame] | None = None,
    events: list[Event] | None = None,
) -> Iterator[list[Any]]:
    """Play the rest of `turns` on `state`, and yield each turn's orders after it is played."""
    while state.ending() is None:
        orders = turns[state.turns_played]
        state.play_turn(orders, frames, events)
        yield orders


def _choose_order(game: Game, state: State, slot: int, random: Random) -> Any:
    if random.random() >= 0.5:
        try:
            return MODELS[game.name].read_order(sample_order(game, random))
        except InvalidInputError:
            pass  # `finalize_order` may reject a value of the right type.
    return game.baselines[game.fallback](state.view(slot))


def _sample_value(hint: Any, random: Random, literals: dict[Any, Iterator[Any]]) -> Any:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if hint is int:
        # Mostly small, so that two seats often choose the same numbers.
        return random.choice(EXTREME_INTEGERS) if random.random() < 0.1 else random.randint(1, 2)
    if hint is float:
        return random.uniform(-1, 2)
    if hint is bool:
        return random.random() < 0.5
    if hint is str:
        return random.choice(TEXTS)
    if hint is type(None):
        return None
    if origin is typing.Literal:
        # Within one field of an order, a literal type cycles through its values, so two uses of it differ.
        if hint not in literals:
            literals[hint] = itertools.cycle(random.sample(arguments, len(arguments)))
        return next(literals[hint])
    if origin is list:
        return [_sample_value(arguments[0], random, literals) for _ in range(random.randrange(4))]
    if origin is dict:
        key, value = (_sample_value(argument, random, literals) for argument in arguments)
        return {key: value}
    if arguments:
        weights = [1 if argument is type(None) else 5 for argument in arguments]
        return _sample_value(random.choices(arguments, weights)[0], random, literals)
    return {key: _sample_value(inner, random, literals) for key, inner in _get_type_hints(hint).items()}
