"""The environment, core count and exit descriptions for bots' processes."""

import errno
import os
import signal

from cogmatch.protocol.proxies import build_no_proxy_variables

SERVER_SECRETS = (
    "COGAME_",
    "COGMATCH_TOKENS",
    "COGMATCH_ADMIN_TOKEN",
    "COGMATCH_DATABASE",
    "COGMATCH_KEY",
    "DBOS_",
    "PGPASS",
)
HOST_ERRNOS = (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EAGAIN, errno.EIO)
"""Failures of `pipe`, `socket`, `fork` and `exec` that do not depend on the bot's program."""


def build_bot_environment() -> dict[str, str]:
    """Return this process's environment without the server's secrets."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(SERVER_SECRETS)}
    return environment | build_no_proxy_variables(environment)


def count_cores() -> int:
    """Return the number of CPUs that this process may use."""
    return os.process_cpu_count() or 1


def describe_exit(status: int) -> str:
    return f"exited with status {status}" if status >= 0 else f"was killed ({signal.strsignal(-status)})"
