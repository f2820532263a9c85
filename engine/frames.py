"""Builds frames from unboxed integers, either as lists or directly as JSON."""

from typing import Final, final

from librt.strings import BytesWriter
from librt.vecs import vec
from mypy_extensions import i64, u8

from cogmatch.engine.game import Frame

_DIGITS: Final = vec[u8](list(b"0123456789"))
_COMMA: Final = 0x2C
_MINUS: Final = 0x2D
_OPENING_BRACKET: Final = 0x5B
_CLOSING_BRACKET: Final = 0x5D


@final
class FrameBuffer:
    """A reusable frame of at most `capacity` integers."""

    def __init__(self, capacity: i64) -> None:
        self.values: Final = vec[i64]([0] * capacity)
        self.length: i64 = 0

    def clear(self) -> None:
        self.length = 0

    def append(self, value: i64) -> None:
        self.values[self.length] = value
        self.length += 1

    def extend(self, source: vec[i64], offset: i64, count: i64) -> None:
        """Append `count` values of `source`, from `offset`."""
        values, length = self.values, self.length
        for index in range(count):
            values[length + index] = source[offset + index]
        self.length = length + count

    def to_list(self) -> Frame:
        return convert_to_list(self.values[: self.length])


def convert_to_list(values: vec[i64]) -> Frame:
    return [value for value in values]  # noqa: C416 (mypyc inlines a comprehension, but not `list`)


@final
class JsonFrameWriter:
    """Writes a JSON array of frames. Building lists for a JSON library takes several times as long."""

    def __init__(self) -> None:
        writer = BytesWriter()
        writer.append(_OPENING_BRACKET)
        self._writer: Final = writer

    def write_frame(self, frame: FrameBuffer) -> None:
        writer = self._writer
        writer.append(_OPENING_BRACKET)
        for index in range(frame.length):
            value = frame.values[index]
            if 0 <= value < 10:  # Most values are, and this saves a call.
                writer.append(_DIGITS[value])
            else:
                _write_integer(writer, value)
            writer.append(_COMMA)
        _close_array(writer)
        writer.append(_COMMA)

    def finish(self) -> bytes:
        _close_array(self._writer)
        return self._writer.getvalue()


def _write_integer(writer: BytesWriter, value: i64) -> None:
    if value < 0:
        writer.append(_MINUS)
        value = -value
    if value >= 10:
        if value >= 100:
            _write_integer(writer, value // 100)
        writer.append(_DIGITS[value // 10 % 10])
        value %= 10
    writer.append(_DIGITS[value])


def _close_array(writer: BytesWriter) -> None:
    """The bracket replaces the comma after the last item, if there is one."""
    if writer[-1] == _COMMA:
        writer[-1] = _CLOSING_BRACKET
    else:
        writer.append(_CLOSING_BRACKET)
