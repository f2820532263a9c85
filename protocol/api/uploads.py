"""The API's models for uploaded bots, their versions and their output."""

from typing import Literal

from pydantic import Field

from cogmatch.protocol.api.arena import Name
from cogmatch.protocol.match.records import Model

SubmissionStatus = Literal["pending", "accepted", "rejected"]


class NewSubmission(Model):
    """The query of an upload, whose body is the file."""

    game: str
    name: Name
    filename: str
    """If it ends in .zip, the body is an archive. Otherwise the body is the bot's only file."""
    command: str | None = None
    """Starts a program in another language, in the bundle's directory."""


class Submission(Model):
    id: int
    owner: str
    name: str
    game: str
    digest: str
    """The SHA-256 digest of its files and entry point."""
    status: SubmissionStatus
    bot: str | None
    """`owner/name@version`, once accepted."""
    cause: str | None
    """Why it was rejected."""
    output: str
    """The bot's stdout and stderr in its validation match."""
    match: str | None
    """The id of its validation match."""
    created_at: float


class BotVersion(Model):
    bot: str
    """`owner/name@version`"""
    owner: str
    game: str
    active: bool
    """Whether it is its owner's one active bot in this game."""
    submission: int | None
    """The id of its submission, or null for a remote bot."""
    created_at: float


class ActiveBot(Model):
    game: str = Field(max_length=200)
    bot: str = Field(max_length=200)
    """`owner/name@version`, uploaded or remote."""


class SeatFault(Model):
    turn: int
    """0 before the first turn."""
    kind: str
    cause: str


class SeatOutput(Model):
    """What one uploaded bot wrote in one match, and every fault that it had."""

    match: str
    slot: int
    bot: str
    output: str
    turn_offsets: list[int] = Field(default=[])
    """For each turn, the number of characters of `output` that had been written when it closed."""
    faults: list[SeatFault]
    created_at: float
