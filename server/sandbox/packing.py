"""Reads a file, a directory or an untrusted zip into a bundle, within the limits."""

import contextlib
import io
import re
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path, PurePosixPath

from cogmatch.protocol.errors import InvalidInputError, prefix_errors
from cogmatch.server.sandbox.bundle import (
    MAX_ARCHIVE_BYTES,
    MAX_FILE_COUNT,
    MAX_PATH_BYTES,
    MAX_UNPACKED_BYTES,
    Bundle,
    create_bundle,
)
from cogmatch.server.sandbox.limits import MIB, format_size

IGNORED_PATH = re.compile(
    r"""(^|/)(
        __MACOSX | \.DS_Store | \._[^/]* | Thumbs\.db | desktop\.ini
        | \.git | \.hg | \.idea | \.vscode | \.env | \.venv | node_modules/\.bin
        | __pycache__ | \.(mypy|ruff|pytest)_cache | \.ipynb_checkpoints
    )(/|$)""",
    re.VERBOSE,
)
MAX_ZIP_ENTRIES = 50_000
"""With directories and ignored files. `zipfile` parses every entry before any can be counted."""
ZIP_ENTRY_SIGNATURE = b"PK\x01\x02"
ZIP_ENCRYPTED_FLAG, ZIP_UTF8_FLAG = 0x1, 0x800
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError)
OTHER_ARCHIVE_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2", ".7z", ".rar")


@dataclass(frozen=True)
class _Member:
    path: str
    size: int
    read_content: Callable[[], bytes]


def pack_path(path: Path, command: str | None = None) -> Bundle:
    """Read a local file, directory or zip."""
    with prefix_errors(path):
        if path.is_dir():
            return create_bundle(_read_members(_list_directory(path)), command)
        with path.open("rb") as file:
            return read_upload(file.read(MAX_UNPACKED_BYTES + 1), path.name, command)


def read_upload(content: bytes, filename: str, command: str | None = None) -> Bundle:
    """`content` is a zip if `filename` ends in .zip, and otherwise the bot's only file."""
    if filename.lower().endswith(OTHER_ARCHIVE_SUFFIXES):
        raise InvalidInputError("only zip archives are supported; send a zip, a directory or one file")
    if not filename.lower().endswith(".zip"):
        name = _normalize_path(filename.replace("\\", "/").rpartition("/")[2])
        if name == ".":
            raise InvalidInputError("the file has no name")
        return create_bundle(_read_members([_Member(name, len(content), lambda: content)]), command)
    check_archive_size(len(content))
    if _count_entry_signatures(content) > MAX_ZIP_ENTRIES:
        raise _make_file_count_error()
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return create_bundle(_read_members(_list_archive(archive)), command)
    except ZIP_ERRORS as error:
        raise InvalidInputError(f"is not a valid zip archive: {str(error)[:200]}") from None


def check_archive_size(size: int) -> None:
    if size > MAX_ARCHIVE_BYTES:
        raise InvalidInputError(f"the archive is larger than the limit of {format_size(MAX_ARCHIVE_BYTES)}")


def _count_entry_signatures(content: bytes) -> int:
    """In overlapping chunks, because one `count` would hold the GIL throughout."""
    span = MIB + len(ZIP_ENTRY_SIGNATURE) - 1
    return sum(
        content.count(ZIP_ENTRY_SIGNATURE, start, start + span) for start in range(0, len(content), MIB)
    )


def _read_members(members: Iterable[_Member]) -> dict[str, bytes]:
    """Check every declared size and path before reading any content."""
    by_path: dict[str, _Member] = {}
    for member in members:
        if by_path.setdefault(member.path, member) is not member:
            raise InvalidInputError(f"{member.path!r} is in the archive twice")
        if len(by_path) > MAX_FILE_COUNT:
            raise _make_file_count_error()
    if sum(member.size for member in by_path.values()) > MAX_UNPACKED_BYTES:
        largest = max(by_path.values(), key=lambda member: member.size)
        raise InvalidInputError(
            f"the unpacked size is over the limit of {format_size(MAX_UNPACKED_BYTES)}, so it is too large "
            f"or a decompression bomb; the largest file is {largest.path!r}, with {largest.size:,} bytes"
        )
    directories: set[str] = set()
    for path in by_path:
        directories.update(_list_parents(path))
        if len(directories) > MAX_FILE_COUNT:
            raise InvalidInputError(f"the directory count is over the limit of {MAX_FILE_COUNT:,}")
    if conflicts := directories & by_path.keys():
        raise InvalidInputError(f"{min(conflicts)!r} is both a file and a directory")
    return {path: member.read_content() for path, member in by_path.items()}


