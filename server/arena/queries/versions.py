"""Queries on the versions that owners have in a game, uploaded or remote, and on which one is active."""

import time
from collections import defaultdict
from collections.abc import Set
from typing import NamedTuple
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, Engine, bindparam, delete, func, insert, select

from cogmatch.protocol.api.uploads import BotVersion
from cogmatch.server.arena.models.bot_ids import strip_version
from cogmatch.server.arena.models.plan import Plan
from cogmatch.server.arena.queries import bots as bot_queries
from cogmatch.server.arena.queries.competition_reads import check_entry_allowed, get_frozen_bots
from cogmatch.server.arena.queries.keys import list_valid_owners
from cogmatch.server.arena.store.tables import active_bots, bots, submissions

MAX_LADDER_NAMES_PER_OWNER = 4
SELECT_REVISION = select(func.count(), func.max(bots.c.connected_at))
"""No bot is deleted, and only a registration changes its games. So this changes whenever the versions do."""
SELECT_SELECTED_IDS = select(active_bots.c.bot).where(active_bots.c.game == bindparam("game"))


class Catalog(NamedTuple):
    """Every version in one game. It is shared between callers, which must not change it."""

    revision: object
    versions: list[BotVersion]
    active_ids: frozenset[str]
    newest_ids: frozenset[str]
    current_uploads: list[BotVersion]


_catalogs: WeakKeyDictionary[Engine, dict[str, Catalog]] = WeakKeyDictionary()


def list_versions(connection: Connection, game: str, owner: str | None = None) -> list[BotVersion]:
    """Return the bots of `game`, newest first. An owner's frozen, selected or else newest bot is active."""
    if owner is None:
        return list(_get_catalog(connection, game).versions)
    return _load_versions(connection, game, owner, *_load_choices(connection, game))


def list_active_and_newest(connection: Connection, game: str) -> tuple[Set[str], Set[str]]:
    """Return the ids of each owner's active bot, and of the newest version of each `owner/name`."""
    catalog = _get_catalog(connection, game)
    return catalog.active_ids, catalog.newest_ids


def _get_catalog(connection: Connection, game: str) -> Catalog:
    """Load the versions only if they have changed since the previous call, on any node."""
    selected_ids, frozen_bots = _load_choices(connection, game)
    revision = *connection.execute(SELECT_REVISION).one(), selected_ids, frozen_bots
    by_game = _catalogs.setdefault(connection.engine, {})
    if (catalog := by_game.get(game)) and catalog.revision == revision:
        return catalog
    versions = _load_versions(connection, game, None, selected_ids, frozen_bots)
    # A frozen bot stays active on the ladder even if it has since registered for other games only.
    active = {each.owner: each.bot for each in versions if each.active} | frozen_bots
    newest = {strip_version(version.bot): version.bot for version in reversed(versions)}
    current: dict[str, BotVersion] = {}
    for version in sorted(versions, key=lambda version: not version.active):
        current.setdefault(strip_version(version.bot), version)
    uploads = [version for version in current.values() if version.submission is not None]
    by_game[game] = catalog = Catalog(
        revision, versions, frozenset(filter(None, active.values())), frozenset(newest.values()), uploads
    )
    return catalog


def _load_choices(connection: Connection, game: str) -> tuple[set[str], dict[str, str | None]]:
    """Return the ids that owners have selected, and each team's frozen bot."""
    return set(connection.scalars(SELECT_SELECTED_IDS, {"game": game})), get_frozen_bots(connection, game)


def _load_versions(
    connection: Connection,
    game: str,
    owner: str | None,
    selected_ids: set[str],
    frozen_bots: dict[str, str | None],
) -> list[BotVersion]:
    query = select(*bots.c["id", "owner", "games", "submission", "created_at"])
    if owner is not None:
        query = query.where(bots.c.owner == owner)
    query = query.order_by(bots.c.created_at.desc(), bots.c.submission.desc())
    rows = [row for row in connection.execute(query) if game in row.games]
    active_ids = {row.owner: row.id for row in reversed(rows)}
    for chosen_ids in selected_ids, set(frozen_bots.values()):
        active_ids |= {row.owner: row.id for row in rows if row.id in chosen_ids}
    return [
        BotVersion(
            bot=row.id,
            owner=row.owner,
            game=game,
            active=active_ids[row.owner] == row.id,
            submission=row.submission,
            created_at=row.created_at,
        )
        for row in rows
    ]


def activate_version(connection: Connection, game: str, owner: str, bot_id: str) -> BotVersion | None:
    """Select `bot_id` as the active bot of `owner`. Return None if `owner` has no such bot in `game`."""
    for version in list_versions(connection, game, owner):
        if version.bot == bot_id:
            check_entry_allowed(connection, game, owner, time.time())
            last_submission_id = connection.scalar(select(func.max(submissions.c.id))) or 0
            set_selection(connection, game, owner, bot_id, last_submission_id)
            return version.model_copy(update={"active": True})
    return None


def set_selection(
    connection: Connection, game: str, owner: str, bot_id: str | None, last_submission_id: int
) -> None:
    """Clear the selection if `bot_id` is None. A selection made after a later submission is kept.

    `last_submission_id` is the highest id that existed when the owner requested this change.
    """
    is_selected = active_bots.c.game == game, active_bots.c.owner == owner
    if (
        connection.scalar(select(active_bots.c.last_submission).where(*is_selected)) or 0
    ) > last_submission_id:
        return
    connection.execute(delete(active_bots).where(*is_selected))
    if bot_id:
        values = {"game": game, "owner": owner, "bot": bot_id, "last_submission": last_submission_id}
        connection.execute(insert(active_bots).values(values))


def list_current_uploads(connection: Connection, game: str) -> list[BotVersion]:
    """Return one version of each uploaded `owner/name`: the active one, or else the newest."""
    return list(_get_catalog(connection, game).current_uploads)


def list_ladder_uploads(connection: Connection, game: str) -> list[BotVersion]:
    """Return the current uploads that play the ladder: not suspended, and of an owner with a valid key."""
    valid_owners = list_valid_owners(connection)
    suspended_ids = bot_queries.list_suspended_ids(connection)
    by_owner = defaultdict(list)
    for version in list_current_uploads(connection, game):
        by_owner[version.owner].append(version)
    return [
        version
        for owner in by_owner.keys() & valid_owners
        for version in by_owner[owner][:MAX_LADDER_NAMES_PER_OWNER]
        if version.bot not in suspended_ids
    ]


def pin_uploaded_entrants(connection: Connection, plan: Plan) -> Plan:
    """Return `plan` with each remote entrant that names an upload fixed to one version of it."""
    uploads = {each.bot: each.bot for each in list_versions(connection, plan.game) if each.submission}
    uploads |= {strip_version(each.bot): each.bot for each in list_current_uploads(connection, plan.game)}
    entrants = [
        entrant._replace(kind="uploaded", source=uploads[entrant.source])
        if entrant.kind == "remote" and entrant.source in uploads
        else entrant
        for entrant in plan.entrants
    ]
    return Plan.model_validate(plan.model_dump() | {"entrants": entrants})
