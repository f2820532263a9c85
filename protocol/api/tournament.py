"""A tournament, as a TOML file or the arena's API describes it."""

import json
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, ValidationError, model_validator

from cogmatch.protocol.api.arena import Name
from cogmatch.protocol.errors import InvalidInputError, convert_validation_error
from cogmatch.protocol.match.config import MAX_CONFIG_BYTES, MAX_NAME_LENGTH, MAX_TIMEOUT_SECONDS
from cogmatch.protocol.match.records import Model
from cogmatch.protocol.text.parsing import NOT_A_BOOL, decode_text, normalize_keys, parse_json, read_bytes

MAX_ENTRANTS = 500
MAX_MATCHES = 1_000_000
MAX_REMOTE_MATCHES = 100_000
MAX_KEY_PARTS = 16

# tomllib's time and memory grow with the square of the parts in a dotted key.
KEY_PART = r"""[ \t]*+(?:[\w-]++|'[^'\n]*+'|"(?:[^"\\\n]|\\.)*+")[ \t]*+"""
TOO_MANY_PARTS = re.compile(rf"(?:\.{KEY_PART}){{{MAX_KEY_PARTS}}}")
CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def reject_control_characters(text: str) -> str:
    """Neither PostgreSQL nor a command line can hold a NUL, and the others would break a row of a table."""
    if CONTROL_CHARACTERS.search(text):
        raise ValueError("should be one line, with no control characters")
    return text


def _check_json_compatible(value: object) -> object:
    """TOML has values, such as dates and NaN, that the API and the database cannot represent."""
    try:
        return parse_json(json.dumps(value))
    except InvalidInputError, TypeError, ValueError, RecursionError:
        raise ValueError("should be text, true, false or a number of a usual size") from None


def make_label(file_name: str) -> str:
    return CONTROL_CHARACTERS.sub("?", file_name)[:MAX_NAME_LENGTH]


Label = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME_LENGTH),
    AfterValidator(reject_control_characters),
]
Command = Annotated[str, Field(min_length=1, max_length=2000), AfterValidator(reject_control_characters)]


RankBy = Literal["score", "welfare"]


class Entrant(Model):
    """A bare string is short for `bot`."""

    bot: Command | None = None
    """A baseline. In a file, also a Python file, `module:name` or a command."""
    remote: str | None = Field(None, max_length=200)
    """`owner/bot@version`, or `owner/bot` for the version that came online last."""
    name: Label | None = None
    """Its name in the standings."""
    owner: Name | None = None
    """Bots with the same owner never play in the same match."""

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_string(cls, raw: object) -> object:
        return {"bot": raw} if isinstance(raw, str) else normalize_keys(raw)

    @model_validator(mode="after")
    def _check_one_source(self) -> Self:
        if (self.bot is None) == (self.remote is None):
            raise ValueError("should have either bot or remote")
        if self.remote is not None and self.owner:
            raise ValueError("a remote bot's owner is that of its key; omit owner")
        return self


class TournamentRules(Model):
    """The keys that tournaments and competitions share."""

    name: Label = "Tournament"
    game: str
    variants: list[str] = Field([], max_length=32)
    """Played in rotation; the default one if omitted."""
    house: list[Command] = Field([], max_length=32)
    """The bots that fill spare seats; the game's fallback if omitted. An arena takes only baselines."""
    wait_seconds: Annotated[float, Field(ge=0, le=MAX_TIMEOUT_SECONDS), NOT_A_BOOL] = 180
    """How long an offline entrant is awaited, once only its matches remain."""
    rank_by: RankBy = "score"
    """`score` ranks by rating, and `welfare` by the rating plus the effect on all co-players."""
    config: dict[str, Annotated[Any, AfterValidator(_check_json_compatible)]] = Field({})
    """Rule keys and timeouts for every match."""

    @model_validator(mode="before")
    @classmethod
    def _normalize_keys(cls, raw: object) -> object:
        return normalize_keys(raw)


class NewTournament(TournamentRules):
    entrants: list[Entrant] = Field(min_length=1, max_length=MAX_ENTRANTS)
    matches: Annotated[int, Field(ge=1, le=MAX_MATCHES), NOT_A_BOOL]
    """The number of matches to play."""
    seed: Annotated[int, Field(ge=0, lt=2**63), NOT_A_BOOL] | None = None
    """Determines the line-ups and each match's seed; random and secret if omitted."""


def read_tournament_file(path: Path) -> NewTournament:
    try:
        return NewTournament.model_validate(read_toml_file(path))
    except ValidationError as error:
        raise convert_validation_error(error, NewTournament.model_fields) from None


def read_toml_file(path: Path) -> dict[str, Any]:
    """Return its keys. `name` defaults to the file's stem."""
    raw = _parse_toml(decode_text(read_bytes(path, MAX_CONFIG_BYTES)))
    has_name = any(key.strip().lower() == "name" for key in raw)
    return raw if has_name else raw | {"name": make_label(path.stem)}


def _parse_toml(text: str) -> dict[str, Any]:
    if dotted_key := TOO_MANY_PARTS.search(text):
        line = text.count("\n", 0, dotted_key.start()) + 1
        raise InvalidInputError(
            f"line {line}: nested too deeply; a dotted name may have {MAX_KEY_PARTS} parts"
        )
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise InvalidInputError(f"not valid TOML: {error}") from None
    except RecursionError:
        raise InvalidInputError("not valid TOML: nested too deeply") from None
