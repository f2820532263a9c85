"""Real processes and real sockets for the tests."""

import asyncio
import collections
import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from subprocess import PIPE

import psutil
import pytest
from websockets.asyncio.client import connect

from cogmatch.engine import GAMES
from cogmatch.protocol.match.config import read_config
from cogmatch.server.match.machine import Match
from cogmatch.server.session.app import create_match_app
from cogmatch.server.session.session import MatchSession
from cogmatch.server.session.urls import build_seat_query
from cogmatch.server.transport.uvicorn_server import create_listener, get_address, serve_app
from tests.fork_server import ForkServer

ROOT = Path(__file__).parent.parent
COGMATCH = [sys.executable, "-P", "-m", "cogmatch"]
TIMEOUT_SECONDS = 60
STARTUP_PREFIXES = "PYTHON", "LANG", "LC_", "TZ", "LD_", "COLUMNS"


def require_program(program):
    """Return a mark that skips a test if `program` is not on the PATH."""
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def build_environment(**variables):
    """Return an environment in which `cogmatch` and `python` are ours, and no browser opens."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return os.environ | {"PATH": path, "BROWSER": "true", "COLUMNS": "120"} | variables


def select_startup_variables(environment):
    """Return the variables that are read when the interpreter starts or a module is imported."""
    return {name: value for name, value in environment.items() if name.startswith(STARTUP_PREFIXES)}


_startup_variables = select_startup_variables(build_environment())
_fork_servers = ForkServer(build_environment()), ForkServer(build_environment())
_fork_counts = collections.Counter()


class Command(subprocess.Popen):
    """`cogmatch *args`, forked from a fork server unless that could differ from an exec.

    `program` is executed instead, if it is given: pass `COGMATCH` to test a real start.
    """

    def __init__(self, *args, cwd, env=None, program=None, stdin=None, stdout=None, stderr=None, **options):
        args, environment = list(map(str, args)), build_environment(**env or {})
        imports_bot = args[:1] == ["bot"] and "--arena" not in args  # It would see the preloaded modules.
        self._fork_request = None
        if (
            sys.platform == "linux"
            and program is None
            and options.keys() <= {"text"}
            and not imports_bot
            and select_startup_variables(environment) == _startup_variables
        ):
            self._fork_request = args, cwd, environment
        argv = [*(COGMATCH if program is None else program), *args]
        super().__init__(argv, cwd=cwd, env=environment, stdin=stdin, stdout=stdout, stderr=stderr, **options)

    def _execute_child(self, *arguments):
        """Replaces the step of `Popen.__init__` that forks and executes."""
        if not self._fork_request:
            super()._execute_child(*arguments)
            return
        pipe_ends = arguments[10:16]
        stdin, _, _, stdout, _, stderr = pipe_ends
        descriptors = [own if given == -1 else given for own, given in enumerate([stdin, stdout, stderr])]
        # A fork inherits the hash seed, so consecutive runs of a subcommand use different servers.
        subcommand = tuple(self._fork_request[0][:1])
        _fork_counts[subcommand] += 1
        server = _fork_servers[_fork_counts[subcommand] % 2]
        self.pid, self._child_created = server.fork_command(*self._fork_request, descriptors), True
        self._close_pipe_fds(*pipe_ends)


def run_cogmatch(*args, cwd, status=0, input=None, **options):
    """Run a `Command` to its end, and check its exit status."""
    pipes = {"stdin": None if input is None else PIPE, "stdout": PIPE, "stderr": PIPE}
    with Command(*args, cwd=cwd, text=True, **pipes, **options) as process:
        try:
            stdout, stderr = process.communicate(input, TIMEOUT_SECONDS)
        finally:
            process.kill()
    assert process.returncode == status, stdout + stderr
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


class BackgroundCommand(Command):
    """A command in the background; leaving the `with` block ends it."""

    def __init__(self, *args, **options):
        self._log = tempfile.NamedTemporaryFile(delete_on_close=False)  # noqa: SIM115
        with contextlib.closing(self._log):
            super().__init__(*args, stdout=self._log, stderr=self._log, **options)

    @property
    def output(self):
        """Its stdout and stderr so far."""
        return Path(self._log.name).read_text()

    def wait_for(self, pattern):
        """Wait for the regular expression `pattern` in the output, and return the match."""
        return wait_until(lambda: re.search(pattern, self.output), lambda: f"no {pattern} in:\n{self.output}")

    def __exit__(self, *_):
        self.terminate()
        try:
            self.wait(15)
        finally:
            self.kill()


def wait_until(condition, describe_failure=lambda: "the condition was never true"):
    """Poll `condition` until it returns a true value, and return that."""
    started_at = time.monotonic()
    while not (value := condition()):
        elapsed_seconds = time.monotonic() - started_at
        assert elapsed_seconds < TIMEOUT_SECONDS, describe_failure()
        time.sleep(min(max(0.02, elapsed_seconds / 20), 0.1))  # A poll of an arena takes milliseconds of CPU.
    return value


async def async_wait_until(condition):
    """Like `wait_until`, but lets the test's event loop run."""
    async with asyncio.timeout(TIMEOUT_SECONDS):
        while not condition():
            await asyncio.sleep(0.005)


