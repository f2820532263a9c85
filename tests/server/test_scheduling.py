import hashlib
import subprocess
import sys
from collections import Counter
from itertools import combinations, permutations
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cogmatch.server.scheduling.focal import make_focal_fixture
from cogmatch.server.scheduling.ladder import LadderBot, choose_ladder_lineup
from cogmatch.server.scheduling.tournament import Schedule, find_inactive

SEEDS = range(-(2**63), 2**63 - 1)


def make_schedule(entrants, matches, seats=3, variants=("plain",), house=("house",), **options):
    return Schedule(
        list(entrants), house=house, seats=seats, variants=variants, seeds=SEEDS, matches=matches, **options
    )


def get_count_range(counts):
    return max(counts.values()) - min(counts.values())


@settings(max_examples=40)
@given(st.integers(1, 26), st.sampled_from([3, 8]), st.integers(1, 6), st.integers(0, 99))
def test_each_entrant_plays_every_slot_equally_and_as_often_as_the_others(count, seats, rounds, seed):
    names = "abcdefghijklmnopqrstuvwxyz"[:count]
    length = make_schedule(names, 1, seats).round_length
    fixtures = list(make_schedule(names, rounds * length, seats, seed=seed, house=["house"]))
    seated = Counter((bot, slot) for each in fixtures for slot, bot in enumerate(each.bots))
    assert all(times == seated[bot, 0] for (bot, _), times in seated.items())
    assert {len(each.bots) for each in fixtures} == {seats}
    assert get_count_range({name: sum(name in each.bots for each in fixtures) for name in names}) <= seats


@pytest.mark.parametrize(("count", "seats"), [(4, 3), (7, 3), (10, 3), (12, 8)])
def test_co_players_and_variants_are_balanced(count, seats):
    fixtures = list(make_schedule("abcdefghijkl"[:count], 2016, seats, variants=("x", "y")))
    meetings = Counter(pair for each in fixtures for pair in combinations(sorted(each.bots), 2))
    assert len(meetings) == count * (count - 1) // 2
    assert get_count_range(meetings) <= 0.1 * min(meetings.values())
    assert get_count_range(Counter((bot, each.variant) for each in fixtures for bot in each.bots)) <= seats


def test_a_small_budget_still_seats_every_entrant():
    assert {bot for each in make_schedule("abcdefghij", 4) for bot in each.bots} == set("abcdefghij")


def test_a_full_lineup_plays_every_seating_and_each_entrant_is_also_omitted():
    lineups = {each.bots for each in make_schedule("abc", 18)}
    assert lineups >= set(permutations("abc"))
    assert all(any(name not in lineup for lineup in lineups) for name in "abc")


def test_a_match_depends_on_its_index_and_seed_but_not_on_the_budget():
    all_fixtures = list(make_schedule("abcde", 3000))
    for index in (2999, 0, 1440, 1439, 77):
        assert make_schedule("abcde", index + 1)[index] == all_fixtures[index]
    assert list(make_schedule("abcde", 50, seed=1)) != all_fixtures[:50]
    assert make_schedule("abcde", 10**9)[10**9 - 1].seed in SEEDS
    with pytest.raises(IndexError):
        make_schedule("abcde", 5)[5]


@pytest.mark.parametrize(("seats", "digest"), [(3, "c426440d9432660f"), (8, "25015b5e3d89e404")])
def test_the_schedule_on_which_stored_tournaments_resume_is_unchanged(seats, digest):
    entrants, owners = [f"bot-{index}" for index in range(50)], {"bot-0": "a", "bot-1": "a"}
    schedule = Schedule(
        entrants,
        seats=seats,
        variants="xy",
        seeds=range(2**31),
        matches=2000,
        house="gh",
        seed=7,
        owners=owners,
    )
    assert hashlib.sha256(repr(list(map(tuple, schedule))).encode()).hexdigest().startswith(digest)


def test_another_process_draws_the_same_schedule_and_evaluation_needs_no_numpy():
    code = (
        "import sys, cogmatch.server.stats.estimates, cogmatch.server.scheduling.focal;"
        "assert 'numpy' not in sys.modules;"
        "from cogmatch.server.scheduling.tournament import Schedule;"
        "print(list(Schedule('abcd', seats=8, house='h', variants='x', seeds=range(99), matches=40)))"
    )
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert (
        output == f"{list(Schedule('abcd', seats=8, house='h', variants='x', seeds=range(99), matches=40))}\n"
    )


@pytest.mark.parametrize("owners", ["AAAAAA", "AAAABC", "AABBCD", "AAABBB"])
def test_one_owners_bots_never_share_a_match(owners):
    owner_of = dict(zip("abcdef", owners))
    fixtures = list(make_schedule("abcdef", 200, owners=owner_of, house=["x", "y"]))
    for each in fixtures:
        assert max(Counter(owner_of[bot] for bot in each.bots if bot in owner_of).values()) == 1
        assert len(set(each.bots) & set(find_inactive("abcdef", owner_of))) <= 1
    assert {bot for each in fixtures for bot in each.bots} >= set("abcdef")


@pytest.mark.parametrize(
    ("entrants", "options", "message"),
    [("", {}, "at least one"), ("aba", {}, "'a' is listed twice"), ("ab", {"house": []}, "house")],
)
def test_an_impossible_schedule_names_the_cause(entrants, options, message):
    with pytest.raises(ValueError, match=message):
        make_schedule(entrants, 10, **options)


def test_two_focal_bots_get_the_same_slots_deals_and_co_players():
    def list_fixtures(bot):
        return [
            make_focal_fixture(i, bot, "xy", seats=8, variants=["p", "q"], seeds=SEEDS) for i in range(32)
        ]

    for (slot, first), (other_slot, second) in zip(list_fixtures("a"), list_fixtures("b")):
        assert (slot, first.variant, first.seed) == (other_slot, second.variant, second.seed)
        assert first.bots[slot] == "a"
        assert "".join(first.bots).replace("a", "b") == "".join(second.bots)
        assert sorted(Counter(first.bots).values()) == [1, 3, 4]
    assert len({(slot, each.seed) for slot, each in list_fixtures("a")}) == 32
    assert Counter(each.variant for _, each in list_fixtures("a")) == {"p": 16, "q": 16}


def draw_ladder_lineups(available, lineups=600):
    rng = Random(0)
    return [choose_ladder_lineup(available, seats=3, house=["x", "y"], rng=rng) for _ in range(lineups)]


def test_the_ladder_favours_the_widest_margin_and_starves_nobody():
    margins = {"new": None, "uncertain": 8, **{f"known{i}": 0.1 * i for i in range(8)}}
    lineups = draw_ladder_lineups([LadderBot(name, name, margin) for name, margin in margins.items()])
    seated = Counter(bot for lineup in lineups for bot in lineup)
    assert seated.keys() == margins.keys()
    assert seated["new"] > seated["uncertain"] > 3 * seated["known0"]
    assert get_count_range(Counter(lineup.index("new") for lineup in lineups if "new" in lineup)) < 60


def test_the_ladder_keeps_owners_apart_and_fills_spare_seats_with_house_bots():
    lineups = draw_ladder_lineups(
        [LadderBot("a1", "A", 1), LadderBot("a2", "A", 1, is_active=False), LadderBot("b", "B", None)]
    )
    assert {len(lineup) for lineup in lineups} == {3}
    entrant_sets = {frozenset(lineup) - {"x", "y"} for lineup in lineups}
    assert entrant_sets == {frozenset(each.split()) for each in ("a1 b", "a2 b", "a1", "a2", "b")}
    assert draw_ladder_lineups([], 1) == [()]
