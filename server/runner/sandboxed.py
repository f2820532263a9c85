"""The launcher for untrusted bots, which starts a new sandbox for each seat of each match."""

import asyncio
import hashlib
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path

from cogmatch.clients.sdk.bot_spec import BotSpec, CommandBot, PythonBot
from cogmatch.protocol.match.config import Config
from cogmatch.protocol.wire import URL_VARIABLE
from cogmatch.server.processes import describe_exit
from cogmatch.server.runner.launcher import Launcher, RunningBot
from cogmatch.server.runner.output import OutputBuffer
from cogmatch.server.sandbox.bundle import UnpackedBundle
from cogmatch.server.sandbox.filesystem import BUNDLE_PATH
from cogmatch.server.sandbox.limits import Resource, SandboxLimits
from cogmatch.server.sandbox.process import SandboxedProcess
from cogmatch.server.sandbox.relay import SeatRelay


def make_sandboxed_bot(name: str, bundle: UnpackedBundle) -> BotSpec:
    """In the result, `directory` is the host's path of the bundle, and all other paths are the sandbox's."""
    directory, entry_point = str(bundle.directory), bundle.entry_point
    if entry_point.argv:
        return CommandBot(name, entry_point.argv, directory=directory)
    return PythonBot(name, f"{BUNDLE_PATH}/{entry_point.python_file}", directory=directory)


class SandboxLauncher(Launcher):
    """Starts bots from `make_sandboxed_bot`. If a sandbox cannot start, it raises SandboxUnavailableError."""

    trusts_bots = False

    def __init__(
        self, limits: SandboxLimits, secret_seed: int | None = None, echo_output: bool = False
    ) -> None:
        """`secret_seed` makes Python bots' random numbers repeatable, without revealing a match's seed."""
        super().__init__(echo_output=echo_output)
        self._limits, self._secret_seed = limits, secret_seed

    def get_seed(self, config: Config, slot: int) -> str | None:
        if self._secret_seed is None:
            return None
        return hashlib.sha256(f"{self._secret_seed}/{config.seed}/{slot}".encode()).hexdigest()

    async def start_bot(
        self,
        bot: BotSpec,
        argv: Sequence[str],
        variables: dict[str, str],
        pass_fds: list[int],
        output: OutputBuffer,
    ) -> RunningBot:
        running = await super().start_bot(bot, argv, variables, pass_fds, output)
        assert isinstance(running.process, _SandboxedBotProcess)
        running.process.output, running.pipe.sink = output, running.process.handle_output
        output.read_pending = running.pipe.read_available
        return running

    async def start_process(
        self,
        bot: BotSpec,
        argv: Sequence[str],
        variables: Mapping[str, str],
        pass_fds: Sequence[int],
        output: int,
    ) -> _SandboxedBotProcess:
        relay = None
        if seat_url := variables.get(URL_VARIABLE):
            relay = SeatRelay(seat_url)
            variables = {
                name: value.replace(seat_url, relay.sandbox_url) for name, value in variables.items()
            }
        sandbox = SandboxedProcess(
            argv,
            Path(bot.directory),
            self._limits,
            output,
            environment=variables,
            pass_fds=pass_fds,
            listen=bool(relay),
        )
        process = _SandboxedBotProcess(sandbox)
        try:
            await _wait_for_result(sandbox.started)
        except asyncio.CancelledError:
            # The caller is about to close descriptors that the sandbox is using.
            await process.stop_process()
            raise
        if relay and sandbox.listener:
            process.relay_task = asyncio.create_task(
                relay.serve_connections(sandbox.listener, sandbox.report_host_failure)
            )
        return process


class _SandboxedBotProcess:
    output: OutputBuffer | None = None
    relay_task: asyncio.Task[None] | None = None

    def __init__(self, sandbox: SandboxedProcess) -> None:
        self._sandbox = sandbox
        self._output_size = 0
        self._is_exit_described = False

    def handle_output(self, data: bytes) -> None:
        assert self.output is not None
        self.output.append_bytes(data)
        self._output_size += len(data)
        if self._output_size > self._sandbox.limits.output_bytes:
            self._sandbox.report_violation(Resource.OUTPUT)

    async def wait_exit(self) -> int:
        return await _wait_for_result(self._sandbox.exit_status)

    async def stop_process(self, wait_for_exit: bool = False) -> None:
        try:
            if wait_for_exit:
                await self.wait_exit()
        finally:
            self._sandbox.kill()
            if self.relay_task:
                self.relay_task.cancel()
            await self.wait_exit()
            if not self.relay_task and self._sandbox.listener:
                self._sandbox.listener.close()
            self.relay_task = None
            if self.output and self._sandbox.exceeded_resource and not self._is_exit_described:
                self.output.append_bytes(f"its process {self.describe_exit()}\n".encode())

    def describe_exit(self) -> str:
        self._is_exit_described = True
        if resource := self._sandbox.exceeded_resource:
            return self._sandbox.limits.describe_violation(resource)
        return describe_exit(self._sandbox.exit_status.result())


async def _wait_for_result[T](future: Future[T]) -> T:
    """`asyncio.wrap_future` leaves a reference cycle, and an arena seldom collects those."""
    loop, is_done = asyncio.get_running_loop(), asyncio.Event()
    future.add_done_callback(lambda _: loop.call_soon_threadsafe(is_done.set))
    await is_done.wait()
    return future.result()
