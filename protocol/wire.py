"""The constants of the seat protocol. Free of pydantic, so that a bot starts fast."""

from enum import IntEnum

SUBPROTOCOL = "cogmatch.v1"
LOBBY_SUBPROTOCOL = "cogmatch.lobby.v1"
URL_VARIABLE = "COWORLD_PLAYER_WS_URL"
URL_VARIABLES = (URL_VARIABLE, "COGAMES_ENGINE_WS_URL")
"""A bot's process receives its seat's URL in both."""
CONNECT_TIMEOUT_HEADER = "cogmatch-connect-timeout"
"""In a seat's handshake response: the seconds for which a restarted server waits for the seat."""
DEFAULT_CONNECT_TIMEOUT_SECONDS = 180
MAX_MESSAGE_BYTES = 64 * 1024
MAX_MESSAGES_PER_TURN = 500
MAX_MATCHES_PER_BOT = 64
FINISH_SECONDS = 4.0
"""How long a bot has to handle the results and exit."""


class CloseCode(IntEnum):
    """Why the server closed a socket."""

    ENDED = 1000
    SHUTTING_DOWN = 1001
    LIMIT_EXCEEDED = 1008
    TOO_BIG = 1009
    SERVER_ERROR = 1011
    RESTARTING = 1012
    REPLACED = 4000
    VOID = 4001
    REVOKED = 4002
