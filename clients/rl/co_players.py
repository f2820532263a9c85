"""The bots in the other seats of a one-seat environment. They run in the learner's process."""

import hashlib
import sys
from collections.abc import Callable, Iterable
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from itertools import cycle, islice
from pathlib import Path
from types import ModuleType
from typing import Any

import orjson

from cogmatch.clients.rl.task import Task
from cogmatch.clients.sdk.bot import Bot, BotInstance, Pass, Turn
from cogmatch.clients.sdk.bot_spec import PythonBot, find_bot
from cogmatch.clients.sdk.importer import get_bot_code, split_source
from cogmatch.clients.sdk.libraries import is_library_path
from cogmatch.clients.sdk.replies import BotError, encode_message
from cogmatch.engine.game import Frame, Game, State
from cogmatch.protocol.errors import InvalidInputError, quote_value
from cogmatch.protocol.games import MODELS

CoPlayer = str | Path | Callable[..., Any]
"""A BOT argument that names a baseline or a Python bot, or the bot's function, class or instance."""


class CoPlayers:
    def __init__(self, task: Task, others: CoPlayer | Iterable[CoPlayer] | None) -> None:
        others = others or task.game.fallback
        if isinstance(others, str) or not isinstance(others, Iterable):
            others = [others]
        bots = [_load_bot(task.game, other) for other in others]
        self._task = task
        self._bots = list(islice(cycle(bots), task.seats - 1))
        self._setups = [
            task.config.setup | {"slot": slot, "alias": task.game.aliases[slot]} for slot in range(task.seats)
        ]
        """By slot, as in a match's `welcome`."""
        self._seats: list[tuple[int, Bot, BotInstance]] = []
        self._fallback_counts: list[int] = []
        self.frames: list[Frame] | None = None
        """The previous turn's frames, or None if no bot takes a `Turn`."""

    def start_match(self, learner_slot: int) -> None:
        task = self._task
        slots = [slot for slot in range(task.seats) if slot != learner_slot]
        self._seats = [
            (slot, bot, bot.create_instance(task.game.name)) for slot, bot in zip(slots, self._bots)
        ]
        self._fallback_counts = [0] * task.seats
        self.frames = [] if any(bot.takes_turn for bot in self._bots) else None

    def choose_orders(self, state: State) -> list[Any]:
        """Return the other seats' orders, and clear `frames` for the turn that plays them."""
        orders = [self._choose_order(state, *seat) for seat in self._seats]
        self.frames = self.frames and []
        return orders

    def finish_match(self, results: dict[str, Any]) -> None:
        """Add the passed turns to `results`, and give each bot its own copy."""
        results["fallbacks"] = self._fallback_counts
        for _, bot, instance in self._seats:
            if not bot.is_baseline:
                instance.finish_match(orjson.loads(orjson.dumps(results)))

    def _choose_order(self, state: State, slot: int, bot: Bot, instance: BotInstance) -> Any:
        game = self._task.game
        turn = Turn(state.turns_played + 1, self._setups[slot])
        if bot.takes_turn and self.frames:
            turn.raw_frames = state.seat_frames(slot, [frame.copy() for frame in self.frames])
        try:
            order = instance.choose_order(state.view(slot), turn)
        except Pass:
            self._fallback_counts[slot] += 1
            return game.baselines[game.fallback](state.view(slot))
        if bot.is_baseline:
            return order
        try:
            # As in a match, the order passes through JSON, which converts NumPy values.
            return MODELS[game.name].read_order(orjson.loads(encode_message(order)))
        except (InvalidInputError, TypeError, ValueError) as error:
            raise InvalidInputError(
                f"others: {bot.name} in slot {slot} returned {quote_value(order)}: {error}"
            ) from None


def _load_bot(game: Game, other: object) -> Bot:
    if not isinstance(other, str | Path):
        if not hasattr(other, "act") and (isinstance(other, type) or not callable(other)):
            raise InvalidInputError(
                f"others: {quote_value(other)} is not a bot: give one of {', '.join(game.policies)}, "
                "a Python file, a function of the view, or a class with a method `act`"
            )
        code: Any = other
        return Bot(getattr(other, "__name__", type(other).__name__), code)
    spec = find_bot(str(other), game)
    if not isinstance(spec, PythonBot):
        raise InvalidInputError(f"others: {spec.name} is not a Python bot, so it cannot run in this process")
    if spec.is_baseline:
        return Bot(spec.name, spec.source)
    location, attribute = split_source(spec.source)
    module = _import_file(Path(location)) if Path(location).is_absolute() else import_module(location)
    try:
        return Bot(spec.name, get_bot_code(module, location, attribute))
    except BotError as error:
        raise InvalidInputError(f"others: {error}") from None


def _import_file(path: Path) -> ModuleType:
    """The module's name is unique to `path`, as many bots are named `bot.py`."""
    for sibling in path.parent.glob("*.py"):
        loaded = getattr(sys.modules.get(sibling.stem), "__file__", None)
        if loaded and sibling not in (path, Path(loaded).resolve()) and not is_library_path(loaded):
            raise InvalidInputError(
                f"others: {path} would import {loaded} in place of {sibling}; rename one of the two"
            )
    name = f"cogmatch_bot_{hashlib.sha256(bytes(path)).hexdigest()[:16]}"
    spec = spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = module_from_spec(spec)
    sys.path.insert(0, str(path.parent))
    try:
        spec.loader.exec_module(module)
    finally:
        sys.path.remove(str(path.parent))
    return module
