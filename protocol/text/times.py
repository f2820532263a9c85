"""Times that people type and read. Each has an explicit zone."""

import re
from datetime import UTC, date, datetime, time, timezone
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import BeforeValidator

EXAMPLES = '2030-06-01T17:00:00+02:00 or "2030-06-01 17:00 Europe/Berlin"'
YEARS = range(2000, 3000)
# Abbreviations are excluded: IST and CST each name several zones, and EST is often written for EDT.
NAMED_ZONE = re.compile(r"(?P<local>.*\d) ?\[?(?P<zone>UTC|GMT|[A-Za-z]+(?:/[\w+-]+){1,2})\]?", re.IGNORECASE)


def parse_time(value: object) -> datetime:
    """Return `value` with a fixed UTC offset. Raise ValueError unless it names exactly one instant."""
    if isinstance(value, str) and len(value) < 100:
        value = _parse_text(" ".join(value.split()))
    if not isinstance(value, date | time):
        raise ValueError(f"should be a date, a time and a zone, such as {EXAMPLES}")
    if not isinstance(value, datetime) or (offset := value.utcoffset()) is None:
        raise ValueError(f"needs a time zone, as in {EXAMPLES}")
    if value.year not in YEARS:
        raise ValueError(f"should be in the years {YEARS[0]} to {YEARS[-1]}")
    if offset.total_seconds() % 60:  # JSON has only the hours and minutes, so the instant would change.
        raise ValueError(f"should have a UTC offset in whole minutes, as in {EXAMPLES}")
    return value.replace(tzinfo=timezone(offset))


def _parse_text(text: str) -> datetime | None:
    named = NAMED_ZONE.fullmatch(text)
    local_text = named["local"] if named else re.sub(r" ?(UTC|GMT)? ?(?=[+-]\d\d:?\d\d$)", "", text.upper())
    try:
        moment = datetime.fromisoformat(local_text)
    except ValueError:
        return None
    if not named:
        return moment
    if moment.tzinfo or ":" not in local_text:
        return None
    try:
        zone = UTC if named["zone"].upper() in ("UTC", "GMT") else ZoneInfo(named["zone"])
    except ZoneInfoNotFoundError, OSError:
        raise ValueError(f"should have a known time zone, as in {EXAMPLES}") from None
    if (moment := moment.replace(tzinfo=zone)).utcoffset() != moment.replace(fold=1).utcoffset():
        raise ValueError("is skipped or repeated by a daylight saving change, so it needs a UTC offset")
    return moment


ZonedTime = Annotated[datetime, BeforeValidator(parse_time)]


def format_time(moment: datetime) -> str:
    return moment.strftime(f"%Y-%m-%d %H:%M{':%S' if moment.second else ''} %Z")


def format_duration(seconds: float) -> str:
    """Format in days, hours and minutes, or under an hour in minutes and seconds. Rounds down."""
    minutes, seconds = divmod(max(int(seconds), 0), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days or hours:
        return f"{days} d {hours} h {minutes} min".removeprefix("0 d ")
    return f"{minutes} min {seconds} s".removeprefix("0 min ")
