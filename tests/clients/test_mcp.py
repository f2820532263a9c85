import contextlib
import json
import signal
import subprocess

import pytest
from mcp import Client, StdioServerParameters

from tests.docs import read_blocks
from tests.support import COGMATCH, TIMEOUT_SECONDS, build_environment, run_cogmatch, serve_session

(CONFIGURATION,) = [
    block.text for block in read_blocks("docs/language-models.md") if block.language == "json"
]
SERVER = json.loads(CONFIGURATION)["mcpServers"]["cogmatch"]


class Agent:
    def __init__(self, client):
        self.client = client

    async def call_tool(self, name, **arguments):
        result = await self.client.call_tool(name, arguments)
        assert not result.is_error, result.content
        return json.loads(result.content[0].text)

    async def get_error(self, name, **arguments):
        result = await self.client.call_tool(name, arguments)
        assert result.is_error
        return result.content[0].text

    async def wait_for_turn(self):
        return await self.call_tool("wait_for_turn", timeout_seconds=TIMEOUT_SECONDS)


@contextlib.asynccontextmanager
async def start_agent(directory, *args, **variables):
    parameters = StdioServerParameters(
        command=SERVER["command"], args=list(args), cwd=directory, env=build_environment(**variables)
    )
    async with Client(parameters) as client:
        yield Agent(client)


async def test_an_agent_plays_the_manuals_match_as_the_forward_model_predicts(tmp_path):
    async with start_agent(tmp_path, *SERVER["args"], COGMATCH_LLM_OBJECTIVE="Be fair.") as agent:
        tools = (await agent.client.list_tools()).tools
        assert [tool.name for tool in tools] == ["read_rules", "wait_for_turn", "try_orders", "submit_order"]
        rules = await agent.call_tool("read_rules")
        assert rules["slot"] == 0 and rules["rules"].endswith("objective: Be fair.")
        assert "job" in rules["order_schema"]["properties"]
        assert "call wait_for_turn" in await agent.get_error("submit_order", order={"job": "eat"})

        turn = await agent.wait_for_turn()
        assert (turn["turn"], turn["seconds_left"]) == (1, None)
        assert "job: should be 'operate'" in await agent.get_error("submit_order", order={"job": "dance"})
        assert "orders[1]: job" in await agent.get_error("try_orders", orders=[{"job": "eat"}, {}])
        assert "unknown baseline" in await agent.get_error("try_orders", orders=[], others="nobody")
        assert "others: 0 is not" in await agent.get_error("try_orders", orders=[], others={"0": "steward"})
        orders = [{"job": "strip"}, *[{"job": "eat"}] * 20]
        first = await agent.call_tool("try_orders", orders=orders[:1], others={"1": "stripper"})
        whole = await agent.call_tool("try_orders", orders=orders, others={"1": "stripper"})
        cooperative = await agent.call_tool("try_orders", orders=[], finish_with="steward")
        assert cooperative["turns_played"] == 15 and cooperative["scores"] != whole["scores"]

        for index, order in enumerate(orders):
            await agent.call_tool("submit_order", order=order)
            assert f"turn {index + 1} is closed" in await agent.get_error("submit_order", order=order)
            if (turn := await agent.wait_for_turn())["status"] == "finished":
                break
            assert index or turn["view"] == first["view"]
    assert turn["results"]["scores"] == whole["scores"]
    assert turn["results"]["names"] == ["mcp", "stripper", "steward"]
    assert turn["results"]["fallbacks"] == [0, 0, 0]
    run_cogmatch("replay", "match.json", "--verify", cwd=tmp_path)


async def test_an_agent_joins_a_hosted_match_and_cannot_order_for_a_closed_turn(tmp_path):
    keys = {"rounds": 2, "order_timeout_seconds": 300, "min_turn_seconds": 0}
    async with (
        serve_session("fruit-market", **keys) as session,
        start_agent(tmp_path, "mcp", "--url", session.urls[3]) as agent,
    ):
        assert (await agent.call_tool("read_rules"))["slot"] == 3
        assert await agent.call_tool("wait_for_turn", timeout_seconds=0) == {"status": "waiting"}
        for slot in {*range(8)} - {3}:
            session.match.assign_baseline(slot, "hauler")
        session.advance_match()
        assert 0 < (await agent.wait_for_turn())["seconds_left"] <= 300
        assert (await agent.call_tool("try_orders", orders=[{"job": "harvest"}], seed=1))["turns_played"] == 1

        session.match.pass_turn(3, 1)
        session.advance_match()
        while (turn := await agent.wait_for_turn())["turn"] == 1:
            pass
        assert turn["last_source"] == "fallback"
        await agent.call_tool("submit_order", order={"job": "rest"})
        assert (await agent.wait_for_turn())["results"] == session.match.results
        assert "turn 2 is closed" in await agent.get_error("submit_order", order={"job": "rest"})
    assert session.match.turns[1][3]["order"]["job"] == "rest"


async def test_a_rejected_seat_is_a_tool_error(tmp_path):
    async with (
        serve_session("factory-commons") as session,
        start_agent(tmp_path, "mcp", "--url", session.urls[0] + "x") as agent,
    ):
        assert "the server rejected the connection" in await agent.get_error("read_rules")


@pytest.mark.parametrize("signal_number", [None, signal.SIGTERM])
def test_closing_stdin_or_a_signal_interrupts_the_match_and_saves_its_replay(tmp_path, signal_number):
    argv = [*COGMATCH, "mcp", "fruit-market", "--slot", "7", "--replay", "match.json"]
    with subprocess.Popen(
        argv, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as process:
        process.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        assert json.loads(process.stdout.readline())["id"] == 1
        if signal_number:
            process.send_signal(signal_number)
        else:
            process.stdin.close()
        assert process.wait(TIMEOUT_SECONDS) == (130 if signal_number else 0)
    results = json.loads((tmp_path / "match.json").read_text())["results"]
    assert (results["ending"], results["names"][7]) == ("interrupted", "mcp")


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([], "give a GAME"),
        (["factory-commons", "--slot", 3], "from 0 to 2, not 3"),
        (["factory-commons", *["steward"] * 3], "2 other seats"),
        (["--url", "invalid", "--seed", 0], "takes no BOT or other option"),
    ],
)
def test_invalid_arguments_are_named(tmp_path, args, cause):
    assert cause in run_cogmatch("mcp", *args, cwd=tmp_path, status=1, input="").stderr
