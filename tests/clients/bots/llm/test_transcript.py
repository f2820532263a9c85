import json
import stat
from pathlib import Path

import pytest

from cogmatch.protocol.errors import InvalidInputError
from cogmatch.server.match.transcripts import load_transcripts, read_transcript
from tests.clients.bots.llm.support import EAT, EAT_WITH_NOTES
from tests.model_server import KEY, ErrorReply, ModelServer, TextReply
from tests.support import ROOT, run_cogmatch

SAMPLE = ROOT / "tests/samples/transcript-v1.jsonl"
SAMPLE_REPLAY = ROOT / "tests/samples/transcript-v1-replay.json"


async def test_a_transcript_records_every_attempt_and_is_private(create_seat, tmp_path):
    seat = create_seat(
        ErrorReply(529, "Overloaded"),
        TextReply("<think>Dance?</think>No idea.", reasoning=f"My key is {KEY}."),
        EAT,
        TextReply("<think>On and on", "truncated"),
        TRANSCRIPTS=tmp_path / "new",
    )
    seat.server.responses.append(seat.server.block_until_closed)
    await seat.choose_order()
    reasons = [await seat.get_pass_reason(), await seat.get_pass_reason(seconds=0.1)]

    (path,) = (tmp_path / "new").iterdir()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600 and KEY not in path.read_text()
    first, truncated, late = read_transcript(path.read_bytes()).turns
    assert (first.system, first.view) == (seat.calls[0].system_prompt, json.loads(seat.calls[0].messages[0]))
    overloaded, invalid, corrected = first.attempts
    assert "Overloaded" in overloaded.error and overloaded.usage is None
    assert (invalid.reasoning, invalid.reply) == ("My key is [key].\n\nDance?", "No idea.")
    assert "not valid JSON" in invalid.error and corrected.correction == seat.calls[2].messages[2]
    assert (corrected.error, corrected.usage.output_tokens, first.order) == (None, 7, EAT_WITH_NOTES)
    assert (truncated.system, truncated.order, truncated.attempts[0].reasoning) == (None, None, "On and on")
    assert [truncated.pass_reason, late.pass_reason] == reasons and "cancelled" in late.attempts[0].error


@pytest.mark.parametrize("provider", ["openai"])
async def test_a_write_error_loses_no_turn(create_seat, tmp_path, caplog):
    seat = create_seat(EAT, TRANSCRIPTS=tmp_path / "new")
    (tmp_path / "new").rmdir()
    assert await seat.choose_order() == EAT_WITH_NOTES and "could not be written" in caplog.text
    (tmp_path / "new").mkdir()
    await seat.choose_order()
    (path,) = (tmp_path / "new").iterdir()
    assert [turn.turn for turn in read_transcript(path.read_bytes()).turns] == [1, 2]


def test_each_seat_has_a_transcript_that_is_not_in_the_replay_and_all_share_one_budget(tmp_path):
    (tmp_path / "short.json").write_text('{"rounds": 3}')
    reply = TextReply('<think>Secret plan.</think>{"job": "harvest", "notes": "Secret note."}', cost=1)
    with ModelServer(reply) as server:
        env = server.build_environment() | {"COGMATCH_LLM_TRANSCRIPTS": "out", "COGMATCH_LLM_BUDGET_USD": "4"}
        options = ["--config", "short.json", "--replay", "match.json"]
        run_cogmatch("play", "fruit-market", "llm", "hauler", "llm", *options, cwd=tmp_path, env=env)
    assert len(server.calls) == 4
    replay = (tmp_path / "match.json").read_text()
    assert "Secret" not in replay
    (tmp_path / "out/other-match.jsonl").write_bytes(SAMPLE.read_bytes())
    (tmp_path / "out/results.jsonl").write_text("{}")
    transcripts = load_transcripts([tmp_path / "out"], json.loads(replay))
    assert [(each.slot, len(each.turns)) for each in transcripts] == [(0, 3), (2, 3)]
    assert transcripts[1].turns[1].attempts[0].reasoning == "Secret plan."


@pytest.mark.parametrize(
    "encode",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        lambda text: text.rstrip().encode("utf-16"),
        lambda text: (text + '{"turn": 4, "sys').encode(),
    ],
)
def test_the_stored_sample_opens_whole(encode):
    header, *turns = map(json.loads, SAMPLE.read_text().splitlines())
    loaded = read_transcript(encode(SAMPLE.read_text())).model_dump(exclude_unset=True)
    assert loaded == header | {"turns": turns} and len(turns) == 3


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version":1', '"version":2', "version 2, but this cogmatch reads 1"),
        ("cogmatch.transcript", "other", "not a cogmatch transcript"),
        ('{"turn":2', '{"turn":"x"', "line 3: turn: should be"),
        ('{"turn":2', "{turn", "line 3: not valid JSON"),
        ('{"turn":2', '{"turn":1', "the view of slot 0 in turn 1 differs"),
        ('"game":"factory-commons"', '"game":"fruit-market"', "its game is 'fruit-market'"),
    ],
)
def test_an_invalid_or_unrelated_transcript_is_rejected(tmp_path, old, new, cause):
    path = Path(tmp_path, "seat.jsonl")
    path.write_text(SAMPLE.read_text().replace(old, new))
    with pytest.raises(InvalidInputError, match=f"seat.jsonl: .*{cause}"):
        load_transcripts([path], json.loads(SAMPLE_REPLAY.read_text()))


def test_two_transcripts_that_match_one_slot_are_ambiguous(tmp_path):
    (tmp_path / "other.jsonl").write_text(SAMPLE.read_text().replace('"small"', '"large"'))
    with pytest.raises(InvalidInputError, match="both match slot 0"):
        load_transcripts([SAMPLE, tmp_path], json.loads(SAMPLE_REPLAY.read_text()))


def test_the_page_is_private_and_cannot_overwrite_a_transcript(tmp_path):
    (tmp_path / "seat.jsonl").write_bytes(SAMPLE.read_bytes())
    run_cogmatch("replay", SAMPLE_REPLAY, "--transcript", ".", "--html", "seat.jsonl", cwd=tmp_path, status=1)
    assert (tmp_path / "seat.jsonl").read_bytes() == SAMPLE.read_bytes()
    run_cogmatch("replay", SAMPLE_REPLAY, "--transcript", ".", "--html", "page.html", cwd=tmp_path)
    assert stat.S_IMODE((tmp_path / "page.html").stat().st_mode) == 0o600
