"""Copies local entrants' content journals into the database, where a backup and other nodes find them."""

import threading
from collections.abc import Iterable, Mapping
from functools import partial

from cogmatch.clients.sdk.bot_spec import BotSpec
from cogmatch.clients.sdk.content import BotChangedError, read_digests
from cogmatch.server.arena.queries.entrant_files import add_digests
from cogmatch.server.arena.store.store import Store


class JournalReplicator:
    def __init__(self, tournament_id: str, bot_specs: Mapping[str, BotSpec]) -> None:
        self._tournament_id, self._bot_specs = tournament_id, bot_specs
        self._offsets: dict[str, int] = {}
        self._lock = threading.Lock()

    def store_digests(self, store: Store, entrant_names: Iterable[str]) -> None:
        """Call before storing results of `entrant_names`. Blocks until their new digests are committed."""
        with self._lock:
            for name in entrant_names:
                if (bot := self._bot_specs.get(name)) and bot.journal_path:
                    digests, offset = read_digests(bot.journal_path, self._offsets.get(name, 0))
                    write = partial(
                        add_digests, tournament_id=self._tournament_id, entrant=name, digests=digests
                    )
                    if digests and (path := store.commit_from_thread(write).result()):
                        raise BotChangedError(
                            f"{path} of {name} differs from the file that another node has played; "
                            "copy that node's file, and run the command again"
                        )
                    self._offsets[name] = offset
