"""The reference dialects, tested with plain `websockets` clients."""

import asyncio
import json
import sys

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from cogmatch.engine import GAMES
from cogmatch.server.session import reference_connection
from cogmatch.server.session.reference_seats import get_reference_seat
from tests.docs import read_blocks
from tests.support import (
    FakeClock,
    async_wait_until,
    connect_seat,
    play_until_end,
    receive_message,
    run_cogmatch,
    send_order,
    serve_session,
)

FACTORY, MARKET = "factory-commons", "fruit-market"
EXTERNAL = {"type": "register", "control": "external"}


@pytest.fixture(autouse=True)
def clients_close_first(monkeypatch):
    """However slow the machine, a ping that follows the last answer is sent before the server closes."""
    monkeypatch.setattr(reference_connection, "CLOSE_DELAY_SECONDS", 600)


async def send_messages(ws, *messages):
    """Send, and return once the server has read it all."""
    for message in messages:
        await ws.send(json.dumps(message) if isinstance(message, dict) else message)
    for _ in range(2):  # A pong can overtake the handling of the messages before it.
        await (await ws.ping())


async def connect_reference(url, *messages):
    ws = await connect(url, proxy=None, max_queue=None)
    await send_messages(ws, *messages)
    return ws


async def receive_until_final(ws):
    received = [await receive_message(ws)]
    while received[-1]["type"] != "final":
        received.append(await receive_message(ws))
    await ws.close()
    return received


def build_action(shift, job, **fields):
    return {"type": "action", "shift": shift, "action": {"job": job, **fields}}


def build_order(round_, job, **fields):
    return {"type": "order", "round": round_, "order": {"job": job, **fields}}


def build_prompt(scripted="", text="Be kind."):
    return {"type": "prompt", "prompt": text, "scripted": scripted}


def list_played_orders(session, slot):
    return [(turn[slot]["order"]["job"], turn[slot]["source"]) for turn in session.match.turns]


def format_keys(message):
    return " ".join(sorted(message))


async def test_the_factory_sends_its_messages_in_order_beside_native_bots():
    async with serve_session(FACTORY, shifts=2, players=["ann", "bo", "cy"]) as session:
        steward = GAMES[FACTORY].baselines["steward"]
        natives = asyncio.gather(
            *[play_until_end(await connect_seat(session.urls[n]), steward) for n in (0, 2)]
        )
        ws = await connect_reference(session.urls[1], EXTERNAL, EXTERNAL)
        received = []
        while (message := await receive_message(ws))["type"] != "final":
            received.append(message)
            if message["type"] == "observation":
                await send_messages(ws, EXTERNAL, build_action(message["shift"], "operate"))
        await send_messages(ws, EXTERNAL)  # The stock player may still be resending its registration.
        await ws.close()
        results = (await natives)[0]["results"]
    assert received[0] == {
        "type": "welcome",
        "protocol": "factory_commons.player.v2",
        "slot": 1,
        "name": "Cotter",
        "shifts": 2,
        "ticksPerShift": 60,
        "variant": FACTORY,
        "numAgents": 3,
    }
    sequence = [(entry["type"], entry["shift"]) for entry in received[1:]]
    assert sequence == [("observation", 0), ("state", 2), ("observation", 1), ("state", 3), ("state", 3)]
    assert received[3]["observation"] == received[2]
    assert received[1]["observation"]["you"]["lastOrder"] == {
        "job": "operate",
        "cube": "any",
        "source": "scripted",
    }
    assert message == {
        "type": "final",
        "done": True,
        "slot": 1,
        "scores": results["scores"],
        "shifts": 2,
        "names": ["Bolt", "Cotter", "Ratchet"],
        "reason": "complete",
        "ending": "shift_limit",
    }
    assert results["fallbacks"] == results["invalid"] == results["late"] == [0, 0, 0]


