import json
from itertools import combinations
from statistics import fmean

import pytest
from playwright.sync_api import expect

from tests.browser import PHONE, browser, check_accessibility, open_page, page
from tests.engine.test_scripted_bots import FACTORY, play_game
from tests.support import run_cogmatch

__all__ = ["browser", "open_page", "page"]

NAME = '<img src=x onerror="throw 1">.py'


def run_analyze(directory, *args, status=0):
    process = run_cogmatch("analyze", *args, "--json", cwd=directory, status=status)
    return json.loads(process.stdout), process.stderr


def test_a_deterministic_analysis_equals_the_mean_over_every_seating(tmp_path):
    summary, _ = run_analyze(tmp_path, "factory-commons", "freerider", "steward", "--games", 11)
    assert summary["games"] == 12
    means = {}
    for count, row in enumerate(summary["schelling"]):
        scores = {"freerider": [], "steward": []}
        for slots in combinations(range(3), count):
            lineup = ["freerider" if slot in slots else "steward" for slot in range(3)]
            for name, score in zip(lineup, play_game(FACTORY, lineup).scores()):
                scores[name].append(score)
        means |= {(name, count): fmean(values) for name, values in scores.items() if values}
        first, second = (
            {"mean": pytest.approx(fmean(each)), "margin": 0} if each else None for each in scores.values()
        )
        assert row == {"first_count": count, "first": first, "second": second}
        efficiency = summary["outcomes"][count]["efficiency"]["mean"]
        assert efficiency == pytest.approx(fmean(scores["freerider"] + scores["steward"]))

    state, weighted_time = FACTORY.start(FACTORY.rules(), 0), 0
    for turn in range(15):
        before = sum(state.scores())
        state.play_turn([FACTORY.baselines["steward"](state.view(slot)) for slot in range(3)])
        weighted_time += (sum(state.scores()) - before) * (turn + 0.5) / 15
    assert summary["outcomes"][0]["sustainability"]["mean"] == pytest.approx(
        weighted_time / sum(state.scores())
    )

    dilemma = summary["dilemma"]
    assert (dilemma["is_dilemma"], dilemma["kind"], dilemma["cooperator"]) == (
        True,
        "prisoner's dilemma",
        "second",
    )
    assert {
        name: dilemma[name]["mean"] for name in ("mutual_gain", "exploitation", "fear", "greed")
    } == pytest.approx(
        {
            "mutual_gain": means["steward", 0] - means["freerider", 3],
            "exploitation": means["steward", 0] - means["steward", 2],
            "fear": means["freerider", 3] - means["steward", 2],
            "greed": means["freerider", 1] - means["steward", 0],
        }
    )


@pytest.mark.parametrize(("games", "tolerance"), [(8, 5), pytest.param(120, 1.5, marks=pytest.mark.long)])
def test_haulers_and_homesteaders_form_a_stag_hunt(tmp_path, games, tolerance):
    summary, _ = run_analyze(tmp_path, "fruit-market", "hauler", "homesteader", "--games", games)
    rows = summary["schelling"]
    assert [row["first_count"] for row in rows] == list(range(9))
    estimates = rows[8]["first"], rows[1]["first"], rows[0]["second"]
    assert [estimate["mean"] for estimate in estimates] == pytest.approx([107, 15, 52], abs=tolerance)
    assert all(estimate["margin"] > 0 for estimate in estimates)
    assert summary["dilemma"]["kind"] == "stag hunt"


def test_a_bot_that_does_not_start_gives_no_verdict(tmp_path):
    (tmp_path / "broken.py").write_text("import nothing_of_the_kind")
    args = "factory-commons", "steward", "broken.py", "--html", "r.html"
    summary, stderr = run_analyze(tmp_path, *args, status=1)
    assert (summary["games"], summary["dilemma"]) == (0, None)
    assert [bool(bot["dropped"]) for bot in summary["bots"]] == [False, True]
    assert "No module named 'nothing_of_the_kind'" in stderr


@pytest.mark.long
def test_the_report_plots_every_estimate_and_escapes_names(tmp_path, page):
    (tmp_path / NAME).write_text(
        "import random\ndef bot(view): return {'job': random.choice(['eat', 'strip'])}"
    )
    args = "factory-commons", "steward", NAME, "--games", 6, "--set", "shifts=4", "--html", "r.html"
    summary, _ = run_analyze(tmp_path, *args)
    page.goto((tmp_path / "r.html").as_uri())

    expect(page.locator("h1")).to_have_text(f"Factory Commons: steward and {NAME}")
    expect(page.locator("main > p")).to_contain_text("shifts=4")
    rows = summary["schelling"]
    expected = [row["first"]["mean"] for row in rows[1:]] + [row["second"]["mean"] for row in rows[:-1]]
    points = page.locator("#schelling g circle")
    assert [float(text.split()[0]) for text in points.all_text_contents()] == pytest.approx(
        expected, abs=0.01
    )
    heights = [-point.bounding_box()["y"] for point in points.all()]
    assert heights.index(max(heights)) == expected.index(max(expected))
    assert page.locator("img").count() == 0
    check_accessibility(page)
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--set", "shifts=2,3"], "one set of rules"),
        (["--set", "num_agents=1"], "at least 2 seats"),
        (["--config", "rules.jsonl", "--results", "rules.jsonl"], "would overwrite the input"),
    ],
)
def test_bad_arguments_get_one_line_before_any_game(tmp_path, args, cause):
    (tmp_path / "rules.jsonl").write_text("{}")
    process = run_cogmatch("analyze", "factory-commons", "steward", "stripper", *args, cwd=tmp_path, status=1)
    (line,) = process.stderr.splitlines()
    assert cause in line
