"""Imports a Python bot as `python file.py` would, but without running its `__main__` block."""

import os
import sys
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import CodeType, FunctionType, ModuleType

from cogmatch.clients.sdk.bot import Bot, BotInstance
from cogmatch.clients.sdk.libraries import is_library_path
from cogmatch.clients.sdk.replies import BotError, convert_bot_error

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MODULE_NAME = "__mp_main__"
"""A bot file's `__name__`. `multiprocessing` gives a script this name when a child process imports it."""
MODULE_ALIASES = (MODULE_NAME, "__main__", "cogmatch_bot")
"""Pickles that a bot has saved refer to its classes through one of these."""


def split_source(source: str) -> tuple[str, str]:
    """Split `file.py`, `file.py:name` or `module:name` into its location and name, which may be empty."""
    location, separator, attribute = source.rpartition(":")
    return (location, attribute) if separator and attribute.isidentifier() else (source, "")


def load_bot(name: str, source: str) -> Bot:
    """Import `source`, which runs its author's code. Raises BotError."""
    location, attribute = split_source(source)
    if not attribute and not os.path.isabs(location):
        return Bot(name, source)  # A baseline.
    try:
        module = _import_file(location) if os.path.isabs(location) else _import_module(location)
    except BaseException as error:
        if isinstance(converted := convert_bot_error(error), BotError):
            raise BotError(f"{name} could not be imported:\n{converted}") from None
        raise converted from None
    return Bot(name, get_bot_code(module, location, attribute))


def get_bot_code(module: ModuleType, location: str, attribute: str) -> Any:
    """Return the function or class that is the bot of `module`, or raise BotError."""
    code = getattr(module, attribute or ("bot" if hasattr(module, "bot") else "Bot"), None)
    if code is None or not (hasattr(code, "act") or (callable(code) and not isinstance(code, type))):
        expected = f"`{attribute}`, a function or" if attribute else "a function `bot(view)`, or `Bot`,"
        raise BotError(f"{location} should define {expected} a class with a method `act(self, view)`")
    return code


def construct_bot(bot: Bot, game: str | None = None) -> BotInstance:
    """Return `bot.create_instance(game)`, or raise BotError."""
    try:
        return bot.create_instance(game)
    except BaseException as error:
        raise convert_bot_error(error) from None


def _import_module(name: str) -> ModuleType:
    if not name.startswith("cogmatch."):
        sys.path.insert(0, os.getcwd())
    return import_module(name)


def _import_file(path: str) -> ModuleType:
    code = _compile_file(path)
    sys.path.insert(0, os.path.dirname(path))
    sys.argv[:] = [path]
    module = ModuleType(MODULE_NAME)
    module.__file__ = path
    sys.modules.update(dict.fromkeys(MODULE_ALIASES, module))
    exec(code, vars(module))
    for value in vars(module).values():  # So that `python file.py` can load what the bot pickles.
        if issubclass(type(value), type | FunctionType) and value.__module__ == MODULE_NAME:
            value.__module__ = "__main__"
    return module


@cache
def _compile_file(path: str) -> CodeType:
    """Runs once per process, however many matches it plays."""
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _ShadowedLibraryFinder(path))
    with open(path, "rb") as file:
        return compile(file.read(), path, "exec", dont_inherit=True)


class _ShadowedLibraryFinder:
    """Makes two exceptions to the rule that the bot's directory comes first on the import path.

    A bot file `statistics.py` can import the library `statistics`, and a library that imports a standard
    module never gets a file of the bot's in its place.
    """

    def __init__(self, bot_path: str) -> None:
        self._bot_module = os.path.splitext(os.path.basename(bot_path))[0]

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name == self._bot_module or (name in sys.stdlib_module_names and _is_imported_by_library()):
            return PathFinder.find_spec(name, [entry for entry in sys.path if is_library_path(f"{entry}/")])
        return None


def _is_imported_by_library() -> bool:
    frame = sys._getframe(2)
    while frame.f_back and frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return is_library_path(frame.f_code.co_filename)
