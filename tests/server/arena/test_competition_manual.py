"""Follows docs/competitions.md from the roster to the export, with a node killed during the final."""

import contextlib
import csv
import re
import subprocess
import time
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from playwright.sync_api import expect

from tests.arena import Arena, Postgres, find_free_port
from tests.browser import PHONE, browser, check_accessibility, open_page  # noqa: F401
from tests.docs import read_blocks
from tests.support import BackgroundCommand, build_environment, require_program, run_cogmatch, wait_until
from tests.uploads import GAME, OPERATOR

TEST_PATH = "tests/server/arena/test_competition_manual.py"
BLOCKS = read_blocks("docs/competitions.md")
SERVE, CREATE, ACT, EXTEND, FINISH = (block.text for block in BLOCKS if block.tested_by == TEST_PATH)
FILES = {block.title: block.text for block in BLOCKS if block.title}
PATH = "/api/competitions/spring-cup"
DOCUMENTED_DEADLINE = re.compile(r"2040-06-0\d 17:00 Europe/Berlin")
BROKEN = "def bot(view):\n    return 1 / 0\n"


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {row["owner"]: row for row in csv.DictReader(file)}


class Organiser:
    def __init__(self, directory, stack, env):
        self.directory, self._stack, self.port = directory, stack, find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._deadline = datetime.now(UTC)
        self.env = env | {"COGMATCH_ARENA": self.url}
        self.api = stack.enter_context(httpx.Client(base_url=self.url, trust_env=False, timeout=60))

    def start_arena(self):
        script = f"exec {SERVE.strip()} --port {self.port} --failover-seconds 10"
        command = BackgroundCommand(script, program=["bash", "-c"], cwd=self.directory, env=self.env)
        self.arena = self._stack.enter_context(command)
        self.arena.wait_for("The arena is open")

    def run_script(self, script, check=True, **variables):
        options = {"cwd": self.directory, "env": build_environment(**self.env, **variables), "timeout": 600}
        result = subprocess.run(["bash", "-euc", script], capture_output=True, text=True, **options)
        assert result.returncode == 0 or not check, result.stderr
        return result

    def run_with_close_deadline(self, script):
        """Replace the documented deadline with the nearest one that is still ahead when it arrives."""
        for seconds in 2, 5, 15, 60:
            deadline = max(datetime.now(UTC), self._deadline) + timedelta(seconds=seconds)
            result = self.run_script(DOCUMENTED_DEADLINE.sub(deadline.isoformat(), script), check=False)
            if "is in the past" not in result.stderr:
                break
        assert result.returncode == 0, result.stderr
        self._deadline = deadline  # An extension must be later.
        return result

    def get_json(self, path, **params):
        while (response := self.api.get(path, params=params)).status_code == 429:
            time.sleep(0.1)
        return response.raise_for_status().json()

    def upload_bot(self, key, content, filename="bot.py"):
        headers, params = {"Authorization": f"Bearer {key}"}, {"game": GAME, "filename": filename}
        return self.api.post("/api/submissions", params=params, content=content, headers=headers)

    def list_standings(self):
        return {row["owner"]: row for row in self.get_json(f"{PATH}/standings", limit=500)["items"]}


def wait_for_progress(get_count, expected_count):
    """Only a stall times out, so the wait can be as long as the count needs."""
    while (count := get_count()) < expected_count:
        wait_until(lambda count=count: get_count() > count)


