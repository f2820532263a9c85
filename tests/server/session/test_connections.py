"""Connection handling and limits, on both `host` and `serve`."""

import asyncio
import json
import re
import socket

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from cogmatch.engine import GAMES
from cogmatch.protocol.schemas import build_validators
from cogmatch.protocol.wire import MAX_MESSAGE_BYTES, MAX_MESSAGES_PER_TURN
from tests.support import connect_seat, play_until_end, receive_message, send_order

FACTORY = GAMES["factory-commons"].baselines
STEWARD, HAULER = FACTORY["steward"], GAMES["fruit-market"].baselines["hauler"]


async def connect_all_seats(match):
    return [await connect_seat(url) for url in match.urls]


async def wait_for_close(ws):
    with pytest.raises(ConnectionClosed):
        await receive_message(ws, "nothing")
    return ws.close_code, ws.close_reason


async def test_results_are_indexed_by_slot_regardless_of_connection_order(open_match):
    match = open_match(players=["ann", "bo", "cy"])
    bots = {2: "steward", 0: "freerider", 1: "steward"}
    ends = await asyncio.gather(
        *[play_until_end(await connect_seat(match.urls[slot]), FACTORY[bot]) for slot, bot in bots.items()]
    )
    assert (ends[0]["results"]["scores"], ends[0]["results"]["names"]) == ([34, 26, 4], ["ann", "bo", "cy"])
    assert [end["view"]["slot"] for end in ends] == [2, 0, 1]


@pytest.mark.parametrize("game", GAMES.values(), ids=GAMES)
async def test_every_message_fits_its_model_and_a_seat_gets_every_frame_once(open_match, game):
    match, models = open_match(game.name, seed=1), build_validators(game)

    async def record_messages(url):
        received = []
        async with connect_seat(url) as ws:
            assert "Sec-WebSocket-Extensions" not in ws.response.headers  # The client offered deflate.
            async for text in ws:
                received.append(message := json.loads(text))
                if message["type"] == "turn":
                    await send_order(ws, message["turn"], game.baselines[game.fallback](message["view"]))
            assert ws.close_code == 1000
        return received

    spectators = [
        await connect_seat(f"{match.base_url}/global{query}") for query in ("", "?token=secret-watch")
    ]
    seat, frameless, *_ = await asyncio.gather(
        *[record_messages(url + "&frames=0" * (n == 1)) for n, url in enumerate(match.urls)]
    )
    turns = seat[0]["turns"]
    assert [message["type"] for message in seat] == ["welcome", *["turn"] * turns, "end"]
    assert [len(message["frames"]) for message in seat[1:]] == [0, *[60] * turns]
    assert not any("frames" in message for message in frameless)
    for message in seat:
        models["to-seat"].validate_python(message, strict=True)
    models["results"].validate_python(seat[-1]["results"], strict=True)
    for spectator in spectators:
        spectator_messages = [models["to-spectator"].validate_json(text) async for text in spectator]
        assert [message.type for message in spectator_messages] == [
            "watching",
            *["played"] * turns,
            "finished",
        ]


async def test_a_client_that_never_reads_does_not_delay_the_match(open_match):
    match = open_match("fruit-market", seed=1, rounds=24, ticks_per_round=120, order_timeout_seconds=30)
    spectator = await connect_seat(f"{match.base_url}/global?token=secret-watch")
    non_reader, *others = await connect_all_seats(match)
    for ws in spectator, non_reader:
        ws.transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        ws.transport.pause_reading()
    for turn in range(1, 25):
        views = [(await receive_message(ws, "turn"))["view"] for ws in others]
        for ws, view in zip([non_reader, *others], [views[0], *views]):
            await send_order(ws, turn, HAULER(view))
    assert (await receive_message(others[0], "end"))["results"]["fallbacks"] == [0] * 8
    spectator.transport.abort(), non_reader.transport.abort()


async def test_an_oversized_message_closes_with_1009_and_the_seat_can_reconnect(open_match):
    match = open_match(shifts=1)
    big, *others = await connect_all_seats(match)
    await receive_message(big, "turn")
    await big.send(json.dumps({"type": "pad", "pad": "x" * (MAX_MESSAGE_BYTES - 100)}))
    assert (await receive_message(big))["code"] == "bad_message"
    sending = asyncio.create_task(big.send("x" * 10_000_000))
    code, reason = await wait_for_close(big)
    await asyncio.gather(sending, return_exceptions=True)
    assert (code, str(MAX_MESSAGE_BYTES) in reason) == (1009, True)
    ends = await asyncio.gather(
        *[play_until_end(ws, STEWARD) for ws in [await connect_seat(match.urls[0]), *others]]
    )
    assert (ends[0]["results"]["fallbacks"], ends[0]["results"]["disconnects"]) == ([0, 0, 0], [1, 0, 0])


