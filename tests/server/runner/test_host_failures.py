"""A failure of the host leaves a match without a result. A program that cannot run is its bot's fault."""

import errno
import os
import shutil

import pytest

from cogmatch.clients.sdk.bot_spec import CommandBot, PythonBot, make_baseline
from cogmatch.protocol.wire import CloseCode
from cogmatch.server.runner.launcher import Launcher
from cogmatch.server.runner.match import MatchJob, open_match
from cogmatch.server.runner.sandboxed import SandboxLauncher
from cogmatch.server.sandbox.errors import SandboxUnavailableError
from cogmatch.server.sandbox.limits import SandboxLimits
from cogmatch.server.sandbox.process import LISTENER_ADDRESS


def raise_emfile(*_, **__):
    raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))


async def play_match(bot, launcher, matches):
    bots = (bot, make_baseline("steward"), make_baseline("steward"))
    job = MatchJob("factory-commons", b"{}", 1, bots)
    async with open_match(job.create_match, bots, launcher) as local:
        matches.append(local)
        await local.session.wait_closed()


async def assert_match_is_void(bot, launcher, error_type):
    matches = []
    with pytest.raises(error_type, match="Too many open files"):
        await play_match(bot, launcher, matches)
    assert matches[0].session.match.results is None
    assert CloseCode.SERVER_ERROR in matches[0].session.close_status


@pytest.mark.parametrize("function", ["socket.socketpair", "os.pipe", "asyncio.create_subprocess_exec"])
async def test_a_lack_of_descriptors_voids_the_match(tmp_path, monkeypatch, function):
    monkeypatch.setattr(function, raise_emfile)
    await assert_match_is_void(PythonBot("bot", str(tmp_path / "bot.py")), Launcher(), OSError)


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
@pytest.mark.parametrize("is_python", [True, False])
async def test_a_monitor_failure_voids_the_match(tmp_path, monkeypatch, is_python):
    monkeypatch.setattr("cogmatch.server.sandbox.monitor.ResourceMonitor.enforce_limits", raise_emfile)
    tmp_path.chmod(0o755)
    (tmp_path / "bot.py").write_text("import time\ntime.sleep(30)\n")
    if is_python:
        bot = PythonBot("bot", "/bot/bot.py", directory=str(tmp_path))
    else:
        bot = CommandBot("bot", ("sleep", "30"), directory=str(tmp_path))
    await assert_match_is_void(bot, SandboxLauncher(SandboxLimits()), SandboxUnavailableError)


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
@pytest.mark.parametrize("function", ["asyncio.open_connection", "asyncio.SelectorEventLoop.sock_accept"])
async def test_a_relay_failure_voids_the_match(tmp_path, monkeypatch, function):
    monkeypatch.setattr(function, raise_emfile)
    tmp_path.chmod(0o755)
    script = f"import socket, time; socket.create_connection({LISTENER_ADDRESS}); time.sleep(30)"
    bot = CommandBot("bot", ("python", "-c", script), directory=str(tmp_path))
    await assert_match_is_void(bot, SandboxLauncher(SandboxLimits()), SandboxUnavailableError)


async def test_a_missing_program_is_the_bots_fault(tmp_path):
    matches = []
    await play_match(CommandBot("bot", (str(tmp_path / "missing"),)), Launcher(), matches)
    assert matches[0].session.match.results is not None
    assert "could not be started: [Errno 2]" in matches[0].monitor.faults[0].cause
