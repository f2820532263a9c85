import csv

import pytest

from cogmatch.clients.sdk.bot_spec import find_bot
from cogmatch.protocol.api.tournament import NewTournament
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.server.arena.models.plan import make_plan
from tests.cli.test_tournament import run_tournament, write_tournament
from tests.support import run_cogmatch


def build_request(entrants, house):
    return NewTournament(game="factory-commons", matches=3, seed=1, entrants=entrants, house=house)


def test_a_local_bot_fills_the_spare_seats(tmp_path):
    (tmp_path / "idler.py").write_text("def bot(view): return {'job': 'idle'}")
    write_tournament(tmp_path, ["steward"], 3, 'house = ["idler.py", "reciprocator"]')
    standings, _ = run_tournament(tmp_path, "--port", 0, "--results", "seats.csv")
    assert {bot: row["house"] for bot, row in standings.items()} == {
        "steward": False,
        "idler.py": True,
        "reciprocator": True,
    }
    assert standings["idler.py"]["fallback_rate"] == 0
    with (tmp_path / "seats.csv").open(encoding="utf-8-sig") as file:
        assert [row["score"] for row in csv.DictReader(file) if row["bot"] == "idler.py"] == ["0"] * 3


def test_no_output_replaces_a_house_bot(tmp_path):
    (tmp_path / "weights.csv").touch()
    write_tournament(tmp_path, ["steward"], 3, 'house = ["cat weights.csv"]')
    process = run_cogmatch(
        "tournament", "cup.toml", "--port", 0, "--csv", "weights.csv", cwd=tmp_path, status=1
    )
    assert "would overwrite the input" in process.stderr


@pytest.mark.parametrize("text", ["bot.py", "true", "planner", "otters/bot", "os:getcwd"])
def test_an_arena_takes_no_code_as_a_house_bot(text):
    with pytest.raises(InvalidInputError, match=r"house: .* an arena runs no code"):
        make_plan(build_request(["steward"], [text]))


@pytest.mark.parametrize(
    ("entrant", "house"),
    [
        ("a/bot.py", ["b/bot.py"]),
        ("steward", ["a/bot.py", "b/bot.py"]),
        ({"bot": "a/bot.py", "name": "enforcer"}, ["enforcer"]),
    ],
)
def test_two_bots_never_share_a_name(tmp_path, monkeypatch, entrant, house):
    monkeypatch.chdir(tmp_path)
    for directory in tmp_path / "a", tmp_path / "b":
        directory.mkdir()
        (directory / "bot.py").touch()
    with pytest.raises(InvalidInputError, match="house: another bot has the name"):
        make_plan(build_request([entrant], house), find_bot)
    plan, sources = make_plan(build_request(["a/bot.py"], ["a/bot.py"]), find_bot)
    assert plan.local_house == list(sources) == ["bot.py"]
