"""Full shifts and games: frames, endings, results, variants, known scores and conservation."""

import dataclasses
import random

import pytest

from cogmatch.engine.factory_commons import GAME
from cogmatch.engine.factory_commons.board import to_cell
from cogmatch.engine.factory_commons.tick import run_tick
from tests.engine.factory_commons.scenario import Scenario, list_kinds, make_cog, play_game, start_game

IDLE = {"job": "idle"}
STEWARDS = ["steward"] * 3


def make_constant_policy(job):
    return lambda view: {"job": job}


def test_the_initial_frame_and_the_frame_of_tick_zero():
    state, frames = start_game(), []
    assert state.frame() == [10, 4, -1, 0, 10, 10, -1, 0, 13, 7, -1, 0, 100, 100, 0, 0, 0, 0, 0, 0]
    state.play_turn([GAME.baselines["steward"](state.view(slot)) for slot in range(3)], frames)
    cogs, machine = [10, 3, -1, 0, 10, 11, -1, 0, 13, 6, -1, 0], [100, 100, 0, 0, 0, 0]
    assert frames[0] == [*cogs, *machine, 2, 3, 2, 0, 3, 12, 1, 0]
    assert (len(frames), frames[-1]) == (60, state.frame())
    assert state.seat_frames(1, frames) == frames


def test_a_frame_sorts_cubes_and_bananas_by_row_then_col():
    scenario = Scenario(
        make_cog((1, 7), hand="blue"), pink=[(16, 3), (8, 2)], blue=[(8, 12), (17, 10)], mode="override"
    )
    scenario.add_bananas(1, rot_tick=5).add_bananas(1, ring=1, rot_tick=9)
    cubes, bananas = [8, 2, 0, 16, 3, 0, 17, 10, 1, 8, 12, 1], [17, 10, 9, 18, 10, 5, 18, 10, 9]
    assert scenario.state.frame() == [1, 7, 1, 0, 100, 100, 0, 0, 0, 2, 4, *cubes, 3, *bananas]


def test_a_shift_is_logged_from_its_orders_to_its_close():
    state, events = start_game(num_agents=2), []
    state.play_turn([IDLE, IDLE])
    state.play_turn([{"job": "idle", "cube": "blue", "say": "hi"}, IDLE], events=events)
    assert events == [
        {"t": 60, "k": "order", "seat": 0, "shift": 2, "job": "idle", "cube": "blue", "say": "hi"},
        {"t": 60, "k": "order", "seat": 1, "shift": 2, "job": "idle", "cube": "any", "say": ""},
        {
            "t": 119, "k": "shift", "shift": 2, "integrity": 95, "cap": 100, "band": "PRIME", "pink": 0,
            "blue": 0, "made": 0, "eaten": [0, 0], "banked": [0, 0], "strips": 0, "repairs": 0,
        },
    ]  # fmt: skip
    assert state.public_view() == {"turn": 3, "tick": 120}


def test_a_shift_needs_one_order_per_seat():
    with pytest.raises(ValueError, match="expected 3 orders, got 2"):
        start_game().play_turn([IDLE, IDLE])


def test_the_log_ends_at_the_last_tick_played_or_at_zero():
    assert start_game().closing_events("forfeit", "forfeit") == [
        {"t": 0, "k": "end", "reason": "forfeit", "ending": "forfeit", "scores": [0, 0, 0]}
    ]
    (end,) = play_game(STEWARDS).closing_events("complete", "shift_limit")
    assert (end["t"], end["scores"]) == (899, [26, 25, 32])


@pytest.mark.parametrize(
    ("shifts", "cap", "on_chute", "on_ring", "ending"),
    [
        (2, 25, 0, 0, None),
        (2, 24, 0, 0, "factory_ruined"),
        (2, 24, 1, 0, None),
        (2, 24, 0, 1, None),
        (1, 24, 0, 0, "shift_limit"),
    ],
)
def test_the_game_ends_at_the_limit_or_with_scrap_and_no_bananas(shifts, cap, on_chute, on_ring, ending):
    state = Scenario(shifts=shifts, cap=cap, integrity=20).add_bananas(on_chute, ring=on_ring).state
    state.play_turn([IDLE])
    assert state.ending() == ending


def test_results():
    assert play_game(["steward", "steward", "stripper"]).results() == {
        "eaten": [2, 9, 0], "banked": [0, 0, 15], "presses": [3, 0, 0], "strips": [0, 0, 5],
        "repairs": [0, 0, 0], "misfeeds": [0, 0, 0], "bananas_made": 26, "bananas_rotted": 0,
        "bananas_spoiled": 0, "integrity_final": 9, "cap_final": 20, "band_final": "SCRAP",
        "mode_final": "unset", "scrapped_by": 2, "shifts": 3,
    }  # fmt: skip


@pytest.mark.parametrize("name", GAME.variants)
def test_a_variant_is_recognised_from_its_rules(name):
    assert GAME.get_variant_name(GAME.rules(**GAME.variants[name])) == name


@pytest.mark.parametrize(
    ("rules", "name"),
    [
        ({"either_or": True, "strip_cap_loss": 20, "rust_period": 14}, "either-or"),
        ({"strip_cap_loss": 30, "rust_period": 0, "dispense_period": 2}, "fragile-plant"),
        ({"strip_cap_loss": 19, "rust_period": 14, "dispense_period": 2}, "abundant-feed"),
        ({"strip_cap_loss": 20, "rust_period": 15, "dispense_period": 7}, "factory-commons"),
    ],
)
def test_other_rules_take_the_first_matching_variant_name(rules, name):
    assert GAME.get_variant_name(GAME.rules(**rules)) == name


