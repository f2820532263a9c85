"""Plays one match among local bots."""

import contextlib
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import NamedTuple

import orjson

from cogmatch.clients.sdk.bot_spec import BotSpec, CommandBot
from cogmatch.clients.sdk.content import verify_content
from cogmatch.engine import GAMES
from cogmatch.protocol.match.config import Config, read_config
from cogmatch.server.match.faults import FaultMonitor
from cogmatch.server.match.machine import Match
from cogmatch.server.match.record import MatchRecord
from cogmatch.server.runner.clock import StallFreeClock
from cogmatch.server.runner.launcher import Launcher
from cogmatch.server.runner.seats import BotSeat, launch_bots
from cogmatch.server.session.session import MatchSession, TurnCallback
from cogmatch.server.session.urls import build_seat_url


class MatchJob(NamedTuple):
    """One match to play, in a form that can be hashed and sent to a worker process."""

    game: str
    config_json: bytes
    """The config, without a seed."""
    seed: int
    bots: tuple[BotSpec, ...]
    """By slot. Any kind of bot can be in any slot."""
    absent_slots: tuple[int, ...] = ()
    """The fallback plays these from the start."""
    rated: bool = False
    """As for `Match`."""
    records_totals: bool = False
    """Whether the record gets `score_totals`."""

    @property
    def config(self) -> Config:
        return replace(_parse_config(self.game, self.config_json), seed=self.seed)

    def create_match(self, now: float) -> Match:
        match = Match(self.config, now, quorum=len(self.bots), rated=self.rated)
        match.continues_when_empty = True
        return match


@lru_cache(maxsize=1024)  # A sweep alternates among up to 1,000 configs.
def _parse_config(game: str, config_json: bytes) -> Config:
    """Disable pacing and the episode timeout: a job has no spectators, and must play a whole game."""
    config = read_config(GAMES[game], orjson.loads(config_json))
    return config.with_hosting(
        order_timeout_seconds=config.order_timeout_seconds,
        min_turn_seconds=0,
        episode_timeout_seconds=math.inf,
    )


@dataclass
class LocalMatch:
    session: MatchSession
    monitor: FaultMonitor
    seats: dict[int, BotSeat]
    """By slot, for the bots that have a process."""
    address: str
    """The host:port of the match's server, or "" if it needs none."""

    def build_record(self, bot_names: Sequence[str]) -> MatchRecord:
        match = self.session.match
        assert match.results is not None
        record = MatchRecord.from_turns(match.results, match.turns, bot_names, self.monitor.faults)
        outputs = {slot: text for slot, seat in self.seats.items() if (text := seat.output.get_text())}
        return record._replace(outputs=outputs)


async def run_match(job: MatchJob, launcher: Launcher) -> MatchRecord:
    """Play `job` to the game's own ending. Raises BotChangedError if a tracked bot's content has changed."""
    totals: list[int] = []

    def record_total(session: MatchSession) -> None:
        totals.append(sum(session.match.state.scores()))

    on_turn = record_total if job.records_totals else None
    for is_retry in False, True:
        totals.clear()
        async with open_match(job.create_match, job.bots, launcher, on_turn, None, job.absent_slots) as local:
            await local.session.wait_closed()
        for bot in job.bots:
            verify_content(bot)
        # A first kill probably came from the host, such as its OOM killer, so the match is played again.
        if is_retry or not launcher.trusts_bots or not any(seat.was_killed for seat in local.seats.values()):
            break
    return local.build_record([bot.name for bot in job.bots])._replace(score_totals=totals)


@contextlib.asynccontextmanager
async def open_match(
    create_match: Callable[[float], Match],
    bots: Sequence[BotSpec | None],
    launcher: Launcher,
    on_turn: TurnCallback | None = None,
    port: int | None = None,
    absent_slots: Collection[int] = (),
    monitor: FaultMonitor | None = None,
) -> AsyncIterator[LocalMatch]:
    """Run the match `create_match(now)` for the length of the block. `bots` has None for a person's slot.

    The match is served on loopback if a bot is a command, or if `port` is given; 0 selects any free port.
    """
    monitor = monitor or FaultMonitor(absent_slots)

    def review_turn(session: MatchSession) -> Awaitable[object] | None:
        session.review_faults(monitor)
        return on_turn(session) if on_turn else None

    present = {slot: bot for slot, bot in enumerate(bots) if bot and slot not in absent_slots}
    with StallFreeClock() as clock:
        session = MatchSession(create_match(clock()), review_turn, clock)
        for slot in absent_slots:
            session.match.mark_exited(slot)
        async with contextlib.AsyncExitStack() as stack:
            address = ""
            if port is not None or any(isinstance(bot, CommandBot) for bot in present.values()):
                from cogmatch.server.runner.loopback import serve_session

                address = await stack.enter_async_context(serve_session(session, port or 0))
            session.match.record_frames = bool(address)  # A Python bot turns it on if it takes a `Turn`.
            get_url = partial(build_seat_url, session.match.config, address)
            async with launch_bots(session, present, launcher, get_url, monitor) as seats:
                try:
                    yield LocalMatch(session, monitor, seats, address)
                finally:
                    session.interrupt_match()
                    await session.wait_closed()
