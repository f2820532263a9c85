"""A competition, as a TOML file and the arena's API describe it."""

import unicodedata
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, ValidationError, model_validator

from cogmatch.protocol.api.arena import IssuedKey, Name, RankRange, Standing
from cogmatch.protocol.api.roster import derive_name, read_roster
from cogmatch.protocol.api.teams import extract_match_id
from cogmatch.protocol.api.tournament import (
    MAX_ENTRANTS,
    MAX_REMOTE_MATCHES,
    Label,
    TournamentRules,
    read_toml_file,
    reject_control_characters,
)
from cogmatch.protocol.errors import InvalidInputError, convert_validation_error, prefix_errors, quote_value
from cogmatch.protocol.match.records import Model
from cogmatch.protocol.text.parsing import NOT_A_BOOL, normalize_keys
from cogmatch.protocol.text.times import ZonedTime

MAX_REASON_LENGTH = 500

Phase = Literal["scheduled", "open", "closed", "final", "finished", "cancelled"]
"""`closed` lasts from the deadline until the uploads that arrived before it are validated."""
ActionKind = Literal["create", "update", "freeze", "extend", "disqualify", "reinstate", "void", "rotate-key"]
TeamStatus = Literal["ranked", "provisional", "unrated", "no bot", "disqualified"]
Reason = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_REASON_LENGTH),
    AfterValidator(reject_control_characters),
]


class CompetitionRules(TournamentRules):
    """The variants, house bots, config and `rank_by` apply to the game's ladder and to the final."""

    opens_at: ZonedTime | None = None
    """ISO 8601 with an offset, or a local time and an IANA zone. If omitted, it opens when created."""
    closes_at: ZonedTime
    final_matches: Annotated[int, Field(ge=1, le=MAX_REMOTE_MATCHES), NOT_A_BOOL]
    uploads_only: bool = False
    """If true, a team cannot enter a remote bot, whose code the arena cannot freeze."""

    @model_validator(mode="after")
    def _check_time_order(self) -> Self:
        if self.opens_at and self.closes_at <= self.opens_at:
            raise ValueError("closes_at: should be after opens_at")
        return self


class NewCompetition(CompetitionRules):
    id: Name | None = None
    """Identifies it in URLs and updates. It is derived from `name` if omitted."""
    roster: list[Label] = Field(min_length=1, max_length=MAX_ENTRANTS)
    """The teams' names."""

    def get_teams(self) -> dict[str, str]:
        """Return the teams' names by owner. Raise InvalidInputError if two teams have one owner."""
        teams: dict[str, str] = {}
        spellings: dict[str, str] = {}
        with prefix_errors("roster"):
            for name in self.roster:
                if (owner := derive_name(name)) in teams:
                    names = f"{quote_value(teams[owner])} and {quote_value(name)}"
                    raise InvalidInputError(f"{names} would both be the owner {owner}; rename one")
                first_name = spellings.setdefault(unicodedata.normalize("NFKC", owner).rstrip("."), name)
                if first_name != name:
                    names = f"{quote_value(first_name)} and {quote_value(name)}"
                    raise InvalidInputError(f"{names} look like one team; use one spelling, or rename one")
                teams[owner] = name
        return teams


class CompetitionInfo(Model):
    id: str
    name: str
    game: str
    variants: list[str]
    config: dict[str, Any]
    """The rule keys and timeouts that the organiser has set."""
    uploads_only: bool
    rank_by: str
    phase: Phase
    opens_at: datetime
    """ISO 8601, with the offset that the organiser gave, as is `closes_at`."""
    closes_at: datetime
    """Includes any extension."""
    final_matches: int
    final: str | None
    """The id of the final's tournament, once it has started."""
    team_count: int


class SavedCompetition(Model):
    competition: CompetitionInfo
    keys: list[IssuedKey]
    """One for each team whose owner has never had a key."""
    existing_owners: list[str]
    """The added teams that got no key, because their owner has had one."""


class TeamStanding(Model):
    team: str
    owner: str
    status: TeamStatus
    rank: int | None
    """Among the teams. Null unless `status` is ranked or provisional."""
    bot: str | None
    """Its active bot, or after the deadline its frozen one."""
    standing: Standing | None
    """That bot's row in the ladder, or in the final once that has started."""
    tied_with: list[str] | None
    """The teams in `tied_ranks`; null if there are more than 50."""
    tied_ranks: list[RankRange]
    """The teams from which it cannot be told apart, as inclusive ranges of their ranks."""


class Action(Model):
    id: int
    kind: ActionKind
    subject: str
    """An owner, a match's id, a new deadline, or a summary of changes."""
    reason: str | None
    """Only for the admin."""
    created_at: float


class Extension(Model):
    closes_at: ZonedTime
    reason: Reason


class TeamAction(Model):
    team: Label
    """Its name or its owner."""
    reason: Reason


class MatchAction(Model):
    match: Annotated[str, AfterValidator(extract_match_id)]
    """Its id or URL."""
    reason: Reason


def read_competition_file(path: Path) -> tuple[NewCompetition, Path | None]:
    """Return the competition, and the path of its roster if that is a CSV file."""
    try:
        raw: dict[str, Any] = normalize_keys(read_toml_file(path))
    except ValueError as error:
        raise InvalidInputError(str(error)) from None
    column, roster_path = raw.pop("roster_column", None), None
    if not isinstance(column, str | None):
        raise InvalidInputError("roster_column: should be the column's header, in quotes")
    if isinstance(raw.get("roster"), str):
        roster_path = path.parent / raw["roster"].replace("\0", "")
        with prefix_errors(f"roster: {roster_path}"):
            names = read_roster(roster_path, column)
        unique_names: dict[str, str] = {}  # A sheet with a row per member repeats each team.
        for name in names:
            unique_names.setdefault(unicodedata.normalize("NFKC", name).casefold(), name)
        raw["roster"] = list(unique_names.values())
    try:
        return NewCompetition.model_validate(raw), roster_path
    except ValidationError as error:
        raise convert_validation_error(error, [*NewCompetition.model_fields, "roster_column"]) from None
