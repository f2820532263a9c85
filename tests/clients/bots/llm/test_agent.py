import contextlib
import json
import time
from email.utils import formatdate

import pytest

from cogmatch.clients import Pass
from cogmatch.clients.bots.llm.order_schema import get_order_schema
from cogmatch.clients.bots.llm.prompts import format_rules
from cogmatch.engine import GAMES
from cogmatch.protocol.games import MODELS
from cogmatch.protocol.match.config import read_config
from tests.clients.bots.llm.support import CONFIG, EAT, EAT_WITH_NOTES, Seat
from tests.model_server import KEY, ErrorReply, TextReply


async def test_it_sends_the_live_rules_the_strategy_the_view_and_a_schema(create_seat):
    seat = create_seat({"job": "eat", "cube": None, "say": "hi", "notes": None})
    assert await seat.choose_order() == {"job": "eat", "say": "hi", "notes": ""}
    (call,) = seat.calls
    assert all(
        text in call.system_prompt for text in MODELS["factory-commons"].describe_rules(CONFIG.rules).values()
    )
    assert "47 ticks" in call.system_prompt
    assert call.system_prompt.endswith("Be kind.")
    assert json.loads(call.messages[0]) == CONFIG.create_state().view(1)
    assert call.schema == get_order_schema("factory-commons").json_schema
    assert (call.body["model"], call.body["max_tokens"]) == ("small", 16_000)
    assert KEY in str(call.headers) and "X-Coworld-Player-Slot" not in call.headers


async def test_notes_persist_through_a_fallback_and_an_order_without_any(create_seat):
    seat = create_seat(
        EAT | {"notes": "Bolt lies"}, TextReply("?"), TextReply("?"), EAT, EAT | {"notes": ""}, EAT
    )
    await seat.choose_order()
    await seat.get_pass_reason()
    for _ in range(3):
        await seat.choose_order()
    assert [json.loads(call.messages[0])["notes"] for call in seat.calls] == ["", *["Bolt lies"] * 4, ""]


@pytest.mark.parametrize(
    ("first", "error"),
    [
        (TextReply('I could play {"job": "strip"}, but I will not.'), "not valid JSON"),
        ({"job": "dance"}, "job: should be 'operate'"),
        (TextReply('<think>Maybe {"job": "strip"}'), "not valid JSON"),
        (TextReply('<think>Hm.</think>I play {"job": "strip"}'), "not valid JSON"),
        *[
            (TextReply('{"job": "strip"}', reason), f"its stop reason is '{reason}'")
            for reason in ("refusal", "schema_enforcement_failed", "content_filter", "pause_turn", "error")
        ],
    ],
)
async def test_an_invalid_reply_is_sent_back_with_its_error(create_seat, first, error):
    seat = create_seat(first, EAT)
    assert await seat.choose_order() == EAT_WITH_NOTES
    assert error in seat.calls[1].messages[2]
    assert "1 of 1 orders, using 200 input and 14 output tokens in 2 replies" in seat.agent.format_usage()


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        (TextReply(""), "no valid order"),
        (ErrorReply(529, "Overloaded"), "HTTP 529 from 127.0.0.1"),
        (None, "no response from 127.0.0.1"),
        (b"<html>Welcome</html>", "is not in the format of"),
    ],
)
async def test_a_second_failure_is_a_pass_and_the_next_turn_is_unaffected(create_seat, response, reason):
    seat = create_seat(response, response, EAT)
    assert reason in await seat.get_pass_reason()
    assert len(seat.calls) == 2
    assert await seat.choose_order() == EAT_WITH_NOTES


async def test_a_retry_does_not_count_as_the_correction(create_seat):
    seat = create_seat(ErrorReply(429), {"job": "dance"}, ErrorReply(529), EAT)
    assert await seat.choose_order() == EAT_WITH_NOTES
    assert "job: should be" in seat.calls[3].messages[2]


