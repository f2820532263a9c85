import shlex
from itertools import pairwise

from tests.docs import read_blocks
from tests.plugins.support import run_python
from tests.support import run_cogmatch

PAGE = "docs/studies.md"


def test_the_worked_study_prints_what_the_page_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    compared_count = 0
    for block, next_block in pairwise(read_blocks(PAGE)):
        if block.title:
            (tmp_path / block.title).write_text(block.text)
        if not block.tested_by:
            continue
        if block.language == "sh":
            output = run_cogmatch(*shlex.split(block.text)[1:], cwd=tmp_path).stdout
        else:
            output = run_python(block.text, {}).stdout
        if next_block.language == "text":
            assert " ".join(next_block.text.split()) in " ".join(output.split())
            compared_count += 1
    assert compared_count == 3
    assert "Schelling diagram" in (tmp_path / "reciprocator.html").read_text()
