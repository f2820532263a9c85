"""The message streams of spectators.

Each message is built once per audience, by re-simulating the published turns. Every spectator reads that
shared list at its own rate, so a slow one neither delays the match nor needs a buffer of its own.
"""

import asyncio
from weakref import WeakKeyDictionary

import orjson

from cogmatch.engine.game import Event, Frame
from cogmatch.protocol.match.config import Config
from cogmatch.protocol.match.records import PlayedOrder, extract_orders, strip_notes
from cogmatch.protocol.wire import CloseCode
from cogmatch.server.match.machine import Phase
from cogmatch.server.session.session import MatchSession
from cogmatch.server.transport.uvicorn_http import get_connection_limit
from cogmatch.server.transport.uvicorn_websocket import Socket

MAX_SPECTATORS = 1000
CONNECTION_FRACTION = 0.25
"""The fraction of the connection limit for all spectators together, so that seats can always connect."""
SEND_TIMEOUT_SECONDS = 30.0


class SpectatorFeed:
    """The messages of one match for one audience: privileged spectators if `sees_all`, else the public."""

    def __init__(self, config: Config, sees_all: bool) -> None:
        self.spectator_count = 0
        self._state = state = config.create_state()
        self._sees_all = sees_all
        self._sees_state = sees_all or config.game.has_public_state
        self._finished = False
        first_message = {
            "type": "watching",
            "setup": config.setup,
            "names": config.get_names(state.seats) if sees_all else config.setup["aliases"],
            "sees_all": sees_all,
            "roles": state.roles() if sees_all else None,
            "opening": config.opening if self._sees_state else None,
        }
        self.messages = [orjson.dumps(first_message)]

    async def append_next_message(self, session: MatchSession) -> bool:
        """Return False if `messages` is already current."""
        if (turn_count := self._state.turns_played) < session.published_turn_count:
            self.messages.append(self._build_turn_message(session.match.turns[turn_count]))
        elif session.match.phase is Phase.OVER and not self._finished:
            replay = orjson.Fragment(await session.load_replay_json())
            if not self._finished:  # Another spectator may have appended it during the await.
                self._finished = True
                self.messages.append(orjson.dumps({"type": "finished", "replay": replay}))
        else:
            return False
        return True

    def _build_turn_message(self, played_orders: list[PlayedOrder]) -> bytes:
        frames: list[Frame] = []
        events: list[Event] = []
        orders: list[object] = []
        if self._sees_state:
            self._state.play_turn(extract_orders(played_orders), frames, events)
            orders += [
                entry if self._sees_all else {"order": entry["order"]} for entry in strip_notes(played_orders)
            ]
        else:
            self._state.play_turn(extract_orders(played_orders))
        turn, public = self._state.turns_played, self._state.public_view()
        return orjson.dumps(
            {
                "type": "played",
                "turn": turn,
                "public": public,
                "orders": orders,
                "frames": frames,
                "events": events,
            }
        )


_feeds: WeakKeyDictionary[MatchSession, dict[bool, SpectatorFeed]] = WeakKeyDictionary()
_spectator_sockets: set[Socket] = set()


async def stream_match(session: MatchSession, socket: Socket, sees_all: bool) -> None:
    """Send the match so far, then each new turn, until the session closes or the task is cancelled."""
    feeds = _feeds.setdefault(session, {})
    if sees_all not in feeds:
        feeds[sees_all] = SpectatorFeed(session.match.config, sees_all)
    feed = feeds[sees_all]
    feed.spectator_count += 1
    _spectator_sockets.add(socket)
    try:
        if feed.spectator_count > MAX_SPECTATORS:
            socket.close_connection(
                CloseCode.LIMIT_EXCEEDED, f"this match already has {MAX_SPECTATORS} spectators"
            )
        elif len(_spectator_sockets) > CONNECTION_FRACTION * get_connection_limit():
            socket.close_connection(CloseCode.LIMIT_EXCEEDED, "this server is at its limit of spectators")
        else:
            socket.close_connection(*await _send_feed(session, feed, socket))
    except TimeoutError:
        socket.close_connection(CloseCode.LIMIT_EXCEEDED, f"send blocked for {SEND_TIMEOUT_SECONDS:g} s")
    finally:
        feed.spectator_count -= 1
        _spectator_sockets.remove(socket)


async def _send_feed(session: MatchSession, feed: SpectatorFeed, socket: Socket) -> tuple[CloseCode, str]:
    sent_count = 0
    while True:
        if sent_count == len(feed.messages) and await feed.append_next_message(session):
            await asyncio.sleep(0)  # A late spectator needs many messages. Matches run between them.
        if sent_count < len(feed.messages):
            socket.queue_text(feed.messages[sent_count])
            sent_count += 1
            if not socket.writable.is_set():
                await asyncio.wait_for(socket.writable.wait(), SEND_TIMEOUT_SECONDS)
        elif session.close_status:
            return session.close_status
        else:
            await session.wait_changed()
