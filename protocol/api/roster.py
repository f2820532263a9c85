"""A competition's teams, and the reader for a roster that a spreadsheet exported."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from cogmatch.protocol.api.arena import MAX_NAME_LENGTH, Name
from cogmatch.protocol.errors import InvalidInputError, prefix_errors, quote_value
from cogmatch.protocol.text.parsing import MIB, decode_text, read_bytes

MAX_ROSTER_BYTES = 2 * MIB
MAX_ROSTER_ROWS = 20_000
MAX_HEADER_ROWS = 50
"""The header must be among this many rows."""
DELIMITERS = ",;\t|"
TOTAL_LABELS = "total", "totals", "grand total", "sum"
TEAM_HEADERS = "team name", "team", "group name", "group", "owner", "teams", "name"
"""In order of preference, because a sheet with a row per member has both `name` and `team`."""
NAME_ADAPTER = TypeAdapter[str](Name)


def derive_name(label: str) -> str:
    """Return the `Name` for `label`, in which punctuation and symbols that a name cannot hold are spaces."""
    kept = "".join(" " if unicodedata.category(c)[0] in "PS" and c not in "_.+-'’" else c for c in label)
    try:
        return NAME_ADAPTER.validate_python(kept.lstrip(" .+-"))
    except ValidationError:
        raise InvalidInputError(
            f"{quote_value(label)} should have 1 to {MAX_NAME_LENGTH} printable characters, with a letter"
        ) from None


def read_roster(path: Path, column: str | None = None) -> list[str]:
    """Return the team name in each row below the header. `column` replaces `TEAM_HEADERS`."""
    text = decode_text(read_bytes(path, MAX_ROSTER_BYTES))
    headers = [_normalize_header(column)] if column else TEAM_HEADERS
    delimiter, header_line, header, index = _find_header(text, headers)
    names: list[str] = []
    for line, row in _iter_rows(text, delimiter, strict=True):
        if line <= header_line or row == header:
            continue
        with prefix_errors(f"line {line}"):
            if len(names) == MAX_ROSTER_ROWS:
                raise InvalidInputError(f"the row count is over the limit of {MAX_ROSTER_ROWS:,}")
            if index >= len(row) or not row[index]:
                raise InvalidInputError(f"the column {quote_value(header[index])} is empty; name the team")
            if any(row[len(header) :]):
                raise InvalidInputError(
                    f"has more cells than the header; quote a cell that has {delimiter!r}"
                )
            derive_name(row[index])
        names.append(row[index])
    if not names:
        raise InvalidInputError(f"has no team below the header in line {header_line}")
    if len(names) > 1 and _normalize_header(names[-1]) in TOTAL_LABELS:
        raise InvalidInputError(
            f"the last row, {quote_value(names[-1])}, may be a total; delete it, or move it up"
        )
    return names


def _find_header(text: str, headers: Sequence[str]) -> tuple[str, int, list[str], int]:
    """Return the delimiter, and the header's line number, cells and index of the team column."""
    candidates = []
    for delimiter in DELIMITERS:
        for _, (line, row) in zip(range(MAX_HEADER_ROWS), _iter_rows(text, delimiter, strict=False)):
            cells = list(map(_normalize_header, row))
            if name := next((name for name in headers if name in cells), None):
                # A title or a label above the header has fewer filled cells than the header.
                order = -sum(map(bool, cells)), headers.index(name), line, -len(cells)
                candidates.append((order, (delimiter, line, row, cells.index(name))))
    if not candidates:
        raise InvalidInputError(
            f"has no column headed {quote_value(headers[0] if len(headers) == 1 else 'team')}; "
            "add that header, or set roster_column to the header of the teams' names"
        )
    return min(candidates, key=lambda candidate: candidate[0])[1]


def _iter_rows(text: str, delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and trimmed cells of each row that is not empty. `strict` reports bad quoting."""
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    try:
        for row in reader:
            if any(cells := [" ".join(cell.split()) for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        if strict:
            raise InvalidInputError(f"line {reader.line_num}: not valid CSV: {error}") from None


def _normalize_header(cell: str) -> str:
    return re.sub(r"[\W_]+", " ", cell).strip().lower().replace("teamname", "team name")
