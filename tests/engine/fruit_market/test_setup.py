"""The board, the deal, the initial position and the path search."""

from collections import Counter

import pytest

from cogmatch.engine.fruit_market import GAME, board, deal, paths


@pytest.mark.parametrize(
    ("seed", "first_draw", "farms"),
    [
        (0, 12085280580565905403, "AAABBBBA"),
        (1, 14377414148456185568, "BABABABA"),
        (7, 16842322830999186106, "ABBBABAA"),
        (123456789, 3421615696464368646, "ABBAAABB"),
        (-1, 12661604540818092409, "BBBAAABA"),
        (-5, 13490724879946802424, "ABBBAABA"),
    ],
)
def test_the_seed_fixes_the_deal(seed, first_draw, farms):
    assert deal.create_generator(seed).next_uint64() == first_draw
    assert "".join(role[0].upper() for role in GAME.start(GAME.rules(), seed).roles()) == farms


def test_small_seeds_reach_all_70_deals():
    assert len({tuple(deal.deal_farms(seed)) for seed in range(401)}) == 70


def test_cogs_take_their_farm_types_spawns_in_slot_order():
    positions = GAME.start(GAME.rules(), 0).positions()
    assert positions == [[4, 1], [11, 1], [20, 1], [8, 8], [14, 8], [17, 9], [23, 9], [27, 1]]


def test_the_initial_frame_has_rested_cogs_no_offers_and_ripe_trees():
    frame = GAME.start(GAME.rules(hunger0=35), 0).frame()
    assert frame[:8] == [4, 1, 0, 0, 35, 100, 0, 0]
    assert frame[64:] == [-1, 0, 0, 0] * 8 + [0] * 72


@pytest.mark.parametrize(
    ("rivers", "zones"),
    [
        (2, "orchard orchard water market market water island island"),
        (1, "orchard orchard orchard market market market island island"),
        (0, "orchard orchard orchard market market market island island"),
    ],
)
def test_zones_are_rings_and_only_two_rivers_hold_water(rivers, zones):
    cells = board.get_walkable_cells(board.has_rivers(GAME.rules(rivers=rivers)))
    assert [cells[13, y].zone for y in range(1, 9)] == zones.split()


@pytest.mark.parametrize(
    ("rivers", "counts"), [(True, [52406, 49372, 40197, 44217]), (False, [64854, 54778, 35405, 31155])]
)
def test_the_search_breaks_ties_as_the_reference_does(rivers, counts):
    cells = board.get_walkable_cells(rivers).values()
    directions = Counter()
    for start in cells:
        _, first_steps = paths.search_paths(start, [])
        for step, count in Counter(first_steps[goal.index] for goal in cells).items():
            directions[step.x - start.x, step.y - start.y] += count
    assert [directions[direction] for direction in board.NORTH_EAST_SOUTH_WEST] == counts


@pytest.mark.parametrize(
    ("rules", "variant"),
    [
        ({"rivers": 0, "regrow_ticks": 90}, "open-market"),
        ({"regrow_ticks": 90, "move_stamina_water": 18}, "lean-harvest"),
        ({"regrow_ticks": 89, "move_stamina_water": 18}, "deep-rivers"),
        ({"rivers": 1, "move_stamina_water": 17}, "concentric-rivers"),
    ],
)
def test_the_variant_name_is_the_first_that_matches(rules, variant):
    assert GAME.get_variant_name(GAME.rules(**rules)) == variant
