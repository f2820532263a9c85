"""A paused tournament resumes only if its file still hashes to the stored id."""

from cogmatch.clients.sdk.bot_spec import find_bot
from cogmatch.protocol.api.tournament import NewTournament
from cogmatch.server.arena.models.plan import make_plan
from cogmatch.server.arena.store.database import open_database
from cogmatch.server.arena.tournaments.fingerprint import identify_tournament


def test_a_tournament_keeps_the_id_that_release_0_1_0_gave_it_although_rule_keys_were_added(tmp_path):
    entrants = ["steward", "stripper", "freerider"]
    definition = NewTournament(name="cup", game="factory-commons", seed=4, matches=1500, entrants=entrants)
    with open_database(tmp_path, None) as engine, engine.connect() as connection:
        tournament_id, _ = identify_tournament(
            connection, definition, *make_plan(definition, find_bot), tmp_path
        )
    assert tournament_id == "bcd82b4146fe5290"
