import pytest

from cogmatch.server.arena.models.strikes import Strikes


@pytest.mark.parametrize(
    ("matches", "is_suspended"),
    [
        pytest.param([(True, 0, 1)], False, id="one stall"),
        pytest.param([(True, 0, 1), (True, 2, 3)], True, id="consecutive stalls"),
        pytest.param([(True, 0, 2), (True, 1, 3)], False, id="overlapping stalls"),
        pytest.param([(True, 0, 1), (False, 2, 3), (True, 4, 5)], False, id="reset by a normal match"),
    ],
)
def test_two_consecutive_stalls_suspend_a_bot(matches, is_suspended):
    strikes = Strikes()
    for stalled, started_at, finished_at in matches:
        strikes = strikes.record_match(stalled, started_at, finished_at)
    assert strikes.is_suspended() == is_suspended


def test_a_suspension_expires():
    assert Strikes(2, last_strike_at=10).is_suspended(since=9)
    assert not Strikes(2, last_strike_at=10).is_suspended(since=11)
