"""Each parser of external input either succeeds or raises InvalidInputError, within resource limits."""

import contextlib
import gzip
import json
import resource
import tempfile
import time
from pathlib import Path

import orjson
import psutil
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from cogmatch.clients.sdk.bot_spec import find_bot
from cogmatch.engine import GAMES
from cogmatch.protocol.api.competition import NewCompetition, read_competition_file
from cogmatch.protocol.api.tournament import read_tournament_file
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.games import MODELS
from cogmatch.protocol.match.config import build_config_model, read_config
from cogmatch.protocol.messages import Order, read_seat_message
from cogmatch.protocol.text.parsing import MIB, decode_text, parse_json
from cogmatch.server.arena.models.competition import make_final_plan
from cogmatch.server.arena.models.plan import Plan, make_plan
from cogmatch.server.arena.store.database import open_database
from cogmatch.server.arena.tournaments.fingerprint import identify_tournament
from cogmatch.server.match.machine import Match
from cogmatch.server.match.replay import read_replay, verify_replay
from cogmatch.server.match.transcripts import load_transcripts, read_transcript
from cogmatch.server.sandbox.bundle import extract_archive
from cogmatch.server.sandbox.packing import read_upload
from cogmatch.server.simulate import simulate_script
from tests.faults.mutation import (
    PATHS,
    VALUES,
    mutated_archives,
    mutated_bytes,
    mutated_documents,
    spliced_bytes,
)
from tests.support import ROOT

OFFER = {"give": {"fruit": "apple", "n": 3}, "want": {"fruit": "banana", "n": 2}}
ORDERS = {
    "factory-commons": {"job": "operate", "cube": "pink", "say": "hi", "notes": "mine"},
    "fruit-market": {
        "job": "market",
        "fruit": "apple",
        "stall": "east",
        "eat": "any",
        "offer": OFFER,
        "say": "hi",
    },
}
ONE_TURN = {"factory-commons": {"shifts": 1}, "fruit-market": {"rounds": 1}}
MAX_EXTRA_MEMORY_BYTES, MAX_EXAMPLE_CPU_SECONDS = 512 * MIB, 5
every_game = pytest.mark.parametrize("name", GAMES)


@contextlib.contextmanager
def allow_rejection():
    """Suppress an InvalidInputError with a short message. Memory over the limit raises MemoryError."""
    old_limits, started_at = resource.getrlimit(resource.RLIMIT_DATA), time.thread_time()
    limit = psutil.Process().memory_info().vms + MAX_EXTRA_MEMORY_BYTES
    resource.setrlimit(resource.RLIMIT_DATA, (limit, old_limits[1]))
    try:
        yield
    except InvalidInputError as error:
        assert 0 < len(str(error)) < 2000
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, old_limits)
    assert time.thread_time() - started_at < MAX_EXAMPLE_CPU_SECONDS


@every_game
@given(data=st.data())
def test_a_message_that_is_accepted_can_be_played_and_stored(name, data):
    text = data.draw(mutated_bytes({"type": "order", "turn": 1, "order": ORDERS[name]})).decode(
        errors="replace"
    )
    with allow_rejection():
        if isinstance(message := read_seat_message(text), Order):
            order = MODELS[name].read_order(message.order)
            state = read_config(GAMES[name]).create_state()
            state.play_turn([order] * state.seats)
            assert MODELS[name].read_order(orjson.loads(orjson.dumps(order))) == order


@every_game
@given(data=st.data())
def test_a_config_that_is_accepted_can_open_a_match_and_be_stored(name, data):
    keys = data.draw(
        st.dictionaries(st.sampled_from(list(build_config_model(name).model_fields)), VALUES, max_size=2)
    )
    valid_config = {
        "seed": 1,
        "players": [{"name": "ann"}],
        "tokens": list("abcdefgh"[: len(GAMES[name].aliases)]),
    }
    text = data.draw(st.just(json.dumps(keys).encode()) | mutated_bytes(valid_config))
    with allow_rejection():
        config = read_config(GAMES[name], parse_json(decode_text(text)))
        assert 0 < Match(config, 0).get_next_deadline() <= 86_400
        assert (
            read_config(GAMES[name], orjson.loads(orjson.dumps(config.dump_secret()))).dump_public()
            == config.dump_public()
        )


