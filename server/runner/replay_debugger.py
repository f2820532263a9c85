"""Sends a bot the views of a replay. The game follows the replay, whatever the bot now orders."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from cogmatch.clients.sdk.bot_spec import BotSpec, PythonBot, make_baseline
from cogmatch.clients.sdk.child import STOPPED_BY_DEBUGGER, STOPPED_BY_INTERRUPT
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.match.config import Config
from cogmatch.protocol.match.records import PlayedOrder
from cogmatch.protocol.wire import CloseCode
from cogmatch.server.match.faults import FaultMonitor
from cogmatch.server.match.machine import Match
from cogmatch.server.processes import build_bot_environment
from cogmatch.server.runner.launcher import Launcher
from cogmatch.server.runner.match import open_match
from cogmatch.server.runner.process import BotProcess, LocalProcess
from cogmatch.server.runner.seats import BotSeat
from cogmatch.server.session.session import MatchSession


class RerunTurn(NamedTuple):
    number: int
    view: Any
    recorded: PlayedOrder
    current: PlayedOrder
    fault_cause: str
    """Why the bot gave no order, or "" if it gave one."""


async def rerun_turns(
    config: Config, turns: list[list[PlayedOrder]], slot: int, bot: BotSpec, show: Callable[[RerunTurn], None]
) -> None:
    """Call `show` after each turn. A Python bot has the terminal and no timeout, so `breakpoint()` works."""
    config = config.with_hosting(episode_timeout_seconds=math.inf)
    if isinstance(bot, PythonBot):
        config = config.with_hosting(order_timeout_seconds=math.inf, player_connect_timeout_seconds=math.inf)
    bots = [bot if each == slot else make_baseline(config.game.fallback) for each in range(config.seats)]
    monitor = FaultMonitor()
    seats: dict[int, BotSeat] = {}

    def get_exit_status() -> int | None:
        return seats[slot].exit_status if seats else None

    async def abort_match(session: MatchSession) -> None:
        session.abort_match(CloseCode.VOID, "the replay has ended")

    def show_turn(session: MatchSession) -> Awaitable[None] | None:
        match = session.match
        assert isinstance(match, _RerunMatch)
        has_stopped = get_exit_status() in (STOPPED_BY_DEBUGGER, STOPPED_BY_INTERRUPT)
        if has_stopped or not match.last_turn or any(fault.kind == "start" for fault in monitor.faults):
            return abort_match(session)
        has_failed = match.last_turn.current["source"] == "fallback"
        show(match.last_turn._replace(fault_cause=monitor.faults[-1].cause if has_failed else ""))
        match.last_turn = None
        if len(match.turns) < len(turns):
            return None
        if isinstance(bot, PythonBot):
            return abort_match(session)  # Its `finish` must not learn from a game that it did not play.
        match.end_early()
        return None

    launcher = _TerminalLauncher() if isinstance(bot, PythonBot) else Launcher()
    create_match = partial(_RerunMatch, config, turns, slot)
    async with open_match(create_match, bots, launcher, show_turn, monitor=monitor) as local:
        seats.update(local.seats)
        await local.session.wait_closed()
    if get_exit_status() == STOPPED_BY_INTERRUPT:
        raise asyncio.CancelledError
    if monitor.faults and monitor.faults[0].kind == "start" and get_exit_status() != STOPPED_BY_DEBUGGER:
        raise InvalidInputError(f"{bot.name} did not start: {monitor.faults[0].cause}")


class _TerminalLauncher(Launcher):
    async def start_process(
        self,
        bot: BotSpec,
        argv: Sequence[str],
        variables: Mapping[str, str],
        pass_fds: Sequence[int],
        output: int,
    ) -> BotProcess:
        return await LocalProcess.start_command(
            argv, build_bot_environment() | dict(variables), pass_fds, None, bot.working_directory
        )


class _RerunMatch(Match):
    """Plays the recorded orders, but keeps how `slot` now answered, so that its faults are classified."""

    def __init__(self, config: Config, turns: list[list[PlayedOrder]], slot: int, now: float) -> None:
        super().__init__(config, now, quorum=config.seats)
        self.continues_when_empty = True
        self.last_turn: RerunTurn | None = None
        self._recorded_turns, self._slot = turns, slot

    def collect_orders(self) -> list[PlayedOrder]:
        slot, recorded, current = self._slot, self._recorded_turns[len(self.turns)], super().collect_orders()
        self.last_turn = RerunTurn(self.turn, self.state.view(slot), recorded[slot], current[slot], "")
        # A replay holds no notes, so the bot gets back those that it writes now.
        notes = {key: value for key, value in current[slot]["order"].items() if key == "notes"}
        orders: list[PlayedOrder] = [new | {"order": old["order"]} for new, old in zip(current, recorded)]
        orders[slot]["order"] = orders[slot]["order"] | notes
        return orders
