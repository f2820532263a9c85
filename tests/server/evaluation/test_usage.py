import json

import pytest

from tests.model_server import ModelServer, TextReply
from tests.support import run_cogmatch

REPLY = TextReply('{"job": "operate"}', cached_tokens=30, reasoning_tokens=4, cost=0.25)


@pytest.fixture
def run_eval(tmp_path):
    (tmp_path / "short.json").write_text('{"shifts": 2, "order_timeout_seconds": 60}')

    def run_command(server, *args, status=0, **variables):
        options = ["--config", "short.json", "--against", "steward", "--workers", 2]
        env = server.build_environment() | variables
        return run_cogmatch("eval", "factory-commons", *args, *options, cwd=tmp_path, env=env, status=status)

    return run_command


def test_usage_is_attributed_to_each_bot_in_the_json_and_the_report(run_eval, tmp_path):
    with ModelServer(REPLY) as server:
        process = run_eval(server, "llm", "stripper", "--games", 3, "--json", "--html", "report.html")
    summary = json.loads(process.stdout)
    expected = {"replies": 6, "input_tokens": 600, "cached_tokens": 180, "output_tokens": 42}
    expected |= {"reasoning_tokens": 24, "cost_usd": 1.5}
    assert [bot["usage"] for bot in summary["bots"]] == [expected, None]
    assert summary["usage"] == expected and len(server.calls) == 6
    line = "llm used 600 input and 42 output tokens in 6 replies (180 cached, 24 reasoning, $1.5000)."
    assert line in (tmp_path / "report.html").read_text()


def test_a_budget_holds_across_workers_and_no_fallback_game_is_counted(run_eval):
    with ModelServer(REPLY) as server:
        process = run_eval(server, "llm", "--games", 60, status=1, COGMATCH_LLM_BUDGET_USD="2.3")
    assert len(server.calls) == 9
    assert "llm was dropped: COGMATCH_LLM_BUDGET_USD is reached" in process.stderr
    assert "The fallback played" not in process.stderr
    assert "llm used 900 input" in process.stdout


@pytest.mark.slow
def test_a_tournament_stops_at_the_budget_and_resumes_with_no_missed_turn(tmp_path):
    (tmp_path / "cup.toml").write_text(
        'game = "factory-commons"\nentrants = ["llm", "stripper"]\nmatches = 6\nseed = 1\n'
        "config = { shifts = 2, order_timeout_seconds = 60 }"
    )
    with ModelServer(REPLY) as server:

        def run_tournament(budget, status):
            env = server.build_environment() | {"COGMATCH_LLM_BUDGET_USD": budget}
            return run_cogmatch("tournament", "cup.toml", "--json", cwd=tmp_path, env=env, status=status)

        assert "COGMATCH_LLM_BUDGET_USD is reached" in run_tournament("0.8", status=1).stderr
        summary = json.loads(run_tournament("100", status=0).stdout)
    assert summary["played"] == 6
    assert {row["fallback_rate"] for row in summary["standings"]} == {0}
