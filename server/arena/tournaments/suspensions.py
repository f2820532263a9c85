"""Suspends local entrants that stall repeatedly, so that they do not delay the tournament."""

import logging
import math
import time

from cogmatch.server.arena.models.lineup import RatedEntry
from cogmatch.server.arena.models.strikes import Strikes
from cogmatch.server.match.faults import Fault

log = logging.getLogger(__name__)


class SuspensionTracker:
    """A suspension lasts until the process exits. Remote bots' strikes are stored in the database."""

    def __init__(self) -> None:
        self._strikes: dict[str, Strikes] = {}
        self._suspended_names: set[str] = set()

    def mark_absent(self, entry: RatedEntry) -> RatedEntry:
        """Return `entry` with each suspended participant's `kind` set to "absent"."""
        lineup = tuple(
            participant._replace(kind="absent") if participant.name in self._suspended_names else participant
            for participant in entry.lineup
        )
        return entry._replace(lineup=lineup)

    def record_match(self, entry: RatedEntry, faults: list[Fault]) -> None:
        stalls = {fault.slot: fault for fault in faults if fault.is_stall}
        for slot in entry.get_sources("local"):
            if (name := entry.lineup[slot].name) in self._suspended_names:
                continue
            # A local entrant has one process per match, so stalls in overlapping matches are independent.
            strikes = self._strikes[name] = self._strikes.get(name, Strikes()).record_match(
                slot in stalls, started_at=math.inf, now=time.time()
            )
            if strikes.is_suspended():
                self._suspended_names.add(name)
                log.warning("%s is suspended for the rest of this run: %s", name, stalls[slot].cause)
