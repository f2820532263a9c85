"""The paths and URIs that commands read and write, as users type them."""

import shutil

import pytest

from cogmatch.protocol.errors import InvalidInputError
from cogmatch.server import files
from tests.support import ROOT, run_cogmatch


@pytest.mark.parametrize(
    "location", ["{}/a b", "~/a b", "file://{}/a%20b", "FILE://localhost{}/a b", "file:{}/a b"]
)
def test_every_form_of_a_location_resolves_to_the_same_file(location, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    files.write_location(location.format(tmp_path), b"data")
    assert (tmp_path / "a b").read_bytes() == files.read_location(location.format(tmp_path), 10) == b"data"


@pytest.mark.parametrize(
    ("location", "cause"),
    [
        ("file://out/results.json", "should be file:// and then an absolute path"),
        ("file://results.json", "should be file:// and then an absolute path"),
        ("http://[::1/results?key=secret", "host cannot be read"),
        ("new/", "is a directory"),
    ],
)
def test_a_malformed_location_is_rejected(location, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InvalidInputError, match=cause) as error:
        files.check_outputs([location])
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    "args",
    [
        ["replay", "r.json", "--html", "./r.json"],
        ["host", "fruit-market", "--port", 0, "--replay", "r.json", "--results", "./r.json"],
    ],
)
def test_an_output_does_not_replace_the_commands_other_file(args, tmp_path):
    shutil.copy(ROOT / "tests/samples/replay-v1-fruit-market.json", tmp_path / "r.json")
    assert "name another file" in run_cogmatch(*args, cwd=tmp_path, status=1).stderr