@every_game
@given(data=st.data())
def test_a_script_that_is_accepted_gives_results(name, data):
    game = GAMES[name]
    seats = len(game.aliases)
    script = {"game": name, "name": "n", "variant": next(iter(game.variants)), "config": ONE_TURN[name]}
    script |= data.draw(
        st.sampled_from([{"orders": [[ORDERS[name]] * seats]}, {"bots": [game.fallback] * seats}])
    )
    with allow_rejection():
        results = simulate_script(decode_text(data.draw(mutated_bytes(script))))
        assert orjson.loads(orjson.dumps(results))["reason"] == "complete"


@every_game
@given(data=st.data())
def test_a_replay_that_verifies_has_the_original_scores(name, data):
    replay = json.loads((ROOT / f"tests/samples/replay-v1-{name}.json").read_text())
    with allow_rejection():
        parsed = read_replay(data.draw(mutated_bytes(replay)))
        orjson.dumps(parsed)  # The viewer receives it serialized.
        verify_replay(parsed)
        assert parsed["results"]["scores"] == replay["results"]["scores"]


ONLY_IN_TOML = ["nan", "-inf", "2027-01-04", "07:32:00", "0x" + "f" * 5000]


def format_toml(value):
    """TOML has no null, so None becomes NULL, which the caller replaces with one of ONLY_IN_TOML."""
    if isinstance(value, dict):
        return (
            "{" + ", ".join(f"{format_toml(key)} = {format_toml(item)}" for key, item in value.items()) + "}"
        )
    if isinstance(value, list):
        return "[" + ", ".join(map(format_toml, value)) + "]"
    return "NULL" if value is None else json.dumps(value, ensure_ascii=False)


@st.composite
def mutated_toml(draw, document):
    """The TOML of `document`, with one key's value mutated or with bytes spliced in."""
    keys = {
        key: draw(mutated_documents(document[key]))
        for key in draw(st.sets(st.sampled_from(list(document)), max_size=1))
    }
    text = "".join(f"{key} = {format_toml(value)}\n" for key, value in (document | keys).items())
    text = text.replace("NULL", draw(st.sampled_from(ONLY_IN_TOML))).encode()
    return text if keys else draw(spliced_bytes(text))


@every_game
@given(data=st.data())
def test_a_tournament_file_that_is_accepted_can_be_sent_stored_and_played(name, tmp_path_factory, data):
    game, path = GAMES[name], tmp_path_factory.getbasetemp() / "cup.toml"
    entrants = [
        game.fallback,
        {"bot": "sh x", "name": "ann", "owner": "ann"},
        {"remote": "bo/b@1", "name": "bo"},
    ]
    document = {"name": "Cup", "game": name, "variants": list(game.variants)[:2], "entrants": entrants}
    document |= {"matches": 9, "seed": 1, "house": [game.fallback], "wait_seconds": 1}
    document |= {"config": ONE_TURN[name] | {"order_timeout_seconds": 1}}
    path.write_bytes(data.draw(mutated_toml(document)))
    with allow_rejection():
        request = read_tournament_file(path)
        assert type(request)(**parse_json(request.model_dump_json(exclude_unset=True))) == request
        plan, sources = make_plan(request, find_bot)
        with open_database(path.parent / "data", None) as engine, engine.connect() as connection:
            identify_tournament(connection, request, plan, sources, path.parent / "data")
        stored = Plan(**orjson.loads(orjson.dumps(plan.model_dump())))
        fixture, entry = stored.get_fixture("cup", 0)
        assert read_config(game, stored.configs[fixture.variant]).seats == len(entry.lineup)
        assert "\0" not in "".join(
            [stored.name, *entry.names, *(word for source in sources.values() for word in source.argv)]
        )


