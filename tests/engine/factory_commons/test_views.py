"""Seat views."""

import pytest

from cogmatch.protocol.games.factory_commons import MODELS
from tests.engine.factory_commons.scenario import Scenario, make_cog, start_game

IDLE = {"job": "idle"}


def test_the_initial_view():
    view = start_game().view(1)
    cogs = view.pop("cogs")
    assert view == {
        "slot": 1, "turn": 1, "tick": 0,
        "machine": {
            "integrity": 100, "cap": 100, "band": "PRIME", "mode": "unset", "cooldown": 0,
            "stock": {"pink": 0, "blue": 0}, "press_yield": 4, "strip_yield": 4, "press_legal": True,
            "strip_legal": True, "press_floor": 25, "presses": 0, "strips": 0, "repairs": 0,
            "bananas_made": 0,
        },
        "cubes": {colour: {"loose": 0, "on_belt": 0, "nearest": None} for colour in ("pink", "blue")},
        "bananas": {"on_chute": 0, "cells": [], "overflow": 0, "rotted": 0, "spoiled": 0},
        "history": [], "legal_jobs": ["operate", "strip", "maintain", "eat", "idle"], "notes": "",
    }  # fmt: skip
    counters = dict.fromkeys(["eaten", "banked", "score", "presses", "strips", "repairs", "misfeeds"], 0)
    initial = {"carrying": None, "last_order": {"job": "operate", "cube": "any"}, "say": "", **counters}
    assert cogs == [
        {"alias": alias, "cell": cell, **initial}
        for alias, cell in [("Bolt", [10, 4]), ("Cotter", [10, 10]), ("Ratchet", [13, 7])]
    ]


@pytest.mark.parametrize(
    ("machine", "band", "yields", "legal", "can_strip"),
    [
        ({"integrity": 75, "cooldown": 5}, "PRIME", (4, 4), (True, True), True),
        ({"integrity": 74}, "WORN", (3, 3), (True, True), True),
        ({"integrity": 40}, "WORN", (3, 3), (True, True), True),
        ({"integrity": 39}, "FAILING", (1, 1), (True, True), True),
        ({"integrity": 25}, "FAILING", (1, 1), (True, True), True),
        ({"integrity": 24}, "CRITICAL", (0, 1), (False, True), True),
        ({"integrity": 10}, "CRITICAL", (0, 1), (False, True), True),
        ({"integrity": 9}, "SEIZED", (0, 0), (False, False), True),
        ({"integrity": 24, "cap": 24}, "SCRAP", (0, 0), (False, False), False),
        ({"integrity": 80, "press_floor": 90}, "PRIME", (4, 4), (False, True), True),
        ({"mode": "cycle"}, "PRIME", (4, 4), (True, False), False),
        ({"mode": "override"}, "PRIME", (4, 4), (False, True), True),
    ],
)
def test_the_band_and_what_the_machine_allows(machine, band, yields, legal, can_strip):
    view = Scenario(**machine).view()
    observed = view["machine"]
    assert (observed["band"], (observed["press_yield"], observed["strip_yield"])) == (band, yields)
    assert (observed["press_legal"], observed["strip_legal"]) == legal
    assert ("strip" in view["legal_jobs"]) == can_strip


def test_the_nearest_cube_is_the_viewers_own_and_a_tie_goes_to_the_first_inserted():
    scenario = Scenario(make_cog((5, 5)), make_cog((14, 4)), pink=[(6, 2), (17, 4), (4, 2)])
    assert scenario.view(0)["cubes"]["pink"] == {"loose": 3, "on_belt": 2, "nearest": [6, 2]}
    assert scenario.view(1)["cubes"]["pink"]["nearest"] == [17, 4]


def test_bananas_are_shown_by_chute_cell_with_the_least_time_left():
    scenario = Scenario(tick=60).add_bananas(1, rot_tick=60).add_bananas(1, 0, 3, ring=2, rot_tick=99)
    assert scenario.view()["bananas"] == {
        "on_chute": 5,
        "cells": [{"cell": [18, 10], "n": 2, "oldest_ttl": 1}, {"cell": [20, 10], "n": 3, "oldest_ttl": 40}],
        "overflow": 2,
        "rotted": 0,
        "spoiled": 0,
    }


def test_history_rows_hold_running_totals():
    scenario = Scenario(
        make_cog((18, 4)), make_cog((18, 10)), stock=(2, 2), ticks_per_shift=10, press_cooldown=10
    )
    scenario.state.play_turn([{"job": "operate"}, IDLE])
    scenario.state.play_turn([{"job": "strip"}, IDLE])
    same = {"presses": 1, "repairs": 0, "rotted": 0, "eaten": [0, 3]}
    assert scenario.view()["history"] == [
        {"shift": 1, "integrity": 99, "cap": 100, "strips": 0, "made": 4, "banked": [0, 0], **same},
        {"shift": 2, "integrity": 66, "cap": 68, "strips": 2, "made": 12, "banked": [8, 0], **same},
    ]


def test_changing_the_history_in_a_view_changes_no_other_view():
    state = start_game()
    state.play_turn([IDLE] * 3)
    before = repr(state.view(0))
    row = state.view(0)["history"][0]
    row["cap"] = row["eaten"][0] = row["banked"][0] = -1
    assert repr(state.view(0)) == before


def test_say_is_public_and_notes_are_private_until_the_next_order():
    state, events = start_game(), []
    state.play_turn(
        [{"job": "eat", "cube": "blue", "say": "hello", "notes": "secret"}, IDLE, IDLE], [], events
    )
    bolt = state.view(1)["cogs"][0]
    assert (bolt["say"], bolt["last_order"]) == ("hello", {"job": "eat", "cube": "blue"})
    assert state.view(0)["notes"] == "secret"
    assert "secret" not in repr([state.view(1), state.public_view(), state.results(), events])
    state.play_turn([IDLE] * 3)
    assert state.view(0)["notes"] == state.view(0)["cogs"][0]["say"] == ""


@pytest.mark.parametrize(
    ("text", "say", "notes"),
    [
        (" a\r\nb\n", "a  b", "a\r\nb"),
        ("é" * 90, "é" * 90, "é" * 90),
        ("é" * 320, "é" * 89 + "…", "é" * 320),
        ("🍌" * 321, "🍌" * 89 + "…", "🍌" * 319 + "…"),
    ],
    ids=["line breaks", "at the limit of say", "at the limit of notes", "over both"],
)
def test_text_is_trimmed_and_truncated(text, say, notes):
    state = start_game(num_agents=1)
    state.play_turn([MODELS.read_order({"job": "idle", "say": text, "notes": text})])
    assert (state.view(0)["cogs"][0]["say"], state.view(0)["notes"]) == (say, notes)
