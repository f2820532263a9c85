"""cogmatch tournament --sandbox"""

import json

from tests.support import require_program, run_cogmatch

pytestmark = require_program("bwrap")

PROBE = """
import os, random
def play(view):
    assert not any(map(os.path.exists, {canaries})) and "CANARY" not in os.environ, "not confined"
    return {{"job": random.choice(["operate", "eat", "maintain"])}}
"""


@require_program("node")
def test_each_kind_of_entrant_is_confined_and_a_seeded_run_repeats(tmp_path):
    (tmp_path / "team").mkdir()
    (tmp_path / "team/order.json").write_text('{"job": "operate"}')
    (tmp_path / "team/bot.py").write_text("import json\nbot = lambda view: json.load(open('order.json'))\n")
    (tmp_path / "probe.py").write_text(PROBE.format(canaries=[str(tmp_path / "cup.toml"), "team", "a.js"]))
    run_cogmatch("new", "factory-commons", "a.js", cwd=tmp_path)
    entrants = ["team", "probe.py:play", "probe:play", "a.js", "node a.js --flag", "stripper"]
    (tmp_path / "cup.toml").write_text(
        f'game = "factory-commons"\nmatches = 3\nseed = 7\nentrants = {entrants}'
    )

    def play_tournament(data_directory):
        args = "tournament", "cup.toml", "--sandbox", "--json", "--data", data_directory, "--port", 0
        return json.loads(run_cogmatch(*args, cwd=tmp_path, env={"CANARY": "secret"}).stdout)

    first = play_tournament("first")
    assert [(row["played"] > 0, row["fallback_rate"]) for row in first["standings"]] == [(True, 0)] * 6
    second = play_tournament("second")
    assert (second["id"], second["standings"]) == (first["id"], first["standings"])
    (tmp_path / "team/order.json").write_text('{"job": "eat"}')
    assert play_tournament("first")["id"] != first["id"]
    assert not list(tmp_path.glob("first/entrants-*"))


def test_no_bot_runs_if_the_sandbox_cannot(tmp_path):
    (tmp_path / "bot.py").write_text("open('canary', 'w')")
    (tmp_path / "cup.toml").write_text('game = "factory-commons"\nmatches = 1\nentrants = ["bot.py"]')
    args = "tournament", "cup.toml", "--sandbox", "--port", 0
    failed = run_cogmatch(*args, cwd=tmp_path, env={"PATH": str(tmp_path)}, status=1)
    assert "the sandbox cannot run" in failed.stderr
    assert not (tmp_path / "canary").exists()