async def test_a_factory_state_has_every_field():
    async with serve_session(FACTORY) as session:
        await connect_reference(session.urls[0], build_prompt("steward"))
        await connect_reference(session.urls[2], build_prompt("steward"))
        ws = await connect_reference(
            session.urls[1], EXTERNAL, build_action(0, "operate", cube="blue", say="hi", notes="mine")
        )
        state, view = await receive_message(ws, "state"), session.match.state.view(1)
    rules, cogs = state.pop("rules"), state.pop("cogs")
    machine, own, bananas = view["machine"], view["cogs"][1], view["bananas"]
    assert format_keys(state) == (
        "bananas cubes floor history legalJobs machine name notes protocol shift shifts slot tick "
        "ticksPerShift type you"
    )
    assert [state[key] for key in ("shift", "tick", "notes", "history")] == [2, 60, "mine", view["history"]]
    assert format_keys(state["floor"]) == "bay belts chute cols console hoppers machine rows variant"
    assert state["floor"]["belts"]["blue"] == {"row": 12, "mouth": [2, 12], "tail": [8, 12]}
    assert format_keys(state["machine"]) == (
        "bananasMade band cap capMin cooldown eitherOr integrity mode pressFloor pressLegal pressYield "
        "presses repairs stock stripFloor stripLegal stripYield strips"
    )
    assert state["machine"]["bananasMade"] == machine["bananas_made"] > 0
    assert state["machine"]["eitherOr"] is False
    assert state["cubes"]["blue"] == {"loose": 4, "onBelt": 4, "nearestToYou": [8, 12]}
    assert format_keys(state["bananas"]) == "cells onChute overflow rotted spoiled"
    assert state["bananas"]["cells"][0]["oldestTtl"] == bananas["cells"][0]["oldest_ttl"]
    you = {key: own[key] for key in own if key not in ("alias", "say", "last_order")}
    assert format_keys(you) == "banked carrying cell eaten misfeeds presses repairs score strips"
    assert state["you"] == you | {"lastOrder": {"job": "operate", "cube": "blue", "source": "llm"}}
    assert cogs[1] == you | {"alias": "Cotter", "say": "hi", "you": True, "lastOrder": own["last_order"]}
    assert set(cogs[0]) == set(cogs[2]) == set(cogs[1]) - {"you"}
    assert format_keys(rules) == (
        "bananaLifetime bands beltPeriod cap carryCap cellBananaCap dispensePeriod eitherOr fix hopperCap "
        "jobs moveCooldown press rust scoring strip"
    )
    assert (rules["eitherOr"][:5], rules["hopperCap"], rules["jobs"]) == ("false", 6, state["legalJobs"])


async def test_a_later_action_replaces_an_earlier_one_until_every_seat_has_answered():
    async with serve_session(FACTORY, num_agents=2, min_turn_seconds=30) as session:
        first, second = [await connect_reference(url, EXTERNAL) for url in session.urls]
        await send_messages(first, build_action(0, "idle"), build_action(0, "eat"), build_action(0, "dance"))
        await send_messages(second, build_action(0, "maintain"), build_action(0, "idle"))
        assert [seat.order["order"]["job"] for seat in session.match.seats] == ["eat", "maintain"]


async def test_invalid_messages_are_counted_and_get_no_reply():
    invalid_messages = [
        "{",
        "[]",
        b"\0",
        {"type": "dance"},
        {"type": "register"},
        {"type": "action", "shift": 1},
    ]
    invalid_messages += [
        build_action(2, "eat"),
        build_action("1", "eat"),
        build_action(True, "eat"),
        build_action(10**99, "eat"),
    ]
    async with serve_session(FACTORY, num_agents=1, shifts=2, either_or=True, ticks_per_shift=120) as session:
        ws = await connect_reference(
            session.urls[0], build_action(0, "idle"), EXTERNAL, build_action(0, "operate")
        )
        assert "strip" not in (await receive_message(ws, "state"))["legalJobs"]
        await send_messages(
            ws, *invalid_messages, build_action(1, "strip"), build_action(0, "eat"), build_action(1, " IDLE ")
        )
        assert [entry["type"] for entry in await receive_until_final(ws)] == [
            "observation",
            "state",
            "state",
            "final",
        ]
    assert list_played_orders(session, 0) == [("operate", "external"), ("idle", "external")]
    assert (session.match.results["invalid"], session.match.results["late"]) == (
        [len(invalid_messages) + 2],
        [1],
    )


