"""Starts one command in a new sandbox, and supervises it until it exits."""

import contextlib
import json
import logging
import os
import resource
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from cogmatch.server.sandbox.errors import SandboxSetupError, SandboxUnavailableError
from cogmatch.server.sandbox.filesystem import build_mount_arguments, find_runtimes
from cogmatch.server.sandbox.limits import MAX_OPEN_FILES, Resource, SandboxLimits
from cogmatch.server.sandbox.monitor import ResourceMonitor
from cogmatch.server.sandbox.pidfd import open_pidfd, send_signal
from cogmatch.server.sandbox.seccomp import compile_filter

log = logging.getLogger(__name__)

NOBODY = 65534
NICENESS = 5
SETUP_TIMEOUT_SECONDS = 60
LISTENER_ADDRESS = ("127.0.0.1", 28080)
"""On the sandbox's own loopback interface, so every sandbox can use the same port."""

ISOLATION_OPTIONS = (
    *("--unshare-all", "--unshare-user", "--hostname", "sandbox"),
    *("--as-pid-1", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
)
INIT_COMMAND = ("/bin/sh", "-c", 'echo >&0 && read -r _ && (exec "$@" </dev/null 2>&1); exit $?', "sandbox")
"""PID 1. It reports on stdin that setup is done, and waits until the limits are set, so nothing runs if the
host dies first. bubblewrap does not reap its own init, which would become a zombie in some containers."""
LISTENER_SCRIPT = f"""
import _signal, _socket, posix, sys
listener, control = _socket.socket(), _socket.socket(fileno=0)
listener.bind({LISTENER_ADDRESS})
listener.listen()
fd = listener.fileno().to_bytes(4, sys.byteorder)
control.sendmsg([b"L"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, fd)])
_signal.signal(_signal.SIGPIPE, _signal.SIG_DFL)
posix.execv(sys.argv[1], sys.argv[1:])
"""
"""Sends a listening socket to the host. It imports only built-in modules, to start fast."""
WATCHDOG_COMMAND = ("/bin/sh", "-c", "read -r _ || kill -KILL 0")
"""Kills its process group if stdin closes before a line arrives. If bubblewrap dies during the setup, as it
does with the host, its child would otherwise wait for it forever."""


class SandboxedProcess:
    """Runs `argv` in `bundle_directory`, mounted read-only. All its processes end when the first one does.

    Its stdout and stderr are `output_fd`, whose reader enforces `limits.output_bytes`. If `listen` is true,
    `listener` accepts the connections that the sandbox makes to LISTENER_ADDRESS.
    """

    def __init__(
        self,
        argv: Sequence[str],
        bundle_directory: Path,
        limits: SandboxLimits,
        output_fd: int,
        *,
        environment: Mapping[str, str] = {},
        pass_fds: Sequence[int] = (),
        listen: bool = False,
    ) -> None:
        self.limits = limits
        self.exceeded_resource: Resource | None = None
        self.listener: socket.socket | None = None
        self.started: Future[None] = Future()
        """Until it resolves, `output_fd` and `pass_fds` must stay open. Raises SandboxUnavailableError."""
        self.exit_status: Future[int] = Future()
        """Resolves once every process has exited, or the start has failed. Death by signal N gives -N.

        Raises SandboxUnavailableError if the sandbox was killed because of the host's failure.
        """
        for future in self.started, self.exit_status:
            future.set_running_or_notify_cancel()
        self._is_killed = False
        self._host_failure: str | None = None
        self._output_fd = output_fd
        os.fchmod(output_fd, 0o622)  # Lets a bot of another user open /dev/stdout.
        self._init_fd: int | None = None
        self._init_lock = threading.Lock()

        options = [*ISOLATION_OPTIONS, *build_mount_arguments(bundle_directory, limits.disk_bytes)]
        for name, value in (find_runtimes().environment | dict(environment)).items():
            options += ["--setenv", name, value]
        # --die-with-parent follows the parent thread, so the thread that supervises must also spawn.
        arguments = (options, argv, pass_fds, listen)
        threading.Thread(target=self._run_sandbox, args=arguments, name="sandbox", daemon=True).start()

    def __enter__(self) -> Self:
        self.started.result()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self.exit_status.result()
        if self.listener:
            self.listener.close()

    def kill(self) -> None:
        """Kill the init process, and with it every process in its PID namespace."""
        with self._init_lock, contextlib.suppress(ProcessLookupError):
            self._is_killed = True
            if self._init_fd is not None:
                send_signal(self._init_fd, signal.SIGKILL)

    def report_violation(self, exceeded_resource: Resource) -> None:
        """Kill the sandbox. Only the first violation is recorded."""
        self.exceeded_resource = self.exceeded_resource or exceeded_resource
        self.kill()

    def report_host_failure(self, error: Exception) -> None:
        """Kill the sandbox, and make `exit_status` raise unless the bot has exceeded a limit."""
        self._host_failure = f"{type(error).__name__}: {error}"
        self.kill()

    def _run_sandbox(self, options: list[str], argv: Sequence[str], fds: Sequence[int], listen: bool) -> None:
        try:
            with ExitStack() as stack:
                monitor = self._start_sandbox(stack, options, argv, fds, listen)
                self.started.set_result(None)
                if self._is_killed:
                    self.kill()
                self._supervise_sandbox(monitor)
        except Exception as error:
            if not self.started.done():
                # A caller would take an OSError to mean that the bot's program cannot be executed.
                self.started.set_exception(
                    SandboxSetupError(str(error)) if isinstance(error, OSError) else error
                )
                self.exit_status.set_result(1)
                return
            log.exception("A sandbox was killed, because it could not be measured")
            # A bot controls the permissions of its /proc entries, and must not be able to void its match.
            if not isinstance(error, PermissionError):
                self.report_host_failure(error)
        if self._host_failure and not self.exceeded_resource:
            self.exit_status.set_exception(SandboxUnavailableError(self._host_failure))
            return
        status = self._bwrap.returncode  # bubblewrap reports signal N as a shell does, as 128 + N.
        self.exit_status.set_result(128 - status if 128 < status < 128 + signal.NSIG else status)

    def _start_sandbox(
        self, stack: ExitStack, options: list[str], argv: Sequence[str], fds: Sequence[int], listen: bool
    ) -> ResourceMonitor:
        control, child_control = socket.socketpair(type=socket.SOCK_SEQPACKET)
        stack.enter_context(control)
        control.settimeout(SETUP_TIMEOUT_SECONDS)
        with _guard_process_group() as group_id:
            with child_control:
                command = _build_command(argv, listen)
                init_pid = self._spawn_bwrap(stack, options, command, fds, child_control, group_id)
            if listen:
                for fd in socket.recv_fds(control, 1, 1)[1]:
                    self.listener = socket.socket(fileno=fd)
                    self.listener.set_inheritable(False)
            if not control.recv(1):
                raise self._read_setup_error()
        _restrict_process(init_pid, self.limits)
        monitor = stack.enter_context(contextlib.closing(ResourceMonitor(init_pid, self.limits)))
        control.send(b"\n")
        return monitor

    def _spawn_bwrap(
        self,
        stack: ExitStack,
        options: list[str],
        command: list[str],
        fds: Sequence[int],
        stdin: socket.socket,
        group_id: int,
    ) -> int:
        """Start bubblewrap, and return the PID of the sandbox's init process."""
        if not (bwrap := shutil.which("bwrap")):
            raise SandboxUnavailableError("`bwrap` is not on the PATH; install the package bubblewrap")
        setup, child_setup = socket.socketpair()
        stack.enter_context(setup)
        setup.settimeout(SETUP_TIMEOUT_SECONDS)
        with child_setup, ExitStack() as child_files:

            def share_content(content: bytes) -> str:
                file = child_files.enter_context(tempfile.TemporaryFile())
                os.pwrite(file.fileno(), content, 0)
                child_fds.append(file.fileno())
                return str(file.fileno())

            child_fds = [*fds, child_setup.fileno()]
            options += ["--seccomp", share_content(compile_filter()), "--info-fd", str(child_setup.fileno())]
            if os.geteuid() == 0:
                child_fds.append(child_files.enter_context(child_setup.dup()).fileno())
                options += ["--userns-block-fd", str(child_fds[-1])]
                options += ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
            else:
                options += ["--uid", str(NOBODY), "--gid", str(NOBODY)]
            # The bot can read the command line and environment of init, so neither holds the host's values.
            options_fd = share_content(b"".join(os.fsencode(word) + b"\0" for word in options))
            self._bwrap = subprocess.Popen(
                [bwrap, "--args", options_fd, "--", *command],
                env={},
                stdin=stdin.fileno(),
                stdout=self._output_fd,
                stderr=subprocess.PIPE,
                pass_fds=child_fds,
                process_group=group_id,
            )
        stack.enter_context(self._bwrap)
        stack.callback(self._stop_sandbox)
        info = b""
        while not info.rstrip().endswith(b"}"):
            if not (chunk := setup.recv(4096)):
                raise self._read_setup_error()
            info += chunk
        init_pid: int = json.loads(info)["child-pid"]
        try:
            self._init_fd = open_pidfd(init_pid)
        except ProcessLookupError:
            raise self._read_setup_error() from None
        if os.geteuid() == 0:
            for name in ("uid_map", "gid_map"):
                Path(f"/proc/{init_pid}/{name}").write_text(f"0 0 1\n{NOBODY} {NOBODY} 1\n")
            setup.send(b"\n")
        setup.close()
        return init_pid

    def _read_setup_error(self) -> SandboxSetupError:
        _, output = self._bwrap.communicate(timeout=SETUP_TIMEOUT_SECONDS)
        return SandboxSetupError(output.decode(errors="replace").strip() or "bubblewrap exited")

    def _supervise_sandbox(self, monitor: ResourceMonitor) -> None:
        assert self._init_fd is not None
        poller = select.poll()
        poller.register(self._init_fd, select.POLLIN)  # init exits last.
        while not poller.poll(monitor.interval_seconds * 1000):
            if exceeded_resource := monitor.enforce_limits():
                self.report_violation(exceeded_resource)
        if monitor.is_disk_full():
            self.report_violation(Resource.DISK)
        self._bwrap.wait()

    def _stop_sandbox(self) -> None:
        self.kill()
        self._bwrap.kill()
        with self._init_lock:
            if self._init_fd is not None:
                os.close(self._init_fd)
                self._init_fd = None


@contextlib.contextmanager
def _guard_process_group() -> Iterator[int]:
    """Yield the id of a new process group, which is killed if the block raises or this process dies in it."""
    with subprocess.Popen(WATCHDOG_COMMAND, stdin=subprocess.PIPE, env={}, process_group=0) as watchdog:
        yield watchdog.pid
        watchdog.communicate(b"\n")


def _build_command(argv: Sequence[str], listen: bool) -> list[str]:
    """Prefix `argv` with the programs that prepare its process. Each one starts the next."""
    command = [sys.executable, "-I", "-S", "-c", LISTENER_SCRIPT] if listen else []
    command += INIT_COMMAND
    if os.geteuid() == 0:
        # Root sets up the mounts, which may be under /root. The bot must not stay root, even in a user
        # namespace: it would own the host's files, and be exempt from RLIMIT_NPROC.
        command += ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--inh-caps=-all"]
        command.append("--")  # Otherwise `argv` could add options.
    return [*command, *argv]


def _restrict_process(pid: int, limits: SandboxLimits) -> None:
    # The monitor enforces `process_count` and names it. This rlimit bounds the growth between two samples.
    rlimits = {
        resource.RLIMIT_NPROC: 2 * limits.process_count,
        resource.RLIMIT_NOFILE: MAX_OPEN_FILES,
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_NICE: 0,
        resource.RLIMIT_RTPRIO: 0,
    }
    for kind, value in rlimits.items():
        resource.prlimit(pid, kind, (value, value))
    os.setpriority(os.PRIO_PROCESS, pid, os.getpriority(os.PRIO_PROCESS, pid) + NICENESS)
    Path(f"/proc/{pid}/oom_score_adj").write_text("1000")
