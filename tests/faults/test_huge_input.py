"""Oversized, deeply nested or expensive input is rejected with its cause, within memory and CPU limits."""

import contextlib
import dataclasses
import gzip
import json
import re
import resource
import threading
import zlib
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest
from playwright.sync_api import expect

from cogmatch.clients import viewer
from cogmatch.engine import GAMES
from cogmatch.protocol.text.parsing import MIB, parse_json
from tests.arena import Arena
from tests.browser import browser, open_page, page
from tests.clients.viewer.support import build_replay
from tests.support import ROOT, run_cogmatch

__all__ = ["browser", "open_page", "page"]

MEMORY_LIMIT, CPU_SECONDS_LIMIT = 512 * MIB, 8
SAMPLES = ROOT / "tests/samples"
COMMANDS = {
    "config": ["play", "fruit-market", "--config"],
    "script": ["simulate"],
    "replay": ["replay", "--verify"],
    "tournament": ["tournament"],
    "competition": ["competition", "--check"],
    "transcript": ["replay", SAMPLES / "transcript-v1-replay.json", "--html", "page.html", "--transcript"],
}
TOML = 'game = "fruit-market"\nmatches = 1\nentrants = ["hauler"]\n'
COMPETITION = 'game = "fruit-market"\nfinal_matches = 8\ncloses_at = 2040-01-01T12:00:00Z\n'


def repeat_part(size, part, separator=","):
    """Repeat `part` to just under `size` bytes. A `#` in it is replaced with the part's index."""
    count = (size - 200_000) // (len(part.replace("#", "000000")) + len(separator))
    return separator.join(
        [part.replace("#", f"{n:x}") for n in range(count)] if "#" in part else [part] * count
    )


def format_transcript(text):
    return (SAMPLES / "transcript-v1.jsonl").read_text().partition("\n")[0] + f"\n{text}\n"


def format_attempts(part):
    return format_transcript(f'{{"turn": 1, "view": {{}}, "attempts": [{repeat_part(1_600_000, part)}]}}')


def format_script(config):
    return f'{{"game": "fruit-market", "bots": [], "config": {config}}}'


def format_replay(**texts):
    sample = json.loads((ROOT / "tests/samples/replay-v1-factory-commons.json").read_text())
    return "{" + ",".join(f'"{key}": {texts.get(key) or json.dumps(sample[key])}' for key in sample) + "}"


def format_replay_with_result(key, text):
    return f'"{key}": [{text},'.join(format_replay().rsplit(f'"{key}": [', 1))


