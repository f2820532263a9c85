"""Two arenas that differ only in their secrets send identical bytes to anonymous clients and other owners.

tests/server/session/test_secrets.py does the same for the seats of one match.
"""

import asyncio
import json
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from cogmatch.engine import GAMES
from cogmatch.protocol.match.config import read_config
from tests.arena import Arena, receive_invitations
from tests.faults.crawling import crawl_pages, list_api_paths, mask_transcript
from tests.support import connect_seat, receive_message, send_order

FACTORY, MARKET = GAMES["factory-commons"], GAMES["fruit-market"]
OFFER = {"give": {"fruit": "apple", "n": 1}, "want": {"fruit": "banana", "n": 1}}


@dataclass
class Secrets:
    seed: int
    word: str
    """Used in names, tokens and notes. Its length also differs between the two arenas."""
    market_order: dict


def build_secret_pair(pair_index):
    """Slot 0 grows apples in both deals, so it starts out of every other cog's view."""
    deals = {tuple(read_config(MARKET, seed=seed).create_state().roles()): seed for seed in range(100)}
    first, second = [seed for roles, seed in deals.items() if roles[0] == "apple"][2 * pair_index :][:2]
    hidden_order = {"job": "rest", "eat": "none", "offer": OFFER, "say": "psst"}
    return Secrets(first, "a", {"job": "rest"}), Secrets(second, "b" * 30, hidden_order)


async def receive_until_turn(socket):
    messages = [await socket.recv()]
    while json.loads(messages[-1])["type"] not in ("turn", "observation"):
        messages.append(await socket.recv())
    return "\n".join(messages)


async def order_and_wait(sockets, turn, order):
    for socket in sockets:
        await send_order(socket, turn, order)
        await (await socket.ping())


async def fetch_rejection(url):
    with pytest.raises(InvalidStatus) as rejection:
        await connect_seat(url)
    return f"{rejection.value.response.status_code} {rejection.value.response.body}"


async def record_transcript(arena, secrets):
    """Return what outsiders receive in turn 2 of unrated, ladder and tournament matches, by source."""
    word, other_key = secrets.word, arena.issue_key("rival")
    keys = {owner: arena.issue_key(owner) for owner in ("ann", "bo")}
    entrants = [{"remote": "bo/bot", "name": "bo"}, "hauler"]
    tournament_id = arena.post(
        "/tournaments", game=MARKET.name, entrants=entrants, matches=1, seed=secrets.seed
    )["id"]
    matches, lobbies = [], []
    for owner, game in ("ann", FACTORY), ("bo", MARKET):
        lobbies.append(await arena.connect_lobby(keys[owner], games=game.name, matches=1))
        (seat,) = await receive_invitations(lobbies[-1])
        matches.append((seat["match"], game, [seat["url"]]))
    for game in FACTORY, MARKET:
        names = [f"{word}{slot}" for slot in range(len(game.aliases))]
        keys = {"players": names, "tokens": [f"t{name}" for name in names], "spectator_token": word}
        keys |= {"view_radius": 2} if game is MARKET else {}
        match, urls = arena.open_match(game.name, seed=secrets.seed, **keys)
        matches.append((match, game, urls))
    transcript, open_sockets = {}, []  # The references keep the sockets open.
    for match, game, urls in matches:
        base = f"ws://127.0.0.1:{arena.port}/matches/{match}"
        open_sockets += (seats := [await connect_seat(url) for url in urls])
        await asyncio.gather(*map(receive_until_turn, seats))
        order = secrets.market_order if game is MARKET else {"job": "operate"}
        await order_and_wait(seats[1:], 1, {"job": word})  # Other seats' rejected orders are secret too.
        await order_and_wait(seats[1:], 1, order | {"notes": word})
        await order_and_wait(seats[:1], 1, {"job": "rest" if game is MARKET else "operate"})
        turn = await receive_until_turn(seats[0])
        if len(urls) > 1:  # A rated seat's own slot differs between the arenas.
            transcript[f"seat {match}"] = turn
        async with connect_seat(f"{base}/global") as spectator:
            transcript[f"spectator {match}"] = await spectator.recv()
            if len(urls) > 1 or game is MARKET:  # Factory Commons' state is public.
                transcript[f"spectator {match}"] += await spectator.recv()
        for query in "player?slot=0&token=ta", "player?slot=1&token=tb", "player?slot=9", "global?token=ab":
            transcript[f"{match}/{query}"] = await fetch_rejection(f"{base}/{query}")
    ids = [match for match, _, _ in matches]
    paths = ["/metrics", "/healthz", *(f"/matches/{match}/replay.json" for match in ids)]
    paths += list_api_paths(arena, match=ids, tournament=[tournament_id], game=GAMES, bot=["ann/bot@1", "bo"])
    transcript |= {
        f"rival {path}": text
        for path, text in crawl_pages(arena, paths, {"Authorization": f"Bearer {other_key}"}).items()
    }
    transcript |= crawl_pages(arena, [*paths, "/"], {})
    async with connect_seat(
        f"ws://127.0.0.1:{arena.port}/matches/{ids[-1]}/global?token={word}"
    ) as token_holder:
        transcript["token_holder"] = await token_holder.recv()
    return mask_transcript(transcript, arena, [tournament_id, *ids])


async def test_only_the_holder_of_a_spectator_token_can_distinguish_the_arenas(tmp_path_factory, long):
    for pair_index in range(8 if long else 1):
        seen = []
        for secrets in build_secret_pair(pair_index):
            with Arena(tmp_path_factory.mktemp("arena"), "--ladder-rate", 600) as arena:
                seen.append(await record_transcript(arena, secrets))
                arena.kill_and_verify_server()
        first, second = seen
        assert first.pop("token_holder") != second.pop("token_holder")  # The masks preserve secrets.
        assert {"/matches/ID1/client/global", "/tournaments/ID0", "/api/matches/ID2"} <= first.keys()
        assert '"ladder":true' in first["/api/matches/ID1"] and '"ID0"' in first["/api/matches/ID2"]
        assert first == second


async def test_a_ladder_seat_receives_the_same_messages_as_in_an_unrated_match(tmp_path, long):
    async def record_seat(url, dialect, others=()):
        socket = await (connect_seat(url) if dialect == "native" else connect(url, proxy=None, max_size=None))
        if dialect == "reference":
            await socket.send('{"type": "register", "control": "external"}')
        texts = []
        for turn in range(1, 15 if long else 4):
            texts.append(await receive_until_turn(socket))
            for other in others:
                view = (await receive_message(other, "turn"))["view"]
                await order_and_wait([other], turn, FACTORY.baselines["steward"](view) | {"notes": "mine"})
            for order in {"job": "?"}, {"job": "operate"}:
                native = {"type": "order", "turn": turn, "order": order}
                reference = {"type": "action", "shift": turn - 1, "action": order}
                await socket.send(json.dumps(native if dialect == "native" else reference))
        return mask_transcript({"seat": "\n".join(texts)}, arena, [])

    with Arena(tmp_path, "--ladder-rate", 600) as arena:
        for dialect in "native", "reference":
            async with arena.connect_lobby(arena.issue_key(dialect), matches=1) as lobby:
                (seat,) = await receive_invitations(lobby)
            rated = await record_seat(seat["url"], dialect)
            _, urls = arena.open_match(players=["x", "y", "z"])
            url = urls.pop(int(parse_qs(urlsplit(seat["url"]).query)["slot"][0]))
            assert await record_seat(url, dialect, [await connect_seat(each) for each in urls]) == rated
            assert len(rated["seat"]) > 3000
        arena.kill_and_verify_server()
