"""A pool in which every bot is tied with more others than `tied_with` can name."""

import csv
from random import Random

import pytest

from cogmatch.server.arena.models.competition import Team
from cogmatch.server.arena.services.competition_service import rank_teams
from cogmatch.server.arena.tournaments.export import format_grades_csv, format_standings_csv
from cogmatch.server.arena.web.pages.rendering import TEMPLATES
from cogmatch.server.stats.ratings import Ratings
from tests.server.stats.test_ratings import compute_standings, make_outcome

OWNERS = [f"team{index}" for index in range(60)]


@pytest.fixture(scope="module")
def standings():
    rng = Random(0)
    outcomes = [make_outcome(rng.sample(OWNERS, 3), [20] * 3, index) for index in range(1200)]
    return compute_standings(Ratings(outcomes), OWNERS)


def read_tie_cells(text, rank):
    row = list(csv.DictReader(text.splitlines()))[rank - 1]
    return row["tied_with"], row["tied_ranks"]


def test_standings_give_ranks_instead_of_names(standings):
    assert (standings[1].tied_with, standings[1].tied_ranks) == (None, [(1, 1), (3, 60)])
    assert read_tie_cells(format_standings_csv(standings), rank=2) == ("more than 50", "#1, #3-60")
    macros = TEMPLATES.get_template("standings.html").module
    assert (
        macros.ties(standings[0], standings[0].rating, "bots").strip() == "Tied with 59 bots, in ranks 2–60"
    )


@pytest.mark.parametrize(("team_count", "tied_with"), [(3, "TEAM1; TEAM3"), (55, "more than 50")])
def test_grades_give_the_ties_among_the_teams(standings, team_count, tied_with):
    teams = {owner: Team(owner, owner.upper(), False, None) for owner in OWNERS[1 : team_count + 1]}
    rows = rank_teams(teams, {owner: owner for owner in teams}, standings)
    expected_ranks = "#1, #3" if team_count == 3 else f"#1, #3-{team_count}"
    assert read_tie_cells(format_grades_csv(rows, rows, "open"), rank=2) == (tied_with, expected_ranks)
