"""An arena whose database has matches of a game that no longer loads."""

import pytest

from tests.arena import Arena


@pytest.mark.long
def test_an_arena_serves_the_other_games_after_a_plugin_is_removed(tmp_path, plugin_environment):
    with Arena(tmp_path, env=plugin_environment) as arena:
        assert "Common Pot" in arena.anonymous.get("/ladders/common-pot").raise_for_status().text
        definition = {"game": "common-pot", "entrants": ["giver", "miser"], "matches": 4}
        finished = arena.post("/tournaments", **definition)["id"]
        standings = arena.wait_for_standings(finished)
        arena.issue_key("absent")
        definition |= {"entrants": ["giver", {"remote": "absent/bot"}]}
        unfinished = arena.post("/tournaments", **definition)["id"]
        rules = {"game": "common-pot", "closes_at": "2040-01-01 12:00 UTC", "final_matches": 4}
        arena.post("/competitions", name="Cup", roster=["Ann"], **rules)
        match_ids = [arena.open_match(game)[0] for game in ("common-pot", "factory-commons")]
        played = arena.get("/matches", tournament=finished)["items"][0]["id"]

    with Arena(tmp_path) as arena:
        paths = ["/", "/competitions/cup", "/matches", "/tournaments", "/api/matches", "/api/tournaments"]
        paths += [
            f"{prefix}/tournaments/{each}" for prefix in ("", "/api") for each in (finished, unfinished)
        ]
        paths += [f"{prefix}/matches/{each}" for prefix in ("", "/api") for each in (*match_ids, played)]
        statuses = {path: arena.anonymous.get(path, follow_redirects=True).status_code for path in paths}
        assert statuses == dict.fromkeys(paths, 200)
        response = arena.anonymous.get(f"/tournaments/{finished}/bot?name=miser")
        assert (response.status_code, "no installed package defines it" in response.text) == (503, True)
        assert arena.wait_for_standings(finished) == standings
        other = arena.post("/tournaments", game="factory-commons", entrants=["steward"], matches=3)["id"]
        assert list(arena.wait_for_standings(other)) == ["steward"]
        assert f"Match {match_ids[0]} stays stored" in arena.process.output
        assert f"Tournament {unfinished} waits" in arena.process.output
        assert "Traceback" not in arena.process.output

    with Arena(tmp_path, env=plugin_environment) as arena:
        assert "cogmatch_live_matches 2.0" in arena.api.get("/metrics").text
