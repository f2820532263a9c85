"""Files in any common encoding or spelling give the same result as clean ones, or an error with the cause."""

import codecs
import gzip
import json
import re

import pytest

from cogmatch.protocol.errors import InvalidInputError
from cogmatch.server.match.replay import read_replay
from tests.clients.viewer.support import build_replay
from tests.model_server import ModelServer
from tests.support import ROOT, run_cogmatch

DIRECTORY = "Mes données (2)"
CONFIG = {"seed": 3, "shifts": 2, "ticks_per_shift": 12, "players": [{"name": "Zoë Ångström"}]}
TYPED_CONFIG = {"Seed": "3", "SHIFTS": 2.0, "ticksPerShift": 12.0, "Players": [{"Name": " Zoë Ångström "}]}
ORDERS = [[{"job": "operate", "cube": "pink", "say": "ça va"}] * 3] * 2
TYPED_ORDERS = [[{"job": "Operate", "cube": " PINK", "say": "ça va"}] * 3] * 2
TOURNAMENT = """name = "Coupe d'été"
game = "factory-commons"
variants = ["either-or"]
matches = 6
seed = 5
entrants = ["steward", {bot = "freerider", name = "Zoë Å", owner = "zoë"}]
[config]
shifts = 2
"""
TYPED_TOURNAMENT = """Name = "Coupe d'été"  # Ça commence.
GAME = "Factory Commons"
Variants = ["Either_Or"]
Matches = 6.0
Seed = "5"
Entrants = [" Steward", {Bot = "FreeRider", Name = " Zoë Å ", Owner = "ZOË"}]
[Config]
Shifts = 2.0
"""
BOT = '# Écrit à la main.\ndef bot(view):\n    return {"job": "maintain", "say": "ça va"}\n'
PROMPT = "Répare la machine.\nNe triche pas.\n"


def add_whitespace(text):
    return ("\n" + text.replace("\n", "  \n\n") + "\n").replace("\n", "\r\n")


ENCODERS = {
    "Notepad's UTF-8": lambda text: add_whitespace(text).encode("utf-8-sig"),
    "PowerShell's UTF-16": lambda text: add_whitespace(text).encode("utf-16"),
    "big-endian UTF-16": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "UTF-16 with no BOM": lambda text: text.encode("utf-16-le"),
    "no last newline": lambda text: text.rstrip().encode(),
}


@pytest.fixture
def encoders(long):
    return list(ENCODERS.values()) if long else [ENCODERS["PowerShell's UTF-16"]]


def save_file(directory, name, data):
    (directory / DIRECTORY).mkdir(exist_ok=True)
    (directory / DIRECTORY / name).write_bytes(data)
    return f"{DIRECTORY}/{name}"


def format_json(value, **options):
    return json.dumps(value, ensure_ascii=False, **options) + "\n"


def assert_same_output(directory, encoders, name, clean, typed, read):
    """Return the output for `clean`. `read` takes a path and the expected exit status."""
    (directory / name.lower()).write_text(clean)
    expected = read(name.lower(), 0).stdout
    for encode in encoders:
        assert read(save_file(directory, f"é {name}", encode(typed)), 0).stdout == expected
    stderr = read(save_file(directory, name, typed.encode("cp1252")), 1).stderr
    assert name in stderr and "save it as UTF-8" in stderr, stderr
    return expected


def test_a_config(tmp_path, encoders):
    def play_match(path, status):
        return run_cogmatch(
            "play", "Factory Commons", "--json", "--config", path, cwd=tmp_path, status=status
        )

    results = json.loads(
        assert_same_output(
            tmp_path, encoders, "C.JSON", format_json(CONFIG), format_json(TYPED_CONFIG, indent=2), play_match
        )
    )
    assert (results["turns"], results["seed"], results["names"][0]) == (2, 3, "Zoë Ångström")


def test_a_script(tmp_path, encoders):
    def simulate_script(path, status):
        return run_cogmatch("simulate", path, cwd=tmp_path, status=status)

    clean = format_json({"game": "factory-commons", "config": CONFIG, "orders": ORDERS}) * 2
    typed = format_json({"Game": "Factory_Commons", "CONFIG": TYPED_CONFIG, "Orders": TYPED_ORDERS}) * 2
    assert (
        assert_same_output(tmp_path, encoders, "S.JSONL", clean, typed, simulate_script).count('"turns":2')
        == 2
    )


