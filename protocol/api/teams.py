"""The API's models for browser sessions, unrated matches and a team's match reports."""

import re
from typing import Annotated, Any

from pydantic import Field

from cogmatch.protocol.api.arena import MatchInfo, SeatUrl
from cogmatch.protocol.api.uploads import SeatFault
from cogmatch.protocol.errors import InvalidInputError, quote_value
from cogmatch.protocol.match.records import Cause, Model, Source

MAX_OPPONENTS = 64

type ShortText = Annotated[str, Field(max_length=200)]


class SessionInfo(Model):
    owner: str | None
    """Null for the admin."""
    csrf_token: str
    """Send it as X-CSRF-Token with every request other than GET."""
    expires_at: float


class NewUnratedMatch(Model):
    game: ShortText
    variant: ShortText | None = None
    opponents: list[ShortText] = Field([], max_length=MAX_OPPONENTS)
    """Each is a baseline, `owner`, `owner/name` or `owner/name@version`. The fallback fills other seats."""


class NewChallenge(NewUnratedMatch):
    bot: ShortText | None = None
    """One of your own versions. Default: the active one."""


class Challenge(Model):
    match: MatchInfo
    bots: list[str]
    """By slot."""


class NewVisitorMatch(NewUnratedMatch):
    people: int = Field(1, ge=1)
    """The number of seats for people, including the caller."""


class VisitorMatch(Model):
    id: str
    seats: list[SeatUrl]
    """One for each person. A seat's URL is the credential for that seat."""
    connect_timeout_seconds: float
    """The match starts when every person has connected, or after this time."""


class Comparison(Model):
    own: float
    others: float | None
    """The mean of the other seats, or null if there are none."""


class TurnReport(Model):
    turn: int
    order: dict[str, Any]
    source: Source
    cause: Cause | None
    """Why the bot's own order was not played."""
    score_change: Comparison
    output: str
    """What an uploaded bot wrote in this turn. Turn 1 includes its start-up."""


class SeatReport(Model):
    """Why one of an owner's seats scored what it did."""

    match: str
    game: str
    bot: str
    slot: int
    role: str | None
    ending: str
    score: Comparison
    counts: dict[str, Comparison]
    """The per-seat numbers of the results."""
    baseline_scores: dict[str, int]
    """Each baseline's score in this seat. Co-players repeat their orders, except baselines, which react."""
    faults: list[SeatFault]
    turns: list[TurnReport]
    final_output: str
    """What an uploaded bot wrote after the last turn."""


def extract_match_id(text: str) -> str:
    """Accept a match's id, or any URL of that match."""
    if found := re.search(r"(?:^|/matches/|match=)([0-9a-f]{16})\b", text.strip().lower()):
        return found[1]
    raise InvalidInputError(
        f"match: {quote_value(text)} is neither an id of 16 hexadecimal digits nor a match's URL"
    )
