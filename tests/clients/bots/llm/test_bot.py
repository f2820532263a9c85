import subprocess

import pytest

from cogmatch.clients.sdk import play_seat
from cogmatch.clients.sdk.bot_spec import find_bot
from cogmatch.clients.sdk.importer import load_bot
from tests.docs import read_blocks
from tests.model_server import KEY, UNCONFIGURED, ErrorReply, ModelServer
from tests.support import build_environment, serve_session

BLOCKS = read_blocks("docs/language-models.md")
COMMANDS = [block.text for block in BLOCKS if block.language == "sh"]


@pytest.mark.parametrize(
    ("command", "prompt"),
    list(zip(COMMANDS, ["eat your share", "Score as much", "who strips"], strict=True)),
    ids=["llm", "transcript", "file"],
)
def test_the_manuals_commands_play_a_match_with_their_prompt(tmp_path, command, prompt):
    for block in BLOCKS:
        if block.title:
            (tmp_path / block.title).write_text(block.text)
    with ModelServer({"job": "maintain"}) as server:
        env = build_environment(**server.build_environment())
        process = subprocess.run(
            ["bash", "-ec", command], cwd=tmp_path, env=env, capture_output=True, text=True
        )
    assert process.returncode == 0, process.stderr
    assert "chose 15 of 15 orders, using 1500 input and 105 output tokens in 15 replies" in process.stderr
    assert all(prompt in call.system_prompt for call in server.calls)


async def play_match(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    async with serve_session("factory-commons", num_agents=1, shifts=3, order_timeout_seconds=300) as session:
        await play_seat(load_bot("llm", find_bot("llm").source), session.urls[0])
    return [turn[0].get("cause", turn[0]["source"]) for turn in session.match.turns]


async def test_with_nothing_configured_it_logs_the_variables_to_set_once_and_passes(monkeypatch, caplog):
    assert await play_match(monkeypatch, UNCONFIGURED) == ["passed"] * 3
    (line,) = caplog.messages
    assert "set ANTHROPIC_API_KEY" in line and "Traceback" not in line


async def test_each_fallback_is_a_pass_and_one_line_without_the_key(monkeypatch, caplog, capsys):
    with ModelServer({"job": "eat"}, ErrorReply(401, f"bad key\n{KEY}")) as server:
        assert await play_match(monkeypatch, server.build_environment("anthropic")) == [
            "external",
            "passed",
            "passed",
        ]
    second, third = caplog.messages
    assert second.startswith("llm: turn 2: passed, so the fallback plays: calls have stopped: HTTP 401")
    assert third.endswith("bad key [key]")
    assert "chose 1 of 3 orders" in capsys.readouterr().err
