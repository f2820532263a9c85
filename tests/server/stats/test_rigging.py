"""An owner tries to rate its bot above an identical one of another owner. Neither may gain."""

from collections import Counter
from itertools import pairwise
from random import Random
from statistics import fmean
from typing import NamedTuple

import pytest

from cogmatch.server.scheduling.ladder import LadderBot, choose_ladder_lineup
from cogmatch.server.stats.eligibility import MIN_RANKED_MATCHES
from cogmatch.server.stats.ratings import Ratings, Roster
from tests.server.stats.real_games import (
    FACTORY,
    MARKET,
    create_schedule,
    get_roles,
    play_lineup,
    play_tournament,
    play_with_disconnect,
    rate_tournament,
)


class Pool(NamedTuple):
    game: object
    policy: str
    """Of the two identical bots."""
    spoiler: str
    field: list[str]
    seed_count: int


POOLS = [
    Pool(FACTORY, "freerider", "stripper", [f"steward#{index}" for index in range(8)], 1),
    Pool(MARKET, "hauler", "homesteader", [f"hauler#{index}" for index in range(10)], 12),
]


@pytest.fixture(params=POOLS, ids=lambda pool: pool.game.name)
def pool(request):
    return request.param


class Ladder:
    """A bot `policy#a2` belongs to the owner `a`. A bot with a numeric suffix is its owner's only one."""

    def __init__(self, pool, seed=0):
        self.pool, self.rng, self.outcomes, self.active = pool, Random(seed), [], {}
        self.own, self.rival = f"{pool.policy}#a", f"{pool.policy}#b"

    @staticmethod
    def get_owner(bot):
        suffix = bot.partition("#")[2]
        return suffix[0] if suffix[0].isalpha() else bot

    def play_matches(self, match_count, active, inactive=()):
        game = self.pool.game
        self.active |= {self.get_owner(bot): bot for bot in active}
        available = [LadderBot(bot, self.get_owner(bot), 1, bot in active) for bot in (*active, *inactive)]
        for _ in range(match_count):
            bots = choose_ladder_lineup(
                available, seats=len(game.aliases), house=[game.fallback], rng=self.rng
            )
            outcome = play_lineup(game, self.rng.randrange(self.pool.seed_count), bots)
            self.outcomes.append(outcome._replace(finished_at=len(self.outcomes)))

    def compute_rows(self):
        owners = {bot: self.get_owner(bot) for each in self.outcomes for bot in each.bots if "#" in bot}
        inactive = owners.keys() - self.active.values()
        roster = Roster(owners, inactive, fillers=[self.pool.game.fallback], is_ladder=True)
        return {row.bot: row for row in Ratings(self.outcomes).compute_standings(roster)}


def assert_rated_alike(first, second):
    assert not first.provisional
    assert not second.provisional
    assert abs(first.rating.value - second.rating.value) < first.rating.margin + second.rating.margin


def get_estimates(rows, bots):
    return {bot: (rows[bot].rating, rows[bot].effect, rows[bot].rank, rows[bot].tied_with) for bot in bots}


def test_extra_bots_move_no_other_estimate_in_a_tournament(pool):
    own, rival, spoilers = f"{pool.policy}#a", f"{pool.policy}#b", [f"{pool.spoiler}#a{n}" for n in range(6)]
    honest, owners = [own, rival, *pool.field], dict.fromkeys([own, *spoilers], "a")
    outcomes = play_tournament(pool.game, honest + spoilers, 1500, seed_count=pool.seed_count, owners=owners)
    rows = rate_tournament(pool.game, honest + spoilers, outcomes, owners)
    without_spoilers = [each for each in outcomes if not set(each.bots) & set(spoilers)]
    assert get_estimates(rows, honest) == get_estimates(
        rate_tournament(pool.game, honest, without_spoilers), honest
    )
    assert_rated_alike(rows[own], rows[rival])
    for spoiler in spoilers:
        assert (rows[spoiler].active, rows[spoiler].owner) == (False, "a")
        assert rows[spoiler].rating.interval[1] < rows[rival].rating.value


def test_a_candidate_is_rated_like_an_active_copy_of_itself(pool):
    ladder, copy = Ladder(pool), f"{pool.policy}#a2"
    ladder.play_matches(600, [ladder.own, ladder.rival, *pool.field], inactive=[copy])
    rows = ladder.compute_rows()
    assert_rated_alike(rows[copy], rows[ladder.own])
    assert list(rows)[-1] == copy


def test_a_candidate_differs_from_its_owners_active_bot_by_their_difference_in_score():
    entrants, owners = (
        ["freerider#a", "stripper#a", "steward#b", "stripper#c"],
        {"freerider#a": "a", "stripper#a": "a"},
    )
    outcomes = play_tournament(FACTORY, entrants, 600, owners=owners)
    rows = rate_tournament(FACTORY, entrants, outcomes, owners)
    scores = {each.bots: each.scores for each in outcomes}
    active, candidate = (
        fmean(scores[bots][bots.index(bot)] for bots in scores if bot in bots) for bot in owners
    )
    difference = rows["stripper#a"].rating.value - rows["freerider#a"].rating.value
    assert difference == pytest.approx(candidate - active, abs=1)


def test_extra_bots_gain_nothing_on_a_ladder(pool):
    ladder = Ladder(pool)
    spoilers = [f"{pool.spoiler}#a{index}" for index in range(6)]
    ladder.play_matches(600, [ladder.own, ladder.rival, *pool.field], inactive=spoilers)
    rows = ladder.compute_rows()
    assert_rated_alike(rows[ladder.own], rows[ladder.rival])


