"""Co-players, copies, sweeps and `--results`."""

import json
from collections import Counter

import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cogmatch.engine import GAMES
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.server.evaluation.populations import find_suite, parse_co_players, parse_sweep
from cogmatch.server.scheduling.focal import make_focal_fixture
from tests.engine.test_scripted_bots import play_game
from tests.support import run_cogmatch

FACTORY, MARKET = GAMES["factory-commons"], GAMES["fruit-market"]
STRIPPER = "from cogmatch.engine.factory_commons.baselines import stripper as bot"


def run_eval(directory, *args, status=0):
    process = run_cogmatch("eval", *args, "--json", "--workers", 1, cwd=directory, status=status)
    return json.loads(process.stdout), process.stderr


def test_a_file_as_co_player_plays_as_the_baseline_that_it_copies(tmp_path):
    (tmp_path / "=1,2.py").write_text(STRIPPER)
    args = "--against", "=1,2.py", "--against", "defectors", "--games", 3, "--results", "r.CSV"
    summary, _ = run_eval(tmp_path, "factory-commons", "freerider", *args)
    populations = summary["bots"][0]["populations"]
    assert populations["=1,2.py"] == populations["defectors"]
    assert [(bot["name"], bot["fallbacks"]) for bot in summary["co_players"]] == [("=1,2.py", 0)]
    assert set(pandas.read_csv(tmp_path / "r.CSV").bot) == {"freerider", "'=1,2.py", "stripper"}


@pytest.mark.parametrize(
    ("source", "cause"),
    [("import nothing", "other.py was dropped: it does not start"), ("def bot(view): 1 / 0", "ZeroDivision")],
)
def test_a_co_players_failure_is_its_own_and_fails_the_run(tmp_path, source, cause):
    (tmp_path / "other.py").write_text(source)
    args = "factory-commons", "stripper", "--against", "steward,other.py", "--games", 3
    summary, stderr = run_eval(tmp_path, *args, status=1)
    assert cause in stderr
    assert (summary["bots"][0]["faults"], summary["bots"][0]["dropped"]) == ([], None)
    assert summary["co_players"][0]["faults"]


def test_results_of_a_sweep_load_into_pandas_and_reproduce_the_games_and_the_summary(tmp_path):
    args = "fruit-market", "haggler", "--against", "hauler,Barterer", "--copies", 3, "--games", 2
    args += "--set", "Rounds=2, 3", "--set", "avoid-collisions=false,true", "--set", "craveScore=7"
    summary, _ = run_eval(tmp_path, *args, "--results", "r.csv")
    run_eval(tmp_path, *args, "--results", "r.jsonl")
    rows = pandas.read_csv(tmp_path / "r.csv")
    pandas.testing.assert_frame_equal(rows, pandas.read_json(tmp_path / "r.jsonl", lines=True))

    assert len(rows) == 4 * 2 * 8
    for _, seats in rows.groupby("match"):
        rules = {key: seats[key].iloc[0].item() for key in ("rounds", "avoid_collisions", "crave_score")}
        state = play_game(MARKET, seats.bot.tolist(), seats.seed.iloc[0].item(), **rules)
        assert seats.score.tolist() == state.scores()
        assert seats.role.tolist() == state.roles()
        assert seats.harvested.tolist() == state.results()["harvested"]
        assert seats.result_rounds.tolist() == [rules["rounds"]] * 8
        assert seats[seats.focal].bot.tolist() == ["haggler"] * 3

    populations = summary["bots"][0]["populations"]
    means = {name: row["score"]["mean"] for name, row in populations.items()}
    assert means == pytest.approx(rows[rows.focal].groupby("population").score.mean().to_dict())
    expected_rules = {"rounds": 3, "avoid_collisions": True, "crave_score": 7}
    assert populations["hauler,barterer rounds=3 avoid_collisions=true"]["rules"] == expected_rules


@given(st.integers(1, 8), st.data())
def test_copies_take_each_slot_equally_often_in_a_round(seats, data):
    copies, seed = data.draw(st.integers(0, seats)), data.draw(st.integers(0, 99))
    options = {"seats": seats, "variants": ["v"], "seeds": range(99), "seed": seed, "copies": copies}
    lineups = [make_focal_fixture(index, "bot", "xy", **options)[1].bots for index in range(seats)]
    assert {(len(lineup), lineup.count("bot")) for lineup in lineups} == {(seats, copies)}
    assert {Counter(column)["bot"] for column in zip(*lineups)} == {copies}


@pytest.mark.parametrize(
    ("parse", "argument", "cause"),
    [
        (parse_sweep, ["shifts"], "should be KEY=VALUE"),
        (parse_sweep, ["seed=1"], "unknown rule 'seed'; choose from num_agents"),
        (parse_sweep, ["shifts=1,99"], "--set: shifts: .*30"),
        (parse_sweep, ["shifts="], "--set: shifts: "),
        (parse_sweep, ["shifts=1.5"], "--set: shifts: "),
        (parse_sweep, ["shifts=1", "SHIFTS=2"], "set twice"),
        (
            parse_sweep,
            [f"{key}={','.join(map(str, range(11)))}" for key in ("cap_min", "press_floor", "strip_floor")],
            "1331 combinations",
        ),
        (parse_co_players, ["steward,"], "unknown population ''"),
        (parse_co_players, ["steward,missing.py"], "--against: missing.py: no such file"),
        (parse_co_players, ["haggler"], "unknown population 'haggler'"),
        (find_suite, "0", "unknown suite '0'; choose from 1, latest"),
    ],
)
def test_bad_options_name_the_cause(parse, argument, cause):
    with pytest.raises(InvalidInputError, match=cause):
        parse(FACTORY, argument)
