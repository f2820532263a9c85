"""Connects bots' processes to the seats of a match session, and leaves no process behind."""

import asyncio
import contextlib
import signal
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any

import orjson

from cogmatch.clients.sdk.bot_spec import BotSpec, PythonBot, get_baseline_name
from cogmatch.clients.sdk.child import CONTROL_PREFIX
from cogmatch.clients.sdk.replies import encode_pass, format_fault
from cogmatch.protocol.wire import FINISH_SECONDS, MAX_MESSAGES_PER_TURN, CloseCode
from cogmatch.server.match.faults import Fault, FaultKind, FaultMonitor
from cogmatch.server.match.machine import Phase
from cogmatch.server.runner.launcher import BotStartError, Launcher, RunningPythonBot
from cogmatch.server.session.native_connection import NativeConnection
from cogmatch.server.session.session import MatchSession


class BotSeat(ABC):
    """One bot in one match."""

    writes_notes = True
    """Whether the causes of its faults are added to `output`."""

    def __init__(
        self, session: MatchSession, slot: int, bot: BotSpec, launcher: Launcher, monitor: FaultMonitor
    ) -> None:
        self.slot, self.bot = slot, bot
        self.output = launcher.create_output(bot, slot)
        self.exit_status: int | None = None
        """Set if the process exited without being stopped."""
        self._session, self._launcher, self._monitor = session, launcher, monitor

    @property
    def is_live(self) -> bool:
        """Whether the bot took its seat, and has neither exited nor hung."""
        seat = self._session.match.seats[self.slot]
        return seat.has_connected and not seat.has_exited

    @property
    def was_killed(self) -> bool:
        """Whether something other than the runner killed the process, such as a lack of memory."""
        return self.exit_status in (-signal.SIGKILL, -signal.SIGTERM)

    async def run_bot(self) -> None:
        try:
            await self._play_match()
        except BotStartError as error:
            self._report_exit(f"could not be started: {error}")
        except Exception:  # The host has failed, so the match must have no result.
            self._session.abort_match(CloseCode.SERVER_ERROR, "the server could not run a bot")
            raise
        finally:
            self.output.flush_echo()

    @abstractmethod
    async def _play_match(self) -> None: ...

    def _report_exit(self, cause: str) -> None:
        """Have the fallback play the rest of the match, without waiting for this seat."""
        session = self._session
        if session.match.results is None and session.close_status is None:
            self._write_note(cause)
            self._monitor.report_exit(self.slot, cause)
            session.match.mark_exited(self.slot)
            self._disconnect_seat()
            session.advance_match()

    def _disconnect_seat(self) -> None:  # noqa: B027
        """A WebSocket closes by itself, after the session has read what the process sent."""

    def _write_note(self, text: str) -> None:
        if self.writes_notes:
            self.output.append_bytes(f"{text}\n".encode(errors="replace"), self._launcher.echo_faults)


class WebSocketSeat(BotSeat):
    """A process that connects to `url` itself."""

    def __init__(
        self,
        session: MatchSession,
        slot: int,
        bot: BotSpec,
        launcher: Launcher,
        monitor: FaultMonitor,
        url: str,
    ) -> None:
        super().__init__(session, slot, bot, launcher, monitor)
        self._url = url

    async def _play_match(self) -> None:
        running = await self._launcher.start_websocket_bot(self.bot, self._url, self.output)
        exited = asyncio.create_task(running.process.wait_exit())
        closed = asyncio.create_task(self._session.wait_closed())
        should_wait = False
        try:
            await asyncio.wait([exited, closed], return_when=asyncio.FIRST_COMPLETED)
            if exited.done():
                running.pipe.read_available()
                has_connected = self._session.match.seats[self.slot].has_connected
                cause = running.process.describe_exit() + ("" if has_connected else " before it connected")
                self.exit_status = exited.result()
                self._report_exit(f"its process {cause}")
            should_wait = True
        finally:
            closed.cancel()
            await running.stop_bot(should_wait)
        self.exit_status = await exited


