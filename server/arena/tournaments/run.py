"""One process's in-memory state for a tournament."""

import math
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field

from cogmatch.clients.sdk.bot_spec import BotSpec
from cogmatch.protocol.api.arena import TournamentStatus
from cogmatch.server.arena.models.plan import Plan
from cogmatch.server.arena.tournaments.absences import AbsenceTracker
from cogmatch.server.arena.tournaments.journal_replicator import JournalReplicator
from cogmatch.server.arena.tournaments.suspensions import SuspensionTracker


@dataclass
class TournamentRun:
    id: str
    plan: Plan
    bot_specs: Mapping[str, BotSpec]
    """The local entrants' specs, by name. They come from the file, never from the database."""
    stopping: threading.Event
    status: TournamentStatus | None = None
    """As last read from the database."""
    scheduled_at: float = -math.inf
    suspensions: SuspensionTracker = field(default_factory=SuspensionTracker)
    absences: AbsenceTracker = field(init=False)
    journals: JournalReplicator = field(init=False)

    def __post_init__(self) -> None:
        self.absences = AbsenceTracker(self.id, self.plan)
        self.journals = JournalReplicator(self.id, self.bot_specs)

    @property
    def is_running(self) -> bool:
        return self.status == "running" and not self.stopping.is_set()