# By case: a function that returns the input, or None for an infinite file, and the expected cause.
QUICK_CASES = {
    "config infinite": (None, "limit of 1 MiB"),
    "script infinite": (None, "limit of 16 MiB"),
    "replay infinite": (None, "limit of 16 MiB"),
    "tournament infinite": (None, "limit of 1 MiB"),
    "config deep": (lambda: "[" * 10**6, "recursion limit"),
    "tournament deep": (lambda: "a = " + "[" * 10**6, "nested too deeply"),
    "tournament dotted key": (lambda: repeat_part(MIB, "a", ".") + " = 1", "line 1: nested too deeply"),
    "tournament hex number": (lambda: TOML + f"seed = 0x{'f' * 10**6}", "seed"),
    "script many errors": (
        lambda: format_script(f'{{"players": [{repeat_part(2 * 10**6, "1")}]}}'),
        "players",
    ),
    "replay many errors": (lambda: format_replay(opening=f"[{repeat_part(4 * 10**6, 'null')}]"), "opening.0"),
}
LONG_CASES = {
    "competition infinite": (None, "limit of 1 MiB"),
    "competition deep": (lambda: "roster = " + "[" * 10**6, "nested too deeply"),
    "competition many errors": (lambda: f"{COMPETITION}roster = [{repeat_part(MIB, '1')}]", "roster"),
    "competition many teams": (lambda: f"{COMPETITION}roster = [{repeat_part(MIB, '"t#"')}]", "roster"),
    "competition infinite roster": (lambda: f'{COMPETITION}roster = "/dev/zero"', "limit of 2 MiB"),
    "transcript infinite": (None, "limit of 64 MiB"),
    "transcript deep": (lambda: format_transcript("[" * 10**5), "recursion limit"),
    "transcript many turns": (
        lambda: format_transcript(repeat_part(64 * MIB, '{"turn":1,"view":{}}', "\n")),
        "limit of 1,000,000 values",
    ),
    "transcript empty lines": (lambda: format_transcript("\n" * 63 * MIB), "limit of 1,000,000 values"),
    "transcript many errors": (lambda: format_attempts("1"), "attempts.0"),
    "transcript many attempts": (lambda: format_attempts("{}"), "the view of slot"),
    "script deep": (lambda: '{"a":' * 10**5, "recursion limit"),
    "replay deep": (lambda: "[" * 10**5, "recursion limit"),
    "config long number": (lambda: f'{{"seed": {"9" * 10**6}}}', "number out of range"),
    "config many keys": (lambda: "{" + repeat_part(MIB, '"k#":1') + "}", "unknown key 'k0'"),
    "config many errors": (lambda: f'{{"players": [{repeat_part(MIB, "1")}]}}', "players"),
    "script many keys": (lambda: format_script("{" + repeat_part(5 * MIB, '"k#":1') + "}"), "unknown key"),
    "script many lists": (lambda: f"[{repeat_part(16 * MIB, '[[[]]]')}]", "values"),
    "script most errors": (lambda: format_script(f'{{"tokens": [{repeat_part(16 * MIB, "1")}]}}'), "values"),
    "replay many lists": (lambda: format_replay(frames=f"[{repeat_part(16 * MIB, '[]')}]"), "values"),
    "replay many turns": (lambda: format_replay(turns=f"[{repeat_part(MIB, '{}')}]"), "turns.0"),
    "replay many keys": (
        lambda: format_replay()[:-1] + "," + repeat_part(5 * MIB, '"k#":1') + "}",
        "unknown key",
    ),
    "replay many scores": (
        lambda: format_replay_with_result("scores", repeat_part(3 * 10**6, '""')),
        "scores.0",
    ),
    "tournament long number": (lambda: TOML + f"seed = {'9' * 10**6}", "digits"),
    "tournament hex in config": (lambda: TOML + f"config.rounds = 0x{'f' * 10**6}", "config.rounds"),
    "tournament deep config": (lambda: TOML + "config = " + "{a.a.a=" * 200 + "1" + "}" * 200, "config.a"),
    "tournament quoted key": (lambda: repeat_part(MIB, '\'.\' . "\\""', ".") + " = 1", "nested too deeply"),
    "tournament inline key": (lambda: "a = {" + repeat_part(MIB, "a", ".") + " = 1}", "nested too deeply"),
    "tournament long header": (
        lambda: f"[{'a.' * 50_000}a]\n" + repeat_part(MIB, "k#=1", "\n"),
        "nested too deeply",
    ),
    "tournament deepest keys": (lambda: repeat_part(MIB, "k#" + ".a" * 15 + "=1", "\n"), "unknown key"),
    "tournament many tables": (lambda: repeat_part(MIB, "[k#]", "\n"), "unknown key"),
    "tournament many entrants": (lambda: repeat_part(MIB, "[[entrants]]", "\n"), "at most 500"),
    "tournament open quotes": (lambda: repeat_part(MIB, '.\\"."a', ""), "not valid TOML"),
}


def set_resource_limits():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT, MEMORY_LIMIT))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS_LIMIT, CPU_SECONDS_LIMIT))


def run_rejected_command(kind, location, directory):
    """Run the command that reads `kind` of input from `location`, and return its error message."""
    stderr = run_cogmatch(
        *COMMANDS[kind], location, cwd=directory, status=1, preexec_fn=set_resource_limits
    ).stderr
    assert "Traceback" not in stderr and len(stderr) < 1000, stderr[-1000:]
    return stderr


def pytest_generate_tests(metafunc):
    if "case" in metafunc.fixturenames:
        metafunc.parametrize(
            "case", QUICK_CASES | LONG_CASES if metafunc.config.getoption("--long") else QUICK_CASES
        )


def test_a_file_is_rejected_within_the_resource_limits(case, tmp_path):
    build_input, cause = (QUICK_CASES | LONG_CASES)[case]
    if build_input:
        (tmp_path / "input").write_text(build_input())
    assert cause in run_rejected_command(case.split()[0], "input" if build_input else "/dev/zero", tmp_path)


@pytest.mark.long
@pytest.mark.parametrize(
    ("part", "separator", "cause"),
    [
        ("a", "\n", "row count is over the limit"),
        ("t#", "\n", "row count is over the limit"),
        ("team", "\n", "has no team"),
        ("", "\n", "has no team"),
        ("a", ",", "more cells than the header"),
        ("a" * 100_000, "\n", "should have 1 to 40"),
        ("a" + " ." * 50_000, "\n", "should have 1 to 40"),
        ("a" + "'" * 100_000, "\n", "roster"),
        ('"', "a", "not valid CSV"),
    ],
    ids=lambda value: value[:10],
)
def test_a_roster_is_rejected_within_the_resource_limits(tmp_path, part, separator, cause):
    (tmp_path / "teams.csv").write_text("team\n" + repeat_part(2 * MIB, part, separator))
    (tmp_path / "cup.toml").write_text(f'{COMPETITION}roster = "teams.csv"')
    assert cause in run_rejected_command("competition", "cup.toml", tmp_path)


