"""Runs the command in docs/performance.md at tiny sizes."""

import subprocess
import sys

import pytest

from tests.docs import read_blocks
from tests.support import ROOT, build_environment


@pytest.mark.timeout(400)
def test_the_benchmarks_run_and_print_their_figures(long):
    (block,) = read_blocks("docs/performance.md")
    names = block.text.splitlines()[-1].partition("#")[0].split()[1:]
    argv = [sys.executable, "-m", "benchmarks", "--quick", *([] if long else names)]
    process = subprocess.run(argv, cwd=ROOT, env=build_environment(), capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
    sections = {name: rows for name, *rows in map(str.splitlines, process.stdout.split("\n\n")[1:])}
    assert names
    assert set(names) <= sections.keys()
    assert all(sections.values())