@pytest.mark.parametrize(
    ("extra_count", "match_count"), [(0, 24), pytest.param(34, 390, marks=pytest.mark.long)]
)
@require_program("bwrap")
@require_program("node")
def test_an_organiser_follows_the_guide(tmp_path, open_page, extra_count, match_count):  # noqa: F811
    extra_owners = [f"team-{number}" for number in range(extra_count)]
    names = ["Scripted", "Remote", "Broken", "Late", *extra_owners]
    (tmp_path / "teams.csv").write_text(FILES["teams.csv"] + "".join(f"{name},\n" for name in names))
    definition = FILES["cup.toml"].replace("2040-05-04", "2020-05-04").replace("2400", str(match_count))
    (tmp_path / "cup.toml").write_text(definition)
    run_cogmatch("new", GAME, "starter.js", cwd=tmp_path)
    javascript = (tmp_path / "starter.js").read_text()

    with contextlib.ExitStack() as stack:
        env = {"COGMATCH_DATABASE": stack.enter_context(Postgres()).url} if extra_count else {}
        organiser = Organiser(tmp_path, stack, env)
        organiser.start_arena()
        assert "red-pandas\tRed Pandas" in organiser.run_script(CREATE).stdout
        assert (tmp_path / "cup-keys.csv").stat().st_mode & 0o777 == 0o600
        keys = {owner: row["key"] for owner, row in read_rows(tmp_path / "cup-keys.csv").items()}
        assert len(keys) == 6 + extra_count

        uploads = {"otters": (OPERATOR,), "red-pandas": (OPERATOR,), "scripted": (javascript, "bot.js")}
        for index, owner in enumerate(extra_owners):
            uploads[owner] = [(OPERATOR,), (OPERATOR.replace("pink", "blue"),), (javascript, "bot.js")][
                index % 3
            ]
        for owner, upload in (uploads | {"broken": (BROKEN,)}).items():
            organiser.upload_bot(keys[owner], *upload).raise_for_status()
        remote_args = "bot", "steward", "--name", "bot", "--arena", organiser.url
        remote = BackgroundCommand(*remote_args, cwd=tmp_path, env={"COGMATCH_KEY": keys["remote"]})
        stack.enter_context(remote).wait_for("In the lobby")
        wait_for_progress(
            lambda: sum(bool(row["bot"]) for row in organiser.list_standings().values()), len(uploads) + 1
        )
        wait_until(lambda: organiser.list_standings()["red-pandas"]["standing"])

        match_id = organiser.get_json("/api/matches", bot="red-pandas/bot@1")["items"][0]["id"]
        new_key = organiser.run_script(ACT, MATCH=match_id).stdout.split()[0]
        assert organiser.upload_bot(keys["otters"], OPERATOR).status_code == 401
        organiser.upload_bot(new_key, "# The second version.\n" + OPERATOR).raise_for_status()
        assert "is disqualified" in organiser.upload_bot(keys["red-pandas"], OPERATOR).text
        ladder = organiser.get_json(f"/api/ladders/{GAME}/standings", limit=500)["items"]
        assert "red-pandas" not in {row["owner"] for row in ladder}

        if extra_count:
            (tmp_path / "second").mkdir()
            second_args = "--uploads", "--ladder-rate", 0, "--failover-seconds", 10
            second_node = stack.enter_context(Arena(tmp_path / "second", *second_args, env=env))
        organiser.run_with_close_deadline(
            f"cat > cup.toml <<'END'\n{definition}END\ncogmatch competition cup.toml"
        )
        log = organiser.run_with_close_deadline(EXTEND).stdout
        assert all(reason in log for reason in re.findall(r'--reason "(.+)"', ACT + EXTEND))
        final_path = "/api/tournaments/" + wait_until(lambda: organiser.get_json(PATH)["final"])
        assert "Spring Cup closed at" in organiser.upload_bot(keys["late"], OPERATOR).text

        wait_for_progress(lambda: organiser.get_json(final_path)["played"], 2)
        assert organiser.get_json(PATH)["phase"] == "final"
        if extra_count:
            second_node.kill_server()
        else:
            organiser.arena.kill()
            organiser.arena.wait()
            organiser.start_arena()
        wait_for_progress(lambda: organiser.get_json(final_path)["played"], match_count)
        wait_until(lambda: organiser.get_json(PATH)["phase"] == "finished")
        assert final_path.endswith(organiser.get_json(PATH)["final"])
        assert organiser.get_json(final_path)["played"] == match_count
        organiser.run_script(FINISH)
        assert "Traceback" not in organiser.arena.output

    grades = read_rows(tmp_path / "grades.csv")
    finalists = [row for row in grades.values() if row["rank"]]
    assert {row["owner"] for row in finalists} == {"otters", "scripted", "remote", *extra_owners}
    assert {(row["fallback_rate"], row["phase"]) for row in finalists} == {("0.0", "finished")}
    assert [row["status"] for row in finalists if extra_count and row["status"] != "ranked"] == []
    ratings = [float(row["rating"]) for row in finalists]
    assert ratings == sorted(ratings, reverse=True)
    assert grades["otters"]["bot"] == "otters/bot@2"
    statuses = [grades[owner]["status"] for owner in ("broken", "late", "red-pandas")]
    assert statuses == ["no bot", "no bot", "disqualified"]

    exported = "".join(path.read_text() for path in (tmp_path / "site").iterdir())
    assert not [secret for secret in [*keys.values(), new_key, "Copied another"] if secret in exported]
    page = open_page(viewport=PHONE, offline=True)
    page.goto((tmp_path / "site/index.html").as_uri())
    page.locator(".competition").get_by_role("link", name="Spring Cup").click()
    expect(page.locator("#teams tbody th > bdi")).to_have_text([row["team"] for row in grades.values()])
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    check_accessibility(page)
    page.locator("#teams").get_by_role("link", name="otters/bot@2").click()
    page.locator("ol.matches a[href]").first.click()
    expect(page.locator("body")).to_contain_text("otters/bot@2")
    expect(page.locator("canvas").first).to_be_visible()