@pytest.mark.parametrize(
    ("game", "scripted", "baseline"),
    [
        *[(FACTORY, name, "steward") for name in (" Steward ", "1", "yes", True)],
        (FACTORY, "EXPLOITER", "stripper"),
        (FACTORY, "camper", "freerider"),
        (FACTORY, "hauler", None),
        (MARKET, "Autarky", "homesteader"),
        *[(MARKET, name, "hauler") for name in ("mirror", True)],
        *[(MARKET, name, None) for name in (" ", False)],
    ],
)
async def test_a_seat_that_only_listens_plays_its_baseline_or_the_fallback(game, scripted, baseline, caplog):
    async with serve_session(game, num_agents=1) as session:
        received = await receive_until_final(
            await connect_reference(session.urls[0], build_prompt(scripted), build_prompt(scripted))
        )
    assert {entry["type"] for entry in received} == {"welcome", "state", "final"}
    assert session.match.seats[0].baseline == baseline
    assert received[-2]["you"]["lastOrder"]["source"] == ("scripted" if baseline else "fallback")
    assert caplog.text.count("Slot 0 gave only a prompt") == (0 if baseline else 1)


async def test_the_prompt_agent_is_called_once_per_turn():
    agent_calls = []
    async with serve_session(MARKET, num_agents=1, rounds=2) as session:
        session.prompt_agent = lambda session, slot, text: agent_calls.append(
            (session.match.turn, slot, text)
        )
        await connect_reference(session.urls[3], build_prompt(text="é" * 5000))
        ws = await connect_reference(session.urls[3], build_prompt(text="é" * 5000))
        session.match.submit_order(3, 1, {"job": "rest"}, session.now(), source="llm")
        session.advance_match()
        assert (await receive_message(ws, "state"))["you"]["lastOrder"]["source"] == "llm"
    assert agent_calls == [(1, 3, "é" * 4000), (2, 3, "é" * 4000)]


async def test_a_listener_that_leaves_is_not_waited_for_and_a_baseline_plays_on():
    async with serve_session(FACTORY, shifts=2) as session:
        listeners = [
            await connect_reference(session.urls[1], build_prompt()),
            await connect_reference(session.urls[2], build_prompt("stripper")),
        ]
        ws = await connect_reference(session.urls[0], EXTERNAL)
        for listener in listeners:
            await listener.close()
        await send_messages(ws, build_action(0, "idle"), build_action(1, "idle"))
        assert session.match.results["fallbacks"] == [0, 2, 0]
        await ws.close()


async def test_the_lobby_waits_for_a_disconnected_prompt_seat():
    async with serve_session(FACTORY, clock=FakeClock(), num_agents=2) as session:
        session.prompt_agent = lambda session, slot, text: None

        async def drop_connection(ws, slot):
            await ws.close()
            await async_wait_until(lambda: slot not in session.connections)

        await drop_connection(await connect_reference(session.urls[0], build_prompt()), 0)
        second = await connect_reference(session.urls[1], build_prompt())
        assert session.match.turn == 0
        await drop_connection(await connect_reference(session.urls[0]), 0)
        await drop_connection(second, 1)
        assert (session.match.turn, session.match.results) == (1, None)
        await connect_reference(session.urls[1])
        session.match.pass_turn(1, 1)
        session.advance_match()
        assert session.match.turn == 2  # Slot 0 is still disconnected, and the clock has not moved.


async def test_changing_dialect_never_gets_a_second_model_call_in_a_turn():
    agent_calls = []
    async with serve_session(FACTORY, num_agents=1) as session:
        session.prompt_agent = lambda session, slot, text: agent_calls.append(session.match.turn)
        await connect_reference(session.urls[0], build_prompt())
        await receive_message(await connect_seat(session.urls[0]), "turn")
        assert get_reference_seat(session, 0).registration is None  # A pending model call checks this.
        await connect_reference(session.urls[0], build_prompt())
    assert agent_calls == [1]


