"""The match state machine, driven directly with explicit times."""

import json
import math
from dataclasses import asdict

import pytest

from cogmatch.engine import GAMES
from cogmatch.protocol.match.config import read_config
from cogmatch.server.match.machine import Match, MatchSnapshot, MessageRejectedError, Phase, Step

IDLE = {"job": "idle"}


def create_match(game="factory-commons", human_slots=(), **keys):
    return Match(read_config(GAMES[game], keys), 0.0, human_slots=human_slots)


def start_match(connected_slots=(0, 1, 2), **keys):
    match = create_match(**keys)
    for slot in connected_slots:
        match.connect_seat(slot, 0)
    assert match.advance_time(max(match.get_next_deadline(), 0)) is Step.OPENED
    return match


def play_turn(match, now, slots=(0, 1, 2), order=IDLE):
    """Submit `order` for `slots` at `now`. Return the time at which the turn was played."""
    for slot in slots:
        match.submit_order(slot, match.turn, order, now)
    now = max(now, match.get_next_deadline())
    assert match.advance_time(now) is Step.PLAYED
    match.release_turn(now)
    return now


def list_causes(match):
    return [entry.get("cause") for entry in match.turns[-1]]


def test_play_starts_when_all_have_joined():
    match = create_match()
    for slot in 2, 0:
        match.connect_seat(slot, 1)
        assert match.advance_time(1) is None
    match.connect_seat(1, 2)
    assert match.advance_time(2) is Step.OPENED


def test_play_starts_without_a_seat_after_the_connect_timeout_and_never_waits_for_it():
    match = start_match(connected_slots=(0, 1))
    assert play_turn(match, 180, slots=(0, 1)) == 180
    assert list_causes(match) == [None, None, "absent"]


def test_the_lobby_does_not_wait_for_an_exited_process():
    match = create_match()
    match.connect_seat(0, 0), match.mark_exited(1), match.mark_exited(2)
    assert match.advance_time(0) is Step.OPENED


def test_an_empty_lobby_is_a_forfeit():
    match = create_match()
    match.connect_seat(0, 1), match.disconnect_seat(0, 2)
    assert match.advance_time(179.9) is None
    assert match.advance_time(180) is Step.PLAYED
    assert match.release_turn(180) is Step.ENDED
    assert (match.results["ending"], match.results["turns"], match.results["scores"]) == (
        "forfeit",
        0,
        [0, 0, 0],
    )


def test_a_silent_seat_is_played_by_the_fallback_at_the_timeout():
    match = start_match()
    steward = match.config.game.baselines["steward"](match.state.view(2))
    assert play_turn(match, 1, slots=(0, 1)) == 35
    assert match.turns[0][2] == {"order": steward, "source": "fallback", "latency_ms": 0, "cause": "late"}
    assert match.turns[0][0] == {"order": IDLE, "source": "external", "latency_ms": 1000}


def test_the_first_valid_order_is_final():
    match = start_match()
    with pytest.raises(MessageRejectedError, match="job"):
        match.submit_order(0, 1, {"job": "dance"}, 0)
    match.submit_order(0, 1, {"job": "eat"}, 0)
    with pytest.raises(MessageRejectedError, match="first order for turn 1 stands"):
        match.submit_order(0, 1, IDLE, 0)
    play_turn(match, 0, slots=(1, 2))
    assert match.turns[0][0]["order"] == {"job": "eat"}


def test_a_pass_plays_the_fallback_without_waiting():
    match = start_match()
    match.pass_turn(2, 1)
    assert play_turn(match, 1, slots=(0, 1)) == 1
    assert list_causes(match) == [None, None, "passed"]


def test_a_dropped_seat_is_awaited_for_ten_seconds_per_outage():
    match = start_match()
    match.disconnect_seat(2, 0), match.connect_seat(2, 4)
    play_turn(match, 4)
    match.disconnect_seat(2, 5)
    assert play_turn(match, 5, slots=(0, 1)) == 15
    assert play_turn(match, 15, slots=(0, 1)) == 15
    match.connect_seat(2, 16)
    assert play_turn(match, 16, slots=(0, 1)) == 15 + 35


def test_a_seat_whose_process_died_is_not_awaited():
    match = start_match()
    match.disconnect_seat(2, 1), match.mark_exited(2)
    assert play_turn(match, 1, slots=(0, 1)) == 1


def test_no_turn_is_played_while_every_seat_is_disconnected():
    match = start_match()
    play_turn(match, 0)
    for slot in range(3):
        match.disconnect_seat(slot, 1)
    assert (match.advance_time(1), match.advance_time(180.9), match.advance_time(181)) == (
        None,
        None,
        Step.PLAYED,
    )
    assert (match.results["ending"], match.results["turns"], match.results["fallbacks"]) == (
        "forfeit",
        1,
        [0, 0, 0],
    )


def test_an_abandoned_match_continues_when_one_seat_reconnects():
    match = start_match()
    for slot in range(3):
        match.disconnect_seat(slot, 1)
    match.advance_time(1)
    match.connect_seat(0, 100)
    assert (match.is_open, match.advance_time(100)) == (True, None)
    assert play_turn(match, 100, slots=[0]) == 110


