"""/lobby: the WebSocket on which a remote bot waits for invitations."""

from fastapi import HTTPException
from pydantic import ValidationError
from starlette.websockets import WebSocket

from cogmatch.protocol.api.arena import LobbyQuery
from cogmatch.protocol.errors import convert_validation_error, prefix_errors
from cogmatch.protocol.text.names import find_game
from cogmatch.protocol.wire import LOBBY_SUBPROTOCOL
from cogmatch.server.arena.services.lobby import LobbyConnection
from cogmatch.server.arena.web.access import get_access_control
from cogmatch.server.arena.web.session_finder import convert_errors_to_denials
from cogmatch.server.session.routes import RequestDeniedError
from cogmatch.server.transport.uvicorn_websocket import Socket


async def serve_lobby(websocket: WebSocket) -> None:
    lobby = get_access_control(websocket).node.lobby
    try:
        with convert_errors_to_denials():
            lobby_connection = await _register_bot(websocket)
    except RequestDeniedError as error:
        await websocket.send_denial_response(error.response)
        return
    try:
        await websocket.accept(
            LOBBY_SUBPROTOCOL if LOBBY_SUBPROTOCOL in websocket.scope["subprotocols"] else None
        )
        lobby.add_connection(lobby_connection)
        await lobby_connection.socket.receive_messages()
    finally:
        lobby.remove_connection(lobby_connection)


async def _register_bot(websocket: WebSocket) -> LobbyConnection:
    access = get_access_control(websocket)
    key_owner = await access.find_key_owner(websocket)
    access.limit_request(websocket, key_owner.owner if key_owner else None)
    if key_owner is None:
        raise HTTPException(401, "the key is missing, wrong or revoked; send it as Authorization: Bearer KEY")
    try:
        query = LobbyQuery.model_validate(dict(websocket.query_params))
    except ValidationError as error:
        raise convert_validation_error(error, LobbyQuery.model_fields) from None
    with prefix_errors("games"):
        games = sorted({find_game(name).name for name in query.games.split(",")})
    bot_id = f"{key_owner.owner}/{query.bot}@{query.version}"
    lobby_connection = LobbyConnection(
        bot_id, access.get_base_url(websocket), Socket.from_websocket(websocket)
    )
    await access.node.lobby.register_bot(lobby_connection, key_owner, games, query.matches, query.digest)
    return lobby_connection
