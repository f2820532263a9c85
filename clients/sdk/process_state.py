"""Resets a bot's process between its matches, and ends it cleanly."""

import atexit
import gc
import io
import os
import sys
from _thread import _count as count_threads
from collections.abc import Callable
from contextlib import suppress
from importlib.machinery import EXTENSION_SUFFIXES

from cogmatch.clients.sdk.importer import MODULE_ALIASES, split_source
from cogmatch.clients.sdk.libraries import is_library_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

THREAD_EXIT_SECONDS = 0.5
"""How long an exiting process waits for the non-daemon threads that its bot left running."""
IRREVERSIBLE_EVENTS = frozenset({"resource.setrlimit", "sys.addaudithook", "sys.setprofile", "sys.settrace"})
ENVIRONMENT_EVENTS = frozenset({"os.putenv", "os.unsetenv"})
SPAWN_EVENTS = frozenset({"os.fork", "os.posix_spawn", "os.system", "subprocess.Popen"})
TRACKED_EVENTS = IRREVERSIBLE_EVENTS | ENVIRONMENT_EVENTS | SPAWN_EVENTS
BUFFERED_FILE_TYPES = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
RESTORED_SIGNALS = ("SIGALRM", "SIGCHLD", "SIGHUP", "SIGPROF", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGVTALRM")


def prepare_process() -> None:
    """Give a bot what a script of its own would have: no arguments, and output that appears promptly."""
    del sys.argv[1:]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True, encoding="utf-8", errors="backslashreplace")


def flush_files() -> None:
    """Flush every open file: the garbage collector may close a raw file before the buffer above it."""
    open_files = [value for value in gc.get_objects() if type(value) in BUFFERED_FILE_TYPES]
    for file in (*open_files, sys.__stdout__, sys.__stderr__):
        with suppress(Exception):
            file.flush()  # type: ignore[union-attr]


def limit_exit_time(status: int = 0) -> None:
    """Call before exiting. If threads block the exit, run the `atexit` handlers and exit with `status`."""
    if not count_threads():
        return
    import threading

    threads_joined = threading.Event()
    atexit.register(threads_joined.set)  # The last handler registered runs first.

    def force_exit() -> None:
        if not threads_joined.wait(THREAD_EXIT_SECONDS):
            atexit._run_exitfuncs()
            flush_files()
            os._exit(status)

    threading.Thread(target=force_exit, daemon=True).start()


class ProcessState:
    """The state of this process before the bot `source` first ran. Libraries stay imported."""

    def __init__(self, source: str) -> None:
        location = split_source(source)[0]
        self._bot_package = "" if location.startswith(("/", "cogmatch.")) else location.partition(".")[0]
        self._libraries = set(sys.modules) - {"__main__"}
        self._directory, self._environment = os.getcwd(), dict(os.environ)
        self._path, self._recursion_limit = sys.path.copy(), sys.getrecursionlimit()
        self._streams = sys.stdin, sys.stdout, sys.stderr
        self._output_inodes = _get_output_inodes()
        self._events: set[str] = set()
        self._has_exit_handler = False
        self._register_exit_handler = atexit.register
        atexit.register = self._track_exit_handler
        sys.addaudithook(self._track_event)
        gc.freeze()

    def restore_state(self) -> bool:
        """Undo a match's changes. Returns False if that is impossible, and the process must be replaced."""
        if "signal" in sys.modules:
            _reset_signals()
        if not self._is_restorable():
            return False
        if self._events & SPAWN_EVENTS:
            _terminate_orphans()
        if self._events & ENVIRONMENT_EVENTS:
            os.environ.clear()
            os.environ.update(self._environment)
        self._events.clear()
        flush_files()
        os.chdir(self._directory)
        sys.stdin, sys.stdout, sys.stderr = self._streams
        sys.setrecursionlimit(self._recursion_limit)
        # A library that extends the path does so only when it is first imported.
        self._path += [
            entry for entry in map(str, sys.path) if entry not in self._path and is_library_path(entry)
        ]
        sys.path[:] = self._path
        has_new_libraries = self._unload_bot_modules()
        if "logging" in sys.modules:
            _reset_logging(self._libraries)
        gc.enable()
        gc.collect()  # A module is a reference cycle, so a model that it loaded would stay in memory.
        if has_new_libraries:
            gc.freeze()  # Later collections skip the libraries' objects.
        return True

    def _is_restorable(self) -> bool:
        return not (
            count_threads()
            or _has_child_process()
            or self._has_exit_handler
            or self._events & IRREVERSIBLE_EVENTS
            or any(stream.closed for stream in self._streams)
            or _get_output_inodes() != self._output_inodes
        )

    def _unload_bot_modules(self) -> bool:
        """Remove the bot's own modules from `sys.modules`. Returns whether it imported any new library."""
        for name in MODULE_ALIASES:
            if getattr(sys.modules.get(name), "__file__", None):
                sys.modules[name] = type(sys)(name)
        paths = {
            name: _get_module_path(sys.modules[name])
            for name in sys.modules.keys() - self._libraries
            if name not in MODULE_ALIASES
        }
        # An extension module cannot be imported twice, so its whole package stays.
        compiled = {
            name.partition(".")[0] for name in paths if paths[name].endswith(tuple(EXTENSION_SUFFIXES))
        }
        library_count = len(self._libraries)
        for name, path in paths.items():
            package = name.partition(".")[0]
            is_own = package == self._bot_package or (path and not is_library_path(path))
            if is_own and package not in compiled:
                del sys.modules[name]
            else:
                self._libraries.add(name)
        return len(self._libraries) > library_count

    def _track_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in TRACKED_EVENTS:
            self._events.add(event)

    def _track_exit_handler(self, handler: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        """A handler that the bot's own code registers must run after this match, so the process must exit."""
        self._has_exit_handler |= not is_library_path(sys._getframe(1).f_code.co_filename)
        return self._register_exit_handler(handler, *arguments, **keywords)


def _get_module_path(module: object) -> str:
    attributes = getattr(module, "__dict__", {})  # `getattr` would trigger a lazy module's imports.
    with suppress(Exception):
        return str(attributes.get("__file__") or f"{next(iter(attributes['__path__']))}/")
    return ""


def _get_output_inodes() -> list[int] | None:
    with suppress(OSError):
        return [os.fstat(1).st_ino, os.fstat(2).st_ino]
    return None


def _has_child_process() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _terminate_orphans() -> None:
    """End the other members of this process group, such as a shell's background jobs."""
    import signal

    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.killpg(os.getpid(), signal.SIGTERM)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _reset_signals() -> None:
    import signal

    for timer in signal.ITIMER_REAL, signal.ITIMER_VIRTUAL, signal.ITIMER_PROF:
        signal.setitimer(timer, 0)
    for name in RESTORED_SIGNALS:
        signal.signal(getattr(signal, name), signal.SIG_DFL)


def _reset_logging(libraries: set[str]) -> None:
    """Close the handlers of all loggers but the libraries' own."""
    import logging

    for logger in logging.root, *logging.root.manager.loggerDict.values():
        if isinstance(logger, logging.Logger) and logger.name.partition(".")[0] not in libraries:
            while logger.handlers:
                logger.handlers.pop().close()
    logging.root.setLevel(logging.WARNING)
    logging.disable(logging.NOTSET)
