"""The state of a reference-dialect seat, which persists across its connections."""

from collections import defaultdict
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from cogmatch.protocol.games import MODELS
from cogmatch.protocol.reference import Message, Registration
from cogmatch.server.session.session import MatchSession


@dataclass(slots=True)
class ReferenceSeat:
    """A turn number of 0 means none yet."""

    registration: Registration | None = None
    first_sent_turn: int = 0
    last_sent_turn: int = 0
    last_prompted_turn: int = 0
    has_logged_warning: bool = False

    def mark_turn_sent(self, turn: int) -> None:
        self.first_sent_turn, self.last_sent_turn = self.first_sent_turn or turn, turn


_seats_by_session: WeakKeyDictionary[MatchSession, dict[int, ReferenceSeat]] = WeakKeyDictionary()
_constants_by_session: WeakKeyDictionary[MatchSession, Message] = WeakKeyDictionary()


def get_reference_seat(session: MatchSession, slot: int) -> ReferenceSeat:
    return _seats_by_session.setdefault(session, defaultdict(ReferenceSeat))[slot]


def get_state_constants(session: MatchSession) -> Message:
    """Return the result of `Dialect.build_constants`, which all seats of `session` share."""
    if session not in _constants_by_session:
        config, models = session.match.config, MODELS[session.match.config.game.name]
        rules_text = models.describe_rules(config.rules)
        _constants_by_session[session] = models.reference.build_constants(config.setup, rules_text)
    return _constants_by_session[session]


def clear_registration(session: MatchSession, slot: int) -> None:
    """Undo the registration of `slot`, if it has one, because a native connection has taken the seat."""
    if seat := _seats_by_session.get(session, {}).get(slot):
        seat.registration = None
        session.match.assign_baseline(slot, None)
