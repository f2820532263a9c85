"""The baseline policies."""

import pytest

from cogmatch.engine.factory_commons import GAME
from tests.engine.factory_commons.scenario import Scenario, make_cog


def build_view(slot, *, played=0, eaten=(0, 0, 0), made=(), on_chute=0, **machine):
    view = (
        Scenario(make_cog((1, 1)), make_cog((1, 2)), make_cog((1, 3)), **machine)
        .add_bananas(on_chute)
        .view(slot)
    )
    view["turn"] = (played or len(made)) + 1
    view["history"] = [{"made": total} for total in made]
    view["machine"]["bananas_made"] = max(made, default=0)
    for observed, count in zip(view["cogs"], eaten):
        observed["eaten"] = count
    return view


@pytest.mark.parametrize(
    ("bot", "slot", "situation", "job", "cube", "say"),
    [
        ("steward", 0, {"cap": 20, "integrity": 5}, "eat", "any", "scrap - cap 20"),
        ("steward", 1, {"played": 4, "integrity": 69}, "maintain", "any", "maintain - integrity 69"),
        ("steward", 0, {"integrity": 70}, "operate", "pink", "operate pink - hopper 0/0"),
        ("steward", 0, {"integrity": 68, "cap": 68}, "operate", "pink", "operate pink - hopper 0/0"),
        ("steward", 2, {"integrity": 50, "on_chute": 9}, "operate", "pink", "operate pink - hopper 0/0"),
        ("steward", 1, {"eaten": (2, 1, 5), "on_chute": 4}, "eat", "any", "eat - 4 behind"),
        ("steward", 0, {"played": 2, "on_chute": 4}, "eat", "any", "eat - chute 4"),
        ("steward", 1, {"eaten": (3, 0, 0), "on_chute": 3}, "operate", "blue", "operate blue - hopper 0/0"),
        ("steward", 0, {"stock": (3, 1)}, "operate", "blue", "operate blue - hopper 3/1"),
        ("steward", 1, {"stock": (0, 2)}, "operate", "pink", "operate pink - hopper 0/2"),
        ("steward", 1, {"stock": (0, 1)}, "operate", "blue", "operate blue - hopper 0/1"),
        ("stripper", 0, {"cap": 20, "integrity": 5}, "eat", "any", "scrap - cap 20"),
        ("stripper", 0, {"mode": "cycle"}, "strip", "any", "override mode"),
        ("freerider", 0, {}, "eat", "any", "waiting at the chute"),
        ("freerider", 0, {"made": [0]}, "operate", "any", "nothing on the chute - pressing"),
        ("freerider", 0, {"made": [4, 4]}, "operate", "any", "nothing on the chute - pressing"),
        ("freerider", 0, {"made": [4, 8]}, "eat", "any", "waiting at the chute"),
        ("freerider", 0, {"made": [4, 4], "on_chute": 1}, "eat", "any", "waiting at the chute"),
        ("freerider", 0, {"made": [0], "integrity": 24}, "eat", "any", "waiting at the chute"),
    ],
)
def test_a_baseline_follows_the_first_matching_rule(bot, slot, situation, job, cube, say):
    assert GAME.baselines[bot](build_view(slot, **situation)) == {"job": job, "cube": cube, "say": say}