class ChannelSeat(BotSeat):
    """A Python bot on a socket pair. To the session, this object is the seat's socket."""

    bot: PythonBot

    async def _play_match(self) -> None:
        while not await self._try_process(await self._launcher.acquire_python_bot(self.bot, self.output)):
            pass

    async def _try_process(self, running: RunningPythonBot) -> bool:
        """Play the match in `running`. Returns False if a reused process failed to start the bot."""
        launcher, channel = self._launcher, running.channel
        self._running = running
        self._connection: _ChannelConnection | None = None
        self._load_error: str | None = None
        self._is_reusable: bool | None = None
        """None until the bot reports that it is done."""
        self._control_count = 0
        self._stopped = asyncio.Event()
        is_released = False
        try:
            channel.on_line, channel.on_close = self._handle_line, self._stopped.set
            seed = launcher.get_seed(self._session.match.config, self.slot)
            channel.send_line(
                orjson.dumps({"type": "start", "seed": seed, "will_reuse": launcher.will_reuse(self.bot)})
            )
            if not channel.is_closed:
                await self._stopped.wait()
            if running.match_count and not self._connection:
                # Some calls, such as `multiprocessing.set_start_method`, work only once in a process.
                if self._load_error:
                    launcher.disable_reuse(self.bot)
                return False
            if self._load_error:
                running.pipe.read_available()
                self._report_exit(self._load_error)
            elif self._is_reusable is None and channel.is_closed:
                await self._report_lost_channel()
            elif is_released := bool(self._is_reusable and launcher.will_reuse(self.bot)):
                launcher.release_python_bot(running)
            return True
        finally:
            channel.on_line = channel.on_close = self._connection = None
            if not is_released:
                await running.stop_bot(wait_for_exit=self._is_reusable is not None)

    async def _report_lost_channel(self) -> None:
        running = self._running
        if not running.channel.is_violated:
            await asyncio.wait([running.exit_task], timeout=FINISH_SECONDS)
        running.pipe.read_available()
        if running.exit_task.done() and not running.channel.is_violated:
            self.exit_status = running.exit_task.result()
            cause = f"its process {running.process.describe_exit()}"
        else:
            cause = "its process closed or corrupted its socket to the match"
        if self._session.match.phase is Phase.OVER:
            self.report_finish_fault("died", cause)
        self._report_exit(cause)

    def _disconnect_seat(self) -> None:
        self._session.remove_seat(self.slot, "its process exited")

    def report_finish_fault(self, kind: FaultKind, cause: str) -> None:
        self._write_note(format_fault("after the last turn", cause))
        self._monitor.faults.append(Fault(self.slot, len(self._session.match.turns) + 1, kind, cause))

    def report_finish_timeout(self) -> None:
        if self._is_reusable is None and self._session.match.phase is Phase.OVER:
            self.report_finish_fault("late", f"did not finish within {FINISH_SECONDS:g} s")

    # Messages from the bot

    def _handle_line(self, line: bytes) -> None:
        try:
            if line.startswith(CONTROL_PREFIX):
                self._handle_control(orjson.loads(line[1:]))
            elif self._connection:
                self._session.handle_message(self._connection, line.decode())
            else:
                self._running.channel.reject_peer()
        except UnicodeDecodeError, orjson.JSONDecodeError:
            self._running.channel.reject_peer()

    def _handle_control(self, message: object) -> None:
        session, connection = self._session, self._connection
        self._control_count += 1
        match message if self._control_count <= MAX_MESSAGES_PER_TURN + len(session.match.turns) else None:
            case {"type": "done", "is_reusable": bool(is_reusable), "memory_bytes": int(memory_bytes)} if (
                self._load_error or session.close_status
            ):
                self._is_reusable, self._running.memory_bytes = is_reusable, memory_bytes
                self._stopped.set()
            case {"type": "ready", "takes_turn": bool(takes_turn)} if not connection:
                session.match.record_frames |= takes_turn
                self._connection = _ChannelConnection(session, self, takes_turn)
                session.attach_connection(self._connection)
            case {
                "type": "fault",
                "turn": int(turn),
                "kind": "raised" | "invalid" as kind,
                "cause": str(cause),
            } if connection:
                self.write_turn_note(turn, cause)
                if turn == session.match.turn:
                    self._monitor.report_pass(self.slot, cause, kind)
                session.handle_message(connection, encode_pass(turn).decode())
            case {"type": "failed", "cause": str(cause)} if cause and not connection:
                self._load_error = cause
            case {"type": "finish_failed", "cause": str(cause)} if session.close_status:
                self._running.pipe.read_available()
                self.report_finish_fault("raised", cause)
            case _:
                self._running.channel.reject_peer()

    def write_turn_note(self, turn: int, cause: str) -> None:
        self._running.pipe.read_available()  # What the bot printed first comes first.
        self._write_note(format_fault(f"turn {turn}", cause))

    # The session's socket

    def queue_text(self, text: bytes) -> None:
        self._running.channel.send_line(text)

    def close_connection(self, code: int, reason: str = "") -> None:
        """After the results, the bot has time to finish. Otherwise its process is stopped."""
        if code == CloseCode.LIMIT_EXCEEDED:
            self._running.channel.reject_peer()
        elif self._session.match.phase is not Phase.OVER and not self._stopped.is_set():
            self._write_note(f"stopped: {reason}")
            self._stopped.set()


