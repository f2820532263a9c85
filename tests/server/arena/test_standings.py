"""The rating rules, through a real arena."""

import csv

import pytest

from tests.arena import Arena
from tests.support import wait_until

LADDER = "/ladders/factory-commons/standings"


@pytest.mark.slow
def test_a_replaced_version_retires_with_its_rating_and_stops_counting_for_others(tmp_path):
    def get_rows():
        return {row["bot"]: row for row in arena.get_all_pages(LADDER)}

    def wait_until_ranked(bot):
        return wait_until(lambda: (rows := get_rows()).get(bot, {}).get("provisional") is False and rows)

    with Arena(tmp_path, "--ladder-rate", 1500) as arena:
        arena.start_bot("rival", "freerider")
        spoiler = arena.start_bot("switcher", "stripper", "--name", "bot")
        before = wait_until_ranked("switcher/bot@1")
        arena.start_bot("switcher", "freerider", "--name", "bot", "--version", 2)
        spoiler.terminate()
        after = wait_until_ranked("switcher/bot@2")
        retired = after["switcher/bot@1"]
        assert (retired["active"], retired["owner"]) == (False, "switcher")
        assert retired["effect"]["value"] < -5
        assert retired["rank"] > after["switcher/bot@2"]["rank"]
        assert after["rival/freerider@1"]["rating"]["value"] > before["rival/freerider@1"]["rating"]["value"]
        wait_until(lambda: get_rows()["switcher/bot@2"]["played"] > after["switcher/bot@2"]["played"] + 5)
        last_rating = get_rows()["switcher/bot@1"]["rating"]
        arena.process.terminate()
        arena.process.wait()
        arena.start_server()
        assert get_rows()["switcher/bot@1"]["rating"] == last_rating


def test_a_tournament_ranks_an_owners_first_bot_and_can_rank_by_welfare(tmp_path):
    entrants = [
        {"bot": "freerider", "name": "first", "owner": "otters"},
        {"bot": "stripper", "name": "spare", "owner": "otters"},
        *({"bot": "steward", "name": f"steward-{index}"} for index in range(3)),
    ]
    request = {"game": "factory-commons", "entrants": entrants, "matches": 90, "seed": 1}
    with Arena(tmp_path, "--ladder-rate", 0) as arena:
        ids = [arena.post("/tournaments", **request, rank_by=each)["id"] for each in ("score", "welfare")]
        by_score, by_welfare = map(arena.wait_for_standings, ids)
        text = arena.api.get(f"/api/tournaments/{ids[0]}/standings.csv").content.decode("utf-8-sig")
    assert (by_score["first"]["rank"], by_welfare["first"]["rank"]) == (1, 4)
    rows = {row["bot"]: row for row in csv.DictReader(text.splitlines())}
    flags = {
        bot: [rows[bot][key] for key in ("owner", "active", "provisional")] for bot in ("first", "spare")
    }
    assert flags == {"first": ["otters", "true", "false"], "spare": ["otters", "false", "false"]}
