import asyncio
import contextlib
import json
import logging
import threading

from websockets.asyncio.client import connect

from cogmatch.server.session.prompt_seats import PromptSeats
from tests.model_server import UNCONFIGURED, ErrorReply, ModelServer
from tests.support import TIMEOUT_SECONDS, async_wait_until, receive_message, serve_session, start_host

MODEL_KEYS = {"model": "claude-opus-4-1", "max_output_tokens": 1999}
# The first turn also waits for a client to be imported, which is slow on a busy machine.
LONG_TIMEOUTS = {"min_turn_seconds": 0, "order_timeout_seconds": 300}


async def play_prompt_seat(url, prompt):
    async with connect(url, proxy=None) as socket:
        await socket.send(json.dumps({"type": "prompt", "prompt": prompt, "scripted": ""}))
        await receive_message(socket, "final")


async def play_prompt_seats(urls):
    await asyncio.gather(*[play_prompt_seat(url, f"Plan {slot}.") for slot, url in enumerate(urls)])


@contextlib.asynccontextmanager
async def serve_prompt_session(environment, **keys):
    async with serve_session("factory-commons", shifts=2, **LONG_TIMEOUTS, **keys) as session:
        session.prompt_agent = PromptSeats(trusts_config=False, environment=environment)
        yield session
    await session.prompt_agent.wait_finished()


def list_sources(turns):
    return [[order.get("cause", order["source"]) for order in turn] for turn in turns]


async def test_host_plays_all_prompt_seats_at_once_through_the_sidecar(tmp_path):
    barrier = threading.Barrier(8, timeout=TIMEOUT_SECONDS)

    def build_reply(call):
        barrier.wait()
        return {"job": "harvest", "offer": "keep", "say": call.system_prompt[-7:]}

    with ModelServer(build_reply) as server:
        env = server.build_environment("sidecar")
        with start_host(tmp_path, "fruit-market", env=env, rounds=2, **LONG_TIMEOUTS, **MODEL_KEYS) as host:
            await play_prompt_seats(host.urls)
            host.wait_for("Slot 7, .* chose 2 of 2 orders, using 200 input")
            assert host.wait(TIMEOUT_SECONDS) == 0
    replay = (tmp_path / "replay.json").read_text()
    assert replay.count('"source":"llm"') == 16 and replay.count("Plan 5.") >= 2
    for call in server.calls:
        assert call.system_prompt.endswith(f"Plan {call.headers['X-Coworld-Player-Slot']}.")
        assert (call.body["model"], call.body["max_tokens"]) == ("anthropic/claude-opus-4.1", 1999)


async def test_an_untrusted_config_cannot_choose_the_model_and_a_failure_affects_one_seat(caplog):
    caplog.set_level(logging.INFO, "cogmatch")
    with ModelServer(
        lambda call: ErrorReply(402) if "Plan 1." in call.system_prompt else {"job": "eat"}
    ) as server:
        async with serve_prompt_session(server.build_environment(), **MODEL_KEYS) as session:
            await play_prompt_seats(session.urls)
    assert list_sources(session.match.turns) == [["llm", "passed", "llm"]] * 2
    assert {(call.body["model"], call.body["max_tokens"]) for call in server.calls} == {("small", 16_000)}
    assert not any("X-Coworld-Player-Slot" in call.headers for call in server.calls)
    assert "Slot 1: turn 2: passed, so the fallback plays" in caplog.text


async def test_with_no_endpoint_the_fallback_plays_and_one_warning_is_logged(caplog):
    async with serve_prompt_session(UNCONFIGURED) as session:
        await play_prompt_seats(session.urls)
    assert list_sources(session.match.turns) == [["passed"] * 3] * 2
    (line,) = caplog.messages
    assert "played by steward: no language model is configured" in line


async def test_a_model_that_hangs_does_not_block_the_server_or_its_shutdown():
    with ModelServer() as server:
        server.responses.append(server.block_until_closed)
        async with (
            serve_prompt_session(server.build_environment(), num_agents=1) as session,
            asyncio.timeout(TIMEOUT_SECONDS),
        ):
            seat_task = asyncio.create_task(play_prompt_seat(session.urls[0], "Wait."))
            await async_wait_until(lambda: server.calls)
            session.interrupt_match()
            await seat_task
    assert session.match.results["ending"] == "interrupted"
