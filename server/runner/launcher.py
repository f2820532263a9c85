"""The one interface through which bots' processes are started. A sandbox overrides `start_process`."""

import asyncio
import os
import socket
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from cogmatch.clients.sdk.bot_spec import BotSpec, PythonBot
from cogmatch.clients.sdk.content import get_audit_variables
from cogmatch.protocol.match.config import Config
from cogmatch.protocol.wire import FINISH_SECONDS, URL_VARIABLES
from cogmatch.server.processes import HOST_ERRNOS, build_bot_environment, count_cores
from cogmatch.server.runner.channel import Channel
from cogmatch.server.runner.output import OutputBuffer, OutputPipe
from cogmatch.server.runner.process import BotProcess, LocalProcess

CHANNEL_ENTRY_POINT, WEBSOCKET_ENTRY_POINT = "cogmatch.clients.sdk.child", "cogmatch.clients.sdk.process"
MAX_IDLE_PROCESSES = 200
MAX_IDLE_MEMORY_SHARE = 0.25
"""The share of the machine's memory for the idle processes of all launchers, with one launcher per core."""
IDLE_BYTES = MAX_IDLE_MEMORY_SHARE * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / count_cores()


class BotStartError(OSError):
    """The bot's program cannot be executed. Any other error from a launcher is the host's failure."""


@dataclass(eq=False)
class RunningBot:
    """A process, with the pipe of its output."""

    bot: BotSpec
    process: BotProcess
    pipe: OutputPipe

    async def stop_bot(self, wait_for_exit: bool = False) -> None:
        try:
            await self.process.stop_process(wait_for_exit)
        finally:
            self.pipe.close()


@dataclass(eq=False)
class RunningPythonBot(RunningBot):
    channel: Channel
    exit_task: asyncio.Task[int]
    match_count: int = 0
    memory_bytes: int = 0

    async def stop_bot(self, wait_for_exit: bool = False) -> None:
        self.channel.close()
        await super().stop_bot(wait_for_exit)


class Launcher:
    """Starts each bot with the user's rights. With `reuse_processes`, use it in `async with`."""

    trusts_bots = True
    """Whether bots receive a seed that reveals the match's, and a killed bot's match is played again."""

    def __init__(
        self, *, reuse_processes: bool = False, echo_output: bool = True, echo_faults: bool = False
    ) -> None:
        """`echo_output` copies what bots print to stderr, and `echo_faults` adds their faults' causes."""
        self.echo_faults = echo_faults
        self._reuses_processes, self._echo_output = reuse_processes, echo_output
        self._idle_bots: list[RunningPythonBot] = []
        """The least recently used comes first."""
        self._single_use_bots: set[BotSpec] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        idle_bots, self._idle_bots = self._idle_bots, []
        await asyncio.gather(*map(_stop_idle_bot, idle_bots))

    async def start_process(
        self,
        bot: BotSpec,
        argv: Sequence[str],
        variables: Mapping[str, str],
        pass_fds: Sequence[int],
        output: int,
    ) -> BotProcess:
        """Run `argv` for `bot`, with stdout and stderr on `output`. The caller closes all the descriptors."""
        try:
            return await LocalProcess.start_command(
                argv, build_bot_environment() | dict(variables), pass_fds, output, bot.working_directory
            )
        except OSError as error:
            if error.errno in HOST_ERRNOS:
                raise
            raise BotStartError(*error.args, error.filename) from None

    def get_seed(self, config: Config, slot: int) -> str | None:
        """Return the seed of a Python bot's `random`, or None for an unpredictable one."""
        return f"{config.seed}/{slot}" if self.trusts_bots else None

    def create_output(self, bot: BotSpec, slot: int | None = None) -> OutputBuffer:
        label = bot.name if slot is None else f"{bot.name}, slot {slot}"
        return OutputBuffer(label if self._echo_output else None)

    async def start_websocket_bot(self, bot: BotSpec, url: str, output: OutputBuffer) -> RunningBot:
        """Start a process that connects to the seat at `url`, and exits after the match."""
        argv = _build_python_argv(WEBSOCKET_ENTRY_POINT, bot) if isinstance(bot, PythonBot) else bot.argv
        return await self.start_bot(bot, argv, dict.fromkeys(URL_VARIABLES, url), [], output)

    async def acquire_python_bot(self, bot: PythonBot, output: OutputBuffer) -> RunningPythonBot:
        """Return an idle process of `bot`, or a new one. The caller must stop it or release it."""
        for idle in reversed(self._idle_bots):
            if idle.bot is bot or idle.bot == bot:
                self._idle_bots.remove(idle)
                idle.pipe.sink = output.append_bytes
                return idle
        runner_socket, bot_socket = socket.socketpair()
        _, channel = await asyncio.get_running_loop().create_unix_connection(Channel, sock=runner_socket)
        try:
            with bot_socket:
                argv = _build_python_argv(CHANNEL_ENTRY_POINT, bot, str(bot_socket.fileno()))
                running = await self.start_bot(bot, argv, {}, [bot_socket.fileno()], output)
        except BaseException:
            channel.close()
            raise
        # A child that the bot forked can hold the socket open after the bot has exited.
        exit_task = asyncio.create_task(running.process.wait_exit())
        exit_task.add_done_callback(lambda _: channel.close())
        return RunningPythonBot(bot, running.process, running.pipe, channel, exit_task)

    def will_reuse(self, bot: BotSpec) -> bool:
        return self._reuses_processes and not (self._single_use_bots and bot in self._single_use_bots)

    def disable_reuse(self, bot: BotSpec) -> None:
        self._single_use_bots.add(bot)

    def release_python_bot(self, running: RunningPythonBot) -> None:
        """Keep a process for its bot's next match."""
        running.pipe.read_available()
        running.match_count += 1
        self._idle_bots.append(running)

    async def evict_idle_bots(self) -> None:
        """Stop the least recently used idle processes until the rest are within the limits."""
        while len(self._idle_bots) > MAX_IDLE_PROCESSES or (
            len(self._idle_bots) > 1 and sum(idle.memory_bytes for idle in self._idle_bots) > IDLE_BYTES
        ):
            await _stop_idle_bot(self._idle_bots.pop(0))

    async def start_bot(
        self,
        bot: BotSpec,
        argv: Sequence[str],
        variables: dict[str, str],
        pass_fds: list[int],
        output: OutputBuffer,
    ) -> RunningBot:
        """Call `start_process` with a new pipe to `output`."""
        if isinstance(bot, PythonBot):  # A set of strings then has the same order in every run.
            variables["PYTHONHASHSEED"] = os.environ.get("PYTHONHASHSEED", "0")
        else:
            variables |= get_audit_variables(bot)
        pipe = OutputPipe(output.append_bytes)
        try:
            process = await self.start_process(bot, argv, variables, pass_fds, pipe.write_descriptor)
        except BaseException:
            pipe.close()
            raise
        finally:
            os.close(pipe.write_descriptor)
        return RunningBot(bot, process, pipe)


def _build_python_argv(module: str, bot: PythonBot, *arguments: str) -> list[str]:
    """-P keeps files in the current directory from shadowing the modules that the SDK imports."""
    journal = [bot.journal_path, bot.directory] if bot.journal_path else []
    command = f"from {module} import main; main()"
    return [sys.executable, "-P", "-c", command, *arguments, bot.name, bot.source, *journal]


async def _stop_idle_bot(running: RunningPythonBot) -> None:
    await asyncio.wait(
        [task := asyncio.create_task(running.stop_bot(wait_for_exit=True))], timeout=FINISH_SECONDS
    )
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
