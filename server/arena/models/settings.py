"""The configuration of one node."""

from dataclasses import dataclass, field
from pathlib import Path

from cogmatch.server.sandbox.limits import SandboxLimits


@dataclass(frozen=True)
class UploadSettings:
    limits: SandboxLimits
    max_sandboxes: int
    """No rated match starts while this many are in use."""
    submissions_per_hour: int


@dataclass(frozen=True)
class VisitorSettings:
    max_matches: int = 0
    """Live on this node at once. 0 disables visitors' matches."""
    matches_per_hour: int = 20
    """For each client address."""
    turn_seconds: float = 60


@dataclass(frozen=True)
class Settings:
    data_directory: Path
    admin_token: str = field(repr=False)
    database: str | None = field(default=None, repr=False)
    """A PostgreSQL URL, or None for SQLite in `data_directory`."""
    public_url: str | None = None
    open_registration: bool = False
    llm_seats: bool = False
    ladder_rate: float = 60
    """Matches per minute in each game."""
    max_matches: int = 5000
    failover_seconds: float = 20
    challenges_per_hour: int = 30
    """For each owner. 0 disables challenges."""
    visitors: VisitorSettings = VisitorSettings()
    uploads: UploadSettings | None = None
    """None if this node neither accepts nor runs uploaded bots."""
