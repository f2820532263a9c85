"""Copies a tournament file's local entrants into bundles, for `cogmatch tournament --sandbox`."""

import contextlib
import fcntl
import hashlib
import os
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from cogmatch.clients.sdk.bot_spec import BotSpec, PythonBot
from cogmatch.clients.sdk.importer import split_source
from cogmatch.protocol.api.tournament import NewTournament
from cogmatch.protocol.errors import InvalidInputError, prefix_errors
from cogmatch.server.arena.models.plan import Plan
from cogmatch.server.arena.tournaments.coordinator import FileTournament
from cogmatch.server.arena.tournaments.fingerprint import ID_LENGTH
from cogmatch.server.runner.sandboxed import SandboxLauncher, make_sandboxed_bot
from cogmatch.server.sandbox.bundle import Bundle, EntryPoint, UnpackedBundle, create_bundle, extract_archive
from cogmatch.server.sandbox.filesystem import find_runtimes
from cogmatch.server.sandbox.limits import SandboxLimits
from cogmatch.server.sandbox.packing import pack_path

DIRECTORY_PREFIX = "entrants-cogmatch-"


@contextlib.contextmanager
def bundle_entrants(
    request: NewTournament,
    plan: Plan,
    bot_specs: Mapping[str, BotSpec],
    data_directory: Path,
    limits: SandboxLimits,
) -> Iterator[FileTournament]:
    """Yield the tournament among copies of `bot_specs`, which exist in `data_directory` during the block."""
    definition = plan.model_copy(update={"seed": request.seed}).model_dump_json()
    digest = hashlib.sha256(f"sandbox {definition}".encode())
    copies: dict[str, BotSpec] = {}
    with create_copy_directory(data_directory) as directory:
        for index, (name, bot) in enumerate(bot_specs.items()):
            with prefix_errors(f"entrant {name}"):
                if bot.is_directory and data_directory.resolve().is_relative_to(bot.directory):
                    raise InvalidInputError(
                        "its directory contains the data directory; choose another with --data"
                    )
                bundle = _pack_bot(bot)
            copy = copies[name] = _unpack_bot(bot, bundle, directory / str(index))
            digest.update(f"{bundle.digest} {copy.source if isinstance(copy, PythonBot) else ''!r}".encode())
        create_launcher = partial(SandboxLauncher, limits, request.seed, echo_output=True)
        yield FileTournament(digest.hexdigest()[:ID_LENGTH], plan, copies, create_launcher)


@contextlib.contextmanager
def create_copy_directory(data_directory: Path) -> Iterator[Path]:
    """Yield a locked temporary directory. Those that killed commands left have no lock, and are deleted."""
    data_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    for path in data_directory.glob(f"{DIRECTORY_PREFIX}*"):
        with contextlib.suppress(OSError), _lock_directory(path):
            shutil.rmtree(path)
    with (
        tempfile.TemporaryDirectory(prefix=DIRECTORY_PREFIX, dir=data_directory) as name,
        _lock_directory(Path(name)),
    ):
        yield Path(name)


@contextlib.contextmanager
def _lock_directory(path: Path) -> Iterator[None]:
    """Raise BlockingIOError if it is locked already."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def _unpack_bot(bot: BotSpec, bundle: Bundle, directory: Path) -> BotSpec:
    directory.mkdir()
    extract_archive(bundle.build_archive(compression_level=0), directory)
    copy = make_sandboxed_bot(bot.name, UnpackedBundle(directory, bundle.entry_point))
    if not (isinstance(bot, PythonBot) and isinstance(copy, PythonBot)):
        return copy
    location, attribute = split_source(bot.source)
    location = copy.source if Path(location).is_absolute() else location
    return replace(copy, source=f"{location}:{attribute}" if attribute else location)


def _pack_bot(bot: BotSpec) -> Bundle:
    """A bot that is not a directory gets only the files that its entry names: the rest may be its rivals."""
    directory = Path(bot.directory)
    if bot.is_directory:
        return pack_path(directory)
    if isinstance(bot, PythonBot):
        location, _ = split_source(bot.source)
        path = Path(location) if Path(location).is_absolute() else directory / f"{location}.py"
        # A module with no file here is an installed one.
        return Bundle(
            {path.name: path.read_bytes()} if path.is_file() else {}, EntryPoint(python_file=path.name)
        )
    paths = {word: path for word in bot.argv if os.path.isfile(path := directory / word)}  # noqa: PTH113
    if not (paths := {word: path for word, path in paths.items() if not find_runtimes().exposes_path(path)}):
        return Bundle({}, EntryPoint(argv=tuple(bot.argv)))
    argv = [f"./{paths[word].name}" if word in paths else word for word in bot.argv]
    return create_bundle({path.name: path.read_bytes() for path in paths.values()}, shlex.join(argv))
