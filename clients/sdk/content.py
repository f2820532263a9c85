"""A bot's identity: the digests of its code, and of the data files that it reads but does not write.

A run keeps one append-only journal for each bot, with a JSON array on each line. Paths are relative to the
bot's directory. The bot's processes append `[kind, path, signature]` before each first access, where `kind`
is "read", "write", or "connect" for a database that may be either. The run appends `["digest", path, digest]`
to fix a file's content.
"""

import hashlib
import json
import os
import re
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from cogmatch import __version__
from cogmatch.clients.sdk.bot_spec import BotSpec, PythonBot
from cogmatch.clients.sdk.file_audit import append_entry, get_signature
from cogmatch.clients.sdk.importer import split_source
from cogmatch.clients.sdk.libraries import is_library_path
from cogmatch.protocol.errors import InvalidInputError

CODE_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts")
IMPORT_LINE = re.compile(rb"\b(?:import|from|require)\b(.*)")
WORD = re.compile(rb"[\w\x80-\xff-]+")
MISSING, UNKNOWN = "missing", "unknown"
"""In place of a digest: the file does not exist, or it changed between being read and being hashed."""
WRITE_REPORT_SECONDS = 1.0
"""How long a changed data file may wait for the bot to report that it wrote it."""


class BotChangedError(InvalidInputError):
    """A file of a bot differs from the content with which the run started."""


def track_content[T: BotSpec](bot: T, journal_path: Path, excluded: Collection[Path] = ()) -> T:
    """Return `bot` with a new or existing journal. `excluded` are the run's outputs, as absolute paths."""
    if isinstance(bot, PythonBot) and (bot.is_baseline or bot.source.startswith("cogmatch.")):
        return bot
    is_new = not journal_path.exists()
    journal_path.parent.mkdir(parents=True, exist_ok=True)
    journal_path.touch()
    journal = ContentJournal(str(journal_path.absolute()), bot.directory)
    paths = set(_list_tree(bot.directory, excluded) if bot.is_directory else _list_code_files(bot))
    journal.add_files(paths, is_new)
    return replace(bot, journal_path=str(journal_path.absolute()))


def has_changed(bot: BotSpec) -> bool:
    return bool(bot.journal_path and ContentJournal(bot.journal_path, bot.directory).find_changed_file())


def get_audit_variables(bot: BotSpec) -> dict[str, str]:
    """Return the environment variables with which a command's Node.js processes log to its journal."""
    if bot.journal_path is None:
        return {}
    # With --import, Node.js would load the bot as an ES module, and reject a name such as BOT.JS.
    preload = json.dumps(str(Path(__file__).with_name("file_audit.mjs")), ensure_ascii=False)
    options = f"{os.environ.get('NODE_OPTIONS', '')} --require={preload}"
    return {
        "NODE_OPTIONS": options,
        "COGMATCH_JOURNAL": bot.journal_path,
        "COGMATCH_BOT_DIRECTORY": bot.directory,
    }


def verify_content(bot: BotSpec, after_match: bool = True) -> None:
    """Raise BotChangedError if a file of `bot` has changed. Does nothing for a bot that is not tracked."""
    if bot.journal_path is None:
        return
    journal = _get_journal(bot.journal_path, bot.directory)
    if after_match:
        journal.detect_unaudited_writes()
    path = journal.find_changed_file()
    if path and not path.endswith(CODE_SUFFIXES):
        time.sleep(WRITE_REPORT_SECONDS)
        path = journal.find_changed_file()
    if path:
        raise BotChangedError(
            f"{path} changed while {bot.name} was playing. Stopped, so that the results belong to one "
            "version of the bot; run the command again"
        )


def compute_digest(bot: BotSpec) -> str:
    """Return the digest of all that is known of the content of `bot`, wherever its directory is."""
    if isinstance(bot, PythonBot):
        location, attribute = split_source(bot.source)
        entry_point = [attribute, "" if os.path.isabs(location) else location]
    else:
        entry_point = [word for word in bot.argv if not os.path.isfile(word)]
    if bot.journal_path is None:
        return hashlib.sha256(json.dumps([entry_point, __version__]).encode()).hexdigest()
    digests = ContentJournal(bot.journal_path, bot.directory).get_digests()
    existing = sorted(item for item in digests.items() if item[1] != MISSING)
    return hashlib.sha256(json.dumps([entry_point, existing]).encode()).hexdigest()


def read_digests(journal_path: str, offset: int = 0) -> tuple[dict[str, str | None], int]:
    """Return the digests after `offset` by path, with None for a written file, and the next offset."""
    entries, offset = _read_journal(journal_path, offset)
    digests: dict[str, str | None] = {}
    for kind, path, value in entries:
        if kind == "write":
            digests[path] = None
        elif kind == "digest":
            digests.setdefault(path, value)
    return digests, offset


def restore_digests(journal_path: Path, digests: Mapping[str, str | None]) -> None:
    """Add a copy's `digests`, as from `read_digests`, to a journal. One that contradicts them is replaced."""
    known = read_digests(str(journal_path))[0] if journal_path.exists() else {}
    if any(digest and known.get(path) not in (None, digest) for path, digest in digests.items()):
        journal_path.unlink()
        known = {}
    journal_path.parent.mkdir(parents=True, exist_ok=True)
    for path, digest in digests.items():
        if path not in known or (known[path] and not digest):
            append_entry(str(journal_path), "digest" if digest else "write", path, digest or "")


