"""Tournaments whose remote entrants are unknown or offline."""

from tests.support import wait_until

GAME = "factory-commons"


def test_an_owner_with_no_key_is_rejected(arena):
    arena.issue_key("otters")
    body = {"game": GAME, "entrants": [{"remote": "oters/bot"}], "matches": 3}
    response = arena.api.post("/api/tournaments", json=body)
    assert response.status_code == 422
    assert response.json()["detail"].endswith("oters/bot has no valid key; did you mean otters?")


def test_an_absent_entrants_matches_are_last_and_announced_and_it_can_still_play_them(arena):
    """The fixtures fill more batches than a node runs at once, so waiting ones would block the rest."""
    arena.issue_key("tardy")
    baselines = [{"bot": "steward", "name": f"steward {number}"} for number in range(8)]
    entrants, config = [*baselines, {"remote": "tardy/bot"}], {"shifts": 1}
    created = arena.post(
        "/tournaments", game=GAME, entrants=entrants, matches=144, config=config, wait_seconds=600
    )
    path = f"/tournaments/{created['id']}"
    assert created["forfeit_at"] is None
    assert wait_until(lambda: arena.get(path)["forfeit_at"]) > created["created_at"] + 599
    assert arena.get(path)["played"] == 96
    arena.process.wait_for("the remaining matches need tardy/bot, and will be forfeited in 600 s")
    assert "Only their matches remain" in arena.anonymous.get(path).text

    arena.start_bot("tardy", "steward", "--name", "bot")
    row = arena.wait_for_standings(created["id"])["tardy/bot"]
    assert (row["played"], row["fallback_rate"]) == (48, 0)
