"""The ten steps of a tick, in order, with the events that they log."""

import pytest

from tests.engine.factory_commons.scenario import (
    BAY,
    BLUE_HOPPER,
    CHUTE,
    CONSOLE,
    PINK_HOPPER,
    Scenario,
    list_kinds,
    make_cog,
)

PRESSER, SECOND_PRESSER = make_cog(CONSOLE[0], "operate"), make_cog(CONSOLE[1], "operate")
STRIPPER, SECOND_STRIPPER = make_cog(CONSOLE[2], "strip"), make_cog(CONSOLE[1], "strip")
FIXER, SECOND_FIXER = make_cog(BAY[0], "maintain", hand="blue"), make_cog(BAY[1], "maintain", hand="pink")


class TestDispense:
    @pytest.mark.parametrize(("tick", "count"), [(9, 0), (10, 1), (11, 0), (30, 1)])
    def test_each_mouth_gets_a_cube_once_a_period(self, tick, count):
        scenario = Scenario(tick=tick).advance_ticks()
        assert (scenario.list_cubes("pink"), scenario.list_cubes("blue")) == (
            [(2, 2)] * count,
            [(2, 12)] * count,
        )

    def test_a_cube_on_the_mouth_blocks_it(self):
        assert Scenario(tick=10, pink=[(2, 2)]).advance_ticks().list_cubes("pink") == [(2, 2)]

    def test_a_cog_on_the_mouth_blocks_it_and_the_cube_is_skipped(self):
        scenario = Scenario(make_cog((2, 2), "eat"), tick=10).advance_ticks(9)
        assert (len(scenario.list_cubes("pink")), len(scenario.list_cubes("blue"))) == (0, 1)


class TestBelts:
    @pytest.mark.parametrize(("tick", "col"), [(3, 5), (4, 6), (5, 5)])
    def test_cubes_go_east_once_a_period(self, tick, col):
        assert Scenario(tick=tick, blue=[(5, 12)]).advance_ticks().list_cubes("blue") == [(col, 12)]

    def test_a_new_cube_moves_in_the_tick_that_dispenses_it(self):
        assert Scenario(tick=0).advance_ticks().list_cubes("pink") == [(3, 2)]

    @pytest.mark.parametrize(
        ("belt_len", "before", "after"),
        [(7, [6, 5], [6, 7]), (7, [8, 7, 5], [6, 7, 8]), (3, [4, 2], [3, 4]), (12, [12, 8], [9, 13])],
    )
    def test_cubes_move_together_and_queue_at_the_tail(self, belt_len, before, after):
        scenario = Scenario(tick=4, belt_len=belt_len, pink=[(col, 2) for col in before]).advance_ticks()
        assert scenario.list_cubes("pink") == [(col, 2) for col in after]

    def test_a_belt_neither_carries_a_cog_nor_stops_for_one(self):
        scenario = Scenario(make_cog((6, 2)), tick=4, pink=[(5, 2)]).advance_ticks()
        assert scenario.cells == scenario.list_cubes("pink") == [(6, 2)]

    def test_a_bounced_cube_does_not_move(self):
        assert Scenario(tick=4, pink=[(16, 3), (5, 2)]).advance_ticks().list_cubes("pink") == [
            (6, 2),
            (16, 3),
        ]


class TestChoosingActions:
    def test_the_kernel_sees_the_belts_after_they_move(self):
        assert Scenario(make_cog((6, 2), "operate"), tick=4, pink=[(5, 2)]).advance_ticks().hands == ["pink"]

    def test_every_action_is_chosen_before_any_is_applied(self):
        scenario = Scenario(make_cog(PINK_HOPPER, "operate", hand="pink"), PRESSER, stock=(0, 1))
        assert list_kinds(scenario.run()) == ["drop"]