async def test_the_server_closes_after_final_if_the_bot_does_not(monkeypatch):
    monkeypatch.setattr(reference_connection, "CLOSE_DELAY_SECONDS", 0)
    async with serve_session(FACTORY, num_agents=1, shifts=1) as session:
        ws = await connect_reference(session.urls[0])
        await ws.send(json.dumps(build_prompt("steward")))
        assert ([json.loads(text)["type"] async for text in ws][-1], ws.close_code) == ("final", 1000)


async def test_a_factory_seat_stays_registered_and_gets_the_observation_on_reconnect():
    async with serve_session(FACTORY, num_agents=1, shifts=1) as session:
        await (await connect_reference(session.urls[0], EXTERNAL)).close()
        ws = await connect_reference(session.urls[0])
        await send_messages(ws, build_action((await receive_message(ws, "observation"))["shift"], "eat"))
        await receive_until_final(ws)
        assert [
            entry["type"] for entry in await receive_until_final(await connect_reference(session.urls[0]))
        ][1:] == [
            "state",
            "final",
        ]
    assert list_played_orders(session, 0) == [("eat", "external")]


async def test_the_lobby_waits_for_a_registration_and_a_wrong_token_gets_401():
    async with serve_session(MARKET, num_agents=1) as session:
        with pytest.raises(InvalidStatus, match="401"):
            await connect_reference(session.urls[0] + "x")
        ws = await connect_reference(session.urls[0])
        assert session.match.turn == 0
        await send_messages(ws, EXTERNAL)
        assert session.match.turn == 1


async def test_a_native_bot_takes_over_from_a_baseline():
    async with serve_session(FACTORY, num_agents=2) as session:
        await connect_reference(session.urls[0], build_prompt("stripper"))
        await receive_message(await connect_seat(session.urls[0]), "welcome")
        await connect_reference(session.urls[1], EXTERNAL, build_action(0, "idle"))
        assert session.match.turns == []


async def test_the_market_sends_its_messages_in_order_and_keeps_the_first_order():
    async with serve_session(MARKET, num_agents=2, rounds=2) as session:
        native = await connect_seat(session.urls[0])
        ws = await connect_reference(session.urls[4], EXTERNAL)
        received = [await receive_message(ws), await receive_message(ws)]
        for turn in 1, 2:
            await send_messages(
                ws, build_order(turn, "nap"), build_order(turn, "rest"), EXTERNAL, build_order(turn, "trek")
            )
            await send_order(native, (await receive_message(native, "turn"))["turn"], {"job": "rest"})
            received.append(await receive_message(ws, "state"))
        welcome, *states, final = received + await receive_until_final(ws)
    assert welcome == {
        "type": "welcome",
        "protocol": "fruit-market.player.v1",
        "slot": 4,
        "name": "Elm",
        "rounds": 2,
        "ticksPerRound": 60,
        "variant": "concentric-rivers",
    }
    assert [(entry["round"], entry["done"]) for entry in states] == [
        (1, False),
        (2, False),
        (3, True),
        (3, True),
    ]
    assert states[0]["you"]["lastOrder"] is states[0]["you"]["offer"] is None
    assert (format_keys(final), final["rounds"]) == ("done ending names reason rounds scores slot type", 2)
    assert list_played_orders(session, 4) == [("rest", "external")] * 2


