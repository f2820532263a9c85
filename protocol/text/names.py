"""Looks up games and baselines by name, ignoring letter case and separators."""

from collections.abc import Mapping

from cogmatch.engine import GAMES
from cogmatch.engine.game import Game
from cogmatch.plugins import GamePluginError, UnknownGameError, check_plugin
from cogmatch.protocol.errors import InvalidInputError, make_choice_error


def normalize_name(name: str) -> str:
    return name.strip().lower().replace("_", "-").replace(" ", "-")


def find_choice[T](kind: str, name: str, choices: Mapping[str, T]) -> T:
    """Return the choice for `name`, or raise an InvalidInputError that lists `choices`."""
    try:
        return choices[normalize_name(name)]
    except KeyError:
        raise make_choice_error(kind, name, choices) from None


def find_game(name: str) -> Game:
    """Return a game that loads, or raise InvalidInputError with the cause."""
    try:
        check_plugin(normalize_name(name))
    except UnknownGameError:
        raise make_choice_error("game", name, GAMES) from None
    except GamePluginError as error:
        raise InvalidInputError(str(error)) from None
    return GAMES[normalize_name(name)]
