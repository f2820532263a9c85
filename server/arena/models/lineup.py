"""The participants of a match. These tuples are stored, so their field order and names are fixed."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from cogmatch.server.arena.models.bot_ids import get_owner


class Participant(NamedTuple):
    name: str
    """Its name in the standings."""
    kind: Literal["baseline", "remote", "uploaded", "local", "absent", "person"]
    source: str = ""
    """A baseline's name, or a remote or uploaded bot's `owner/name@version`. Empty for a local bot."""

    @property
    def owner(self) -> str | None:
        return get_owner(self.source) if "/" in self.source else None


class RatedEntry(NamedTuple):
    """The pool in which a match is rated, its fixture index in a tournament, and its participants by slot."""

    pool: str
    """A game's name for its ladder, or a tournament's id."""
    fixture: int | None
    lineup: tuple[Participant, ...]

    @property
    def names(self) -> list[str]:
        return [participant.name for participant in self.lineup]

    def get_sources(self, kind: str) -> dict[int, str]:
        return get_sources(self.lineup, kind)


class UnratedEntry(NamedTuple):
    """The participants by slot of a match that an owner or a visitor started."""

    lineup: tuple[Participant, ...]
    challenger: str | None
    """None for a visitor."""


def get_sources(lineup: Sequence[Participant], kind: str) -> dict[int, str]:
    """Return the `source` of each participant of `kind`, by slot."""
    return {slot: participant.source for slot, participant in enumerate(lineup) if participant.kind == kind}
