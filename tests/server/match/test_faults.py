import pytest

from cogmatch.engine import GAMES
from cogmatch.protocol.match.config import read_config
from cogmatch.server.match.faults import FaultMonitor
from cogmatch.server.match.machine import Match, MessageRejectedError, Step


class MonitoredMatch:
    """A match in which slot 0 is the bot under test, and baselines play the other slots."""

    def __init__(self, connected=True, exited=False):
        self.now, self.monitor = 0.0, FaultMonitor()
        self.match = Match(read_config(GAMES["factory-commons"], {"order_timeout_seconds": 1}), self.now)
        for slot in 1, 2:
            self.match.assign_baseline(slot, "steward")
        if connected:
            self.match.connect_seat(0, self.now)
        if exited:
            self.match.mark_exited(0)
        assert self.advance_to_deadline() is Step.OPENED

    def advance_to_deadline(self):
        self.now = max(self.now, self.match.get_next_deadline())
        return self.match.advance_time(self.now)

    def play_turn(self, action="timeout"):
        if action == "order":
            self.match.submit_order(0, self.match.turn, {"job": "operate"}, self.now)
        elif action in ("invalid", "invalid_then_pass"):
            with pytest.raises(MessageRejectedError):
                self.match.submit_order(0, self.match.turn, {"job": "dance"}, self.now)
        elif action == "disconnect":
            self.match.disconnect_seat(0, self.now)
        if action.endswith("pass"):
            self.match.pass_turn(0, self.match.turn)
        assert self.advance_to_deadline() is Step.PLAYED
        self.monitor.review_turn(self.match)
        self.match.release_turn(self.now)
        return self.monitor.faults


@pytest.mark.parametrize(
    ("actions", "expected"),
    [
        ("order order", []),
        ("order pass pass", [(2, "raised"), (3, "raised")]),
        ("invalid_then_pass invalid_then_pass", [(1, "invalid"), (2, "invalid")]),
        ("timeout order timeout pass timeout", [(1, "late"), (3, "late"), (4, "raised"), (5, "late")]),
        ("order timeout timeout timeout", [(2, "hung")]),
        ("invalid invalid", [(1, "invalid"), (1, "hung")]),
        ("order disconnect timeout", [(2, "died")]),
    ],
)
def test_each_fallback_is_classified_until_a_fatal_fault(actions, expected):
    monitored = MonitoredMatch()
    for action in actions.split():
        monitored.play_turn(action)
    assert [(fault.turn, fault.kind) for fault in monitored.monitor.faults] == expected


@pytest.mark.parametrize("exited", [False, True])
def test_a_start_fault_is_a_stall_only_if_the_lobby_timed_out_whatever_its_cause_says(exited):
    monitored = MonitoredMatch(connected=False, exited=exited)
    monitored.monitor.report_exit(0, "hung up: never connected")
    (fault,) = monitored.play_turn()
    assert (fault.kind, fault.turn, fault.is_stall) == ("start", 0, not exited)


def test_a_reported_cause_applies_to_one_turn():
    monitored = MonitoredMatch()
    monitored.monitor.report_pass(0, "it returned None", "invalid")
    monitored.play_turn("pass")
    first, second = monitored.play_turn("pass")
    assert first.to_dict() == {"slot": 0, "turn": 1, "kind": "invalid", "cause": "it returned None"}
    assert second.kind == "raised"


def test_interrupting_a_match_does_not_count_its_last_turn_twice():
    monitored = MonitoredMatch()
    monitored.play_turn("timeout")
    assert monitored.match.end_early() is Step.PLAYED
    assert monitored.monitor.review_turn(monitored.match) == []
    assert [fault.kind for fault in monitored.monitor.faults] == ["late"]
