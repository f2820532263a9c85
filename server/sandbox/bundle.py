"""A bundle is a bot's files and the way to start it. Its digest is its identity."""

import hashlib
import io
import json
import posixpath
import shlex
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from cogmatch.protocol.errors import InvalidInputError, quote_value
from cogmatch.server.sandbox.limits import MIB

MAX_ARCHIVE_BYTES = 32 * MIB
MAX_UNPACKED_BYTES = 128 * MIB
MAX_FILE_COUNT = 2000
MAX_PATH_BYTES = 255
MAX_COMMAND_LENGTH = 1000
SCRIPT_SUFFIXES = (".py", ".js", ".mjs")
EXECUTABLE_SIGNATURES = (b"\x7fELF", b"#!")
FOREIGN_SIGNATURES = {b"MZ": "Windows", b"\xcf\xfa\xed\xfe": "macOS", b"\xca\xfe\xba\xbe": "macOS"}


@dataclass(frozen=True)
class EntryPoint:
    """Exactly one field is set."""

    python_file: str | None = None
    """A Python bot, which the SDK loads."""
    argv: tuple[str, ...] | None = None
    """A program that connects to COWORLD_PLAYER_WS_URL. It starts in the bundle's directory."""


@dataclass(frozen=True)
class Bundle:
    files: Mapping[str, bytes]
    """The content at each validated, relative POSIX path."""
    entry_point: EntryPoint

    @cached_property
    def digest(self) -> str:
        """Times, modes, order and compression do not count, so a directory and its zip are the same bot."""
        file_digests = {path: hashlib.sha256(content).hexdigest() for path, content in self.files.items()}
        manifest = [file_digests, self.entry_point.python_file, self.entry_point.argv]
        return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()

    def build_archive(self, compression_level: int = zlib.Z_DEFAULT_COMPRESSION) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for path, content in sorted(self.files.items()):
                archive.writestr(zipfile.ZipInfo(path), content, zipfile.ZIP_DEFLATED, compression_level)
        return buffer.getvalue()


@dataclass(frozen=True)
class UnpackedBundle:
    directory: Path
    entry_point: EntryPoint


def create_bundle(files: Mapping[str, bytes], command: str | None = None) -> Bundle:
    """Remove any wrapping directories, and find the entry point. `command` is a shell-quoted line."""
    if not files:
        raise InvalidInputError("holds no files")
    argv = _parse_command(command) if command and command.strip() else ()
    mentioned_roots = {posixpath.normpath(word).partition("/")[0] for word in argv if "/" in word}
    while len(roots := {path.partition("/")[0] for path in files}) == 1:
        if roots & files.keys() or roots & mentioned_roots:
            break
        files = {path.partition("/")[2]: content for path, content in files.items()}
    return Bundle(files, _resolve_command(files, argv) if argv else _find_entry_point(files))


def extract_archive(archive: bytes, directory: Path) -> int:
    """Unpack the result of `build_archive`, and return the unpacked size in bytes."""
    with zipfile.ZipFile(io.BytesIO(archive)) as opened:
        opened.extractall(directory)
        for path in (directory, *directory.rglob("*")):
            path.chmod(0o755)  # Every file is executable, because many zip tools drop modes.
        return sum(entry.file_size for entry in opened.infolist())


def _parse_command(command: str) -> tuple[str, ...]:
    if len(command) > MAX_COMMAND_LENGTH or not command.isprintable():
        raise InvalidInputError(f"the command must be one line of at most {MAX_COMMAND_LENGTH:,} characters")
    try:
        return tuple(shlex.split(command))
    except ValueError as error:
        raise InvalidInputError(f"command {quote_value(command)}: {error}") from None


def _resolve_command(files: Mapping[str, bytes], argv: tuple[str, ...]) -> EntryPoint:
    program = posixpath.normpath(argv[0])
    if program not in files:
        if "/" in argv[0] and not program.startswith("/"):
            raise InvalidInputError(f"the command's program {quote_value(argv[0])} is not among its files")
        return EntryPoint(argv=argv)
    content = files[program]
    for signature, system in FOREIGN_SIGNATURES.items():
        if content.startswith(signature):
            raise InvalidInputError(f"{program} is built for {system}; build it for Linux")
    if content.startswith(b"#!") and content[:256].partition(b"\n")[0].endswith(b"\r"):
        raise InvalidInputError(f"{program} has CRLF line endings, which break its #! line; save it with LF")
    return EntryPoint(argv=(f"./{program}", *argv[1:]))


def _find_entry_point(files: Mapping[str, bytes]) -> EntryPoint:
    top_level = sorted(path for path in files if "/" not in path)
    scripts = [path for path in top_level if PurePosixPath(path).suffix.lower() in SCRIPT_SUFFIXES]
    signatures = (*EXECUTABLE_SIGNATURES, *FOREIGN_SIGNATURES)
    candidates = (
        [path for path in scripts if PurePosixPath(path).stem.lower() == "bot"]
        or scripts
        or [path for path in top_level if files[path].startswith(signatures)]
    )
    if len(candidates) != 1:
        raise InvalidInputError(
            f"cannot tell which file is the bot among {_list_paths(candidates or files)}: "
            "name exactly one bot.py, bot.js or bot.mjs, or give the command that starts a built program"
        )
    [path] = candidates
    if path not in scripts:
        return _resolve_command(files, (path,))
    return (
        EntryPoint(python_file=path)
        if path.lower().endswith(".py")
        else EntryPoint(argv=("node", f"./{path}"))
    )


def _list_paths(paths: Iterable[str]) -> str:
    names = sorted(paths)
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
