"""Every command and example in the docs runs, and every link's target exists."""

import re
import subprocess
import sys

import pytest

from tests.docs import read_blocks
from tests.support import ROOT, build_environment

PAGES = ["README.md", *sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/*.md"))]
RUNNERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}


@pytest.mark.parametrize("page", PAGES)
def test_a_page_runs_from_top_to_bottom_in_an_empty_directory(page, tmp_path):
    for block in read_blocks(page):
        if block.title:
            (tmp_path / block.title).write_text(block.text)
        if block.tested_by == ".ci/run":
            script = (ROOT / ".ci/run").read_text()
            assert [
                line for line in block.text.splitlines() if line.split("  #")[0].strip() not in script
            ] == []
        elif block.tested_by:
            assert page in (ROOT / block.tested_by).read_text(), f"{block.tested_by} does not read {page}"
        elif not block.title and block.language not in ("text", "json"):
            argv = [*RUNNERS[block.language], block.text]
            process = subprocess.run(
                argv, cwd=tmp_path, env=build_environment(), capture_output=True, text=True
            )
            assert process.returncode == 0, f"{block.text}\n{process.stdout}{process.stderr}"
            assert "Traceback" not in process.stderr, f"{block.text}\n{process.stderr}"


@pytest.mark.parametrize("page", PAGES)
def test_link_targets_exist(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", (ROOT / page).read_text())
    assert [target for target in targets if not (ROOT / page).parent.joinpath(target).exists()] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES[1:] if f"]({page})" not in readme] == []
