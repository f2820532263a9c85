"""Resolves a BOT argument to a specification, without running any of the bot's code."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cogmatch.clients.bots import BUNDLED
from cogmatch.engine import GAMES
from cogmatch.engine.game import Game
from cogmatch.protocol.errors import InvalidInputError, prefix_errors, quote_value
from cogmatch.protocol.text.names import normalize_name

IMPORT_PATH = re.compile(r"[^\W\d][\w.]*:[^\W\d]\w*")
PYTHON_FILE = re.compile(r"(?P<path>.+\.py)(:(?P<name>\w+))?", re.IGNORECASE)
NODE_SUFFIXES = (".js", ".mjs")
ENTRY_FILES = ("bot.py", "bot.js", "bot.mjs")
"""A directory that contains one of these is a bot."""


@dataclass(frozen=True, kw_only=True)
class _ContentLocation:
    directory: str = "."
    """The directory of the bot's file; for a module or a command, the directory in which it was named."""
    is_directory: bool = False
    """Whether every file under `directory` is part of the bot."""
    journal_path: str | None = None
    """Set by `content.track_content`."""

    @property
    def working_directory(self) -> str | None:
        """A directory bot runs in its directory, as in the sandbox. None is the caller's directory."""
        return self.directory if self.is_directory else None


@dataclass(frozen=True)
class PythonBot(_ContentLocation):
    name: str
    source: str
    """A baseline's name, `module:name`, or a file's absolute path with an optional `:name`."""
    is_baseline: bool = False


@dataclass(frozen=True)
class CommandBot(_ContentLocation):
    """A program in any language, which reads its seat's URL from the environment."""

    name: str
    argv: Sequence[str]


BotSpec = PythonBot | CommandBot


def make_baseline(name: str) -> PythonBot:
    return PythonBot(name, name, is_baseline=True)


def get_baseline_name(bot: BotSpec) -> str | None:
    return bot.source if isinstance(bot, PythonBot) and bot.is_baseline else None


def find_bot(text: str, game: Game | None = None, directory: Path = Path()) -> BotSpec:
    """Return the bot that `text` names. Paths are relative to `directory`."""
    if (name := normalize_name(text)) in BUNDLED:
        return PythonBot(name, BUNDLED[name])
    # A user's file or directory takes precedence over a scripted bot, but not over a baseline.
    if name.replace("-", "").isalnum() and name in _list_baselines(game, not (directory / text).exists()):
        return make_baseline(name)
    python_file = PYTHON_FILE.fullmatch(text)
    if IMPORT_PATH.fullmatch(text) and not python_file:
        return PythonBot(text, text, directory=str(directory.resolve()))
    path = directory / os.path.expanduser(python_file["path"] if python_file else text)  # noqa: PTH111
    if path.is_file():
        return _find_file_bot(text, path, python_file and python_file["name"])
    if text.strip() and path.is_dir() and (bot := _find_directory_bot(text, path)):
        return bot
    return _find_command_bot(text, directory, game)


def _list_baselines(game: Game | None, includes_scripted: bool = True) -> Iterator[str]:
    """Lazy, because iterating past the bundled games scans the installed packages."""
    for each in [game] if game else GAMES.values():
        yield from each.policies if includes_scripted else each.baselines


def _find_file_bot(text: str, path: Path, attribute: str | None = None) -> BotSpec:
    resolved = path.resolve()
    if path.suffix.lower() == ".py":
        with prefix_errors(path):
            if b"\0" in path.read_bytes():
                raise InvalidInputError("Python cannot read UTF-16; save it as UTF-8")
        suffix = f":{attribute}" if attribute else ""
        return PythonBot(path.name + suffix, f"{resolved}{suffix}", directory=str(resolved.parent))
    if path.suffix.lower() in NODE_SUFFIXES:
        _require_node(path.name)
        return CommandBot(path.name, ("node", str(resolved)), directory=str(resolved.parent))
    if not os.access(path, os.X_OK):
        raise InvalidInputError(
            f"{text} is not a bot that can be run: make it executable, or give a whole command, "
            f'as in "ruby {path.name}"'
        )
    return CommandBot(path.name, (str(resolved),), directory=str(resolved.parent))


def _find_directory_bot(text: str, path: Path) -> BotSpec | None:
    """Returns None if the directory is not a bot, but has the name of a program."""
    entry_files = [name for name in ENTRY_FILES if (path / name).is_file()]
    if len(entry_files) == 1:
        bot, resolved = _find_file_bot(text, path / entry_files[0]), path.resolve()
        return replace(bot, name=resolved.name, directory=str(resolved), is_directory=True)
    if entry_files:
        raise InvalidInputError(f"{text} contains {' and '.join(entry_files)}; remove one, or name the file")
    if shutil.which(text):
        return None
    raise InvalidInputError(f"{text} is a directory that contains none of {', '.join(ENTRY_FILES)}")


def _find_command_bot(text: str, directory: Path, game: Game | None) -> CommandBot:
    python_file = PYTHON_FILE.fullmatch(text)
    is_script_name = python_file or text.lower().endswith(NODE_SUFFIXES)
    missing_file = InvalidInputError(f"{python_file['path'] if python_file else text}: no such file")
    try:
        argv = shlex.split(text) or [""]
    except ValueError as error:
        raise (
            missing_file if is_script_name else InvalidInputError(f"bot {quote_value(text)}: {error}")
        ) from None
    name = " ".join(Path(word).name for word in argv)
    if argv[0] == "node":
        _require_node(name)
    if shutil.which(argv[0]):
        # "test 3/bot.py" is a mistyped path, and "python bto.py" cannot work either.
        if is_script_name and len(argv) == 2 and not (directory / argv[1]).exists():
            raise missing_file
        return CommandBot(name, tuple(argv), directory=str(directory.resolve()))
    if (directory / argv[0]).is_file():
        raise InvalidInputError(_explain_file_arguments(text, argv[0]))
    if is_script_name:
        raise missing_file
    if os.sep in argv[0] or argv[0].lower().endswith((".py", *NODE_SUFFIXES)):
        raise InvalidInputError(f"{argv[0]}: no such file")
    known_names = ", ".join([*_list_baselines(game), *BUNDLED])
    raise InvalidInputError(
        f"{argv[0]!r} is not a bot: give one of {known_names}, a Python file, module:name, "
        "a directory, or a command that can be run"
    )


def _explain_file_arguments(text: str, file_name: str) -> str:
    """Explain why `text`, which is an existing file followed by arguments, is not a command."""
    if file_name.lower().endswith(".py"):
        return (
            f"{file_name} is a Python bot file, which takes no arguments. If it connects to its seat itself, "
            f'give a whole command, as in "python {text}"'
        )
    if file_name.lower().endswith(NODE_SUFFIXES):
        return f'{file_name} is given arguments, so give a whole command, as in "node {text}"'
    if os.sep not in file_name:
        return f'{file_name} is not on the PATH; give its path, as in "./{text}"'
    return f"{file_name} is not executable"


def _require_node(name: str) -> None:
    if not shutil.which("node"):
        raise InvalidInputError(f"{name} needs Node.js, and there is no `node` on the PATH")