def compress_spaces(mebibytes):
    """Return a gzip stream with no trailer. It is fast to build, as every block after the first is equal."""
    compressor = zlib.compressobj(wbits=31)
    first, more = (compressor.compress(b" " * MIB) + compressor.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + more * (mebibytes - 1)


def test_a_gzip_bomb_file_is_rejected_within_the_resource_limits(tmp_path):
    (tmp_path / "input").write_bytes(compress_spaces(2048))
    assert "limit of 16 MiB" in run_rejected_command("replay", "input", tmp_path)


@pytest.mark.parametrize(
    ("encoding", "cause"), [("gzip", "limit of 16 MiB"), ("gzip, gzip", "Content-Encoding")]
)
def test_a_gzip_bomb_download_is_rejected_within_the_resource_limits(tmp_path, encoding, cause):
    body = compress_spaces(2048) if encoding == "gzip" else gzip.compress(compress_spaces(2048))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Encoding", encoding)
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        assert cause in run_rejected_command("replay", f"http://127.0.0.1:{server.server_port}/r", tmp_path)


COUNT_COMPRESSED_BYTES_SCRIPT = """
const Inflater = DecompressionStream;
window.byteCount = 0;
window.DecompressionStream = function (format) {
  const { writable, readable } = new TransformStream({
    transform(chunk, controller) { byteCount += chunk.length; controller.enqueue(chunk) },
  });
  return { writable, readable: readable.pipeThrough(new Inflater(format)) };
};
"""


def test_the_viewer_stops_inflating_at_the_limit(page, tmp_path):
    page.add_init_script(COUNT_COMPRESSED_BYTES_SCRIPT)
    viewer.write_bundle(tmp_path)
    page.goto((tmp_path / "index.html").as_uri())
    page.set_input_files("#file", {"name": "r", "mimeType": "text/plain", "buffer": compress_spaces(4096)})
    expect(page.locator("#card-text")).to_contain_text("larger than the limit of 16 MiB")
    assert 0 < page.evaluate("byteCount") < MIB / 4  # Of 4 MiB.


@pytest.mark.parametrize("game", GAMES)
def test_the_longest_match_has_a_replay_within_a_quarter_of_the_limits(game):
    fields = dataclasses.fields(GAMES[game].rules)
    longest = {
        field.name: field.metadata["high"]
        for field in fields
        if re.search("^(ticks_per|shifts|rounds)", field.name)
    }
    recorded = build_replay(game, **longest)
    assert recorded["results"]["turns"] >= 24
    assert len(parse_json(json.dumps([recorded] * 4))) == 4


def test_the_api_rejects_each_body_cheaply_and_stays_up(tmp_path):
    def format_tournament(**fields):
        return json.dumps({"game": "fruit-market", "matches": 1, "entrants": ["hauler"]} | fields)

    many_keys = "{" + repeat_part(MIB, '"k#":1') + "}"
    allowed_keys = json.dumps({f"k{index}": 1 for index in range(4900)})
    bodies = [
        ("keys", many_keys, 413, "limit of 4 KiB"),
        ("keys", "[" * 4000, 422, "recursion limit"),
        ("keys", compress_spaces(2), 422, "not UTF-8"),
        ("matches", " " * (MIB + 1), 413, "limit of 1 MiB"),
        ("matches", iter([b" " * (MIB // 2)] * 3), 413, "limit of 1 MiB"),
        ("matches", "[" * 9000, 422, "recursion limit"),
        ("matches", compress_spaces(900), 422, "not UTF-8"),
        ("matches", f'{{"game": "fruit-market", "config": {many_keys}}}', 422, "limit of 10,000 values"),
        ("matches", f'{{"game": "fruit-market", "config": {allowed_keys}}}', 422, "unknown key 'k0'"),
        ("tournaments", format_tournament(entrants=[0] * 300_000), 422, "limit of 10,000 values"),
        ("tournaments", format_tournament(entrants=[0] * 9000), 422, "entrants"),
        ("tournaments", format_tournament(config={"players": [0] * 9000}), 422, "players"),
    ]
    with Arena(tmp_path) as arena:
        server = psutil.Process(arena.process.pid)
        memory, seconds = server.memory_info().rss, sum(server.cpu_times()[:2])
        for path, body, status, cause in bodies:
            headers = {"Content-Encoding": "gzip"} if isinstance(body, bytes) else {}
            response = arena.api.post(f"/api/{path}", content=body, headers=headers)
            assert (response.status_code, cause in response.text) == (status, True), response.text[:200]
        assert server.memory_info().rss - memory < MEMORY_LIMIT / 2
        assert sum(server.cpu_times()[:2]) - seconds < CPU_SECONDS_LIMIT
        assert "Traceback" not in arena.process.output