async def test_a_malformed_message_gets_its_cause_and_the_seat_can_still_order(open_match):
    match = open_match(shifts=1)
    seats = await connect_all_seats(match)
    await receive_message(seats[0], "turn")
    malformed = {
        b"{}": "binary frame",
        "{": "not valid JSON",
        "": "not valid JSON",
        "[]": "a JSON object",
        "null": "a JSON object",
        "NaN": "not valid JSON",
        "[" * 10_000: "recursion limit",
        '{"type": "\\ud800"}': "not valid JSON",
        '{"type": ["order"]}': "type: should be 'order' or 'pass'",
        '{"type": "order", "turn": 1}': "order is missing",
        '{"type": "order", "turn": true, "order": {}}': "turn: should be a valid integer",
        '{"type": "order", "turn": 1' + "0" * 99 + ', "order": {}}': "is not open",
    }
    for message, cause in malformed.items():
        await seats[0].send(message)
        assert cause in (await receive_message(seats[0]))["message"]
    await send_order(seats[0], 1, {"job": "idle"})
    results = (await asyncio.gather(*[play_until_end(ws, STEWARD) for ws in seats]))[0]["results"]
    assert (results["fallbacks"], results["invalid"]) == ([0, 0, 0], [len(malformed), 0, 0])


async def test_broken_utf8_closes_that_socket_with_no_traceback(open_match):
    match = open_match()
    ws = await connect_seat(match.urls[0])
    await ws.send(b"\xff\xfe", text=True)
    assert (await wait_for_close(ws))[0] == 1007
    assert "Traceback" not in match.process.output


async def test_the_newest_connection_takes_the_seat_with_the_turn_and_the_time_left(open_match):
    match = open_match(order_timeout_seconds=30)
    old, *_others = await connect_all_seats(match)
    first = await receive_message(old, "turn")
    new = await connect_seat(match.urls[0])
    second = await receive_message(new, "turn")
    assert await wait_for_close(old) == (4000, "a newer connection took this seat")
    assert (second["view"], second["ordered"]) == (first["view"], False)
    assert 0 < second["deadline_ms"] <= first["deadline_ms"] <= 30_000
    await send_order(new, 1, {"job": "idle"})
    await (await new.ping())
    assert (await receive_message(await connect_seat(match.urls[0]), "turn"))["ordered"] is True


async def test_a_rejected_handshake_names_its_cause_and_no_token_is_logged(open_match):
    match = open_match(shifts=1)
    tokens = [url.split("token=")[1] for url in match.urls]
    rejections = {
        f"/player?slot=0&token={tokens[1]}": "wrong or missing token for slot 0",
        "/player?slot=0&token=%F0%9F%8D%8C": "wrong or missing token",
        "/player?slot=0": "wrong or missing token",
        f"/player?slot=3&token={tokens[0]}": "slots 0 to 2",
        f"/player?slot=-1&token={tokens[2]}": "slots 0 to 2",
        f"/global?token={tokens[0]}": "wrong spectator token",
    }
    for path, cause in rejections.items():
        with pytest.raises(InvalidStatus) as rejection:
            await connect_seat(match.base_url + path)
        assert (rejection.value.response.status_code, cause in rejection.value.response.body.decode()) == (
            401,
            True,
        )
    with pytest.raises(InvalidStatus, match="400"):
        await connect(match.urls[0], subprotocols=["cogmatch.v99"], proxy=None)
    ends = await asyncio.gather(*[play_until_end(ws, STEWARD) for ws in await connect_all_seats(match)])
    public = match.process.output + json.dumps(ends) + match.get("/replay.json").raise_for_status().text
    assert not re.search("|".join([*tokens, "secret-watch"]), public)


async def test_a_seat_that_connects_after_the_end_gets_the_results(open_match):
    match = open_match(shifts=2)
    first, *_ = await asyncio.gather(*[play_until_end(ws, STEWARD) for ws in await connect_all_seats(match)])
    async with connect_seat(match.urls[0]) as second:
        assert await receive_message(second, "end") == first
        assert (await wait_for_close(second))[0] == 1000


async def test_a_message_flood_closes_only_its_own_connection(open_match):
    match = open_match(shifts=2, order_timeout_seconds=30)
    flooder, noisy, quiet = await connect_all_seats(match)
    for ws in flooder, noisy:
        await receive_message(ws, "turn")
    await send_order(flooder, 1, {"job": "idle"})
    for ws, count in (noisy, 99), (flooder, MAX_MESSAGES_PER_TURN):
        for _ in range(count):
            await ws.send("{}")
    assert (await wait_for_close(flooder))[0] == 1008
    await send_order(noisy, 1, {"job": "idle"})
    await send_order(quiet, (await receive_message(quiet, "turn"))["turn"], {"job": "idle"})
    await send_order(noisy, (await receive_message(noisy, "turn"))["turn"], {"job": "idle"})
    ends = await asyncio.gather(
        *[play_until_end(ws, STEWARD) for ws in (await connect_seat(match.urls[0]), noisy, quiet)]
    )
    assert ends[0]["results"]["fallbacks"] == [0, 0, 0]


async def test_a_match_that_nobody_joins_is_a_forfeit(open_match):
    match = open_match(player_connect_timeout_seconds=0.05)
    results = (await receive_message(await connect_seat(f"{match.base_url}/global"), "finished"))["replay"][
        "results"
    ]
    assert (results["ending"], results["turns"]) == ("forfeit", 0)
