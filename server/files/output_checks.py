"""Checks that a command's outputs can be written, and would replace none of its inputs."""

import contextlib
import itertools
import os
import shlex
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from cogmatch.protocol.errors import InvalidInputError, prefix_errors
from cogmatch.server.files.locations import Location, format_location, is_stream, parse_path

SOURCE_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".rs")
"""A bot may import or be built from any such file, and no command's output is source code."""
SQLITE_SUFFIXES = ("", "-wal", "-shm", "-journal")
DATA_FILES = (
    "admin-token",
    "lock",
    *(name + suffix for name in ("arena.db", "work.db") for suffix in SQLITE_SUFFIXES),
)


def check_outputs(outputs: Iterable[Location | None], inputs: Iterable[Location | None] = ()) -> None:
    """Raise InvalidInputError unless every output is writable and replaces no input, source file or output.

    Call it once, with all of a command's outputs, before the command does its work. None is skipped. An
    input that is a directory protects the files that exist in it.
    """
    outputs, inputs = list(outputs), list(inputs)
    for url in filter(None, outputs):
        if url in inputs and not parse_path(url):
            raise InvalidInputError(f"{format_location(url)}: would overwrite an input; name another URL")
    output_paths = [path for path in _parse_paths(outputs) if not is_stream(path)]
    input_paths = list(_parse_paths(inputs))
    for output, other in itertools.permutations(output_paths, 2):
        if _is_same_file(output, other) or _is_inside(other, output):
            raise InvalidInputError(f"{output}: conflicts with the output {other}; name another file")
    for output in output_paths:
        with prefix_errors(output):
            for path in input_paths:
                if _is_same_file(output, path) or (output.is_file() and _is_inside(output, path)):
                    raise InvalidInputError(f"would overwrite the input {path}; name another file")
            if output.is_file() and output.resolve().suffix.lower() in SOURCE_SUFFIXES:
                raise InvalidInputError("would overwrite source code; name another file")
            if output.resolve().name in DATA_FILES and output.resolve().with_name("arena.db").exists():
                raise InvalidInputError("would overwrite an arena's data; name another file")
    for output in output_paths:
        _check_writable(output)


def list_bot_files(bot_arguments: Iterable[str], directory: Path = Path()) -> list[Path]:
    """Return the existing paths that BOT arguments name, relative to `directory`, for `check_outputs`.

    That is a bot's own file or directory, or any file among the words of a command.
    """
    paths = []
    for argument in bot_arguments:
        words = [argument, argument.rpartition(":")[0]]
        with contextlib.suppress(ValueError):
            words += [part for word in shlex.split(argument) for part in (word, word.partition("=")[2])]
        for word in filter(None, words):
            path = directory / os.path.expanduser(word)  # noqa: PTH111
            if path.is_file() or (word == argument and path.is_dir()):
                paths.append(path)
    return paths


def list_data_files(data_directory: Path, database_url: str | None = None) -> list[Path]:
    """Return the paths that an arena owns, whether or not they exist yet, for `check_outputs`."""
    paths = [data_directory / name for name in DATA_FILES]
    if database_url and database_url.startswith("sqlite"):
        database = database_url.partition(":///")[2].partition("?")[0]
        paths += [Path(database + suffix) for suffix in SQLITE_SUFFIXES]
    return paths


def _check_writable(path: Path) -> None:
    """Create the parent directories of `path`, and raise InvalidInputError unless it can be written."""
    with prefix_errors(path):
        if path.is_dir():
            raise InvalidInputError("is a directory; name a file")
        if not is_stream(path):
            (directory := path.resolve().parent).mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=directory).close()


def _parse_paths(locations: Iterable[Location | None]) -> Iterator[Path]:
    for location in filter(None, locations):
        if path := parse_path(location):
            if str(location).endswith("/"):  # `Path` drops the slash.
                raise InvalidInputError(f"{location}: is a directory; name a file")
            yield path


def _is_same_file(first: Path, second: Path) -> bool:
    """Follows symbolic links. For existing files, it also detects hard links and case-insensitive names."""
    return first.resolve() == second.resolve() or (
        first.exists() and second.exists() and first.samefile(second)
    )


def _is_inside(path: Path, directory: Path) -> bool:
    return directory.resolve() in path.resolve().parents
