"""Writes CSV that a spreadsheet opens unchanged."""

import csv
import io
from collections.abc import Iterable, Sequence

BYTE_ORDER_MARK = "\ufeff"
"""Without it, Excel does not decode the file as UTF-8."""


def escape_cell(text: str) -> str:
    """A spreadsheet parses a cell that starts with a sign as a formula, and one like 1-2 as a date."""
    return text if not text or text[0].isalpha() else f"'{text}"


def format_csv(rows: Iterable[Sequence[object]]) -> str:
    buffer = io.StringIO()
    writer = csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:  # `writerows` would hold the GIL throughout.
        writer.writerow(row)
    return buffer.getvalue()
