import gzip
import json
import socket
import subprocess

import pytest

from tests.support import COGMATCH, ROOT, TIMEOUT_SECONDS, build_environment, run_cogmatch

STEWARDS = {"game": "factory-commons", "config": {"seed": 1}, "bots": ["steward"] * 3}


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/engine/golden/*.gz")), ids=lambda path: path.name)
def test_golden_games_match_their_recorded_results_in_order(path, tmp_path):
    text = gzip.decompress(path.read_bytes()).decode()
    stdout = run_cogmatch("simulate", "-", input=text, cwd=tmp_path).stdout
    for script, results in zip(
        map(json.loads, text.splitlines()), map(json.loads, stdout.splitlines()), strict=True
    ):
        keys = "scores", "reason", "ending", "turns", "positions"
        assert [results[key] for key in ("name", *keys)] == [
            script["name"],
            *[script["expect"][key] for key in keys],
        ]


def test_encoding_line_endings_and_letter_case_do_not_change_the_results(tmp_path):
    variant_script = {
        "Game": "Factory-Commons",
        "config": {"Seed": 1.0, "shifts": 15.0},
        "bots": ["Steward"] * 3,
    }
    (tmp_path / "clean").write_text(json.dumps(STEWARDS))
    clean = run_cogmatch("simulate", "clean", cwd=tmp_path).stdout
    for encoding in "utf-8-sig", "utf-16":
        (tmp_path / "typed").write_text(
            f"\n{json.dumps(variant_script)}\n \n\n", encoding=encoding, newline="\r\n"
        )
        assert run_cogmatch("simulate", "typed", cwd=tmp_path).stdout == clean


def test_a_program_gets_each_answer_before_it_sends_the_next_line():
    parent_socket, child_socket = socket.socketpair()
    parent_socket.settimeout(TIMEOUT_SECONDS)
    env = build_environment(PYTHONUNBUFFERED="")
    with (
        subprocess.Popen([*COGMATCH, "simulate", "-"], stdin=child_socket, stdout=child_socket, env=env),
        parent_socket,
    ):
        child_socket.close()
        parent_socket.sendall(json.dumps(STEWARDS).encode() + b"\n")
        with parent_socket.makefile() as replies:
            assert json.loads(replies.readline())["scores"] == [26, 25, 32]


def test_each_invalid_line_is_reported_by_number_and_the_rest_are_played(tmp_path):
    idle = {"job": "idle"}
    invalid_lines = {
        "{": "not valid JSON",
        "[" * 100_000: "recursion limit",
        json.dumps(STEWARDS | {"bots": ["steward"]}): "a list of 3 baselines",
        json.dumps(STEWARDS | {"bot": 1}): "unknown key 'bot'",
        json.dumps(STEWARDS | {"config": {"shifts": 0}}): "config: shifts",
        json.dumps(STEWARDS | {"orders": [[idle] * 3]}): "only 1 turns are given",
        json.dumps(STEWARDS | {"orders": [[idle] * 3, [idle, {}, idle]]}): "turn 2: slot 1: job",
    }
    (tmp_path / "s").write_text("\n".join([*invalid_lines, json.dumps(STEWARDS)]))
    process = run_cogmatch("simulate", "s", cwd=tmp_path, status=1)
    for number, (line, cause) in enumerate(
        zip(process.stderr.splitlines(), invalid_lines.values(), strict=True), start=1
    ):
        assert line.startswith(f"error: s: line {number}: ")
        assert cause in line
    assert [json.loads(line).get("scores") for line in process.stdout.splitlines()] == [None] * 7 + [
        [26, 25, 32]
    ]