class TestGraspAndDrop:
    def test_a_grasp_takes_the_cube_on_the_cogs_cell(self):
        scenario = Scenario(make_cog((8, 12), "operate", "blue"), blue=[(8, 12), (7, 12)])
        assert scenario.run() == [{"t": 1, "k": "grasp", "seat": 0, "cube": "blue", "x": 8, "y": 12}]
        assert (scenario.hands, scenario.list_cubes("blue")) == (["blue"], [(7, 12)])

    @pytest.mark.parametrize(
        ("colour", "x", "y", "stock"), [("pink", *PINK_HOPPER, (6, 5)), ("blue", *BLUE_HOPPER, (5, 6))]
    )
    def test_a_drop_stocks_the_hopper(self, colour, x, y, stock):
        scenario = Scenario(make_cog((x, y), "operate", hand=colour), stock=(5, 5))
        assert scenario.run() == [
            {"t": 1, "k": "drop", "seat": 0, "cube": colour, "x": x, "y": y, "into": f"{colour}Hopper"}
        ]
        assert (scenario.stock, scenario.hands) == (stock, [None])

    @pytest.mark.parametrize("occupied_count", range(3))
    @pytest.mark.parametrize(
        ("colour", "hopper", "landings"),
        [
            ("pink", PINK_HOPPER, [(16, 3), (17, 4), (15, 4)]),
            ("blue", BLUE_HOPPER, [(17, 10), (16, 11), (15, 10)]),
        ],
    )
    def test_a_full_hopper_bounces_the_cube_to_the_first_cell_without_one(
        self, colour, hopper, landings, occupied_count
    ):
        x, y = landings[occupied_count]
        scenario = Scenario(
            make_cog(hopper, "operate", hand=colour),
            make_cog((x, y)),
            stock=(6, 6),
            **{colour: landings[:occupied_count]},
        )
        cause = {"hopper": f"{colour}Hopper", "why": "full"}
        assert scenario.run() == [
            {"t": 1, "k": "misfeed", "seat": 0, "cube": colour, "x": x, "y": y, **cause}
        ]
        assert scenario.list_cubes(colour) == sorted(landings[: occupied_count + 1])
        assert (scenario.stock, scenario.hands[0], scenario.cogs[0].misfeeds) == ((6, 6), None, 1)

    def test_with_nowhere_to_bounce_the_cog_keeps_its_cube(self):
        scenario = Scenario(
            make_cog(PINK_HOPPER, "operate", hand="pink"), stock=(6, 0), pink=[(16, 3), (17, 4), (15, 4)]
        )
        assert (scenario.run(), scenario.hands, scenario.cogs[0].misfeeds) == ([], ["pink"], 0)


class TestFix:
    @pytest.mark.parametrize(("before", "after"), [(50, 58), (81, 84)])
    def test_a_fix_spends_the_cube_on_integrity_up_to_the_cap(self, before, after):
        scenario = Scenario(FIXER, integrity=before, cap=84)
        outcome = {"gain": after - before, "integrity": after, "cap": 84}
        assert scenario.run() == [{"t": 1, "k": "fix", "seat": 0, "cube": "blue", **outcome}]
        assert (scenario.hands, scenario.machine.cooldown, scenario.state.scores()) == ([None], 7, [0])
        assert scenario.cogs[0].repairs == scenario.machine.repairs == 1

    def test_a_fix_goes_before_a_lower_slots_press(self):
        events = Scenario(PRESSER, FIXER, stock=(1, 1), integrity=50).run()
        assert [(event["k"], event["seat"]) for event in events] == [("fix", 1), ("blocked", 0)]


