"""Process handles that a reused PID cannot confuse. Pythons built on an old libc lack these calls."""

import ctypes
import os

SYS_PIDFD_SEND_SIGNAL, SYS_PIDFD_OPEN = 424, 434
_libc = ctypes.CDLL(None, use_errno=True)


def open_pidfd(pid: int) -> int:
    """Return a descriptor that becomes readable when the process exits."""
    return _call_kernel(SYS_PIDFD_OPEN, pid, 0)


def send_signal(process_fd: int, signal_number: int) -> None:
    """`process_fd` is a pidfd or a /proc/PID directory. Raises ProcessLookupError if it has exited."""
    _call_kernel(SYS_PIDFD_SEND_SIGNAL, process_fd, signal_number, 0, 0)


def _call_kernel(*arguments: int) -> int:
    result: int = _libc.syscall(*map(ctypes.c_long, arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
