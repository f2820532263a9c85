"""Plug-ins' viewer modules, in a browser."""

import json
import os

from playwright.sync_api import expect

from tests.browser import browser, open_page, page
from tests.plugins.support import write_package
from tests.support import BackgroundCommand, run_cogmatch

__all__ = ["browser", "open_page", "page"]

BROKEN_VIEWER = """
from dataclasses import replace
from pathlib import Path
import common_pot, common_pot.game

GAME = replace(common_pot.game.GAME, name=__name__)
PLUGIN = replace(common_pot.PLUGIN, game=f"{__name__}:GAME", viewer=Path(__file__).with_suffix(".viewer"))
"""


def test_a_replay_is_shown_although_other_viewer_modules_are_broken(browser, tmp_path, plugin_environment):
    sources = {
        "asyntax": "const = ;",
        "bthrows": "throw new Error('broken');",
        "cdefault": "export default 1;",
    }
    for name, source in sources.items():
        write_package(tmp_path, name, {name: f"{name}:PLUGIN"}, BROKEN_VIEWER)
        (tmp_path / f"{name}.viewer").mkdir()
        (tmp_path / f"{name}.viewer/index.js").write_text(source)
    environment = {"PYTHONPATH": f"{tmp_path}{os.pathsep}{plugin_environment['PYTHONPATH']}"}
    run_cogmatch("play", "common-pot", "miser", "--replay", "replay.json", cwd=tmp_path, env=environment)
    export = run_cogmatch("replay", "replay.json", "--html", "replay.html", cwd=tmp_path, env=environment)
    assert "cannot load the viewer module of the game 'cdefault'" in export.stderr
    results = json.loads((tmp_path / "replay.json").read_text())["results"]

    errors = []
    with browser.new_page() as page:
        page.on("pageerror", lambda error: errors.append(error.name))
        page.goto(f"{(tmp_path / 'replay.html').as_uri()}#tick=4")
        expect(page.locator(".seat .score")).to_have_text([str(score) for score in results["scores"]])
        expect(page.get_by_text(f"The last pot held {results['last_pot']} coins.")).to_be_attached()
        center_alpha = "board.getContext('2d').getImageData(board.width / 2, board.height / 4, 1, 1).data[3]"
        assert page.evaluate(center_alpha) == 255
    assert sorted(errors) == ["Error", "SyntaxError"]


def test_a_person_plays_a_seat(page, tmp_path, plugin_environment):
    arguments = ["common-pot", "human", "--variant", "one-shot", "--replay", "replay.json", "--port", 0]
    with BackgroundCommand("play", *arguments, cwd=tmp_path, env=plugin_environment) as command:
        page.goto(command.wait_for(r"http://\S+slot=0\S*(?=\s)")[0])
        page.get_by_role("radio", name="3").check()
        page.get_by_role("button", name="Send").click()
        expect(page.get_by_text("The last pot held")).to_be_visible()
        command.wait_for("replay.json")
    assert json.loads((tmp_path / "replay.json").read_text())["turns"][0]["orders"][0]["order"]["give"] == 3
