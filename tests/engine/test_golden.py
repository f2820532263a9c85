"""Every game against the episodes that its reference implementation recorded."""

import gzip
import json
import re
from pathlib import Path

import pytest

from cogmatch.engine import GAMES
from cogmatch.plugins import BUNDLED_GAMES

GOLDEN = Path(__file__).parent / "golden"
# Indexed by game name, so that a bundled game without recordings fails.
EPISODES = [
    json.loads(line)
    for name in BUNDLED_GAMES
    for line in gzip.decompress((GOLDEN / f"{name}.golden.jsonl.gz").read_bytes()).splitlines()
]


def format_id(episode):
    return f"{episode['game']}/{episode['name']}"


def start_episode(episode):
    game = GAMES[episode["game"]]
    config = {re.sub("[A-Z]", r"_\g<0>", key).lower(): value for key, value in episode["config"].items()}
    seed = config.pop("seed")
    return game.start(game.rules(**config), seed)


def strip_text(order):
    return {key: value for key, value in order.items() if key not in ("say", "notes")}


@pytest.mark.parametrize("episode", EPISODES, ids=format_id)
def test_recorded_orders_give_the_recorded_game(episode):
    state, expected = start_episode(episode), episode["expect"]
    frames = [] if "ticks" in expected else None
    for turn, (orders, boundary) in enumerate(zip(episode["orders"], expected["boundaries"]), 1):
        assert state.ending() is None, f"ended before turn {turn}"
        state.play_turn(orders, frames)
        assert state.frame() == boundary, f"after turn {turn}"
    for tick, (frame, recorded) in enumerate(zip(frames or [], expected.get("ticks", []), strict=True)):
        assert frame == recorded, f"tick {tick}"
    assert state.turns_played == expected["turns"]
    assert state.ending() == expected["ending"]
    assert state.scores() == expected["scores"]
    assert state.positions() == expected["positions"]


@pytest.mark.parametrize("episode", [episode for episode in EPISODES if "bots" in episode], ids=format_id)
def test_baselines_give_the_recorded_orders(episode):
    state = start_episode(episode)
    bots = [GAMES[episode["game"]].baselines[name] for name in episode["bots"]]
    for turn, recorded in enumerate(episode["orders"][: episode["expect"]["turns"]], 1):
        orders = [bot(state.view(slot)) for slot, bot in enumerate(bots)]
        assert [strip_text(order) for order in orders] == recorded, f"turn {turn}"
        state.play_turn(orders)