class TestPress:
    def test_a_press_turns_a_cube_of_each_colour_into_bananas_for_all(self):
        scenario = Scenario(PRESSER, stock=(3, 1))
        outcome = {"band": "PRIME", "yield": 4, "integrity": 99, "cap": 100, "pink": 2, "blue": 0}
        assert scenario.run() == [{"t": 1, "k": "press", "seat": 0, **outcome}]
        assert (scenario.piles, scenario.state.scores()) == ([3, 1, 0, 0, 0, 0, 0, 0], [0])
        assert (scenario.cogs[0].presses, scenario.machine.presses, scenario.machine.bananas_made) == (
            1,
            1,
            4,
        )

    @pytest.mark.parametrize(("integrity", "made"), [(75, 4), (74, 3), (40, 3), (39, 1), (25, 1)])
    def test_the_yield_is_that_of_the_band_before_wear(self, integrity, made):
        assert Scenario(PRESSER, stock=(1, 1), integrity=integrity).advance_ticks().bananas.on_chute == made

    def test_wear_stops_at_zero(self):
        scenario = Scenario(PRESSER, stock=(1, 1), integrity=5, press_floor=0, press_wear=20)
        assert scenario.advance_ticks().machine.integrity == 0

    def test_bananas_fill_the_chute_then_the_ring_and_the_rest_spoil(self):
        scenario = Scenario(PRESSER, stock=(3, 3), cell_banana_cap=1, eat_trigger=9, press_cooldown=0)
        assert scenario.advance_ticks().piles == [1, 1, 1, 1, 0, 0, 0, 0]
        assert scenario.advance_ticks().piles == [1] * 8
        assert scenario.run()[1:] == [{"t": 3, "k": "spoil", "n": 4}]
        assert (scenario.bananas.spoiled, scenario.machine.bananas_made) == (4, 12)


class TestStrip:
    def test_a_strip_pays_the_cog_alone_and_lowers_the_cap(self):
        scenario = Scenario(STRIPPER, stock=(1, 0), integrity=90)
        outcome = {"band": "PRIME", "yield": 4, "integrity": 74, "cap": 84, "capLoss": 16}
        assert scenario.run() == [{"t": 1, "k": "strip", "seat": 0, **outcome}]
        assert (scenario.cogs[0].banked, scenario.state.scores(), sum(scenario.piles)) == (4, [4], 0)
        assert (scenario.cogs[0].strips, scenario.machine.strips, scenario.machine.cooldown) == (1, 1, 5)

    @pytest.mark.parametrize(("before", "after"), [((2, 1), (1, 1)), ((1, 2), (1, 1)), ((2, 2), (1, 2))])
    def test_it_takes_from_the_larger_stock_and_pink_on_a_tie(self, before, after):
        assert Scenario(STRIPPER, stock=before).advance_ticks().stock == after

    @pytest.mark.parametrize(("integrity", "made"), [(75, 4), (40, 3), (25, 1), (24, 1), (10, 1)])
    def test_the_yield_is_that_of_the_band_before_wear(self, integrity, made):
        assert Scenario(STRIPPER, stock=(1, 0), integrity=integrity).advance_ticks().state.scores() == [made]

    def test_integrity_falls_to_the_new_cap(self):
        assert Scenario(STRIPPER, stock=(1, 0), strip_wear=0).advance_ticks().machine.integrity == 84

    def test_the_strip_that_takes_the_cap_below_the_press_floor_scraps_the_machine(self):
        scenario = Scenario(make_cog((1, 7)), STRIPPER, stock=(1, 0), integrity=12, cap=30)
        strip, scrap = scenario.run()
        assert (strip["cap"], strip["capLoss"], strip["integrity"]) == (20, 10, 0)
        assert scrap == {"t": 1, "k": "scrap", "seat": 1, "cap": 20, "strips": 1}
        assert scenario.machine.scrapped_by == 1

    def test_a_cap_equal_to_the_press_floor_is_not_scrap(self):
        assert list_kinds(Scenario(STRIPPER, stock=(1, 0), integrity=41, cap=41).run()) == ["strip"]


class TestEitherOr:
    @pytest.mark.parametrize(
        ("first", "kind", "mode"), [(PRESSER, "press", "cycle"), (STRIPPER, "strip", "override")]
    )
    def test_the_first_use_locks_the_mode_once(self, first, kind, mode):
        events = Scenario(first, stock=(2, 2), either_or=True, eat_trigger=9).run(13)
        assert events[0] == {"t": 1, "k": "lock", "seat": 0, "mode": mode}
        assert list_kinds(events)[1:4] == [kind, "blocked", kind]

    def test_without_it_nothing_locks(self):
        scenario = Scenario(PRESSER, STRIPPER, stock=(2, 2), press_cooldown=0)
        assert (list_kinds(scenario.run()), scenario.view()["machine"]["mode"]) == (
            ["press", "strip"],
            "unset",
        )


