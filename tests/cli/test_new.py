import json
import shlex
import subprocess

import pytest

from cogmatch.engine import GAMES
from tests.support import require_program, run_cogmatch


@pytest.mark.parametrize("game", GAMES)
@require_program("node")
@require_program("rustc")
@pytest.mark.slow
def test_the_starters_of_a_game_play_alike_in_every_language(tmp_path, game):
    build_command = run_cogmatch("new", game, "my bot.rs", cwd=tmp_path).stdout.splitlines()[1]
    subprocess.run([*shlex.split(build_command), "--deny=warnings"], cwd=tmp_path, check=True)
    for name in "my bots/a.py", "B.JS":
        stdout = run_cogmatch("new", game.upper(), name, cwd=tmp_path).stdout
    assert f"cogmatch check {game} B.JS" in stdout
    args = "eval", game, "my bots/a.py", "B.JS", "my bot", "--games", 2, "--against", "cooperators", "--json"
    report = json.loads(run_cogmatch(*args, "--turn-seconds", 40, cwd=tmp_path).stdout)
    python, javascript, rust = report["bots"]
    assert python["populations"]["cooperators"]["score"]["mean"] > 10
    assert python["fallbacks"] == 0
    assert python | {"name": "B.JS"} == javascript
    assert python | {"name": "my bot"} == rust


def test_new_never_overwrites_a_file_and_lists_the_supported_languages(tmp_path):
    (tmp_path / "mine.py").write_text("precious")
    assert (
        "mine.py: exists already"
        in run_cogmatch("new", "fruit-market", "mine.py", cwd=tmp_path, status=1).stderr
    )
    assert ".py for Python" in run_cogmatch("new", "fruit-market", "mine.rb", cwd=tmp_path, status=1).stderr
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("mine.py", "precious")]
