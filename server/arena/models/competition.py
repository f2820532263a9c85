"""A stored competition. Its phase is a function of the stored state and the time."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from cogmatch.protocol.api.arena import TournamentStatus
from cogmatch.protocol.api.competition import CompetitionRules, Phase
from cogmatch.protocol.api.tournament import NewTournament, TournamentRules
from cogmatch.server.arena.models.plan import Plan, make_plan


class Team(NamedTuple):
    owner: str
    name: str
    disqualified: bool
    frozen_bot: str | None


@dataclass(frozen=True)
class Competition:
    id: str
    rules: CompetitionRules
    opens_at: datetime
    closes_at: datetime
    """The later of `rules.closes_at` and the last extension."""
    is_frozen: bool
    final_id: str | None
    """None before the freeze, and if no team had a bot."""
    final_status: TournamentStatus | None

    def get_phase(self, now: float) -> Phase:
        if self.is_frozen:
            if self.final_status in ("running", "paused"):
                return "final"
            return "cancelled" if self.final_status == "cancelled" else "finished"
        if now >= self.closes_at.timestamp():
            return "closed"
        return "open" if now >= self.opens_at.timestamp() else "scheduled"

    @property
    def is_over(self) -> bool:
        return self.is_frozen and self.final_status not in ("running", "paused")


def make_final_plan(rules: CompetitionRules, bot_ids: list[str]) -> Plan:
    """Raise InvalidInputError if `rules` name an unknown game, variant, house bot or config key."""
    values = rules.model_dump(include=set(TournamentRules.model_fields))
    values |= {"entrants": [{"remote": bot_id} for bot_id in bot_ids], "matches": rules.final_matches}
    return make_plan(NewTournament.model_validate(values))[0]


def make_ladder_plan(rules: CompetitionRules) -> Plan:
    """Return a plan for its resolved game, configs and house bots. Its entrant is a placeholder."""
    return make_final_plan(rules, ["owner/bot"])