COMPETITION = {
    "name": "Cup",
    "id": "cup",
    "game": "fruit-market",
    "variants": ["deep-rivers"],
    "roster": "teams.csv",
    "roster_column": "Team",
    "opens_at": "2040-05-04T09:00:00+02:00",
    "closes_at": "2040-06-01 17:00 Europe/Berlin",
    "final_matches": 9,
    "rank_by": "welfare",
    "config": {"rounds": 1},
}
ROSTER = 'Spring cup\r\nName,Team\r\nAnn,Otters\r\nBo,otters\r\nCy,"Herons, Inc."\r\n'
TIMES = st.builds(
    "{}{}{}".format,
    st.sampled_from(["2040-03-25", "2040-10-28", "20400601", "2040-W22-5", "0001-01-01", "9999-12-31"]),
    st.sampled_from(["", " 02:30", "T24:00", " 17:00:00.5", " 23:59:60"]),
    st.sampled_from(["", "Z", "+23:59", "+02:00:30", "-00:00:00.5", " UTC+02:00", " Europe/Berlin"])
    | st.from_regex(r" (Europe|Etc|America|posix)/(GMT\+5|Argentina|[\w+-]{1,8})", fullmatch=True),
)


def check_competition_file(directory, toml, roster):
    (directory / "competition.toml").write_bytes(toml)
    (directory / "teams.csv").write_bytes(roster)
    with allow_rejection():
        request, _ = read_competition_file(directory / "competition.toml")
        teams = request.get_teams()
        assert NewCompetition(**parse_json(request.model_dump_json())) == request
        assert all(map(str.isprintable, teams)) and "\0" not in "".join(teams.values())
        plan = make_final_plan(request, bot_ids := [f"{owner}/bot@1" for owner in teams])
        assert [entrant.source for entrant in plan.entrants] == bot_ids
        plan.get_fixture("final", 0)


def format_competition(**changes):
    return "".join(
        f"{key} = {format_toml(value)}\n" for key, value in (COMPETITION | changes).items()
    ).encode()


@given(
    toml=mutated_toml(COMPETITION)
    | mutated_toml(COMPETITION | {"roster": ["Otters", "Herons"]})
    | TIMES.map(lambda text: format_competition(closes_at=text))
)
@example(toml=format_competition(closes_at="2040-10-28 02:30+02:00:30"))
def test_a_competition_file_that_is_accepted_can_be_sent_and_has_a_final(tmp_path_factory, toml):
    check_competition_file(tmp_path_factory.getbasetemp(), toml, ROSTER.encode())


@given(data=st.data(), encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_a_roster_that_is_accepted_can_be_sent_and_has_a_final(tmp_path_factory, data, encoding):
    names = st.text(max_size=45) | st.text("aİß'’ .-\u0301\u200b\ufe0f", max_size=45)
    extended = names.map(lambda name: f"{ROSTER}Di,{name}".encode(encoding))
    roster = data.draw(extended | spliced_bytes(ROSTER.encode(encoding)))
    check_competition_file(tmp_path_factory.getbasetemp(), format_competition(), roster)


@given(archive=mutated_archives(), command=st.none() | st.none() | PATHS)
def test_an_archive_that_is_accepted_unpacks_to_exactly_its_files(archive, command):
    with allow_rejection(), tempfile.TemporaryDirectory() as parent:
        bundle = read_upload(archive, "bot.zip", command)
        (directory := Path(parent, "bundle")).mkdir()
        extract_archive(bundle.build_archive(), directory)
        unpacked = {path: path.read_bytes() for path in Path(parent).rglob("*") if not path.is_dir()}
        assert unpacked == {directory / path: content for path, content in bundle.files.items()}


@given(data=st.data())
def test_a_transcript_that_is_accepted_can_be_shown(tmp_path_factory, data):
    replay = read_replay((ROOT / "tests/samples/transcript-v1-replay.json").read_bytes())
    lines = (ROOT / "tests/samples/transcript-v1.jsonl").read_bytes().splitlines()
    index = data.draw(st.integers(0, len(lines) - 1))
    lines[index] = data.draw(mutated_bytes(json.loads(lines[index])))
    content = b"\n".join([*lines, b""])
    path = tmp_path_factory.getbasetemp() / "transcript.jsonl"
    path.write_bytes(data.draw(st.just(content) | spliced_bytes(gzip.compress(content, mtime=0))))
    with allow_rejection():
        parse_json(read_transcript(path.read_bytes()).model_dump_json())
        (transcript,) = load_transcripts([path], replay)
        assert 0 <= transcript.slot < len(replay["results"]["scores"])