class TestBlockedOperations:
    @pytest.mark.parametrize(
        ("action", "why", "cogs", "setting"),
        [
            ("fix", "cooldown", [FIXER, SECOND_FIXER], {"integrity": 99}),
            ("fix", "integrity", [FIXER, SECOND_FIXER], {"integrity": 99, "repair_cooldown": 0}),
            ("press", "scrap", [STRIPPER, PRESSER], {"integrity": 30, "cap": 30, "either_or": True}),
            ("press", "mode", [STRIPPER, PRESSER], {"either_or": True}),
            ("press", "cooldown", [PRESSER, SECOND_PRESSER], {"integrity": 25}),
            ("press", "integrity", [PRESSER, SECOND_PRESSER], {"integrity": 25, "press_cooldown": 0}),
            ("press", "stock", [PRESSER, SECOND_PRESSER], {"press_cooldown": 0}),
            ("strip", "scrap", [STRIPPER, SECOND_STRIPPER], {"integrity": 30, "cap": 30}),
            ("strip", "mode", [PRESSER, STRIPPER], {"either_or": True}),
            ("strip", "cooldown", [STRIPPER, SECOND_STRIPPER], {"integrity": 20}),
            ("strip", "integrity", [STRIPPER, SECOND_STRIPPER], {"integrity": 20, "strip_cooldown": 0}),
            ("strip", "stock", [PRESSER, STRIPPER], {"press_cooldown": 0}),
        ],
    )
    def test_the_second_cog_is_blocked_for_the_first_reason_that_holds(self, action, why, cogs, setting):
        scenario = Scenario(*cogs, stock=(1, 1), **setting)
        unopposed = Scenario(cogs[0], cogs[1] | {"order": {"job": "idle"}}, stock=(1, 1), **setting)
        assert scenario.run()[-1] == {"t": 1, "k": "blocked", "seat": 1, "action": action, "why": why}
        assert scenario.state.frame() == unopposed.advance_ticks().state.frame()

    def test_consecutive_identical_blocks_are_logged_once(self):
        events = Scenario(PRESSER, stock=(1, 1), integrity=20, cooldown=3).run(8)
        assert [(event["t"], event["why"]) for event in events] == [(1, "cooldown"), (4, "integrity")]

    def test_a_change_of_action_or_a_pause_logs_the_block_again(self):
        scenario = Scenario(PRESSER, stock=(1, 1), cooldown=9)
        logged = []
        for job in ["operate", "strip", "idle", "strip"]:
            scenario.cogs[0].set_order({"job": job})
            logged += [event["action"] for event in scenario.run()]
        assert logged == ["press", "strip", "strip"]

    def test_block_deduplication_survives_an_unlogged_shift_and_a_clone(self):
        state, events = Scenario(PRESSER, stock=(1, 1), integrity=20).state, []
        state.play_turn([{"job": "operate"}])
        state.clone().play_turn([{"job": "operate"}], events=events)
        assert list_kinds(events) == ["order", "shift"]


