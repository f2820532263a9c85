"""The fenced blocks of a docs page."""

import re
from dataclasses import dataclass

from tests.support import ROOT

FENCE = re.compile(r"^```(\w*)([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Block:
    language: str
    title: str | None
    """The file that the block is saved as."""
    tested_by: str | None
    """The test that runs it, if it needs more than an empty directory."""
    text: str


def read_blocks(page):
    def find_attribute(pattern, line):
        return found[1] if (found := re.search(pattern, line)) else None

    return [
        Block(
            language, find_attribute(r'title="(.+?)"', line), find_attribute(r"tested-by=(\S+)", line), text
        )
        for language, line, text in FENCE.findall((ROOT / page).read_text())
    ]
