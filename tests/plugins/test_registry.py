"""Discovery of games, and isolation from broken plug-ins."""

import tomllib

import pytest

from cogmatch.plugins import BUNDLED_GAMES, ENTRY_POINT_GROUP
from tests.plugins.support import run_python, write_package
from tests.support import ROOT, run_cogmatch

RENAMED_GAME = """
from dataclasses import replace
from cogmatch.engine import GAMES
from cogmatch.plugins import FRUIT_MARKET, GamePlugin

GAME = replace(GAMES["fruit-market"], name="chess", title="Kings' (and queens') game")
PLUGIN = GamePlugin(game="renamed:GAME", models=FRUIT_MARKET.models)
NO_MODELS = GamePlugin(game="renamed:OTHER_GAME", models="renamed:MISSING")
OTHER_GAME = replace(GAME, name="no-models")
"""
CAUSES = {
    "raises": "importing raising:PLUGIN raised ZeroDivisionError",
    "exits": "importing exiting:PLUGIN raised SystemExit",
    "missing": "importing absent:PLUGIN raised ModuleNotFoundError",
    "wrong-type": "renamed:GAME is a Game, not a GamePlugin",
    "wrong-name": "renamed:GAME has the name 'chess'",
    "no-models": "importing renamed:MISSING raised AttributeError",
    "twice": "the packages exiting and raising each define it",
    "Bad_Name": "a name is up to 40 lowercase letters",
}


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """One working plug-in, `chess`, among broken ones."""
    directory = tmp_path_factory.mktemp("site")
    write_package(
        directory, "raising", dict.fromkeys(["raises", "twice", "fruit-market"], "raising:PLUGIN"), "1 / 0"
    )
    write_package(
        directory, "exiting", dict.fromkeys(["exits", "twice"], "exiting:PLUGIN"), "raise SystemExit"
    )
    entry_points = dict.fromkeys(["chess", "wrong-name", "Bad_Name"], "renamed:PLUGIN")
    entry_points |= {
        "missing": "absent:PLUGIN",
        "wrong-type": "renamed:GAME",
        "no-models": "renamed:NO_MODELS",
    }
    write_package(directory, "renamed", entry_points, RENAMED_GAME)
    return {"PYTHONPATH": str(directory)}


def test_the_bundled_games_are_this_packages_entry_points():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["entry-points"][ENTRY_POINT_GROUP] == BUNDLED_GAMES


def test_a_bundled_game_loads_without_a_scan_and_without_the_other_game():
    script = (
        "import sys, importlib.metadata; del importlib.metadata.entry_points;"
        "from cogmatch.protocol.text.names import find_game; find_game('fruit-market');"
        "assert 'cogmatch.engine.factory_commons' not in sys.modules;"
        "import cogmatch.cli; from cogmatch.clients.sdk import run;"
        "assert 'pydantic' not in sys.modules"
    )
    run_python(script, {})


def test_listing_omits_each_broken_game_and_logs_its_cause_once(environment):
    script = (
        "import cogmatch.clients.rl; from cogmatch.engine import GAMES;"
        "print(*[game.name for game in GAMES.values()], len(GAMES), 'raises' in GAMES, GAMES.get('raises'))"
    )
    process = run_python(script, environment)
    assert process.stdout == "factory-commons fruit-market chess 3 False None\n"
    for name, cause in CAUSES.items():
        assert process.stderr.count(f"cannot load the game {name!r}: {cause}") == 1
    assert "ignoring the game 'fruit-market' of raising: a bundled game has that name" in process.stderr


@pytest.mark.parametrize("name", ["raises", "no-models"])
def test_a_command_that_names_a_broken_game_reports_the_cause(environment, tmp_path, name):
    stderr = run_cogmatch("play", name, cwd=tmp_path, env=environment, status=1).stderr
    assert CAUSES[name] in " ".join(stderr.split())
    assert "Traceback" not in stderr


def test_a_bundled_game_plays_although_a_broken_plugin_uses_its_name(environment, tmp_path):
    assert "hauler" in run_cogmatch("play", "fruit-market", cwd=tmp_path, env=environment).stdout


def test_a_game_without_a_starter_is_named_and_no_file_is_written(environment, tmp_path):
    process = run_cogmatch("new", "chess", "bots/mine.py", cwd=tmp_path, env=environment, status=1)
    assert "chess has no starter for a .py file" in process.stderr
    assert "mine.py" not in process.stderr
    assert not list(tmp_path.iterdir())