def wait_until_gone(processes):
    """A zombie counts as exited: an orphan's new parent may be slow to reap it."""

    def is_alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    wait_until(lambda: not any(map(is_alive, processes)), lambda: f"still running: {processes}")


@contextlib.contextmanager
def start_host(directory, game, *args, env=None, **keys):
    """`cogmatch host` with `.address` and `.urls`. Tokens are `secret-0` and so on, and `secret-watch`."""
    seats = read_config(GAMES[game], keys).seats
    tokens = [f"secret-{slot}" for slot in range(seats)]
    config = {"tokens": tokens, "spectator_token": "secret-watch", "shutdown_grace_seconds": 0} | keys
    (directory / "config.json").write_text(json.dumps(config))
    with BackgroundCommand(
        "host", game, "--config", "config.json", "--port", 0, *args, cwd=directory, env=env
    ) as host:
        host.address = host.wait_for(r"http://(\S+)")[1]
        host.urls = [f"ws://{host.address}/player?slot={n}&token={token}" for n, token in enumerate(tokens)]
        yield host


@contextlib.asynccontextmanager
async def serve_session(game, on_turn=None, clock=time.monotonic, human_slots=(), **keys):
    """Serve a session, with `.address` and `.urls`, on the test's event loop. Faster than `start_host`."""
    config = read_config(GAMES[game], keys)
    session = MatchSession(Match(config, clock(), human_slots=human_slots), on_turn, clock)
    with create_listener() as listener:
        session.address = get_address(listener)
        session.urls = [
            f"ws://{session.address}/player?{build_seat_query(config, slot)}" for slot in range(config.seats)
        ]
        async with serve_app(create_match_app(session), listener):
            session.advance_match()
            try:
                yield session
            finally:
                session.interrupt_match()
                await session.wait_closed()


class FakeClock:
    """A clock for a `MatchSession`. After `advance`, call the session's `advance_match`."""

    def __init__(self):
        self.now = 1000.0

    def __call__(self):
        return self.now

    def advance_time(self, seconds):
        self.now += seconds


def connect_seat(url, **options):
    """A bare `cogmatch.v1` connection: await it, or use it in `async with`."""
    return connect(url, subprotocols=["cogmatch.v1"], proxy=None, max_size=None, **options)


async def receive_message(socket, message_type=None):
    """Return the next message, or the next of `message_type`."""
    async with asyncio.timeout(TIMEOUT_SECONDS):
        while True:
            message = json.loads(await socket.recv())
            if message_type in (None, message["type"]):
                return message


async def send_order(socket, turn, order):
    await socket.send(json.dumps({"type": "order", "turn": turn, "order": order}))


async def play_until_end(socket, baseline):
    """Answer every turn with a baseline function's order, and return the `end` message."""
    while (message := await receive_message(socket))["type"] != "end":
        if message["type"] == "turn" and not message["ordered"]:
            await send_order(socket, message["turn"], baseline(message["view"]))
    return message
