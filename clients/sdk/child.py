"""The entry point of a Python bot's process, which plays its matches over an inherited socket.

The arguments are the socket's file descriptor, the bot's name and source, and optionally its content journal
and directory. Each message is one line of JSON. For each match:

    runner: `start`, with the seed
    bot:    `!ready`, or `!failed` with the cause
    ...     the messages of `cogmatch.v1`, with `!fault` in place of `pass`
    bot:    `!done`, after `finish`

The process exits when the runner closes the socket. Import little here: a sandbox starts it for every match.
"""

import gc
import json
import os
import sys
from collections import deque
from collections.abc import Callable
from contextvars import Context
from functools import cache

from cogmatch.clients.sdk.bot import Turn
from cogmatch.clients.sdk.file_audit import install_audit
from cogmatch.clients.sdk.importer import construct_bot, load_bot
from cogmatch.clients.sdk.process_state import ProcessState, limit_exit_time, prepare_process
from cogmatch.clients.sdk.replies import (
    BotError,
    DebuggerQuit,
    create_fast_encoder,
    encode_message,
    request_order,
    send_results,
)
from cogmatch.clients.sdk.seeding import RandomSeeder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CONTROL_PREFIX = b"!"
"""Marks a message that is not part of `cogmatch.v1`."""
READ_BYTES = 64 * 1024
STOPPED_BY_DEBUGGER, STOPPED_BY_INTERRUPT = 86, 130
"""Exit statuses."""


class _ChannelClosed(BaseException):
    pass


class _Channel:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._descriptor = descriptor
        self._partial_line = b""
        self.parse_json: Callable[[bytes], Any] = json.loads
        self.encode_json: Callable[[Any], bytes] = encode_message
        self.unread_lines: deque[bytes] = deque()

    def receive_message(self) -> dict[str, Any]:
        while not self.unread_lines:
            *lines, self._partial_line = (self._partial_line + self._read_bytes()).split(b"\n")
            self.unread_lines.extend(lines)
        message: dict[str, Any] = self.parse_json(self.unread_lines.popleft())
        return message

    def send_line(self, line: bytes) -> None:
        line += b"\n"
        try:
            while line:
                line = line[os.write(self._descriptor, line) :]
        except ConnectionError:
            return  # The next read reports it.

    def send_control(self, message_type: str, **fields: object) -> None:
        self.send_line(CONTROL_PREFIX + self.encode_json({"type": message_type, **fields}))

    def _read_bytes(self) -> bytes:
        try:
            data = os.read(self._descriptor, READ_BYTES)
        except Exception as error:
            if getattr(error, "errno", None) is None:
                return b""  # A signal handler of the bot raised it between turns, when it can affect nothing.
            data = b""
        if not data:
            raise _ChannelClosed
        return data


def _play_match(channel: _Channel, name: str, source: str) -> None:
    try:
        instance = construct_bot(load_bot(name, source))
    except BotError as error:
        channel.send_control("failed", cause=str(error))
        return
    channel.send_control("ready", takes_turn=instance.takes_turn)
    setup: dict[str, Any] = {}
    while (message := channel.receive_message())["type"] != "end":
        if message["type"] == "welcome":
            setup = message
        elif message["type"] == "turn" and not channel.unread_lines:  # Otherwise the turn has closed.
            turn = (
                Turn.from_message(message, setup, message["sent_at"])
                if instance.takes_turn
                else Turn(message["turn"], setup)
            )
            try:
                channel.send_line(request_order(instance, message["view"], turn, channel.encode_json))
            except BotError as error:
                channel.send_control("fault", turn=turn.number, kind=error.kind, cause=str(error))
    try:
        send_results(instance, message["results"])
    except BotError as error:
        channel.send_control("finish_failed", cause=str(error))


def _serve_matches(descriptor: str, name: str, source: str, *journal: str) -> None:
    channel, seeder, state = _Channel(int(descriptor)), RandomSeeder(), None
    prepare_process()
    if journal:
        install_audit(*journal)
    while True:
        start = channel.receive_message()
        if start["will_reuse"] and not state:
            import orjson  # It parses five times as fast, but takes longer to import than one match saves.

            channel.parse_json, channel.encode_json = orjson.loads, create_fast_encoder()
            state = ProcessState(source)
        seeder.set_seed(start["seed"])
        # A new context resets the settings that libraries keep in one, such as `numpy.seterr`.
        Context().run(_play_match, channel, name, source)
        is_reusable = bool(state and state.restore_state())
        channel.send_control("done", is_reusable=is_reusable, memory_bytes=_measure_memory() if state else 0)


def _measure_memory() -> int:
    """Return the bytes of memory that this process alone uses, or without /proc, its peak."""
    import resource

    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    _, resident_pages, shared_pages, *_ = os.pread(_open_memory_status(), 256, 0).split()
    return (int(resident_pages) - int(shared_pages)) * resource.getpagesize()


@cache
def _open_memory_status() -> int:
    return os.open("/proc/self/statm", os.O_RDONLY)


def main() -> None:
    gc.freeze()  # No collection, including the one at exit, needs to scan the imported modules.
    try:
        _serve_matches(*sys.argv[1:])
    except _ChannelClosed:
        limit_exit_time()
    except DebuggerQuit:
        os._exit(STOPPED_BY_DEBUGGER)
    except KeyboardInterrupt:
        os._exit(STOPPED_BY_INTERRUPT)
