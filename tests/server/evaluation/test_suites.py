import hashlib
import json
from dataclasses import astuple
from statistics import fmean

import pytest

from cogmatch.engine import GAMES
from cogmatch.plugins import BUNDLED_GAMES
from cogmatch.protocol.match.config import read_config
from cogmatch.server.evaluation.plan import FOCAL
from cogmatch.server.evaluation.populations import build_scenario_populations
from tests.engine.test_scripted_bots import play_game
from tests.support import ROOT, run_cogmatch

PUBLISHED_DIGESTS = {("factory-commons", 1): "62974bfb27f64fb0", ("fruit-market", 1): "1d21c263cea58de2"}
"""Never edit an entry. A suite that has to change gets a new version."""
SUITES = [(name, version) for name in BUNDLED_GAMES for version in GAMES[name].suites]


@pytest.mark.parametrize(("name", "version"), sorted({*SUITES, *PUBLISHED_DIGESTS}))
def test_a_published_suite_keeps_its_scenarios_schedule_and_games(name, version):
    game, suite = GAMES[name], GAMES[name].suites[version]
    configs = {variant: read_config(game, None, variant) for variant in game.variants}
    content = [suite.reference_bots]
    for scenario_name, population in build_scenario_populations(suite, configs).items():
        fixtures = [population.get_fixture(index, 0, population.copies == 1) for index in range(120)]
        content += [scenario_name, astuple(population.scenario), fixtures]
        for bot, fixture in zip(suite.reference_bots, fixtures[::17]):
            lineup = [bot if each == FOCAL else each for each in fixture.bots]
            content.append(play_game(game, lineup, fixture.seed, **game.variants[fixture.variant]).scores())
    assert hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16] == PUBLISHED_DIGESTS[name, version]


@pytest.mark.parametrize(
    ("name", "version", "options"),
    [
        ("factory-commons", 1, ["--games", 3]),  # It is deterministic, so one rotation gives the same means.
        *(pytest.param(name, version, [], marks=pytest.mark.long) for name, version in SUITES),
    ],
)
def test_the_worst_reference_bot_scores_0_and_the_best_1(tmp_path, name, version, options):
    suite = GAMES[name].suites[version]
    args = "eval", name, *suite.reference_bots, "--suite", version, *options, "--json"
    summary = json.loads(run_cogmatch(*args, cwd=tmp_path).stdout)
    for scenario_name, scenario in suite.scenarios.items():
        rows = [bot["populations"][scenario_name] for bot in summary["bots"]]
        scores, normalized = ([row[key]["mean"] for row in rows] for key in ("score", "normalized"))
        assert (min(scores), max(scores)) == pytest.approx(scenario.anchors, abs=0.0051)
        assert (min(normalized), max(normalized)) == pytest.approx((0, 1), abs=0.002)
    for bot in summary["bots"]:
        expected = fmean(row["normalized"]["mean"] for row in bot["populations"].values())
        assert bot["suite_score"]["mean"] == pytest.approx(expected)


@pytest.mark.parametrize(("name", "version"), SUITES)
def test_the_manual_lists_every_scenario(name, version):
    page = (ROOT / "docs/studies.md").read_text()
    for scenario_name, scenario in GAMES[name].suites[version].scenarios.items():
        variant = f"`{scenario.variant}`" if scenario.variant else "default"
        cells = [f"`{scenario_name}`", scenario.copies, ", ".join(f"`{bot}`" for bot in scenario.co_players)]
        assert " | ".join(map(str, [*cells, variant, *scenario.anchors])) in page