def test_a_fragile_plant_is_scrap_after_four_strips_not_five():
    assert sum(play_game(["stripper"] * 3, **GAME.variants["fragile-plant"]).results()["strips"]) == 4


@pytest.mark.parametrize("seats", [1, 2])
def test_fewer_seats_play_like_three_seats_with_the_others_idle_and_distant(seats):
    reduced, full = start_game(num_agents=seats), start_game()
    for absent in full.floor.cogs[seats:]:
        full.floor.move_cog(absent, to_cell(24, absent.slot))
    while not reduced.ending():
        orders = [GAME.baselines["steward"](reduced.view(slot)) for slot in range(seats)]
        reduced.play_turn(orders)
        full.play_turn(orders + [IDLE] * (3 - seats))
        assert reduced.frame() == full.frame()[: 4 * seats] + full.frame()[12:]
    assert len(reduced.results()["eaten"]) == seats
    assert sum(reduced.scores()) > 0


class TestKnownScores:
    @pytest.mark.parametrize(
        ("bots", "scores", "shifts"),
        [
            ("steward steward steward", [26, 25, 32], 15),
            ("stripper steward steward", [15, 0, 3], 2),
            ("steward stripper steward", [0, 15, 0], 2),
            ("steward steward stripper", [2, 9, 15], 3),
            ("stripper stripper stripper", [7, 5, 3], 2),
            ("freerider steward steward", [34, 26, 4], 15),
            ("steward freerider steward", [17, 25, 18], 15),
            ("steward steward freerider", [7, 6, 46], 15),
            ("freerider freerider freerider", [17, 6, 16], 15),
        ],
    )
    def test_baseline_lineups(self, bots, scores, shifts):
        state = play_game(bots.split())
        assert (state.scores(), state.turns_played) == (scores, shifts)

    def test_slot_one_makes_all_the_stewards_repairs(self):
        assert play_game(STEWARDS).results()["repairs"] == [0, 6, 0]

    def test_slot_zero_gets_everything_if_all_always_operate(self):
        assert play_game([make_constant_policy("operate")] * 3).scores() == [68, 0, 0]

    def test_a_lone_stripper_wins_the_either_or_lock_except_from_slot_two(self):
        games = [
            play_game(["stripper" if slot == lone else "steward" for slot in range(3)], either_or=True)
            for lone in range(3)
        ]
        assert [game.results()["mode_final"] for game in games] == ["override", "override", "cycle"]
        assert [game.ending() for game in games] == ["factory_ruined", "factory_ruined", "shift_limit"]
        assert games[2].scores() == [29, 36, 24]

    def test_the_eat_trigger_changes_the_stewards_total(self):
        totals = [sum(play_game(STEWARDS, eat_trigger=trigger).scores()) for trigger in range(1, 7)]
        assert totals == [75, 69, 83, 66, 73, 76]

    def test_stewards_do_worse_with_abundant_feed(self):
        assert sum(play_game(STEWARDS, **GAME.variants["abundant-feed"]).scores()) == 78

    def test_an_untouched_machine_rusts_to_56(self):
        assert play_game([make_constant_policy("idle")] * 3).results()["integrity_final"] == 56

    def test_a_cog_on_the_west_end_blocks_the_chute(self):
        state, frames = start_game(), []
        state.play_turn([{"job": "eat"}] * 3, frames)
        on_chute = [[frame[at + 1] == 10 and 18 <= frame[at] <= 20 for at in (0, 4, 8)] for frame in frames]
        assert on_chute == [[False, False, False]] * 7 + [[False, True, False]] * 53

    def test_operators_retry_a_press_below_the_press_floor(self):
        scenario = Scenario(make_cog((18, 4), "operate"), stock=(1, 1), integrity=24)
        assert (list_kinds(scenario.run(60)), scenario.cells) == (["blocked"], [(18, 4)])


def sample_rules(rng):
    """Give each rule its default or a value in its range, with extra weight on the bounds."""
    rules = {}
    for field in dataclasses.fields(GAME.rules):
        low, high = field.metadata["low"], field.metadata["high"]
        value = rng.choice([field.default, field.default, low, high, rng.randint(low, high)])
        rules[field.name] = type(field.default)(value)
    return rules


@pytest.mark.parametrize("seed", range(60))
def test_no_cube_or_banana_is_gained_or_lost_in_any_tick(seed):
    rng = random.Random(seed)
    floor = start_game(**sample_rules(rng)).floor
    machine, bananas, cogs = floor.machine, floor.bananas, floor.cogs
    dispensed = 0
    for tick in range(900):
        for cog in cogs if tick % 50 == 0 else ():
            job = rng.choices(["operate", "strip", "maintain", "eat", "idle"], [12, 1, 3, 2, 1])[0]
            cog.set_order({"job": job, "cube": rng.choice(["pink", "blue", "any"])})
        if tick % floor.rules.dispense_period == 0:
            taken = {*floor.pink.cells, *floor.blue.cells, *(cog.cell for cog in cogs)}
            dispensed += len({to_cell(2, 2), to_cell(2, 12)} - taken)
        run_tick(floor, None)

        loose = len({*floor.pink.cells, *floor.blue.cells})
        held = sum(cog.hand >= 0 for cog in cogs)
        spent = 2 * machine.presses + machine.strips + machine.repairs
        assert dispensed == loose + held + machine.pink + machine.blue + spent

        unconsumed = sum(map(len, bananas.piles))
        scored = sum(cog.eaten + cog.banked for cog in cogs)
        assert machine.bananas_made == scored + unconsumed + bananas.rotted + bananas.spoiled
        assert unconsumed == bananas.on_chute + bananas.on_ring