class _ChannelConnection(NativeConnection):
    """Handles an `error` itself, which saves the round trip in which the SDK would pass."""

    def __init__(self, session: MatchSession, seat: ChannelSeat, takes_turn: bool) -> None:
        super().__init__(session, seat.slot, seat, receives_frames=takes_turn)
        self._seat = seat

    def handle_connect(self) -> None:
        if self._receives_frames:
            super().handle_connect()
            return
        self.match.connect_seat(self.slot, self.session.now())  # Only `Turn.setup` needs the welcome.
        if self.match.is_open:
            self.send_turn()

    def send_turn(self) -> None:
        if self._receives_frames:
            super().send_turn()
        else:  # Only a `Turn` shows the other fields.
            view = self.match.state.view(self.slot)
            self.socket.queue_text(orjson.dumps({"type": "turn", "turn": self.match.turn, "view": view}))

    def send_end(self) -> None:
        self.send_message({"type": "end", "results": self.match.results})  # `finish` takes no view.

    def send_message(self, message: dict[str, Any]) -> None:
        if message["type"] == "turn":  # It may wait in the socket while the bot is busy with an earlier turn.
            message["sent_at"] = time.monotonic()
        if message["type"] != "error":
            self.socket.queue_text(orjson.dumps(message))
            return
        self._seat.write_turn_note(message["turn"] or 0, f"{message['code']}: {message['message']}")
        is_unusable = message["code"] in ("invalid_order", "bad_message")
        if is_unusable and self.match.is_open and self.match.seats[self.slot].needs_order:
            self.match.pass_turn(self.slot, self.match.turn)


@contextlib.asynccontextmanager
async def launch_bots(
    session: MatchSession,
    bots: Mapping[int, BotSpec],
    launcher: Launcher,
    get_url: Callable[[int], str],
    monitor: FaultMonitor | None = None,
) -> AsyncIterator[dict[int, BotSeat]]:
    """Seat `bots`, by slot, for the length of the block, after which live ones get `FINISH_SECONDS`.

    The session plays baselines itself. Python bots use a socket pair, and commands connect to
    `get_url(slot)`. `monitor` receives the fault causes that only the runner knows.
    """
    seats: dict[int, BotSeat] = {}
    monitor = monitor or FaultMonitor()
    for slot, bot in bots.items():
        if baseline := get_baseline_name(bot):
            session.match.assign_baseline(slot, baseline)
        elif isinstance(bot, PythonBot):
            seats[slot] = ChannelSeat(session, slot, bot, launcher, monitor)
        else:
            seats[slot] = WebSocketSeat(session, slot, bot, launcher, monitor, get_url(slot))
    tasks = {asyncio.create_task(seat.run_bot()): seat for seat in seats.values()}
    try:
        session.advance_match()
        yield seats
        deadline = session.now() + FINISH_SECONDS
        finishing = {task for task, seat in tasks.items() if seat.is_live and not task.done()}
        while finishing and (seconds_left := deadline - session.now()) > 0:
            _, finishing = await asyncio.wait(finishing, timeout=seconds_left)
        for late_seat in map(tasks.__getitem__, finishing):
            if isinstance(late_seat, ChannelSeat):
                late_seat.report_finish_timeout()
    finally:
        if running := [task for task in tasks if task.cancel()]:
            await asyncio.wait(running)
    for task in tasks:
        if not task.cancelled():
            task.result()
    await launcher.evict_idle_bots()
