"""Checks at start-up that the sandbox runs and isolates. There is no unconfined fallback."""

import socket
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from cogmatch.server.sandbox.errors import SandboxSetupError, SandboxUnavailableError
from cogmatch.server.sandbox.filesystem import find_runtimes
from cogmatch.server.sandbox.limits import SandboxLimits
from cogmatch.server.sandbox.process import SandboxedProcess

TIMEOUT_SECONDS = 60
PROBE_SCRIPT = """
import os, socket, sys
import cogmatch.clients.sdk.child
assert not os.path.exists("/etc/passwd"), "the sandbox can see the host's files"
assert os.statvfs(".").f_flag & os.ST_RDONLY, "the sandbox can write to its bundle"
assert socket.socket().connect_ex(("127.0.0.1", int(sys.argv[1]))), "the sandbox can reach the host's network"
"""
SETUP_ADVICE = (
    "bubblewrap 0.8 or later must be allowed to create user namespaces and to mount /proc. "
    "docs/uploads.md has the settings for Ubuntu, Debian and containers"
)


def check_sandbox(private_paths: Iterable[Path] = ()) -> None:
    """Raise SandboxUnavailableError with the cause, also if a bot could read one of `private_paths`."""
    if sys.platform != "linux":
        raise SandboxUnavailableError(
            f"it needs Linux, and this system is {sys.platform}; use the container in docs/uploads.md"
        )
    for path in filter(find_runtimes().exposes_path, private_paths):
        raise SandboxUnavailableError(f"{path} is in a directory that bots can read; move it")
    bundle_directory = Path(__file__).parent  # A temporary directory would remain after a kill.
    with tempfile.TemporaryFile() as output, socket.create_server(("127.0.0.1", 0)) as canary_listener:
        argv = [sys.executable, "-P", "-c", PROBE_SCRIPT, str(canary_listener.getsockname()[1])]
        try:
            with SandboxedProcess(
                argv, bundle_directory, SandboxLimits(), output.fileno(), listen=True
            ) as probe:
                status = probe.exit_status.result(TIMEOUT_SECONDS)
        except SandboxSetupError as error:
            raise SandboxUnavailableError(f"{error.cause}. {SETUP_ADVICE}") from None
        except TimeoutError:
            raise SandboxUnavailableError(f"its self-test took over {TIMEOUT_SECONDS} s") from None
        output.seek(0)
        last_line = output.read().decode(errors="replace").strip().rpartition("\n")[2]
    if status != 0:
        raise SandboxUnavailableError(
            f"its self-test failed: {last_line}. Python and cogmatch must be readable by all users"
        )
