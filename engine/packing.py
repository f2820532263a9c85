"""Delta and run-length encoding of frames, for storage.

Most numbers in a frame are constant or count down, so each frame index is stored over time as runs of equal
differences: [difference, run length, difference, run length, ...]. The first column holds the frame
lengths. An index beyond a frame's end counts as 0.
"""

from typing import Final, final

from mypy_extensions import i64

from cogmatch.engine.game import Frame


def pack_frames(frames: list[Frame]) -> list[list[int]]:
    width = max([len(frame) for frame in frames]) if frames else 0
    lengths, columns = _Column(), [_Column() for _ in range(width)]
    for frame in frames:
        lengths.append_value(len(frame))
        for index, column in enumerate(columns):
            column.append_value(frame[index] if index < len(frame) else 0)
    return [column.finish() for column in [lengths, *columns]]


def unpack_frames(columns: list[list[int]]) -> list[Frame]:
    series = [_expand_runs(runs) for runs in columns]
    return [[values[tick] for values in series[1 : length + 1]] for tick, length in enumerate(series[0])]


@final
class _Column:
    """The encoder of one frame index."""

    def __init__(self) -> None:
        self._runs: Final[list[int]] = []
        self._previous = 0
        self._difference = 0
        self._length: i64 = 0

    def append_value(self, value: int) -> None:
        if value - self._previous != self._difference:
            self._end_run()
            self._difference = value - self._previous
        self._previous = value
        self._length += 1

    def finish(self) -> list[int]:
        self._end_run()
        return self._runs

    def _end_run(self) -> None:
        if self._length:
            self._runs.append(self._difference)
            self._runs.append(self._length)
            self._length = 0


def _expand_runs(runs: list[int]) -> list[int]:
    values: list[int] = []
    value = 0
    for index in range(0, len(runs), 2):
        for _ in range(runs[index + 1]):
            value += runs[index]
            values.append(value)
    return values
