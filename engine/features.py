"""Writes observations: flat sequences of features in [0, 1]."""

import struct
from typing import Final, final

from librt.strings import BytesWriter, write_f32_le
from mypy_extensions import i64


@final
class FeatureWriter:
    """Appends features to a buffer of little-endian float32, which NumPy reads without conversion."""

    def __init__(self) -> None:
        self._buffer: Final = BytesWriter()

    def add_feature(self, value: float) -> None:
        write_f32_le(self._buffer, value)

    def add_flag(self, flag: bool) -> None:
        self.add_feature(1.0 if flag else 0.0)

    def add_scaled(self, value: i64, maximum: i64) -> None:
        """Append `value / maximum`, clipped to [0, 1]."""
        self.add_feature(0.0 if value <= 0 else 1.0 if value >= maximum else float(value) / float(maximum))

    def add_one_hot(self, index: i64, size: i64) -> None:
        """Append `size` features, which are all zero if `index` is out of range."""
        for position in range(size):
            self.add_flag(position == index)

    def to_bytes(self) -> bytes:
        return self._buffer.getvalue()

    def to_list(self) -> list[float]:
        return list(struct.unpack(f"<{len(self._buffer) // 4}f", self.to_bytes()))
