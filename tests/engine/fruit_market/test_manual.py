"""docs/fruit-market.md against the code."""

import dataclasses
import json
import re
from pathlib import Path

from cogmatch.engine.fruit_market import GAME, shapes
from tests.engine.fruit_market.scenario import Scenario

PAGE = (Path(__file__).parents[3] / "docs/fruit-market.md").read_text(encoding="utf-8")


def read_section(title):
    return PAGE.split(f"\n## {title}\n")[1].split("\n## ")[0]


def read_rows(title):
    return [line for line in read_section(title).splitlines() if line.startswith("| `")]


def format_range(field):
    return "true, false" if isinstance(field.default, bool) else "{low}–{high}".format(**field.metadata)


def test_the_config_table_lists_every_setting():
    assert read_rows("Config") == [
        f"| `{field.name}` | {json.dumps(field.default)} | {format_range(field)} "
        f"| {field.metadata['description']} |"
        for field in dataclasses.fields(GAME.rules)
    ]


def test_the_variants_table_lists_every_override():
    listed = {
        row.split("`")[1]: {key: int(value) for key, value in re.findall(r"`(\w+)` (\d+)", row.split("|")[2])}
        for row in read_rows("Variants")
    }
    assert listed == GAME.variants


def test_the_map_is_the_board():
    assert "\n".join(GAME.build_board(GAME.rules())["terrain"]) in read_section("Board")


def test_every_field_of_an_order_a_view_and_the_results_is_described():
    described = {
        "Orders": [shapes.Order],
        "View": [shapes.View, shapes.You, shapes.Neighbour, shapes.OwnOffer, shapes.Trade, shapes.HistoryRow],
        "Endings and results": [shapes.Results],
    }
    for title, kinds in described.items():
        assert [
            key for kind in kinds for key in kind.__annotations__ if f"`{key}`" not in read_section(title)
        ] == []


def test_the_example_order_posts_the_documented_offer():
    scenario = Scenario()
    scenario.play_rounds({0: json.loads(read_section("Orders").split("```json")[1].split("```")[0])})
    assert scenario.list_events("offer", "giveN", "give", "wantN", "want") == [(3, "apple", 2, "banana")]
