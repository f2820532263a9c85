"""Queries on the nodes that share a database."""

from sqlalchemy import Connection, delete, insert, select, update

from cogmatch.server.arena.queries import bots
from cogmatch.server.arena.queries.matches import list_live_on_node, void_matches
from cogmatch.server.arena.store.tables import matches, nodes

IS_RATED = matches.c.pool.is_not(None)


def register_node(
    connection: Connection, node_id: str, url: str, run_id: str, tournament_id: str | None = None
) -> list[str]:
    """Replace any earlier process of `node_id`, and return the ids of the matches to resume.

    A match with no stored turns restarts from turn 1. If it is rated it becomes void instead, because its
    bots may already have seen its random events.
    """
    connection.execute(delete(nodes).where(nodes.c.id == node_id))
    connection.execute(
        insert(nodes).values(
            id=node_id, url=url, run_id=run_id, heartbeat_count=0, alive=True, tournament=tournament_id
        )
    )
    bots.clear_lobby(connection, node_id)
    void_matches(connection, matches.c.node == node_id, ~matches.c.resumable, IS_RATED)
    return list_live_on_node(connection, node_id)


def record_heartbeat(connection: Connection, node_id: str, run_id: str) -> dict[str, tuple[str, int]] | None:
    """Return each other live node's run id and heartbeat count, or None if `run_id` has been replaced."""
    statement = update(nodes).where(nodes.c.id == node_id, nodes.c.run_id == run_id)
    if not connection.execute(
        statement.values(heartbeat_count=nodes.c.heartbeat_count + 1, alive=True)
    ).rowcount:
        return None
    query = select(*nodes.c["id", "run_id", "heartbeat_count"]).where(nodes.c.alive, nodes.c.id != node_id)
    return {row.id: (row.run_id, row.heartbeat_count) for row in connection.execute(query)}


def mark_node_failed(connection: Connection, node_id: str) -> list[str]:
    """Void the node's matches, and return their ids. The admin's stay, as their URLs name the node."""
    voided = void_matches(connection, matches.c.node == node_id, matches.c.lineup.is_not(None))
    bots.clear_lobby(connection, node_id)
    connection.execute(update(nodes).where(nodes.c.id == node_id).values(alive=False))
    return voided


def list_failed_nodes(connection: Connection) -> set[str]:
    return set(connection.scalars(select(nodes.c.id).where(~nodes.c.alive)))
