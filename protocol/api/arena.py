"""The request and response models of the arena's API and lobby."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, StringConstraints

from cogmatch.protocol.match.records import Model, Results
from cogmatch.protocol.wire import MAX_MATCHES_PER_BOT

MAX_NAME_LENGTH = 40
MAX_NAMED_TIES = 50
NAME_PATTERN = rf"\w[\w.+-]{{0,{MAX_NAME_LENGTH - 1}}}"
DROPPED_CHARACTERS = re.compile(
    r"['’\u034f\u17b4\u17b5\u180b-\u180f\u200b-\u200f\ufe00-\ufe0f\U000e0100-\U000e01ef]"
)
"""Apostrophes, and invisible characters, with which one name could imitate another."""


def fold_name(name: str) -> str:
    """Return the stored spelling of `name`: in lower case and NFC, with hyphens instead of spaces."""
    return unicodedata.normalize("NFC", "-".join(DROPPED_CHARACTERS.sub("", name).lower().split()))


def _validate_name(text: str) -> str:
    name = fold_name(text)
    # `\w` excludes combining marks, which scripts such as Devanagari and Thai use for vowels.
    without_marks = name[:1] + "".join(
        "_" if unicodedata.category(c) in ("Mn", "Mc") else c for c in name[1:]
    )
    if not re.fullmatch(NAME_PATTERN, without_marks):
        raise ValueError(
            f"should be 1 to {MAX_NAME_LENGTH} letters, digits, spaces or _ . + -, "
            "and start with a letter or digit"
        )
    return name


Name = Annotated[str, StringConstraints(max_length=200), AfterValidator(_validate_name)]
"""An owner, a bot or a version. It is normalized by `fold_name`."""
MatchStatus = Literal["waiting", "running", "finished", "void"]
TournamentStatus = Literal["running", "paused", "finished", "cancelled"]


class Problem(Model):
    detail: str
    """Names the cause, and the field if there is one."""


class Page[T](Model):
    items: list[T]
    next: int | None
    """Give it as `cursor` for the next page; null on the last."""


class NewMatch(Model):
    game: str
    variant: str | None = None
    config: dict[str, Any] | None = None
    """Rule and hosting keys, as in `cogmatch schema GAME config`."""


class SeatUrl(Model):
    slot: int
    url: str
    """The WebSocket URL, for a bot."""
    browser_url: str
    """The page on which a person plays the seat."""


class CreatedMatch(Model):
    id: str
    seats: list[SeatUrl]
    spectator_url: str
    """A page that shows the whole match live. It is as secret as a seat's URL."""


class MatchInfo(Model):
    """Until a match has finished, nothing here says who plays in it."""

    id: str
    game: str
    variant: str
    status: MatchStatus
    ladder: bool
    tournament: str | None
    created_at: float
    """In seconds since 1970, as are all times."""
    finished_at: float | None
    results: Results | None
    rated_scores: list[int] | None = Field(None, exclude_if=lambda scores: scores is None)
    """In a bot's report: the scores that were rated, which differ from `results` only for release 0.1.0."""


class NewKey(Model):
    owner: Name


class KeyInfo(Model):
    id: int
    owner: str
    created_at: float
    revoked_at: float | None


class IssuedKey(KeyInfo):
    key: str
    """Shown this once."""


@dataclass(frozen=True)
class Estimate:
    value: float
    margin: float | None
    """Half the width of the 95% interval; null while the matches cannot give one."""

    @property
    def interval(self) -> tuple[float, float] | None:
        return None if self.margin is None else (self.value - self.margin, self.value + self.margin)


RankRange = tuple[int, int]
"""The first rank and the last."""


def format_rank_ranges(ranges: list[RankRange]) -> str:
    """Format `[(1, 3), (5, 5)]` as `#1-3, #5`. A spreadsheet would read `1-3` as a date."""
    return ", ".join(f"#{first}" if first == last else f"#{first}-{last}" for first, last in ranges)


class Standing(Model):
    bot: str
    rank: int
    """Provisional bots are last, and inactive bots follow active ones."""
    owner: str | None
    house: bool
    """Whether it is a baseline that fills spare seats, and not an entrant."""
    active: bool
    """False for an owner's other bots and retired versions, whose matches count for them alone."""
    provisional: bool
    """Whether it has too few matches against a fair sample of the other owners' bots to be ranked."""
    rating: Estimate | None
    """The expected score in an average seat with average co-players; null with no rated match."""
    effect: Estimate | None
    """How much more each co-player scores with this bot than with an average one."""
    welfare: Estimate | None
    """The rating plus the effect on all co-players."""
    tied_with: list[str] | None
    """The bots in `tied_ranks`; null if there are more than 50."""
    fallback_rate: float
    played: int
    distinct: int
    """Its seats in rated games, without the repeats."""
    tied_ranks: list[RankRange]
    """The ranked, active bots from which it cannot be told apart, as inclusive ranges of their ranks."""

    @property
    def labels(self) -> list[str]:
        flags = {"house": self.house, "inactive": not self.active, "provisional": self.provisional}
        return [label for label, is_set in flags.items() if is_set]


class Split(Model):
    """A bot's unadjusted mean score in one slot, or with one co-player."""

    score: Estimate
    distinct: int


class RatingPoint(Model):
    """A bot's rating from its matches up to `time`."""

    time: float
    rating: Estimate


class BotFault(Model):
    """A seat's fatal fault in one match, or else its first."""

    match: str
    slot: int
    turn: int
    kind: Literal["start", "raised", "invalid", "late", "hung", "died"]
    cause: str | None
    """Only for the bot's owner and the admin."""


class BotReport(Model):
    standing: Standing
    history: list[RatingPoint]
    by_slot: dict[int, Split]
    by_companion: dict[str, Split]
    faults: list[BotFault]
    """The latest, newest first."""
    matches: list[MatchInfo]
    """The latest, newest first."""


class Suspension(Model):
    """A suspended bot gets no invitations. Reconnecting to the lobby ends the suspension early."""

    reason: str
    until: float


class OnlineBot(Model):
    bot: str
    games: list[str]
    suspension: Suspension | None = None


class TournamentInfo(Model):
    id: str
    name: str
    game: str
    variants: list[str]
    entrants: list[str]
    status: TournamentStatus
    from_file: bool = False
    """If true, only `cogmatch tournament FILE` plays it, so it is paused while no such command runs."""
    matches: int
    played: int
    offline: list[str]
    """Remote entrants that are not in the lobby, while it is unfinished."""
    suspended: dict[str, Suspension] = Field({})
    """Remote entrants that are in the lobby but suspended, while it is unfinished."""
    forfeit_at: float | None = None
    """Set once only those entrants' matches remain: from this time, they are played without them."""
    created_at: float

    @property
    def is_unfinished(self) -> bool:
        return self.status in ("running", "paused")


class LobbyQuery(Model):
    """The query of a lobby's URL."""

    bot: Name
    version: Name = "1"
    games: str
    """Separated by commas."""
    matches: int = Field(4, ge=1, le=MAX_MATCHES_PER_BOT)
    """The most that it plays at once."""
    digest: Annotated[str, StringConstraints(pattern="^[0-9a-fA-F]{8,128}$", to_lower=True)] | None = None
    """A hexadecimal hash of the bot's content. Other content under the same version gets a new version."""
