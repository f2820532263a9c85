"""Helpers for playing short matches on an arena, and for verifying their stored replays."""

import csv
import json
from collections import Counter

from cogmatch.engine import GAMES
from cogmatch.server.match.replay import read_replay, verify_replay

LENGTH_KEYS = {
    "factory-commons": ("shifts", "ticks_per_shift"),
    "fruit-market": ("rounds", "ticks_per_round"),
}


def build_short_config(game, turn_count):
    """Return the config keys for `turn_count` turns, each with the minimum number of ticks."""
    return dict(zip(LENGTH_KEYS[game], (turn_count, 10)))


def build_order_message(game, message, **extra):
    """Return a valid reply to a `turn` message, with the fields `extra` added to its order."""
    order = GAMES[game].baselines[GAMES[game].fallback](message["view"])
    return json.dumps({"type": "order", "turn": message["turn"], "order": order | extra})


def fetch_verified_replay(arena, match_id):
    replay = read_replay(arena.api.get(f"/matches/{match_id}/replay.json").raise_for_status().content)
    verify_replay(replay)
    return replay


def verify_tournament_records(arena, tournament_id, match_count):
    """Check that the match list, `results.csv` and the standings agree. Return the results by match id."""
    path = f"/tournaments/{tournament_id}"
    stored = arena.get_all_pages("/matches", tournament=tournament_id, status="finished")
    results = {match["id"]: match["results"] for match in stored}
    assert len(stored) == len(results) == arena.get(path)["played"] == match_count
    seats = [
        (match_id, slot, bot, score)
        for match_id, each in results.items()
        for slot, (bot, score) in enumerate(zip(each["names"], each["scores"]))
    ]
    rows = csv.DictReader(arena.api.get(f"/api{path}/results.csv").content.decode("utf-8-sig").splitlines())
    exported = [(row["match"], int(row["slot"]), row["bot"], int(row["score"])) for row in rows]
    assert sorted(exported) == sorted(seats)
    played = Counter({row["bot"]: row["played"] for row in arena.get_all_pages(f"{path}/standings")})
    assert played == Counter(bot for _, _, bot, _ in seats)
    return results