def test_switching_from_a_spoiler_gains_nothing(pool):
    ladder = Ladder(pool)
    ladder.play_matches(400, [f"{pool.spoiler}#a1", ladder.rival, *pool.field])
    ladder.play_matches(200, [ladder.own, ladder.rival, *pool.field])
    rows = ladder.compute_rows()
    assert_rated_alike(rows[ladder.own], rows[ladder.rival])


def test_resubmitting_until_lucky_gains_less_than_the_interval(pool):
    ladder, gains = Ladder(pool), []
    ladder.play_matches(200, [ladder.rival, *pool.field])
    for version in range(10):
        bot = f"{pool.policy}#a{version}"
        ladder.play_matches(10, [bot, ladder.rival, *pool.field])
        while (rows := ladder.compute_rows()).get(bot) is None or rows[bot].provisional:
            ladder.play_matches(10, [bot, ladder.rival, *pool.field])
        margin = rows[bot].rating.margin + rows[ladder.rival].rating.margin
        gains.append((rows[bot].rating.value - rows[ladder.rival].rating.value) / margin)
        assert rows[bot].played >= MIN_RANKED_MATCHES
    assert max(gains) < 1


def test_playing_only_while_the_spoilers_are_offline_gains_no_rank(pool):
    ladder, spoilers = Ladder(pool), [f"{pool.spoiler}#s", f"{pool.spoiler}#t"]
    for _ in range(3):
        ladder.play_matches(100, [ladder.own, ladder.rival, *pool.field])
        ladder.play_matches(100, [ladder.rival, *spoilers, *pool.field])
    rows = ladder.compute_rows()
    assert not any(rows[bot].provisional for bot in (ladder.rival, *pool.field))
    if not rows[ladder.own].provisional:
        assert_rated_alike(rows[ladder.own], rows[ladder.rival])


def test_leaving_when_behind_erases_no_match_and_gains_nothing(pool):
    own, rival = f"{pool.policy}#a", f"{pool.policy}#b"
    entrants, outcomes = [own, rival, f"{pool.spoiler}#s", *pool.field], []
    for _, seed, bots in create_schedule(pool.game, entrants, 160, seed_count=min(pool.seed_count, 2)):
        if own in bots:
            policies = tuple(bot.partition("#")[0] for bot in bots)
            outcomes.append(
                play_with_disconnect(pool.game.name, seed, policies, bots.index(own))._replace(bots=bots)
            )
        else:
            outcomes.append(play_lineup(pool.game, seed, bots))
    rows = rate_tournament(pool.game, entrants, outcomes)
    assert rows[own].fallback_rate > 0.1
    assert rows[own].played == sum(own in each.bots for each in outcomes)
    assert rows[own].rating.value < rows[rival].rating.value + rows[rival].rating.margin


def test_bots_that_are_always_online_are_ranked_in_a_mixed_field():
    field = [f"{policy}#{index}" for policy in FACTORY.baselines for index in range(3)]
    provisional = []
    for seed in range(20):
        ladder = Ladder(POOLS[0], seed)
        ladder.play_matches(300, field)
        provisional += [row.provisional for row in ladder.compute_rows().values()]
    assert fmean(provisional) < 0.02


def test_matches_among_house_bots_leave_newcomers_provisional_and_the_others_unchanged(pool):
    ladder, newcomers = Ladder(pool), [f"{pool.policy}#m", f"{pool.policy}#n"]
    ladder.play_matches(300, [ladder.rival, *pool.field])
    before = ladder.compute_rows()
    ladder.play_matches(3, newcomers[:1])
    ladder.play_matches(100, newcomers[1:])
    after = ladder.compute_rows()
    assert get_estimates(after, before) == get_estimates(before, before)
    assert all(after[bot].provisional and after[bot].rank > len(before) for bot in newcomers)


def test_an_unconnected_group_leaves_the_others_their_intervals():
    ladder, group = Ladder(POOLS[0]), ("stripper#x", "steward#y", "steward#z")
    ladder.play_matches(300, [ladder.rival, *POOLS[0].field])
    before = ladder.compute_rows()
    ladder.active |= {bot: bot for bot in group}
    ladder.outcomes += [play_lineup(FACTORY, 0, group[shift:] + group[:shift]) for shift in range(3)] * 50
    after = ladder.compute_rows()
    assert all(row.rating.margin for row in before.values())
    assert get_estimates(after, before) == get_estimates(before, before)
    assert all(after[bot].provisional and after[bot].tied_with == [] for bot in group)


@pytest.mark.parametrize("entrant_count", [2, 8, 12])
def test_earlier_matches_reveal_no_roles_and_roles_stay_balanced(entrant_count):
    entrants = [f"hauler#{index}" for index in range(entrant_count)]
    fixtures = list(create_schedule(MARKET, entrants, 1120, seed_count=2**31))
    assert len({each.seed for each in fixtures}) == len(fixtures)
    deals = [tuple(get_roles(MARKET.name, each.seed)) for each in fixtures]
    chance = 1 / len(set(deals))
    for shift in range(8):
        assert (
            fmean(later == earlier[-shift:] + earlier[:-shift] for earlier, later in pairwise(deals))
            < 2 * chance
        )
    role_counts = Counter(seat for each, deal in zip(fixtures, deals) for seat in zip(each.bots, deal))
    for bot in entrants:
        first, second = (role_counts[bot, role] for role in set(deals[0]))
        assert abs(first - second) < 0.1 * (first + second)
