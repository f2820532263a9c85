"""This node's lobby connections. Each remote bot is sent its invitations to matches on any node."""

import asyncio
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field

import orjson
from sqlalchemy import Connection

from cogmatch.protocol.api.arena import MatchInfo, Suspension
from cogmatch.protocol.wire import CloseCode
from cogmatch.server.arena.queries import bots, match_reads, suspensions
from cogmatch.server.arena.queries.keys import KeyOwner
from cogmatch.server.arena.services.periodic_task import POLL_SECONDS, PeriodicTask
from cogmatch.server.arena.store.store import Store
from cogmatch.server.transport.uvicorn_websocket import Socket

UPDATE_BATCH_SIZE = 25
"""Connections per iteration of the event loop."""


@dataclass(eq=False)
class LobbyConnection:
    bot_id: str
    base_url: str
    """The URL at which the bot reaches this node."""
    socket: Socket
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    last_message: bytes | None = None
    slots: dict[str, int] = field(default_factory=dict)
    """By match id, for the invitations in `last_message`."""


class Lobby:
    def __init__(self, store: Store, node_id: str) -> None:
        self.connections: set[LobbyConnection] = set()
        self.task = PeriodicTask(self._update_connections)
        self.on_connect: Callable[[], None] = lambda: None
        self._store, self._node_id = store, node_id

    async def register_bot(
        self,
        connection: LobbyConnection,
        key_owner: KeyOwner,
        games: list[str],
        capacity: int,
        digest: str | None,
    ) -> None:
        """Set `connection.bot_id` to the version that `digest` belongs to, and mark that version online.

        Raises InvalidInputError if `key_owner` exceeds a limit.
        """
        registration = bots.Registration(
            connection.bot_id, digest or "", key_owner, games, capacity, self._node_id, connection.id
        )
        connection.bot_id = await self._store.commit_change(bots.register_bot, registration)

    def add_connection(self, connection: LobbyConnection) -> None:
        connection.socket.queue_text(orjson.dumps({"type": "welcome", "bot": connection.bot_id}))
        self.connections.add(connection)
        self.task.request_run()
        self.on_connect()

    def remove_connection(self, connection: LobbyConnection) -> None:
        self.connections.discard(connection)
        self._store.commit_from_thread(
            lambda database: bots.unregister_bot(database, connection.bot_id, connection.id)
        )

    def close(self) -> None:
        for connection in self.connections:
            connection.socket.close_connection(CloseCode.RESTARTING, "the server is restarting")

    async def _update_connections(self) -> float | None:
        if not (connections := list(self.connections)):
            return None
        bot_ids = [connection.bot_id for connection in connections]
        invited_ids = {match_id for connection in connections for match_id in connection.slots}
        states, suspended, ended = await self._store.run_query(_read_states, bot_ids, invited_ids)
        for index, connection in enumerate(connections, start=1):
            bot = suspended.get(connection.bot_id)
            self._apply_state(connection, states[connection.bot_id], bot.suspension if bot else None, ended)
            if index % UPDATE_BATCH_SIZE == 0:
                await asyncio.sleep(0)
        return POLL_SECONDS if self._store.is_shared else None

    def _apply_state(
        self,
        connection: LobbyConnection,
        state: bots.LobbyState,
        suspension: Suspension | None,
        ended: dict[str, MatchInfo],
    ) -> None:
        socket = connection.socket
        if state.connection_id != connection.id:
            socket.close_connection(CloseCode.REPLACED, "a newer connection replaced this one")
        elif state.revoked:
            socket.close_connection(CloseCode.REVOKED, "this key has been revoked")
        elif not state.online:
            socket.close_connection(CloseCode.RESTARTING, "this node was marked as failed; reconnect")
        elif socket.is_open:
            seats = [self._serialize_invitation(connection, invitation) for invitation in state.invitations]
            extra_fields = {"suspension": suspension.model_dump()} if suspension else {}
            fields = {"type": "invitations", "seats": seats, **extra_fields}
            if (message := orjson.dumps(fields)) != connection.last_message:
                connection.last_message = message
                results = [
                    _serialize_result(connection, ended[match_id], slot)
                    for match_id, slot in connection.slots.items()
                    if match_id in ended
                ]
                connection.slots = {invitation.match_id: invitation.slot for invitation in state.invitations}
                socket.queue_text(orjson.dumps(fields | {"results": results}) if results else message)
                if paths := [invitation.path for invitation in state.invitations if not invitation.delivered]:
                    self._store.commit_from_thread(lambda database: bots.mark_delivered(database, paths))

    def _serialize_invitation(
        self, connection: LobbyConnection, invitation: bots.Invitation
    ) -> dict[str, str]:
        base_url = connection.base_url if invitation.node_id == self._node_id else invitation.node_url
        url = build_socket_url(base_url, invitation.path)
        return {"match": invitation.match_id, "game": invitation.game, "url": url}


def _read_states(
    database: Connection, bot_ids: list[str], invited_ids: set[str]
) -> tuple[dict[str, bots.LobbyState], dict[str, suspensions.SuspendedBot], dict[str, MatchInfo]]:
    """The third item holds those of the matches `invited_ids` that have finished or are void."""
    states = bots.read_lobby_states(database, bot_ids)
    ended_ids = invited_ids - {each.match_id for state in states.values() for each in state.invitations}
    ended = match_reads.get_matches(database, list(ended_ids)) if ended_ids else []
    return states, suspensions.list_suspended(database), {match.id: match for match in ended}


def _serialize_result(connection: LobbyConnection, match: MatchInfo, slot: int) -> dict[str, object]:
    fields: dict[str, object] = {"match": match.id, "status": match.status, "slot": slot}
    if results := match.results:
        replay_url = f"{connection.base_url}/matches/{match.id}#seat={slot}"
        fields |= {"scores": results.scores, "fallbacks": results.fallbacks[slot], "replay_url": replay_url}
    return fields


def build_socket_url(base_url: str, path: str) -> str:
    return base_url.replace("http", "ws", 1) + path
