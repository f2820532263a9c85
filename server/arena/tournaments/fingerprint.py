"""Decides whether a tournament file resumes an earlier tournament or starts a new one."""

import hashlib
from collections.abc import Collection, Mapping
from itertools import count
from pathlib import Path

from sqlalchemy import Connection

from cogmatch.clients.sdk.bot_spec import BotSpec, PythonBot
from cogmatch.clients.sdk.content import has_changed, list_imported_files, restore_digests, track_content
from cogmatch.protocol.api.tournament import NewTournament
from cogmatch.server.arena.models.plan import Plan
from cogmatch.server.arena.queries.entrant_files import load_digests

ID_LENGTH = 16


def identify_tournament(
    connection: Connection,
    request: NewTournament,
    plan: Plan,
    bot_specs: Mapping[str, BotSpec],
    data_directory: Path,
    outputs: Collection[Path] = (),
) -> tuple[str, dict[str, BotSpec]]:
    """Return the id of the tournament with this file's meaning and content, and its bots, tracked.

    The data that a bot reads is known only from playing, so each tournament has its bots' content journals
    in `data_directory`, and a copy in the database. `outputs` are absolute paths, and never part of a bot.
    """
    base_id = _hash_definition(request, plan, bot_specs)
    for revision in count():
        digest = hashlib.sha256(f"{base_id}/{revision}".encode()).hexdigest()
        tournament_id = digest[:ID_LENGTH] if revision else base_id
        stored_digests, tracked = load_digests(connection, tournament_id), {}
        for index, (name, bot) in enumerate(bot_specs.items()):
            journal_path = data_directory / "content" / tournament_id / f"{index}.jsonl"
            restore_digests(journal_path, stored_digests.get(name, {}))
            tracked[name] = track_content(bot, journal_path, [data_directory, *outputs])
        if not any(map(has_changed, tracked.values())):
            break
    return tournament_id, tracked


def _hash_definition(request: NewTournament, plan: Plan, bot_specs: Mapping[str, BotSpec]) -> str:
    """Hash the plan and the code. Stored tournaments are found by this value, so it must never change."""
    digest = hashlib.sha256(plan.model_copy(update={"seed": request.seed}).model_dump_json().encode())
    for bot in bot_specs.values():
        for word in bot.source.partition(":")[::2] if isinstance(bot, PythonBot) else bot.argv:
            digest.update(Path(word).read_bytes() if Path(word).is_file() else word.encode(errors="replace"))
            for path in list_imported_files(word):
                digest.update(path.read_bytes())
    return digest.hexdigest()[:ID_LENGTH]