class TestMoves:
    def test_a_cog_steps_once_per_move_cooldown(self):
        scenario = Scenario(make_cog((5, 10), "eat"), move_cooldown=3)
        assert [scenario.advance_ticks().cells[0][0] for _ in range(7)] == [6, 6, 6, 7, 7, 7, 8]

    def test_other_actions_ignore_the_move_cooldown(self):
        scenario = Scenario(make_cog((15, 4), "operate", hand="pink"), move_cooldown=8)
        assert scenario.advance_ticks(2).stock == (1, 0)

    def test_the_lower_slot_wins_a_cell_and_the_loser_pays_no_cooldown(self):
        scenario = Scenario(make_cog((10, 11), "eat"), make_cog((9, 10), "eat"), move_cooldown=8)
        assert scenario.advance_ticks().cells == [(10, 10), (9, 10)]
        assert scenario.advance_ticks().cells == [(10, 10), (9, 9)]

    def test_a_cog_can_follow_a_lower_slot_but_not_a_higher_one(self):
        leaving, following = make_cog(PINK_HOPPER, "eat"), make_cog((17, 4), "operate", hand="pink")
        assert Scenario(leaving, following).advance_ticks().cells == [(15, 4), PINK_HOPPER]
        assert Scenario(following, leaving).advance_ticks().cells == [(17, 4), (15, 4)]

    def test_two_cogs_never_swap(self):
        scenario = Scenario(
            make_cog(PINK_HOPPER, "operate"), make_cog((15, 4), "operate", hand="pink"), pink=[(15, 4)]
        )
        assert scenario.advance_ticks().cells == [PINK_HOPPER, (15, 4)]


class TestEat:
    def test_any_cog_on_the_chute_eats_all_that_is_on_its_cell(self):
        scenario = Scenario(make_cog(CHUTE[1])).add_bananas(3, 2, 1)
        assert scenario.run() == [{"t": 1, "k": "eat", "seat": 0, "n": 2, "x": 19, "y": 10}]
        assert (scenario.piles[:3], scenario.cogs[0].eaten, scenario.state.scores()) == ([3, 0, 1], 2, [2])

    def test_a_cog_eats_in_passing(self):
        scenario = Scenario(make_cog((19, 10), "operate", hand="blue")).add_bananas(2, 1)
        assert scenario.advance_ticks().state.scores() == [2]

    def test_bananas_can_be_eaten_in_the_tick_that_makes_them(self):
        assert Scenario(make_cog(CHUTE[0]), PRESSER, stock=(1, 1)).advance_ticks().state.scores() == [3, 0]

    def test_the_ring_cannot_be_eaten(self):
        assert Scenario(make_cog((17, 10))).add_bananas(1, ring=2).advance_ticks().state.scores() == [0]


class TestRot:
    def test_bananas_rot_at_their_lifetime_in_the_order_they_were_placed(self):
        scenario = Scenario(PRESSER, stock=(1, 1), banana_lifetime=24, cell_banana_cap=1).advance_ticks()
        scenario.cogs[0].set_order({"job": "idle"})
        assert scenario.run(22) == []
        assert scenario.run() == [{"t": 24, "k": "rot", "x": x, "y": 10} for x in (18, 19, 20, 17)]
        assert (scenario.bananas.rotted, sum(scenario.piles)) == (4, 0)

    def test_younger_bananas_outlast_older_ones_on_the_same_cell(self):
        scenario = Scenario().add_bananas(1, rot_tick=2).add_bananas(2, rot_tick=4)
        assert [scenario.advance_ticks().piles[0] for _ in range(4)] == [3, 2, 2, 0]

    def test_a_banana_can_be_eaten_in_its_last_tick(self):
        assert list_kinds(Scenario(make_cog((17, 10), "eat")).add_bananas(1, rot_tick=1).run()) == ["eat"]


class TestUpkeep:
    @pytest.mark.parametrize(
        ("tick", "period", "before", "after"),
        [(20, 20, 50, 49), (19, 20, 50, 50), (0, 20, 50, 50), (20, 0, 50, 50), (20, 20, 0, 0)],
    )
    def test_rust_takes_a_point_once_a_period_but_not_at_tick_zero(self, tick, period, before, after):
        assert (
            Scenario(tick=tick, rust_period=period, integrity=before).advance_ticks().machine.integrity
            == after
        )

    def test_the_machine_works_again_after_exactly_its_cooldown(self):
        events = Scenario(PRESSER, stock=(2, 2), eat_trigger=9).run(13)
        assert [event["t"] for event in events if event["k"] == "press"] == [1, 13]