def _list_archive(archive: zipfile.ZipFile) -> Iterator[_Member]:
    def read_entry(entry: zipfile.ZipInfo) -> bytes:
        with archive.open(entry) as file:
            return file.read(entry.file_size + 1)  # Without a size, it inflates past a false `file_size`.

    entries = []
    for entry in archive.infolist():
        name = entry.orig_filename
        if not entry.flag_bits & ZIP_UTF8_FLAG:  # macOS and Info-ZIP write UTF-8 without setting the flag.
            with contextlib.suppress(UnicodeError):
                name = name.encode("cp437").decode()
        entries.append((entry, name, _normalize_path(name)))
    environments = _find_environments(path for _, _, path in entries)
    for entry, name, path in entries:
        if IGNORED_PATH.search(path) or not environments.isdisjoint(_list_parents(path)):
            continue
        file_type = stat.S_IFMT(entry.external_attr >> 16)
        if file_type not in (0, stat.S_IFREG, stat.S_IFDIR):
            raise _make_file_type_error(path, is_link=file_type == stat.S_IFLNK)
        if name.endswith(("/", "\\")) or file_type == stat.S_IFDIR or path == ".":
            continue
        if entry.flag_bits & ZIP_ENCRYPTED_FLAG:
            raise InvalidInputError(f"{path!r} is encrypted; create the zip without a password")
        # `zipfile` bounds the output of each read only for these two methods.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InvalidInputError(f"{path!r} has an unsupported compression method; use deflate")
        yield _Member(path, entry.file_size, partial(read_entry, entry))


def _find_environments(paths: Iterable[str]) -> set[str]:
    """Return the directories, other than the root, that are virtual environments."""
    return {path.removesuffix("/pyvenv.cfg") for path in paths if path.endswith("/pyvenv.cfg")}


def _list_parents(path: str) -> Iterator[str]:
    """For "a/b/c", yield "a" and "a/b"."""
    return accumulate(path.split("/")[:-1], "{}/{}".format)


def _list_directory(root: Path, relative_directory: Path = Path()) -> Iterator[_Member]:
    for file in sorted((root / relative_directory).iterdir()):
        path = file.relative_to(root)
        if IGNORED_PATH.search(path.as_posix()) or (file / "pyvenv.cfg").is_file():
            continue
        if file.is_dir(follow_symlinks=False):
            yield from _list_directory(root, path)
        elif file.is_file() and file.resolve().is_relative_to(root.resolve()):
            yield _Member(_normalize_path(path.as_posix()), file.stat().st_size, file.read_bytes)
        else:
            raise _make_file_type_error(path.as_posix(), file.is_symlink())


def _normalize_path(name: str) -> str:
    """Return a relative POSIX path that stays inside the bundle."""
    path, quoted = PurePosixPath(name.replace("\\", "/")), repr(name[:MAX_PATH_BYTES])
    if path.is_absolute() or re.match(r"[A-Za-z]:", name):
        raise InvalidInputError(f"{quoted} is an absolute path")
    if ".." in path.parts:
        raise InvalidInputError(f"{quoted} has '..' in its path")
    if re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", name):
        raise InvalidInputError(f"{quoted} is not a printable file name")
    if len(name.encode()) > MAX_PATH_BYTES:
        raise InvalidInputError(f"{quoted} has a path of over {MAX_PATH_BYTES} bytes")
    return str(path)


def _make_file_count_error() -> InvalidInputError:
    return InvalidInputError(f"the file count is over the limit of {MAX_FILE_COUNT:,} files")


def _make_file_type_error(path: str, is_link: bool) -> InvalidInputError:
    kind = "a symbolic link" if is_link else "a device, socket or pipe"
    return InvalidInputError(f"{path!r} is {kind}; a bundle holds only regular files")