def test_a_seat_cannot_force_a_forfeit_on_house_baselines_by_leaving():
    match = create_match()
    match.assign_baseline(1, "steward"), match.assign_baseline(2, "freerider"), match.connect_seat(0, 0)
    match.advance_time(0)
    match.disconnect_seat(0, 0)
    while match.phase is not Phase.OVER:
        play_turn(match, 10, slots=())
    assert (match.results["reason"], match.results["fallbacks"]) == ("complete", [15, 0, 0])


def test_a_turn_lasts_at_least_the_minimum():
    assert play_turn(start_match(min_turn_seconds=3), 1) == 3


def test_the_episode_timeout_ends_a_match_between_turns_and_keeps_the_scores():
    match = start_match(episode_timeout_seconds=50)
    play_turn(match, 29.9, order={"job": "operate"})
    assert match.results is None
    play_turn(match, 30, order={"job": "operate"})
    assert (match.results["ending"], match.results["turns"]) == ("deadline", 2)
    assert match.results["scores"] == match.state.scores() != [0, 0, 0]


def test_the_games_own_ending_comes_before_the_deadline():
    match = start_match(episode_timeout_seconds=50, shifts=1)
    play_turn(match, 31)
    assert match.results["ending"] == "shift_limit"


def test_no_wait_carries_a_match_past_its_episode_timeout():
    assert create_match(episode_timeout_seconds=10).get_next_deadline() < 10
    assert play_turn(start_match(episode_timeout_seconds=10), 0, slots=()) < 10


@pytest.mark.parametrize(
    ("game", "job", "ending"),
    [
        ("factory-commons", "idle", "shift_limit"),
        ("factory-commons", "strip", "factory_ruined"),
        ("fruit-market", "harvest", "round_limit"),
        ("fruit-market", "rest", "famine"),
    ],
)
def test_each_games_own_endings(game, job, ending):
    slots = range(len(GAMES[game].aliases))
    match = start_match(slots, game=game)
    while match.phase is not Phase.OVER:
        play_turn(match, 0, slots, {"job": job})
    assert (match.results["reason"], match.results["ending"]) == ("complete", ending)


def test_a_match_with_a_human_has_no_timeout_and_waits_for_a_disconnected_human():
    match = start_match(human_slots=[0])
    match.submit_order(1, 1, IDLE, 0), match.submit_order(2, 1, IDLE, 0), match.disconnect_seat(0, 1)
    assert (match.advance_time(1e6), match.get_next_deadline(), match.get_seconds_left(1e6)) == (
        None,
        math.inf,
        math.inf,
    )
    match.connect_seat(0, 1e6)
    play_turn(match, 1e6, slots=[0])
    assert match.results is None


def test_a_restored_match_keeps_its_turns_and_notes_and_excludes_the_downtime():
    before = start_match(episode_timeout_seconds=1000)
    before.disconnect_seat(1, 1), before.connect_seat(1, 2)
    play_turn(before, 20, order={"job": "operate", "notes": "remember"})
    stored = MatchSnapshot(**json.loads(json.dumps(asdict(before.create_snapshot(20)))))
    after = Match(before.config, 1e6, stored)
    assert (after.turn, after.state.view(0), after.get_last_frames(0)) == (
        2,
        before.state.view(0),
        before.get_last_frames(0),
    )
    after.connect_seat(0, 1e6), after.submit_order(0, 2, IDLE, 1e6)
    assert after.advance_time(1e6 + 100) is None
    after.connect_seat(1, 1e6 + 100), after.connect_seat(2, 1e6 + 100), after.advance_time(1e6 + 100)
    assert play_turn(after, 1e6 + 101, slots=(1, 2)) == 1e6 + 101
    assert (after.results, list_causes(after), after.seats[1].disconnects) == (None, [None] * 3, 1)


@pytest.mark.parametrize("registers_baseline", [False, True])
def test_a_bot_that_leaves_a_rated_match_is_absent_until_the_end(registers_baseline):
    config = read_config(GAMES["factory-commons"], {"num_agents": 1})
    match = Match(config, 0, rated=True)
    match.connect_seat(0, 0)
    match.assign_baseline(0, "freerider" if registers_baseline else None)
    assert match.advance_time(0) is Step.OPENED
    match.disconnect_seat(0, 0)
    while match.advance_time(11) is Step.PLAYED:
        match.release_turn(11)
    assert (match.results["reason"], match.results["fallbacks"]) == ("complete", [15])


@pytest.mark.parametrize("game", GAMES.values(), ids=GAMES)
def test_missing_turns_of_a_rated_match_scores_the_same_as_repeating_the_previous_order(game):
    def play_match(sends_repeats):
        match, order = Match(read_config(game, seed=1), 0.0, rated=True), dict(game.idle_order)
        for slot in range(1, len(match.seats)):
            match.assign_baseline(slot, game.fallback)
        match.connect_seat(0, 0)
        match.advance_time(0)
        while match.results is None:
            if match.turn in (3, 4, 7):
                order = game.baselines[game.fallback](match.state.view(0))
            if sends_repeats or match.turn in (3, 4, 7):
                match.submit_order(0, match.turn, order, 0)
            else:
                match.pass_turn(0, match.turn)
            match.advance_time(0)
            match.release_turn(0)
        return [turn[0]["order"] for turn in match.turns], match.results

    (sent, present), (repeated, absent) = play_match(True), play_match(False)
    assert (repeated, absent["scores"]) == (sent, present["scores"])
    assert (present["fallbacks"][0], absent["fallbacks"][0]) == (0, absent["turns"] - 3)
