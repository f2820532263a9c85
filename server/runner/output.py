"""Captures what a bot prints."""

import asyncio
import contextlib
import os
import sys
from collections.abc import Callable

from cogmatch.protocol.text import sanitize_text

MAX_OUTPUT_BYTES = 256 * 1024
"""Per seat and match. Longer output is reduced to its head and its tail, of half this size each."""
PIPE_BYTES = 64 * 1024


class OutputBuffer:
    """The stdout and stderr of one seat in one match. With a `label`, each line is echoed to stderr."""

    def __init__(self, label: str | None = None) -> None:
        self._label = label
        self._head, self._tail = bytearray(), bytearray()
        self._dropped_bytes = 0
        self._partial_line = b""
        self._turn_end_sizes: list[int] = []
        self.read_pending: Callable[[], None] = lambda: None
        """Appends what the process has written but the event loop has not yet read."""

    def append_bytes(self, data: bytes, should_echo: bool = True) -> None:
        free_bytes = MAX_OUTPUT_BYTES // 2 - len(self._head)
        self._head += data[:free_bytes]
        self._tail += data[free_bytes:]
        excess_bytes = max(0, len(self._tail) - MAX_OUTPUT_BYTES // 2)
        del self._tail[:excess_bytes]
        self._dropped_bytes += excess_bytes
        if should_echo and free_bytes:
            self._echo_lines(data[:free_bytes])

    def get_text(self) -> str:
        return (self._head + self._get_tail()).decode(errors="replace")

    def end_turn(self) -> None:
        self.read_pending()
        self._turn_end_sizes.append(len(self._head) + self._dropped_bytes + len(self._tail))

    def get_turn_offsets(self) -> list[int]:
        """Return the index in `get_text()` at each call of `end_turn`."""
        kept, head_size = self._head + self._get_tail(), len(self._head)
        tail_start, tail_index = head_size + self._dropped_bytes, len(kept) - len(self._tail)
        indexes = [
            size if size <= head_size else tail_index + max(0, size - tail_start)
            for size in self._turn_end_sizes
        ]
        return [len(kept[:index].decode(errors="replace")) for index in indexes]

    def flush_echo(self) -> None:
        """Echo what has been held back: an unfinished line, and the end of a long output."""
        if self._tail:
            self._echo_lines(self._get_tail())
        if self._partial_line:
            self._echo_lines(b"\n")

    def _get_tail(self) -> bytes:
        notice = f"\n[{self._dropped_bytes} bytes of output omitted]\n" if self._dropped_bytes else ""
        return notice.encode() + self._tail

    def _echo_lines(self, data: bytes) -> None:
        if self._label is None:
            return
        *lines, self._partial_line = (self._partial_line + data).split(b"\n")
        text = "".join(f"[{self._label}] {line.decode(errors='replace').rstrip('\r')}\n" for line in lines)
        with contextlib.suppress(OSError):
            print(sanitize_text(text), end="", file=sys.stderr, flush=True)


class OutputPipe:
    """A pipe from one process to `sink`, which changes with each of the process's matches."""

    def __init__(self, sink: Callable[[bytes], None]) -> None:
        """The caller passes `write_descriptor` to the process, and closes it."""
        self.sink, self._is_closed = sink, False
        self._read_descriptor, self.write_descriptor = os.pipe()
        os.set_blocking(self._read_descriptor, False)
        asyncio.get_running_loop().add_reader(self._read_descriptor, self.read_available)

    def read_available(self) -> None:
        if self._is_closed:
            return
        try:
            data = os.read(self._read_descriptor, PIPE_BYTES)
        except BlockingIOError:
            return
        if data:
            self.sink(data)
        else:
            asyncio.get_running_loop().remove_reader(self._read_descriptor)

    def close(self) -> None:
        self.read_available()
        # Dropping `sink` breaks a reference cycle through the output, which an arena would seldom collect.
        self.sink, self._is_closed = lambda _: None, True
        asyncio.get_running_loop().remove_reader(self._read_descriptor)
        os.close(self._read_descriptor)
