"""The steps of a tick, and their events. Even slots grow bananas and odd slots apples."""

import pytest

from cogmatch.protocol.games.fruit_market import MODELS
from tests.engine.fruit_market.scenario import REST, Scenario, make_offer

HARVEST = {"job": "harvest", "eat": "none"}
NORTH = {"job": "market", "stall": "north"}


class TestOrders:
    def test_omitted_fields_take_their_defaults(self):
        scenario = Scenario()
        scenario.play_rounds({1: {"job": "trek"}})
        defaults = {"fr": "apple", "stall": None, "eat": "any", "offer": None, "say": ""}
        assert scenario.list_events("order")[1] == {
            "k": "order",
            "t": 0,
            "seat": 1,
            "round": 1,
            "job": "trek",
            **defaults,
        }

    @pytest.mark.parametrize(("n", "posted"), [(1, 1), (6, 6), (0, 1), (7, 6), (10**40, 6), (-(10**40), 1)])
    def test_quantities_are_clamped_and_flagged(self, n, posted):
        scenario = Scenario()
        scenario.play_rounds({0: make_offer(n, "apple", 2), 1: make_offer(2, "banana", n)})
        terms = {"give": "apple", "giveN": posted, "want": "banana", "wantN": 2}
        assert scenario.list_events("order", "offer")[0] == terms
        assert scenario.list_events("offer")[0] == {
            "k": "offer",
            "t": 0,
            "seat": 0,
            **terms,
            "clamped": n != posted,
        }
        assert scenario.list_events("offer", "wantN", "clamped")[1] == (posted, n != posted)

    def test_text_is_put_on_one_line_and_cut(self):
        scenario = Scenario()
        scenario.play_rounds(
            {
                0: MODELS.read_order(REST | {"say": " a\r\nb ", "notes": "n" * 321}),
                1: MODELS.read_order(REST | {"say": "s" * 81}),
            }
        )
        assert scenario.list_events("order", "say")[:2] == ["a  b", "s" * 79 + "…"]
        assert scenario.state.view(0)["notes"] == "n" * 319 + "…"

    def test_a_round_needs_eight_orders(self):
        with pytest.raises(ValueError, match="expected 8 orders, got 7"):
            Scenario().state.play_turn([REST] * 7)


class TestHarvest:
    def test_a_pick_of_own_fruit_yields_costs_and_strips_the_tree(self):
        scenario = Scenario(stamina_regen_period=60)
        scenario.play_rounds()
        cog = scenario.set_cog(1, (3, 1))
        scenario.play_rounds({1: HARVEST})
        assert scenario.list_events("harvest") == [
            {"k": "harvest", "t": 1, "seat": 1, "fr": "apple", "n": 3, "x": 3, "y": 2}
        ]
        assert (cog.apples, cog.stamina, cog.harvest_cooldown, scenario.frames[-1][96]) == (3, 99, 11, 60)

    def test_craved_fruit_yields_less_and_takes_longer(self):
        scenario = Scenario()
        cog = scenario.set_cog(0, (3, 1))
        scenario.play_rounds({0: HARVEST | {"fruit": "apple"}})
        assert (cog.apples, cog.harvest_cooldown) == (1, 95)

    def test_fruit_beyond_the_capacity_is_spilled(self):
        scenario = Scenario()
        cog = scenario.set_cog(1, (3, 1), apples=11)
        scenario.play_rounds({1: HARVEST})
        assert (cog.apples, cog.harvested) == (12, 1)
        assert scenario.list_events("spill") == [{"k": "spill", "t": 0, "seat": 1, "fr": "apple", "lost": 2}]

    def test_between_two_trees_east_comes_before_west(self):
        scenario = Scenario(harvest_cooldown_own=1)
        scenario.set_cog(0, (10, 7))
        scenario.play_rounds({0: HARVEST}, rounds=2)
        assert scenario.list_events("harvest", "x") == [11, 9]

    def test_the_lower_slot_gets_a_contested_tree_and_the_other_pays_nothing(self):
        scenario = Scenario()
        scenario.set_cog(1, (3, 1))
        loser = scenario.set_cog(3, (4, 2), stamina=50)
        scenario.play_rounds({1: HARVEST, 3: HARVEST})
        assert scenario.list_events("harvest", "seat") == [1]
        assert (loser.stamina, loser.harvest_cooldown) == (51, 0)

    def test_a_tree_can_be_picked_again_in_the_tick_it_regrows(self):
        scenario = Scenario(regrow_ticks=3, harvest_cooldown_own=1, move_stamina_land=4)
        scenario.set_cog(1, (3, 1), move_cooldown=8)
        scenario.play_rounds({1: HARVEST}, rounds=4)
        assert [frame[96] for frame in scenario.frames] == [3, 2, 1, 3]


