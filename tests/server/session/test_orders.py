"""Invalid, late and missing orders, on both `host` and `serve`."""

import asyncio

from cogmatch.server.match.replay import read_replay, verify_replay
from tests.support import connect_seat, play_until_end, receive_message, send_order


async def test_an_invalid_order_names_the_field_and_the_seat_may_try_again(open_match):
    match = open_match("fruit-market", rounds=1.0)
    seats = [await connect_seat(url) for url in match.urls]
    await receive_message(seats[0], "turn")
    await send_order(seats[0], 1, {"job": "dance"})
    assert await receive_message(seats[0]) == {
        "type": "error",
        "code": "invalid_order",
        "message": "job: should be 'harvest', 'market', 'trek' or 'rest', not 'dance'",
        "turn": 1,
    }
    await send_order(seats[0], 1, {"job": "rest", "offer": {"give": {"fruit": "apple"}}})
    assert "offer.give.n is missing" in (await receive_message(seats[0]))["message"]
    huge = {"give": {"fruit": "apple", "n": 10**30}, "want": {"fruit": "banana", "n": -5}}
    await send_order(seats[0], 1, {"job": "rest", "offer": huge})
    end, *_ = await asyncio.gather(*[play_until_end(ws, lambda view: {"job": "rest"}) for ws in seats])
    assert (end["view"]["you"]["offer"]["give"]["n"], end["view"]["you"]["offer"]["want"]["n"]) == (6, 1)
    assert (end["results"]["invalid"][0], end["results"]["fallbacks"][0]) == (2, 0)
    verify_replay(read_replay(match.get("/replay.json").content))


async def test_a_late_order_is_rejected_and_recorded_in_the_results_and_replay(open_match):
    match = open_match("fruit-market", rounds=2, num_agents=2)
    slow, good = await connect_seat(match.urls[0]), await connect_seat(match.urls[1])
    playing = asyncio.create_task(play_until_end(good, lambda view: {"job": "rest"}))
    await receive_message(slow, "turn")
    await slow.send('{"type": "pass", "turn": 1}')
    assert (await receive_message(slow, "turn"))["last_source"] == "fallback"
    await send_order(slow, 1, {"job": "trek"})
    error = await receive_message(slow)
    assert (error["code"], error["message"]) == ("late", "turn 1 has closed; it is now turn 2")
    await send_order(slow, 2, {"job": "rest"})
    results = (await playing)["results"]
    assert (results["late"][:3], results["fallbacks"][:3]) == ([1, 0, 0], [1, 0, 2])
    turns = match.get("/replay.json").json()["turns"]
    causes = [[entry.get("cause") for entry in turn["orders"][:3]] for turn in turns]
    assert causes == [["passed", None, "absent"], [None, None, "absent"]]
    assert turns[1]["orders"][0]["order"] == {"job": "rest"}


async def test_a_silent_seat_is_played_by_the_fallback_at_the_timeout(open_match):
    match = open_match(shifts=2, num_agents=1, order_timeout_seconds=0.05)
    assert (await receive_message(await connect_seat(match.urls[0]), "end"))["results"]["fallbacks"] == [2]
    assert [turn["orders"][0]["cause"] for turn in match.get("/replay.json").json()["turns"]] == ["late"] * 2
