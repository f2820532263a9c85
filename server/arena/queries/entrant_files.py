"""The digests of the files of a tournament's local entrants, which its results belong to."""

import json
from collections import defaultdict
from collections.abc import Mapping
from itertools import batched

from sqlalchemy import Connection, insert, select, update

from cogmatch.server.arena.store.tables import entrant_files

PATHS_PER_QUERY = 500


def load_digests(connection: Connection, tournament_id: str) -> dict[str, dict[str, str | None]]:
    """Return the digests by entrant and path."""
    digests: dict[str, dict[str, str | None]] = defaultdict(dict)
    for row in connection.execute(select(entrant_files).filter_by(tournament=tournament_id)):
        digests[row.entrant][json.loads(row.path)] = row.digest
    return digests


def add_digests(
    connection: Connection, tournament_id: str, entrant: str, digests: Mapping[str, str | None]
) -> str | None:
    """Store `digests`, by path. If a path has another stored digest, store nothing and return that path."""
    key = {"tournament": tournament_id, "entrant": entrant}
    new = {json.dumps(path): digest for path, digest in digests.items()}
    query = select(*entrant_files.c["path", "digest"]).filter_by(**key)
    stored = {
        row.path: row.digest
        for paths in batched(new, PATHS_PER_QUERY, strict=False)
        for row in connection.execute(query.where(entrant_files.c.path.in_(paths)))
    }
    changed_paths = [path for path, digest in stored.items() if digest not in (None, new[path])]
    if conflict := next((path for path in changed_paths if new[path] is not None), None):
        return str(json.loads(conflict))
    for path in changed_paths:
        connection.execute(update(entrant_files).filter_by(**key, path=path).values(digest=None))
    if rows := [key | {"path": path, "digest": new[path]} for path in new.keys() - stored.keys()]:
        connection.execute(insert(entrant_files), rows)
    return None