class TestMove:
    def test_a_step_costs_stamina_and_starts_a_cooldown(self):
        scenario = Scenario(move_stamina_land=4, stamina_regen_period=60)
        cog = scenario.set_cog(0, (10, 4), stamina=50)
        scenario.play_rounds({0: NORTH}, rounds=3)
        assert [frame[0] for frame in scenario.frames] == [11, 11, 12]
        assert cog.stamina == 50 - 2 * 4 + 1

    def test_a_step_onto_water_costs_more_stamina_and_is_a_crossing(self):
        scenario = Scenario()
        cog = scenario.set_cog(0, (16, 2))
        scenario.play_rounds({0: NORTH}, rounds=2)
        assert scenario.list_events("cross") == [
            {"k": "cross", "t": 0, "seat": 0, "x": 16, "y": 3, "stamina": 90}
        ]
        assert (cog.crossings, cog.move_cooldown) == (1, 2)
        assert [frame[7] for frame in scenario.frames] == [8, 0]

    @pytest.mark.parametrize(("stamina", "y"), [(9, 2), (10, 3)])
    def test_a_step_fails_if_it_costs_more_than_the_cog_has(self, stamina, y):
        scenario = Scenario()
        scenario.set_cog(0, (16, 2), stamina=stamina)
        scenario.play_rounds({0: NORTH})
        assert scenario.get_position(0) == (16, y)

    def test_the_lower_slot_gets_a_contested_cell(self):
        scenario = Scenario()
        scenario.set_cog(1, (2, 1))
        scenario.set_cog(3, (4, 1))
        scenario.make_bare(*range(1, 24))
        scenario.set_cog(5, (2, 2))
        scenario.play_rounds({1: HARVEST, 3: HARVEST})
        assert (scenario.get_position(1), scenario.get_position(3), scenario.cogs[3].move_cooldown) == (
            (3, 1),
            (4, 1),
            0,
        )


class TestOfferBook:
    def test_an_offer_stands_until_it_is_withdrawn(self):
        scenario = Scenario()
        scenario.set_cog(0, (10, 4), apples=3)
        for order in [make_offer(3, "apple", 2), REST, REST | {"offer": None}, REST | {"offer": None}]:
            scenario.play_rounds({0: order})
        assert [frame[64:68] for frame in scenario.frames] == [[0, 3, 2, 0]] * 2 + [[-1, 0, 0, 0]] * 2
        assert scenario.list_events("withdraw") == [{"k": "withdraw", "t": 2, "seat": 0}]

    @pytest.mark.parametrize(
        ("apples", "bananas", "reasons"),
        [(3, 10, []), (2, 10, ["stock"]), (3, 11, ["full"]), (2, 11, ["stock"])],
    )
    def test_an_offer_needs_stock_and_room(self, apples, bananas, reasons):
        scenario = Scenario(ticks_per_round=10)
        scenario.set_cog(0, (10, 4), apples=apples, bananas=bananas)
        scenario.play_rounds({0: make_offer(3, "apple", 2)})
        assert scenario.list_events("unfunded") == [
            {"k": "unfunded", "t": 0, "seat": 0, "reason": r} for r in reasons
        ]

    def test_posting_again_reports_an_unfunded_offer_again(self):
        scenario = Scenario()
        scenario.play_rounds({0: make_offer(3, "apple", 2)}, rounds=2)
        assert scenario.list_events("unfunded", "t") == [0, 1]

    def test_the_unfunded_flag_is_stale_for_the_tick_of_a_meal(self):
        scenario = Scenario(ticks_per_round=10)
        scenario.set_cog(0, (10, 4), apples=3)
        scenario.play_rounds({0: make_offer(3, "apple", 2, eat="any")})
        assert [frame[67] for frame in scenario.frames[:2]] == [0, 1]


def list_trades(*cogs):
    """Each of `cogs` is an (x, order) for the next slot, on row 4 with 6 of each fruit."""
    scenario = Scenario()
    for slot, (x, _) in enumerate(cogs):
        scenario.set_cog(slot, (x, 4), apples=6, bananas=6)
    scenario.play_rounds({slot: order for slot, (_, order) in enumerate(cogs)})
    return scenario.list_events("trade", "a", "b")


SELL, BUY = make_offer(3, "apple", 2), make_offer(2, "banana", 3)
MATCHES = {
    "mirrors trade at the radius": ([(10, SELL), (13, BUY)], [(0, 1)]),
    "not beyond the radius": ([(10, SELL), (14, BUY)], []),
    "a better price is no mirror": ([(10, SELL), (11, make_offer(3, "banana", 3))], []),
    "a multiple is no mirror": ([(10, SELL), (11, make_offer(4, "banana", 6))], []),
    "two sellers are no mirror": ([(10, make_offer(2, "apple", 2)), (11, make_offer(2, "apple", 2))], []),
    "the closer pair wins": ([(10, SELL), (12, BUY), (9, BUY)], [(0, 2)]),
    "then the lower first slot": ([(9, BUY), (11, BUY), (10, SELL)], [(0, 2)]),
    "then the lower second slot": ([(10, SELL), (11, BUY), (9, BUY)], [(0, 1)]),
    "the larger volume goes first": (
        [(10, SELL), (11, BUY), (20, make_offer(4, "apple", 4)), (23, make_offer(4, "banana", 4))],
        [(2, 3), (0, 1)],
    ),
}