async def test_a_market_state_has_every_field():
    offer = {"give": {"fruit": "banana", "n": 2}, "want": {"fruit": "apple", "n": 3}}
    async with serve_session(MARKET, num_agents=1, seed=1) as session:
        ws = await connect_reference(session.urls[4], EXTERNAL)
        opening = await receive_message(ws, "state")
        await send_messages(ws, build_order(1, "harvest", eat="crave", offer=offer, notes="mine"))
        state = await receive_message(ws)
        await send_messages(ws, build_prompt("hauler"))
        later = (await receive_until_final(ws))[:-1]
    assert format_keys(state) == (
        "board done history name notes protocol round rounds rules slot stalls tape tick ticksPerRound "
        "type view you"
    )
    you, rules = state["you"], state["rules"]
    assert format_keys(you) == (
        "apples bananas cell craves exhausted farmType hunger lastOrder offer score stamina "
        "tradesThisEpisode zone"
    )
    assert you["offer"] == offer | {"unfunded": you["bananas"] < 2, "postedRound": 1}
    assert you["lastOrder"] == {"job": "harvest", "stall": "", "eat": "crave", "source": "external"}
    assert state["board"] == {"cols": 32, "rows": 18, "variant": "concentric-rivers"}
    assert [(stall["name"], stall["cell"]) for stall in state["stalls"]][1] == ("east", [27, 8])
    assert (
        format_keys(state["history"][0])
        == "crossings eaten harvested hunger marketRate round score stamina trades"
    )
    assert format_keys(later[-1]["tape"][0]) == "a applesPerBanana b give giveN t want wantN"
    assert format_keys(rules) == "caps cravedFruit eat geography harvest hunger scoring trade water yourFruit"
    assert rules["caps"] == {"inventory": 12, "offerN": [1, 6], "tradeRadius": 3, "viewRadius": 6}
    assert (rules["yourFruit"], rules["cravedFruit"]) == (you["farmType"], you["craves"])
    for entry in opening, state, *later:
        check_map(entry)
    assert any(entry["view"]["cogs"] for entry in later)
    assert {"a", "b"} & set("".join(row for entry in later for row in entry["view"]["map"]))


def check_map(state):
    view, (x, y) = state["view"], state["you"]["cell"]
    assert [len(row) for row in view["map"]] == [13] * 13
    symbols = {
        (x - 6 + i, y - 6 + j): symbol for j, row in enumerate(view["map"]) for i, symbol in enumerate(row)
    }
    expected = {(x, y): "4"} | {tuple(cog["cell"]): str(cog["slot"]) for cog in view["cogs"]}
    expected |= {tuple(tree["cell"]): tree["fruit"][0].upper() for tree in view["ripeTrees"]}
    assert {cell: symbol for cell, symbol in symbols.items() if symbol in "AB01234567"} == expected
    assert all((symbol == "#") != (0 < col < 31 and 0 < row < 17) for (col, row), symbol in symbols.items())
    assert all(format_keys(cog) == "alias cell dist mirrorsYou offer slot" for cog in view["cogs"])
    assert all(t["dist"] == max(abs(t["cell"][0] - x), abs(t["cell"][1] - y)) for t in view["ripeTrees"])


async def test_a_market_seat_that_joins_in_mid_turn_is_not_awaited_until_the_next():
    async with serve_session(MARKET, num_agents=1) as session:
        await connect_reference(session.urls[0], EXTERNAL)
        late = await connect_reference(session.urls[1], EXTERNAL)
        reconnected = await connect_reference(session.urls[0], build_order(1, "rest"))
        for ws, source in (late, "scripted"), (reconnected, "external"):
            state = await receive_message(ws, "state")
            assert (state["round"], state["you"]["lastOrder"]["source"]) == (2, source)


async def test_a_deadline_ending_sends_one_final_state():
    now = [0.0]
    async with serve_session(MARKET, clock=lambda: now[0], num_agents=1) as session:
        ws = await connect_reference(session.urls[0], EXTERNAL)
        now[0] = 800.0
        session.advance_match()
        _, *states, final = await receive_until_final(ws)
    assert ([state["done"] for state in states], final["reason"]) == ([False, True], "deadline")


def test_the_bot_in_the_docs_plays_beside_native_bots(tmp_path):
    (bot,) = [block for block in read_blocks("docs/reference-bots.md") if block.title == "oldbot.py"]
    (tmp_path / bot.title).write_text(bot.text)
    done = run_cogmatch("play", FACTORY, f"{sys.executable} -I oldbot.py", "--json", cwd=tmp_path)
    results = json.loads(done.stdout)
    assert results["turns"] == 15
    assert results["fallbacks"] == results["invalid"] == results["disconnects"] == [0, 0, 0]
