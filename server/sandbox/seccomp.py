"""The system call filter, compiled by libseccomp. It closes what namespaces leave open."""

import ctypes
import errno
import os
import socket
import tempfile
from functools import cache

from cogmatch.server.sandbox.errors import SandboxUnavailableError

DENIED_CALLS = (
    # They hold memory that is in no process's resident set.
    "memfd_create memfd_secret shmget msgget semget mq_open",
    # Their quotas or contents belong to the host's user, so all sandboxes share them.
    "add_key keyctl request_key inotify_init inotify_init1 fanotify_init",
    # They control another process, such as the sandbox's init.
    "ptrace process_vm_readv process_vm_writev pidfd_getfd",
    # A new user namespace grants capabilities. A filter cannot read the flags of clone3, so libc uses clone.
    "unshare setns clone3",
    # Kernel attack surface that no bot needs.
    "bpf io_uring_setup perf_event_open userfaultfd syslog",
)
ALLOWED_SOCKET_FAMILIES = (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6)
"""Some of the others, such as AF_VSOCK, reach outside a network namespace."""

CLONE_NEWUSER = 0x10000000
ACTION_ALLOW, ACTION_ERRNO = 0x7FFF0000, 0x00050000
COMPARE_EQUAL, COMPARE_GREATER, COMPARE_MASKED_EQUAL = 4, 6, 7


class _Comparison(ctypes.Structure):
    """libseccomp's `scmp_arg_cmp`."""

    _fields_ = (
        ("argument_index", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("first_operand", ctypes.c_uint64),
        ("second_operand", ctypes.c_uint64),
    )


@cache
def compile_filter() -> bytes:
    """Return the BPF program. A call in a foreign ABI, such as 32-bit x86, kills the calling thread."""
    try:
        library = ctypes.CDLL("libseccomp.so.2")
    except OSError:
        raise SandboxUnavailableError("libseccomp is missing; install the package libseccomp2") from None
    library.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.seccomp_init(ACTION_ALLOW))

    def check_status(status: int) -> None:
        if status < 0:
            raise SandboxUnavailableError(f"libseccomp failed: {os.strerror(-status)}")

    def deny_call(name: str, error_number: int, *comparisons: _Comparison) -> None:
        number = library.seccomp_syscall_resolve_name(name.encode())
        array = (_Comparison * len(comparisons))(*comparisons)
        action = ACTION_ERRNO | error_number
        check_status(library.seccomp_rule_add_array(context, action, number, len(array), array))

    try:
        for name in " ".join(DENIED_CALLS).split():
            deny_call(name, errno.ENOSYS)  # Runtimes treat this as an old kernel, and use their fallback.
        deny_call("clone", errno.EPERM, _Comparison(0, COMPARE_MASKED_EQUAL, CLONE_NEWUSER, CLONE_NEWUSER))
        last_family = max(ALLOWED_SOCKET_FAMILIES)
        for name in ("socket", "socketpair"):
            deny_call(name, errno.EAFNOSUPPORT, _Comparison(0, COMPARE_GREATER, last_family))
            for family in set(range(last_family)).difference(ALLOWED_SOCKET_FAMILIES):
                deny_call(name, errno.EAFNOSUPPORT, _Comparison(0, COMPARE_EQUAL, family))
        with tempfile.TemporaryFile() as file:
            check_status(library.seccomp_export_bpf(context, file.fileno()))
            file.seek(0)
            return file.read()
    finally:
        library.seccomp_release(context)
