"""docs/factory-commons.md against the code."""

import dataclasses
import json
from pathlib import Path

from cogmatch.engine.factory_commons import GAME

MANUAL = (Path(__file__).parents[3] / "docs/factory-commons.md").read_text(encoding="utf-8")


def read_table(heading):
    section = MANUAL.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = [line.strip("|").split("|") for line in section.splitlines() if line.startswith("|")]
    return [[cell.replace("`", "").strip() for cell in row] for row in rows[2:]]


def test_the_config_table_is_the_rules():
    assert read_table("Config") == [
        [
            field.name,
            json.dumps(field.default),
            "true, false" if isinstance(field.default, bool) else "{low}-{high}".format(**field.metadata),
            field.metadata["description"],
        ]
        for field in dataclasses.fields(GAME.rules)
    ]


def test_the_variants_table_is_the_variants():
    assert {name: json.loads(rules) for name, rules in read_table("Variants")} == GAME.variants
