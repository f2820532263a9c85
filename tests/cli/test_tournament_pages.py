"""The pages of a file tournament, while its command runs and after it has exited."""

import csv
import shlex

import pytest
from playwright.sync_api import expect

from tests.arena import Arena
from tests.browser import browser, open_page, page
from tests.support import BackgroundCommand

__all__ = ["browser", "open_page", "page"]

BLOCKED_BOT = """
import os, time

def bot(view):
    while not os.path.exists({release_file!r}):
        time.sleep(0.01)
    return {{"job": "operate"}}
"""
TOURNAMENT = """
game = "factory-commons"
matches = 3
entrants = ["blocked.py", "stripper"]
config = {shifts = 2, order_timeout_seconds = 600}
"""


def start_tournament(directory):
    """No match finishes until `directory / "release_file"` exists."""
    (directory / "blocked.py").write_text(BLOCKED_BOT.format(release_file=str(directory / "release_file")))
    (directory / "cup.toml").write_text(TOURNAMENT)
    args = "cup.toml", "--port", 0, "--data", "data", "--csv", "standings.csv"
    return BackgroundCommand("tournament", *args, cwd=directory)


@pytest.mark.slow
def test_a_background_tab_gets_the_final_standings_and_the_printed_command_reopens_them(page, tmp_path):
    page.add_init_script("Object.defineProperty(document, 'hidden', {value: true})")
    with start_tournament(tmp_path) as process:
        page.goto(process.wait_for(r"Watch at (\S+)")[1])
        expect(page.locator("#progress")).to_contain_text("0 of 3")
        (tmp_path / "release_file").touch()
        assert process.wait(90) == 0
        serve_command = shlex.split(process.wait_for(r"pages again, run: (.*)")[1])
    expect(page.get_by_text("Final standings")).to_be_visible()
    expect(page.locator("#offline-notice")).to_be_hidden()
    rows = list(csv.DictReader((tmp_path / "standings.csv").read_text("utf-8-sig").splitlines()))
    expect(page.locator("tbody .name a")).to_have_text([row["bot"] for row in rows])
    expect(page.locator("tbody .figure")).to_contain_text([f"{float(row['rating']):.1f} ±" for row in rows])
    assert [row["bot"] for row in rows if row["house"] == "true"] == ["steward"]

    with BackgroundCommand(*serve_command[1:], cwd=tmp_path) as server:
        server.wait_for("The arena is open")
        page.reload()
        expect(page.get_by_text("Final standings")).to_be_visible()


def test_a_killed_tournament_is_shown_as_paused_with_the_way_to_resume_it(tmp_path):
    with start_tournament(tmp_path) as process:
        path = process.wait_for(r"Watch at \S+(/tournaments/\w+)")[1]
        process.kill()
        process.wait()
    (tmp_path / "release_file").touch()
    with Arena(tmp_path, "--ladder-rate", 0) as arena:
        assert arena.get(path)["status"] == "paused"
        response = arena.api.post(f"/api{path}/resume")
        assert response.status_code == 409
        assert "run `cogmatch tournament FILE` again" in response.json()["detail"]
        assert [info["status"] for info in arena.get_all_pages("/tournaments")] == ["paused"]
        assert "To resume it, the host runs" in arena.api.get(path).text
        assert arena.post(f"{path}/cancel")["status"] == "cancelled"