@pytest.mark.parametrize("provider", ["openai"])
async def test_an_error_that_comes_with_status_200_is_quoted(create_seat):
    assert (await create_seat(ErrorReply(200, f"Upstream is down {KEY}")).get_pass_reason()).endswith(
        "Upstream is down [key]"
    )


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Extra inputs", [True, False, True, False, False]),
        ("response_format is not supported", [True, False, False, False]),
    ],
)
async def test_a_server_that_rejects_schemas_is_no_longer_sent_one(create_seat, caplog, message, expected):
    seat = create_seat(
        lambda call: ErrorReply(400, message) if call.schema else TextReply('```json\n{"job":"Eat"}\n```')
    )
    assert [await seat.choose_order() for _ in range(3)] == [EAT_WITH_NOTES] * 3
    assert [bool(call.schema) for call in seat.calls] == expected
    assert caplog.text.count("rejects schemas") == 1


async def test_a_request_rejected_for_another_cause_keeps_its_schema(create_seat):
    seat = create_seat(ErrorReply(400, "too long"), ErrorReply(400, "too long"), EAT)
    assert "too long" in await seat.get_pass_reason()
    await seat.choose_order()
    assert seat.calls[2].schema


@pytest.mark.parametrize("provider", ["openai"])
async def test_a_reasoning_model_gets_the_limit_by_its_newer_name(create_seat):
    seat = create_seat(ErrorReply(400, code="unsupported_parameter", param="max_tokens"), EAT)
    await seat.choose_order()
    call = seat.calls[1]
    assert call.body["max_completion_tokens"] == 16_000 and "max_tokens" not in call.body and call.schema


async def test_a_retry_waits_for_retry_after(create_seat):
    headers_by_turn = [{"retry-after": "7"}, {"retry-after-ms": "2500"}, {"retry-after": "nan"}]
    seat = create_seat(
        *[response for headers in headers_by_turn for response in (ErrorReply(429, headers=headers), EAT)]
    )
    for _ in headers_by_turn:
        assert await seat.choose_order() == EAT_WITH_NOTES
    assert seat.delays == [7, 2.5, 0.5]


async def test_a_wait_past_the_deadline_is_a_pass_and_holds_for_later_turns(create_seat):
    seat = create_seat(
        ErrorReply(429, headers={"retry-after": formatdate(time.time() + 600, usegmt=True)}), EAT
    )
    assert "HTTP 429" in await seat.get_pass_reason()
    seat.clock.advance_time(300)
    assert "past the deadline" in await seat.get_pass_reason()
    assert len(seat.calls) == 1 and not seat.delays
    seat.clock.advance_time(290)
    assert await seat.choose_order() == EAT_WITH_NOTES


async def test_x_should_retry_false_prevents_the_retry(create_seat):
    seat = create_seat(ErrorReply(502, headers={"x-should-retry": "false"}), EAT)
    assert "HTTP 502" in await seat.get_pass_reason()
    assert len(seat.calls) == 1


async def test_a_request_is_cancelled_at_the_deadline(create_seat):
    seat = create_seat()
    seat.server.responses.append(seat.server.block_until_closed)
    assert "no time was left" in await seat.get_pass_reason(seconds=-1)
    assert not seat.calls
    assert "gave no order in 0.1 s" in await seat.get_pass_reason(seconds=0.1)


@pytest.mark.parametrize(
    ("error", "others_stop"),
    [
        (ErrorReply(401), True),
        (ErrorReply(403), True),
        (ErrorReply(404), True),
        (ErrorReply(400, "model_not_found"), True),
        (ErrorReply(307, headers={"location": "/v1/messages"}), True),
        (ErrorReply(402), False),
        (ErrorReply(400, "Your credit balance is too low"), False),
        (ErrorReply(429, "insufficient_quota"), False),
        (ErrorReply(429, headers={"X-Softmax-Llm-Error-Category": "spend_limit"}), False),
    ],
)
async def test_a_rejected_key_or_model_stops_every_seat_and_an_exhausted_quota_one(
    create_seat, error, others_stop
):
    seat = create_seat(error, EAT)
    for _ in range(2):
        assert f"HTTP {error.status}" in await seat.get_pass_reason()
    assert len(seat.calls) == 1
    with contextlib.suppress(Pass):
        await Seat(seat.server, seat.client, slot=2).choose_order()
    assert len(seat.calls) == (1 if others_stop else 2)


async def test_an_echoed_key_is_redacted(create_seat):
    echo = f"Incorrect key:\n{KEY}, or {KEY[:11]}***{KEY[-4:]}, or '{KEY[5:]}'"
    seat = create_seat(EAT | {"say": KEY}, {"job": KEY}, {"job": KEY}, ErrorReply(401, echo))
    assert (await seat.choose_order())["say"] == "[key]"
    assert "not '[key]'" in await seat.get_pass_reason()
    assert (await seat.get_pass_reason()).endswith("Incorrect key: [key] or [key] or [key]")
    assert KEY not in repr(seat.client.endpoint)