class ContentJournal:
    def __init__(self, journal_path: str, directory: str) -> None:
        self._journal_path, self._directory = journal_path, directory
        self._offset = 0
        self._digests: dict[str, str] = {}
        self._written_paths: set[str] = set()
        self._read_paths: set[str] = set()
        self._verified_signatures: dict[str, str] = {}
        self._has_seen_match = False

    def add_files(self, paths: Collection[str], is_new: bool) -> None:
        """Fix the content of `paths`. In an existing journal, a path that it lacks counts as a change."""
        known_paths = self.get_digests().keys() | self._written_paths
        for path in sorted({os.path.relpath(path, self._directory) for path in paths} - known_paths):
            digest = _hash_file(self._resolve_path(path)) if is_new else MISSING
            append_entry(self._journal_path, "digest", path, digest)

    def get_digests(self) -> dict[str, str]:
        """Return the digest that is fixed for each path."""
        if os.path.getsize(self._journal_path) > self._offset:
            self._read_entries()
        return self._digests

    def detect_unaudited_writes(self) -> None:
        """Attribute to the bot the data files that its first match changed, unless it was seen to read them.

        Such as the log file that a compiled program is given as an argument.
        """
        if not self._has_seen_match:
            self._has_seen_match = True
            for path in self.get_digests().keys() - self._read_paths:
                is_code = path.endswith(CODE_SUFFIXES) or os.access(self._resolve_path(path), os.X_OK)
                if not is_code and self.has_changed(path):
                    append_entry(self._journal_path, "write", path, "")

    def find_changed_file(self) -> str | None:
        changed = (
            path for path, digest in list(self.get_digests().items()) if self._has_other_digest(path, digest)
        )
        return next(map(self._resolve_path, changed), None)

    def has_changed(self, path: str) -> bool:
        digest = self.get_digests().get(path)
        return digest is not None and self._has_other_digest(path, digest)

    def _has_other_digest(self, path: str, digest: str) -> bool:
        """Costs one `stat` if the file has not been touched since the previous call."""
        signature = get_signature(full_path := self._resolve_path(path))
        if self._verified_signatures.get(path) != signature:
            if _hash_file(full_path) != digest:
                return path in self.get_digests()  # The bot logs a write before it starts writing.
            self._verified_signatures[path] = signature
        return False

    def _read_entries(self) -> None:
        entries, self._offset = _read_journal(self._journal_path, self._offset)
        read_signatures: dict[str, str] = {}
        for kind, path, value in entries:
            if kind == "write":
                self._written_paths.add(path)
                self._digests.pop(path, None)
            elif kind != "digest":
                read_signatures.setdefault(path, value)
                if kind == "read":
                    self._read_paths.add(path)
            elif path not in self._written_paths:
                self._digests.setdefault(path, value)
        for path in read_signatures.keys() - self._digests.keys() - self._written_paths:
            digest = _hash_file(full_path := self._resolve_path(path))
            self._digests[path] = digest if get_signature(full_path) == read_signatures[path] else UNKNOWN
            append_entry(self._journal_path, "digest", path, self._digests[path])

    def _resolve_path(self, path: str) -> str:
        return os.path.normpath(os.path.join(self._directory, path))


_get_journal = lru_cache(maxsize=1024)(ContentJournal)


def _read_journal(journal_path: str, offset: int) -> tuple[list[list[str]], int]:
    """Return the complete entries after `offset`, and the offset at which they end."""
    with open(journal_path, "rb") as journal:
        journal.seek(offset)
        *lines, partial_line = journal.read().split(b"\n")
        return list(map(json.loads, lines)), journal.tell() - len(partial_line)


def _hash_file(path: str) -> str:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return MISSING
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _list_tree(directory: str, excluded: Collection[Path]) -> Iterator[str]:
    """List the files under `directory`, except hidden ones, bytecode and virtual environments."""

    def is_content(path: Path) -> bool:
        is_generated = path.name == "__pycache__" or (path / "pyvenv.cfg").exists()
        return not (path.name.startswith(".") or is_generated or path in excluded)

    for parent, subdirectories, file_names in Path(directory).walk():
        subdirectories[:] = [name for name in subdirectories if is_content(parent / name)]
        yield from (str(parent / name) for name in file_names if is_content(parent / name))


def _list_code_files(bot: BotSpec) -> Iterator[str]:
    """List the files that `bot` names and, for a command, the code that they may import."""
    if isinstance(bot, PythonBot):
        if os.path.isabs(path := split_source(bot.source)[0]):
            yield path
        return
    for word in bot.argv:
        if os.path.isfile(word) and not is_library_path(word):
            yield os.path.abspath(word)
        yield from map(os.path.abspath, list_imported_files(word))


def list_imported_files(word: str) -> Iterator[Path]:
    """List the code beside a file, or a module in the current directory, that it may import."""
    if not os.path.isfile(word):
        directory, names = Path(), set(WORD.findall(word.encode(errors="replace")))
    else:
        directory, names = Path(word).parent, _list_import_words(Path(word))
    candidates = sorted(directory.iterdir()) if names else []
    while imported := next((path for path in candidates if os.fsencode(path.stem) in names), None):
        candidates.remove(imported)
        for path in filter(_is_code, [imported, *sorted(imported.rglob("*"))]):
            yield path
            names = names | _list_import_words(path)


def _list_import_words(path: Path) -> set[bytes]:
    """Return every word of the import lines. That is a superset, but needs no parser for each language."""
    return set(WORD.findall(b" ".join(IMPORT_LINE.findall(path.read_bytes())))) if _is_code(path) else set()


def _is_code(path: Path) -> bool:
    return path.suffix.lower() in CODE_SUFFIXES and path.is_file()