class TestMatching:
    @pytest.mark.parametrize(("cogs", "trades"), MATCHES.values(), ids=MATCHES)
    def test_matching_priority(self, cogs, trades):
        assert list_trades(*cogs) == trades

    def test_a_trade_swaps_the_fruit_and_clears_both_offers_even_for_the_exhausted(self):
        scenario = Scenario()
        scenario.set_cog(0, (10, 4), bananas=3, stamina=0, exhausted=True)
        scenario.set_cog(1, (12, 5), apples=2)
        scenario.play_rounds({0: make_offer(3, "banana", 2), 1: make_offer(2, "apple", 3)})
        terms = {"aGive": "banana", "aGiveN": 3, "bGive": "apple", "bGiveN": 2, "applesPerBanana": 66}
        assert scenario.list_events("trade") == [
            {"k": "trade", "t": 0, "a": 0, "b": 1, **terms, "x": 10, "y": 4, "dist": 2}
        ]
        assert [(cog.apples, cog.bananas, cog.offer) for cog in scenario.cogs[:2]] == [
            (2, 0, None),
            (0, 3, None),
        ]
        assert scenario.list_events("round", "trades", "volume", "rateX100") == [(2, 5, 66)]
        scenario.play_rounds()
        assert [frame[7] for frame in scenario.frames] == [4, 0]

    def test_an_unfunded_offer_trades_once_it_is_funded(self):
        scenario = Scenario()
        scenario.set_cog(0, (4, 1), bananas=2)
        scenario.set_cog(1, (3, 1))
        scenario.play_rounds({0: BUY, 1: SELL})
        scenario.play_rounds({1: HARVEST})
        assert scenario.list_events("trade", "t") == [1]


class TestEating:
    @pytest.mark.parametrize(
        ("eat", "bananas", "meals"),
        [
            ("any", 1, ["banana"]),
            ("any", 0, ["apple"]),
            ("crave", 1, ["banana"]),
            ("crave", 0, []),
            ("none", 1, []),
        ],
    )
    def test_the_policy_decides_what_an_apple_farmer_eats(self, eat, bananas, meals):
        scenario = Scenario()
        scenario.set_cog(1, (10, 4), apples=1, bananas=bananas)
        scenario.play_rounds({1: REST | {"eat": eat}})
        assert scenario.list_events("eat", "fr") == meals

    def test_meals_feed_score_and_wait_for_the_cooldown(self):
        scenario = Scenario(eat_cooldown=3, hunger0=70)
        cog = scenario.set_cog(1, (10, 4), apples=1, bananas=1)
        scenario.play_rounds({1: {"job": "rest"}}, rounds=4)
        assert scenario.list_events("eat") == [
            {"k": "eat", "t": 0, "seat": 1, "fr": "banana", "craved": True, "hunger": 95, "points": 5},
            {"k": "eat", "t": 3, "seat": 1, "fr": "apple", "craved": False, "hunger": 100, "points": 1},
        ]
        assert cog.score == 6


class TestHungerAndStamina:
    def test_stamina_rises_at_tick_0_but_hunger_does_not_fall(self):
        scenario = Scenario()
        scenario.set_cog(0, (10, 4), stamina=98)
        scenario.play_rounds(rounds=5)
        assert [frame[4:6] for frame in scenario.frames] == [
            [60, 99],
            [60, 99],
            [60, 100],
            [60, 100],
            [59, 100],
        ]

    def test_starving_drains_stamina_down_to_exhaustion(self):
        scenario = Scenario(hunger_drain_period=1)
        cog = scenario.set_cog(0, (10, 4), hunger=1, stamina=2)
        scenario.play_rounds(rounds=4)
        assert [(frame[5], frame[7]) for frame in scenario.frames] == [(3, 0), (1, 2), (0, 3), (0, 3)]
        assert scenario.list_events("starve") == [{"k": "starve", "t": 1, "seat": 0}]
        assert scenario.list_events("exhausted") == [{"k": "exhausted", "t": 2, "seat": 0}]
        assert cog.starving_ticks == 3

    @pytest.mark.parametrize(("nutrition", "starves"), [(1, [1]), (2, [1, 4])])
    def test_starving_is_logged_again_only_after_a_tick_that_ends_fed(self, nutrition, starves):
        scenario = Scenario(hunger_drain_period=1, crave_nutrition=nutrition)
        scenario.set_cog(0, (10, 4), hunger=1, apples=1, eat_cooldown=3)
        scenario.play_rounds({0: {"job": "rest"}}, rounds=6)
        assert scenario.list_events("starve", "t") == starves

    def test_an_exhausted_cog_eats_and_recovers(self):
        scenario = Scenario()
        cog = scenario.set_cog(0, (10, 4), hunger=0, stamina=0, exhausted=True, apples=1)
        scenario.play_rounds({0: {"job": "rest"}})
        assert (cog.hunger, cog.stamina, cog.exhausted) == (25, 1, False)
