import json
import shlex
from itertools import pairwise

from tests.docs import read_blocks
from tests.support import run_cogmatch

PAGE = "docs/tutorial.md"


def test_the_tutorials_bot_beats_the_baseline_and_the_page_shows_what_eval_prints(tmp_path):
    page = read_blocks(PAGE)
    for block in page:
        if block.title:
            (tmp_path / block.title).write_text(block.text)
    run_cogmatch("new", "fruit-market", "starter.py", cwd=tmp_path)

    outputs = []
    for block, output in pairwise(page):
        if block.tested_by == "tests/server/evaluation/test_tutorial.py":
            outputs.append(run_cogmatch(*shlex.split(block.text)[1:], cwd=tmp_path).stdout)
            assert " ".join(output.text.split()) in " ".join(outputs[-1].split())
    assert "the first bot scores more, at 95% confidence (trader.py" in outputs[-1]

    unseen_deals = "eval", "fruit-market", "trader.py", "--against", "cooperators", "--seed", 99, "--json"
    (bot,) = json.loads(run_cogmatch(*unseen_deals, cwd=tmp_path).stdout)["bots"]
    gain = bot["populations"]["cooperators"]["gain"]
    assert gain["mean"] > gain["margin"]
    assert bot["fallbacks"] == 0
