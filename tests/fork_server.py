"""Forks `cogmatch` commands from a process that has done their imports, which dominate a normal start.

A forked command is a child of the test's process, with its own standard streams, working directory and
environment, so signals, exit statuses and `subprocess.Popen` work as they do after an exec. Linux only.
"""

import atexit
import ctypes
import gc
import importlib
import os
import pickle
import pkgutil
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36
MAX_REQUEST_BYTES = 1 << 20
PRELOADED_PACKAGES = "cogmatch.cli", "cogmatch.protocol", "cogmatch.server"
SKIPPED_PREFIX = "cogmatch.server.arena.store.migrations."  # Alembic executes these files itself.

_subreaper_lock = threading.Lock()


class ForkServer:
    """Its process starts at the first `fork_command`, and exits with this one."""

    def __init__(self, environment):
        self._environment, self._process = environment, None

    def fork_command(self, args, working_directory, environment, descriptors):
        """Return the pid of `cogmatch *args`, whose stdin, stdout and stderr are `descriptors`."""
        request = pickle.dumps((args, Path(working_directory).resolve(strict=True), environment))
        with _subreaper_lock:
            if not self._process:
                self._start_process()
            with adopt_orphans():
                socket.send_fds(self._channel, [request], descriptors)
                return self._receive_reply()

    def _start_process(self):
        self._channel, server_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with server_end:
            # A stream object caches whether it is seekable, so these must not be files.
            self._process = subprocess.Popen(
                [sys.executable, "-P", __file__],
                env=self._environment,
                stdin=server_end,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
        atexit.register(self._stop_process)
        self._receive_reply()

    def _receive_reply(self):
        reply = self._channel.recv(MAX_REQUEST_BYTES)
        assert reply, f"the fork server exited:\n{self._process.stdout.read()}"
        return int(reply)

    def _stop_process(self):
        self._channel.close()
        self._process.communicate()


@contextmanager
def adopt_orphans():
    """Within the block, a descendant whose parent exits becomes a child of this process."""
    prctl = ctypes.CDLL(None).prctl
    assert prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1)) == 0
    try:
        yield
    finally:
        prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(0))


def preload_modules():
    from cogmatch.cli.arena.node import require_arena_extra

    with require_arena_extra():
        for package in map(importlib.import_module, PRELOADED_PACKAGES):
            for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
                if not module.name.startswith(SKIPPED_PREFIX):
                    importlib.import_module(module.name)
        for name in "httpx", "httpcore":
            importlib.import_module(name)


def serve_requests(channel):
    """Return a request and its descriptors in each forked process. The server exits at end of file."""
    channel.send(b"0")
    while True:
        request, descriptors, *_ = socket.recv_fds(channel, MAX_REQUEST_BYTES, 3)
        if not request:
            os._exit(0)
        pid_reader, pid_writer = os.pipe()
        if not (intermediate_pid := os.fork()):
            if command_pid := os.fork():
                os.write(pid_writer, b"%d" % command_pid)
                os._exit(0)
            os.close(pid_reader)
            os.close(pid_writer)
            return pickle.loads(request), descriptors
        for descriptor in pid_writer, *descriptors:
            os.close(descriptor)
        os.waitpid(intermediate_pid, 0)  # The client has then adopted the command.
        with os.fdopen(pid_reader, "rb") as pipe:
            channel.send(pipe.read())


def exit_without_teardown(statuses):
    """Deallocating the preloaded modules would copy every page, which takes longer than most commands."""
    if statuses and isinstance(statuses[0], int):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(statuses[0])


def main():
    atexit.register(exit_without_teardown, statuses := [])  # The first handler runs last.
    gc.disable()
    preload_modules()
    gc.freeze()  # Otherwise a collection in a command would copy every page.
    gc.enable()
    with socket.socket(fileno=os.dup(sys.stdin.fileno())) as channel:
        (args, working_directory, environment), descriptors = serve_requests(channel)
    for target, descriptor in enumerate(descriptors):
        os.dup2(descriptor, target)
        os.close(descriptor)
    os.chdir(working_directory)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir, sys.argv = None, ["cogmatch", *args]
    try:
        importlib.import_module("cogmatch.cli").main()
    except SystemExit as exit_request:
        statuses.append(exit_request.code)
        raise


if __name__ == "__main__":
    main()
