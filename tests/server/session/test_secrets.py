"""Non-interference: changing only hidden state changes no byte that an observer receives."""

import asyncio
import json
import re

import pytest
from websockets.asyncio.client import connect

from cogmatch.engine import GAMES
from cogmatch.protocol.match.config import read_config
from tests.support import connect_seat, receive_message, send_order, serve_session

MARKET = GAMES["fruit-market"]


def find_indistinguishable_seeds():
    """Return two seeds with different roles in which slot 0 grows apples, and so sees no other cog."""
    seeds_by_roles = {
        tuple(read_config(MARKET, seed=seed).create_state().roles()): seed for seed in range(20)
    }
    return [seed for roles, seed in seeds_by_roles.items() if roles[0] == "apple"][:2]


async def record_observations(match, dialect, others_order):
    """Return all that slot 0 and an anonymous spectator receive during two turns of three."""
    anonymous_spectator = await connect_seat(f"{match.base_url}/global")
    observer = await (
        connect_seat(match.urls[0]) if dialect == "native" else connect(match.urls[0], proxy=None)
    )
    if dialect == "reference":
        await observer.send('{"type": "register", "control": "external"}')
    others = [await connect_seat(url) for url in match.urls[1:]]
    received = []
    for turn in 1, 2, 3:
        for ws in others:
            await receive_message(ws, "turn")
            await send_order(ws, turn, others_order)
            await (await ws.ping())
        while json.loads(text := await observer.recv())["type"] not in ("turn", "state", "observation"):
            received.append(text)
        received.append(text)
        if dialect == "native":
            await send_order(observer, turn, {"job": "?"})
            received.append(await observer.recv())
        if turn < 3:
            await observer.send(
                json.dumps({"type": "order", "turn": turn, "round": turn, "order": {"job": "rest"}})
            )
    received += [await anonymous_spectator.recv() for _ in range(3)]
    received += [match.get(path).text for path in ("/replay.json", "/client/global")]
    return [re.sub(r'"deadline_ms":\d+', "", text) for text in received]


@pytest.mark.parametrize("dialect", ["native", "reference"])
async def test_market_roles_names_and_other_seats_orders_do_not_leak(open_match, dialect):
    first, second = find_indistinguishable_seeds()
    keys = {"rounds": 3, "view_radius": 2}
    expected = await record_observations(
        open_match("fruit-market", seed=first, **keys), dialect, {"job": "rest"}
    )
    offer = {"give": {"fruit": "apple", "n": 1}, "want": {"fruit": "banana", "n": 1}}
    private_order = {"job": "rest", "eat": "none", "offer": offer, "say": "psst", "notes": "mine"}
    named = open_match("fruit-market", seed=second, players=list("abcdefgh"), **keys)
    assert await record_observations(named, dialect, private_order) == expected


async def test_factory_seed_names_and_other_seats_notes_do_not_leak(open_match):
    async def record_messages(order, **keys):
        match = open_match(**keys)
        anonymous_spectator, observer, *others = [
            await connect_seat(url) for url in [f"{match.base_url}/global", *match.urls]
        ]
        for ws in [*others, observer]:
            await receive_message(ws, "turn")
            await send_order(ws, 1, {"job": "eat"} if ws is observer else order)
        return [
            re.sub(r'"deadline_ms":\d+', "", await ws.recv())
            for ws in (observer, anonymous_spectator, anonymous_spectator)
        ]

    expected = await record_messages({"job": "operate"}, seed=1)
    assert (
        await record_messages({"job": "operate", "notes": "mine"}, seed=2, players=["a", "b", "c"])
        == expected
    )
    assert await record_messages({"job": "idle"}, seed=1) != expected


@pytest.mark.parametrize(("query", "keys"), [("?token=watch", {}), ("", {"open_spectating": True})])
async def test_the_spectator_token_or_open_spectating_shows_all_but_notes(query, keys):
    async with serve_session(
        "fruit-market", spectator_token="watch", players=["ann"], rounds=1, **keys
    ) as session:
        spectator = await connect_seat(f"ws://{session.address}/global{query}")
        for ws in await asyncio.gather(*map(connect_seat, session.urls)):
            await receive_message(ws, "turn")
            await send_order(ws, 1, {"job": "rest", "say": "hello", "notes": "private"})
        received = [text async for text in spectator]
    watching, played, _ = map(json.loads, received)
    assert (watching["names"][0], len(watching["roles"]), len(played["frames"][0])) == ("ann", 8, 168)
    assert played["orders"][0]["order"] == {"job": "rest", "say": "hello"}
    assert "private" not in "".join(received)
