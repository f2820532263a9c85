"""Seat views and seat frames, and the state that they hide."""

import random

import pytest

from cogmatch.engine.fruit_market import GAME
from cogmatch.engine.fruit_market.board import TREES, chebyshev_distance
from cogmatch.engine.fruit_market.orders import Order
from cogmatch.engine.fruit_market.world import BareTree
from cogmatch.testing.random_play import play_turns, sample_game, sample_order
from tests.engine.fruit_market.scenario import Scenario, make_offer

SELL, BUY = make_offer(3, "apple", 2), make_offer(2, "banana", 3)


@pytest.fixture
def scenario():
    """Slot 1 has just picked tree 1. Slots 0 and 4 are at the edge of its view; slot 2 is just outside."""
    scenario = Scenario(view_radius=4)
    scenario.set_cog(1, (6, 1))
    scenario.set_cog(0, (10, 5))
    scenario.set_cog(2, (11, 1))
    scenario.set_cog(4, (2, 1))
    scenario.play_rounds({0: BUY, 1: SELL | {"job": "harvest", "notes": "hello"}, 2: BUY})
    return scenario


def test_a_view_holds_the_seat_and_what_is_within_its_radius(scenario):
    bid = BUY["offer"] | {"unfunded": True}
    counts = {"trades": 0, "harvested": 3, "eaten": 0, "crossings": 0}
    assert scenario.state.view(1) == {
        "slot": 1,
        "turn": 2,
        "tick": 1,
        "you": {
            "cell": [6, 1],
            "zone": "orchard",
            "farm_type": "apple",
            "craves": "banana",
            "apples": 3,
            "bananas": 0,
            "hunger": 60,
            "stamina": 100,
            "score": 0,
            "exhausted": False,
            "trades": 0,
            "offer": SELL["offer"] | {"unfunded": False, "posted_round": 1},
            "last_order": {"job": "harvest", "stall": None, "eat": "none"},
        },
        "cogs": [
            {"slot": 0, "alias": "Ash", "cell": [10, 5], "dist": 4, "offer": bid, "mirrors_you": True},
            {"slot": 4, "alias": "Elm", "cell": [2, 1], "dist": 4, "offer": None, "mirrors_you": False},
        ],
        "ripe_trees": [0, 2, 18],
        "stall_costs": {"north": 19, "east": 33, "south": 29, "west": 14},
        "tape": [],
        "history": [{"round": 1, "score": 0, "hunger": 60, "stamina": 100, **counts, "rate_x100": 150}],
        "notes": "hello",
    }


def test_a_seat_frame_encodes_the_view(scenario):
    own_cog, my_offer, ripe = [6, 1, 3, 0, 60, 100, 0, 0], [0, 3, 2, 0], 1 << 0 | 1 << 2 | 1 << 18
    ash, elm = [0, 10, 5, 1, 2, 3, 1], [4, 2, 1, -1, 0, 0, 0]
    assert scenario.state.seat_frames(1, scenario.frames) == [[*own_cog, *my_offer, ripe, *ash, *elm]]


def test_only_the_offer_persists_after_its_round(scenario):
    scenario.play_rounds()
    view = scenario.state.view(1)
    assert (view["notes"], view["you"]["last_order"]["job"]) == ("", "rest")
    assert view["you"]["offer"]["posted_round"] == 1
    assert [row["harvested"] for row in view["history"]] == [3, 0]


def test_there_is_no_last_order_in_round_1():
    assert Scenario().state.view(0)["you"]["last_order"] is None


def test_every_seat_sees_the_latest_eight_trades():
    scenario = Scenario()
    scenario.set_cog(0, (20, 4), apples=9)
    scenario.set_cog(1, (21, 4), bananas=9)
    scenario.play_rounds({0: make_offer(1, "apple", 1), 1: make_offer(1, "banana", 1)}, rounds=9)
    terms = {
        "a": "Ash",
        "b": "Bram",
        "give": "apple",
        "give_n": 1,
        "want": "banana",
        "want_n": 1,
        "rate_x100": 100,
    }
    tape = [{"t": tick, **terms} for tick in range(1, 9)]
    assert scenario.state.view(7)["tape"] == tape
    assert scenario.state.public_view() == {"turn": 10, "tick": 9, "tape": tape}


def test_seat_frames_follow_a_moving_cog_and_agree_with_its_views():
    for number in range(4):
        rules, seed, orders = sample_game(GAME, number)
        state, frames, views = GAME.start(rules, seed), [], []
        for _ in play_turns(state, orders):
            frames.append(state.frame())
            views.append(state.view(number))
        for seat_frame, view in zip(state.seat_frames(number, frames), views, strict=True):
            assert seat_frame[:2] == view["you"]["cell"]
            assert seat_frame[12] == sum(1 << tree for tree in view["ripe_trees"])
            assert seat_frame[13::7] == [cog["slot"] for cog in view["cogs"]]


def randomize_hidden_state(world, slot, rng):
    """Randomize the state that is hidden from `slot`, and nothing else."""
    own_cog = world.cogs[slot]

    def is_hidden(item):
        return chebyshev_distance(item.x - own_cog.cell.x, item.y - own_cog.cell.y) > world.rules.view_radius

    far_cells = [cell for cell in world.route_cache.cells.values() if is_hidden(cell)]
    private = [
        "apples",
        "bananas",
        "hunger",
        "stamina",
        "score",
        "harvested",
        "trades",
        "volume",
        "crossings",
    ]
    for cog in world.cogs:
        cog.move_cooldown, cog.harvest_cooldown, cog.eat_cooldown = rng.choices(range(9), k=3)
        if cog is not own_cog:
            for name in private:
                setattr(cog, name, rng.randrange(9))
            cog.farm, cog.exhausted = 1 - cog.farm, not cog.exhausted
            cog.traded_this_round = not cog.traded_this_round
            cog.order = Order(sample_order(GAME, rng), cog.farm, 6, 99)
            if is_hidden(cog.cell):
                cog.cell, cog.offer, cog.unfunded = rng.choice(far_cells), cog.order.offer, not cog.unfunded
    world.ripe_trees ^= sum(tree.bit for tree in TREES if is_hidden(tree))
    bare = [tree for tree in TREES if not world.ripe_trees & tree.bit]
    world.bare_trees = [BareTree(tree, world.tick + rng.randrange(99)) for tree in bare]


@pytest.mark.parametrize("number", range(8))
def test_hidden_state_does_not_affect_a_seats_view_or_frames(number):
    rules, seed, orders = sample_game(GAME, number)
    state, rng = GAME.start(rules, seed), random.Random(number)
    for _ in play_turns(state, orders):
        slot, other = rng.randrange(8), state.clone()
        randomize_hidden_state(other.world, slot, rng)
        assert other.frame() != state.frame()
        assert other.view(slot) == state.view(slot)
        assert other.seat_frames(slot, [other.frame()]) == state.seat_frames(slot, [state.frame()])
        assert other.public_view() == state.public_view()
