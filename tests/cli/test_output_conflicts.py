"""No output of a command replaces an input, source code, an arena's files or another output."""

import shlex

import pytest

from cogmatch.protocol.errors import InvalidInputError
from cogmatch.server import files
from tests.support import run_cogmatch

FILES = {
    "config.json": "{}",
    "cup.toml": 'game = "factory-commons"\nmatches = 1\nentrants = ["steward", "ruby.rb"]',
    "bot.py": "import brain\ndef bot(view): return {'job': 'eat'}",
    "brain.py": "",
    "ruby.rb": "#!/bin/sh",
    "weights.bin": "1",
    "team/model.json": "{}",
    "data/admin-token": "secret",
}


@pytest.fixture
def project(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "ruby.rb").chmod(0o755)
    (tmp_path / "symlink.json").symlink_to("config.json")
    (tmp_path / "hardlink.json").hardlink_to(tmp_path / "config.json")
    (tmp_path / "alias").symlink_to(".")
    return tmp_path


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("play factory-commons --config config.json --replay symlink.json", "the input config.json"),
        ("play factory-commons bot.py --replay brain.py", "source code"),
        (
            "play factory-commons 'sh ruby.rb --model=weights.bin' --replay weights.bin",
            "the input weights.bin",
        ),
        (
            "host factory-commons --port 0 --config config.json --results hardlink.json",
            "the input config.json",
        ),
        (
            "host factory-commons --port 0 --results out.json --replay alias/out.json",
            "conflicts with the output",
        ),
        ("eval factory-commons ruby.rb --html ruby.rb", "the input ruby.rb"),
        ("eval factory-commons steward --config config.json --html config.json", "the input config.json"),
        ("eval factory-commons steward --html out --replays out", "conflicts with the output"),
        ("tournament cup.toml --port 0 --data data --csv cup.toml", "the input cup.toml"),
        ("tournament cup.toml --port 0 --data data --csv ruby.rb", "the input ruby.rb"),
        ("tournament cup.toml --port 0 --data data --results data/arena.db", "the input data/arena.db"),
        ("tournament cup.toml --port 0 --data data --csv data/admin-token", "the input data/admin-token"),
        (
            "tournament cup.toml --port 0 --data data --csv a.csv --results ./a.csv",
            "conflicts with the output",
        ),
    ],
)
def test_a_conflicting_output_is_rejected_before_anything_is_written(project, command, cause):
    (line,) = run_cogmatch(*shlex.split(command), cwd=project, status=1).stderr.splitlines()
    assert cause in line
    assert {name: (project / name).read_text() for name in FILES} == FILES


def test_a_bot_directory_protects_only_the_files_that_exist_in_it(project):
    inputs = files.list_bot_files(["team"], project)
    files.check_outputs([project / "team/new.json"], inputs)
    with pytest.raises(InvalidInputError, match="would overwrite the input"):
        files.check_outputs([project / "alias/team/model.json"], inputs)


def test_an_earlier_output_and_a_repeated_stream_are_accepted(project):
    files.check_outputs([project / "weights.bin", "/dev/null", "/dev/null", None], [project / "config.json"])


def test_an_arenas_files_are_protected_from_commands_that_do_not_use_them(tmp_path):
    (tmp_path / "arena.db").touch()
    with pytest.raises(InvalidInputError, match="an arena's data"):
        files.check_outputs([tmp_path / "arena.db-wal"])


def test_an_output_url_may_not_be_an_input():
    url = "http://localhost/config.json?key=secret"
    with pytest.raises(InvalidInputError, match=r"config\.json: would overwrite an input"):
        files.check_outputs([url], [url])