def test_a_replay(tmp_path, encoders):
    def verify_replay(path, status):
        return run_cogmatch("replay", "--verify", path, cwd=tmp_path, status=status)

    replay = build_replay("factory-commons", **CONFIG)
    replay["results"]["fallbacks"] = [0, 0, 0]
    floats = re.sub(r"(?m)( -?\d+)(,?)$", r"\1.0\2", format_json(replay, indent=1, sort_keys=True))
    assert "after 2 turns" in assert_same_output(
        tmp_path, encoders, "R.JSON", format_json(replay), floats, verify_replay
    )


def test_a_gzipped_replay():
    plain = (ROOT / "tests/samples/replay-v1-factory-commons.json").read_bytes()
    compressed = gzip.compress(plain)
    assert read_replay(compressed) == read_replay(plain)
    for corrupted in compressed[:500], compressed[:500] + compressed[600:], compressed[:-8] + bytes(8):
        with pytest.raises(InvalidInputError, match="gzip is cut short or damaged"):
            read_replay(corrupted)


def test_a_tournament_file(tmp_path, encoders):
    """The id is a digest of the parsed file, so each later file resumes the finished tournament."""

    def run_tournament(path, status):
        return run_cogmatch("tournament", path, "--json", "--data", "où ça", cwd=tmp_path, status=status)

    info = json.loads(
        assert_same_output(tmp_path, encoders, "Cup.TOML", TOURNAMENT, TYPED_TOURNAMENT, run_tournament)
    )
    assert (info["name"], info["entrants"], info["played"]) == ("Coupe d'été", ["steward", "Zoë Å"], 6)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        (TOURNAMENT.replace('"factory-commons"', "“factory-commons”"), "line 2"),
        (TOURNAMENT.replace('"steward"', r'"C:\Users\bot.py"'), "line 6"),
        (TOURNAMENT.replace("matches = 6", "matches = 6.5"), "matches: should be a valid integer"),
        (TOURNAMENT.replace("seed", "Matches"), "'matches' is given twice"),
    ],
    ids=["curly quotes", "backslashes", "a fraction", "a key twice"],
)
def test_a_mistyped_tournament_file_gets_an_error_with_the_location(tmp_path, typed, cause):
    assert (
        cause
        in run_cogmatch(
            "tournament", save_file(tmp_path, "cup.toml", typed.encode()), cwd=tmp_path, status=1
        ).stderr
    )


def play_first_order(directory, bot, **options):
    (directory / "c.json").write_text('{"shifts": 1, "num_agents": 1}')
    args = "play", "factory-commons", bot, "--config", "c.json", "--replay", f"{DIRECTORY}/é.json"
    process = run_cogmatch(*args, cwd=directory, **options)
    return json.loads((directory / DIRECTORY / "é.json").read_text())["turns"][0]["orders"][0][
        "order"
    ], process


def test_a_bot_file(tmp_path):
    order, process = play_first_order(
        tmp_path, save_file(tmp_path, "Mon bot é.PY", ENCODERS["Notepad's UTF-8"](BOT))
    )
    assert order == {"job": "maintain", "say": "ça va"}, process.stderr


def test_a_bot_file_that_python_cannot_read_or_find_gets_an_error_with_the_cause(tmp_path):
    for bot, cause in (
        (save_file(tmp_path, "b.py", BOT.encode("utf-16")), "save it as UTF-8"),
        ("~b.py", "no such file"),
    ):
        assert cause in run_cogmatch("play", "factory-commons", bot, cwd=tmp_path, status=1).stderr


def test_a_prompt_file(tmp_path, encoders):
    for encode in encoders:
        with ModelServer({"job": "maintain"}) as model:
            env = model.build_environment() | {
                "PLAYER_PROMPT_FILE": save_file(tmp_path, "idée.txt", encode(PROMPT))
            }
            assert play_first_order(tmp_path, "llm", env=env)[0]["job"] == "maintain"
        assert re.search(r"\sRépare la machine\.[ \n]+Ne triche pas\.$", model.calls[0].system_prompt)
