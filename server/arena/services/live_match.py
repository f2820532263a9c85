"""One live match, and its persistence.

A match's turns are held only in memory until `start_persisting` is called. From then on, each turn is
committed before any client receives it. Results are always committed first.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable

import orjson

from cogmatch.protocol.api.arena import MatchStatus
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.match.config import Config
from cogmatch.protocol.wire import CloseCode
from cogmatch.server.arena.models.lineup import RatedEntry, UnratedEntry, get_sources
from cogmatch.server.arena.queries import matches
from cogmatch.server.arena.store.store import Store
from cogmatch.server.match.faults import Fault, FaultMonitor
from cogmatch.server.match.machine import Match, MatchSnapshot
from cogmatch.server.match.record import MatchRecord
from cogmatch.server.session.session import MatchSession


class LiveMatch:
    def __init__(
        self,
        store: Store,
        id: str,
        config: Config,
        entry: RatedEntry | None,
        snapshot: MatchSnapshot | None,
        unrated_entry: UnratedEntry | None = None,
    ):
        """`entry` is None for an unrated match, and `snapshot` is None unless the match is being resumed."""
        self.id, self.entry, self.unrated_entry = id, entry, unrated_entry
        self.lineup = any_entry.lineup if (any_entry := entry or unrated_entry) else ()
        match = Match(config, time.monotonic(), snapshot, rated=bool(entry))
        self.session = MatchSession(match, self._handle_turn)
        self.last_write: asyncio.Future[None] | None = None
        self.before_results: Callable[[], Awaitable[None]] | None = None
        """Called before the results are stored. If it raises InvalidInputError, the match is void."""
        self.on_turn_played: Callable[[], None] = lambda: None
        self._store = store
        self._stored_status = self.status if snapshot else None
        """None until the match is being persisted."""
        self._is_first_resumed_turn = snapshot is not None
        # A person is not monitored, and so keeps the seat after missing turns.
        unmonitored_slots = get_sources(self.lineup, "absent") | get_sources(self.lineup, "person")
        self.fault_monitor = FaultMonitor(unmonitored_slots) if self.lineup else None
        for slot, participant in enumerate(self.lineup):
            if participant.kind == "baseline":
                match.assign_baseline(slot, participant.source)
            elif participant.kind == "absent":
                match.mark_exited(slot)

    @property
    def status(self) -> MatchStatus:
        return "running" if self.session.match.turn else "waiting"

    @property
    def faults(self) -> list[Fault]:
        return self.fault_monitor.faults if self.fault_monitor else []

    def build_seat_url(self, address: str, slot: int) -> str:
        """Return the WebSocket URL of `slot` on the node at `address` (host:port)."""
        return f"ws://{address}{matches.build_seat_path(self.id, self.session.match.config, slot)}"

    def start_persisting(self) -> None:
        """Store the turns played so far, and from now on store each turn. Idempotent."""
        match = self.session.match
        if self._stored_status is None and match.results is None and self.session.close_status is None:
            self.last_write = self._store_turns(first_turn=1)
            self.last_write.add_done_callback(lambda write: write.exception())  # The store logs outages.

    def abort_as_void(self) -> None:
        self.session.abort_match(CloseCode.VOID, "this match is void")

    def _handle_turn(self, session: MatchSession) -> asyncio.Future[None] | None:
        """Return the write that must be committed before the session publishes the turn, if any."""
        if self._is_first_resumed_turn:
            self._is_first_resumed_turn = False
            if self._has_lost_seat_in_restart():
                self.last_write = asyncio.create_task(self._void_match())
                return self.last_write
        self.on_turn_played()
        if self.fault_monitor:
            session.review_faults(self.fault_monitor)
        turn_count = len(session.match.turns)
        if session.match.results is not None:
            self.last_write = asyncio.create_task(self._store_results())
        elif self._stored_status == "running":
            row = matches.build_turn_row(self.id, session.match.create_snapshot(session.now()), turn_count)
            self.last_write = self._store.commit_row(row)
        elif self._stored_status is not None:
            self.last_write = self._store_turns(first_turn=turn_count)
        return self.last_write

    def _store_turns(self, first_turn: int) -> asyncio.Future[None]:
        snapshot = self.session.match.create_snapshot(self.session.now())
        numbers = range(first_turn, len(snapshot.turns) + 1)
        rows = [matches.build_turn_row(self.id, snapshot, number) for number in numbers]
        self._stored_status = self.status
        return self._store.commit_with_retry(matches.make_resumable, self.id, self.status, rows)

    async def _store_results(self) -> None:
        match = self.session.match
        assert match.results is not None
        try:
            if self.before_results:
                await self.before_results()
        except InvalidInputError:
            await self._void_match()
            return
        record = MatchRecord(match.results, orjson.dumps(match.turns), self.faults)
        variant, resumable = match.config.setup["variant"], self._stored_status is not None
        if not await self._store.commit_with_retry(
            matches.finish_match, self.id, record, variant, self.entry, resumable, self.unrated_entry
        ):
            self.abort_as_void()

    def _has_lost_seat_in_restart(self) -> bool:
        """Whether a rated bot that had missed no turn failed to reconnect, which is the host's fault."""
        match = self.session.match
        return any(
            participant.kind in ("remote", "local")
            and not match.seats[slot].has_connected
            and all(turn[slot]["source"] != "fallback" for turn in match.turns[:-1])
            for slot, participant in enumerate(self.entry.lineup if self.entry else ())
        )

    async def _void_match(self) -> None:
        await self._store.commit_with_retry(matches.void_match, self.id)
        self.abort_as_void()
