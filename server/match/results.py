"""Compares the results of matches."""

from collections.abc import Mapping
from typing import Any

import orjson

SEAT_COUNTERS = ("late", "invalid", "disconnects")


def serialize_outcome(results: Mapping[str, Any]) -> bytes:
    """Return a key that is equal for identical outcomes. Merging such games can only widen an interval."""
    return orjson.dumps(
        [value for key, value in results.items() if key not in ("seed", "names", *SEAT_COUNTERS)]
    )