@pytest.mark.parametrize(
    "prefix",
    [
        '<think>Not {"job": "strip"}.</think>',
        "\n<THINKING>\nHm.\n</THINKING>\n\n",
        "<think></think>",
        "Hm.</think>",
    ],
)
async def test_a_leading_reasoning_block_is_not_parsed_as_the_order(create_seat, prefix):
    seat = create_seat(TextReply(prefix + '{"job": "eat", "say": "</think>"}'))
    assert await seat.choose_order() == EAT_WITH_NOTES | {"say": "</think>"}
    assert len(seat.calls) == 1


async def test_a_closing_tag_inside_an_order_is_text(create_seat):
    order = EAT_WITH_NOTES | {"say": "</think>{}"}
    assert await create_seat(order).choose_order() == order


async def test_a_truncated_reply_is_not_requested_again_and_names_the_variables(create_seat):
    seat = create_seat(TextReply('{"job": "strip"}', "truncated"), EAT, MAX_OUTPUT_TOKENS="321")
    reason = await seat.get_pass_reason()
    assert "321 tokens" in reason and "COGMATCH_LLM_MAX_OUTPUT_TOKENS" in reason and "EFFORT" in reason
    assert len(seat.calls) == 1


@pytest.mark.parametrize(("limit", "expected"), [("", [16_000, 1000, 1000]), ("16000", [16_000] * 4)])
async def test_only_the_default_limit_is_lowered_for_a_small_model(create_seat, limit, expected):
    seat = create_seat(
        lambda call: ErrorReply(400, "max_tokens is too large") if call.body["max_tokens"] > 4096 else EAT,
        MAX_OUTPUT_TOKENS=limit,
    )
    for _ in range(2):
        with contextlib.suppress(Pass):
            await seat.choose_order()
    assert [call.body["max_tokens"] for call in seat.calls] == expected


async def test_isolated_rejections_do_not_disable_the_schema(create_seat):
    seat = create_seat(*[ErrorReply(400, "try later"), EAT, EAT] * 2)
    for _ in range(5):
        await seat.choose_order()
    assert [bool(call.schema) for call in seat.calls] == [True, False, True, True, False, True, True]


async def test_calls_stop_after_three_rejected_turns(create_seat):
    seat = create_seat(ErrorReply(400, "unsupported temperature"))
    reasons = [await seat.get_pass_reason() for _ in range(15)]
    assert len(seat.calls) == 6 and "calls have stopped: HTTP 400" in reasons[-1]


async def test_sampling_settings_are_sent_only_if_set(create_seat, provider):
    default, tuned = (
        create_seat(EAT),
        create_seat(EAT, TEMPERATURE="0", EFFORT="Low", EXTRA_BODY='{"top_k": 5}'),
    )
    await default.choose_order()
    await tuned.choose_order()
    body = tuned.calls[0].body
    effort = body["reasoning_effort"] if provider == "openai" else body["output_config"]["effort"]
    assert (body["temperature"], body["top_k"], effort) == (0, 5, "low") and tuned.calls[0].schema
    assert not any(name in json.dumps(default.calls[0].body) for name in ("temperature", 'effort"'))


async def test_usage_includes_cached_and_reasoning_tokens_and_cost(create_seat):
    reported, unreported = (
        TextReply(json.dumps(EAT), cached_tokens=50, reasoning_tokens=3, cost=cost) for cost in (0.25, None)
    )
    seat = create_seat(reported, unreported, PRICES="1000/10000/100")
    await seat.choose_order()
    await seat.choose_order()
    assert seat.agent.format_usage().endswith("2 replies (100 cached, 6 reasoning, $0.3750)")


@pytest.mark.parametrize("game", ["factory-commons", "fruit-market"])
def test_an_objective_replaces_the_win_condition(game):
    setup = read_config(GAMES[game], {}).setup
    rules = format_rules(setup, "Maximise the group's total.")
    assert " wins" in format_rules(setup) and " win" not in rules
    assert rules.endswith("objective: Maximise the group's total.")
