"""What the ratings reward, and how often their intervals cover the true values, in real games."""

from itertools import combinations, product
from statistics import fmean

import pytest

from tests.server.stats.real_games import FACTORY, MARKET, play_game, play_tournament, rate_tournament

MARKET_SEED_COUNT = 30


def run_tournament(game, entrants, *args, **options):
    return rate_tournament(game, entrants, play_tournament(game, entrants, *args, **options))


@pytest.mark.parametrize("others", [["steward"], ["steward", "freerider"]])
def test_the_stripper_wins_its_matches_and_is_rated_last(others):
    entrants = ["stripper", *others]
    outcomes = play_tournament(FACTORY, entrants, 60)
    winners = [each.bots[each.scores.index(max(each.scores))] for each in outcomes if "stripper" in each.bots]
    rows = rate_tournament(FACTORY, entrants, outcomes)
    print(f"\nthe stripper won {winners.count('stripper')} of {len(winners)}")
    for row in rows.values():
        print(row.bot, row.rating, row.effect)
    assert set(winners) == {"stripper"}
    assert list(rows)[-1] == "stripper"
    assert rows["stripper"].effect.interval[1] < 0 < rows["steward"].effect.interval[0]


def test_an_entrant_that_the_schedule_gave_fewer_matches_loses_no_rank():
    rows = run_tournament(FACTORY, ["steward#1", "stripper", "freerider"], 24)
    assert {row.played >= 20 for row in rows.values() if not row.house} == {True, False}
    ratings = [row.rating.value for row in rows.values()]
    assert ratings == sorted(ratings, reverse=True)
    assert all(row.provisional for row in rows.values())


def test_welfare_ranks_the_steward_above_the_freerider_and_score_does_not():
    entrants = ["freerider", "steward#1", "steward#2", "steward#3"]
    outcomes = play_tournament(FACTORY, entrants, 60)
    assert rate_tournament(FACTORY, entrants, outcomes)["freerider"].rank == 1
    by_welfare = rate_tournament(FACTORY, entrants, outcomes, rank_by="welfare")
    assert list(by_welfare)[-1] == "freerider"
    for row in by_welfare.values():
        assert row.welfare.value == pytest.approx(row.rating.value + 2 * row.effect.value)


def test_copies_of_one_bot_are_seldom_told_apart():
    copies = [[f"{policy}#{index}" for index in range(3)] for policy in FACTORY.baselines]
    entrants = [bot for group in copies for bot in group]
    standings = [run_tournament(FACTORY, entrants, 90, seed=seed) for seed in range(50)]
    is_apart = [
        second not in rows[first].tied_with
        for rows, group in product(standings, copies)
        for first, second in combinations(group, 2)
    ]
    print(f"copies told apart: {fmean(is_apart):.1%}")
    assert fmean(is_apart) < 0.08


def test_the_market_is_rated_by_policy_and_not_by_farm():
    entrants = ["hauler#1", "hauler#2", "homesteader"]
    standings = [
        run_tournament(MARKET, entrants, 240, seed=seed, seed_count=MARKET_SEED_COUNT) for seed in range(40)
    ]
    apart_share = fmean("hauler#2" not in rows["hauler#1"].tied_with for rows in standings)
    print(f"copies told apart: {apart_share:.1%}")
    assert apart_share < 0.1
    for rows in standings:
        assert rows["homesteader"].tied_with == []
        assert rows["hauler"].rating.value > rows["homesteader"].rating.value + 25


def measure_coverage(game, runs, get_true_values):
    """The share of rows that show intervals, once those are checked against `get_true_values(outcomes)`."""
    covered, row_count = [], 0
    for entrants, outcomes in runs:
        true_values = get_true_values(outcomes)
        for bot, row in rate_tournament(game, entrants, outcomes).items():
            row_count += 1
            if row.rating.margin is not None:
                pairs = zip((row.rating, row.effect), true_values[bot])
                covered.append([abs(estimate.value - true) <= estimate.margin for estimate, true in pairs])
    if covered:
        ratings, effects = map(fmean, zip(*covered))
        print(
            f"{len(outcomes)} matches: ratings {ratings:.1%}, effects {effects:.1%}, of {len(covered)} rows"
        )
        assert min(ratings, effects) >= 0.93
    return len(covered) / row_count


@pytest.mark.parametrize(("match_count", "min_shown"), [(24, 0), (48, 1), (96, 1), (240, 1)])
@pytest.mark.slow
def test_intervals_cover_the_true_values_in_a_small_market(match_count, min_shown):
    """The deal changes the total of eight haulers six times as much as that of a match with a homesteader."""

    def list_scores(homesteader_slot):
        policies = tuple("homesteader" if slot == homesteader_slot else "hauler" for slot in range(8))
        return [play_game(MARKET.name, seed, policies).scores for seed in range(MARKET_SEED_COUNT)]

    base = fmean(map(fmean, list_scores(None)))
    strength = fmean(scores[slot] for slot in range(8) for scores in list_scores(slot)) - base
    effect = (
        fmean(sum(scores) for slot in range(8) for scores in list_scores(slot)) - 8 * base - strength
    ) / 7

    def get_true_values(outcomes):
        configurations = {(*each.bots, *each.roles) for each in outcomes}
        share = fmean("homesteader" in each for each in configurations)
        rating, mean_effect = base + 7 / 8 * share * effect, share * effect / 8
        haulers = dict.fromkeys(("hauler", *entrants), (rating, -mean_effect))
        return haulers | {"homesteader": (rating + strength, effect - mean_effect)}

    entrants = ["homesteader", "hauler#1", "hauler#2"]
    runs = (
        (field, play_tournament(MARKET, field, match_count, seed=seed, seed_count=MARKET_SEED_COUNT))
        for field, seed in product((entrants[:2], entrants), range(60))
    )
    assert measure_coverage(MARKET, runs, get_true_values) >= min_shown


@pytest.mark.parametrize(("match_count", "min_shown"), [(24, 0), (36, 0), (48, 0), (60, 1), (240, 1)])
def test_intervals_cover_the_true_values_in_a_small_factory_where_some_games_repeat(match_count, min_shown):
    """A stripper ends the game before chance can matter, so its matches have far fewer distinct games."""
    entrants, seed_count = ["steward?", "freerider?", "stripper"], 20
    totals = []
    for bots in {each.bots for each in play_tournament(FACTORY, entrants, 36)}:
        games = [play_game(FACTORY.name, seed, bots) for seed in range(seed_count)]
        totals.append(games[0]._replace(scores=[sum(seat) for seat in zip(*(game.scores for game in games))]))
    true_values = {
        bot: (row.rating.value / seed_count, row.effect.value / seed_count)
        for bot, row in rate_tournament(FACTORY, entrants, totals).items()
    }
    runs = (
        (entrants, play_tournament(FACTORY, entrants, match_count, seed=seed, seed_count=seed_count))
        for seed in range(60)
    )
    assert measure_coverage(FACTORY, runs, lambda _: true_values) >= min_shown
