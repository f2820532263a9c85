"""Browser sessions, through the API."""

import contextlib
import sqlite3

import httpx
import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from cogmatch.server.arena.queries.sessions import MAX_SESSIONS_PER_KEY
from tests.arena import ADMIN_TOKEN, Arena

NEW_MATCH = {"game": "factory-commons"}


class Session:
    def __init__(self, arena, credential):
        self.arena = arena
        headers = {"Authorization": f"Bearer {credential}"}
        response = httpx.post(f"{arena.url}/api/session", headers=headers, trust_env=False, timeout=60)
        self.info = response.raise_for_status().json()
        self.cookie, *self.attributes = response.headers["set-cookie"].split("; ")

    def send_request(self, method, path, arena=None, headers=None, **options):
        """`headers` replaces the CSRF header."""
        headers = {"X-CSRF-Token": self.info["csrf_token"]} if headers is None else headers
        client = (arena or self.arena).anonymous
        return client.request(method, f"/api{path}", headers={"Cookie": self.cookie} | headers, **options)

    def is_valid(self, arena=None):
        return self.send_request("GET", "/submissions", arena, headers={}).status_code == 200


def test_a_session_has_only_the_rights_of_its_credential(arena):
    team, admin = Session(arena, arena.issue_key("otters")), Session(arena, ADMIN_TOKEN)
    assert (team.info["owner"], admin.info["owner"]) == ("otters", None)
    assert {"HttpOnly", "SameSite=lax", "Path=/"} <= set(team.attributes)
    assert [session.send_request("GET", "/keys").status_code for session in (team, admin)] == [401, 200]
    assert team.send_request("GET", "/submissions?owner=other").status_code == 403
    assert team.send_request("POST", "/session").status_code == 401
    with pytest.raises(httpx.HTTPStatusError, match="401"):
        Session(arena, "cog_wrong")


def test_a_change_requires_the_csrf_token_of_that_session(arena):
    admin, other = Session(arena, ADMIN_TOKEN), Session(arena, ADMIN_TOKEN)
    for headers, status in [({}, 401), ({"X-CSRF-Token": other.info["csrf_token"]}, 403), (None, 200)]:
        assert admin.send_request("POST", "/matches", headers=headers, json=NEW_MATCH).status_code == status
    assert admin.send_request("DELETE", "/session", headers={}).status_code == 401
    assert admin.is_valid()


async def test_the_lobby_ignores_the_cookie(arena):
    headers = {"Cookie": Session(arena, arena.issue_key("otters")).cookie}
    url = f"ws://127.0.0.1:{arena.port}/lobby?bot=bot&games=factory-commons"
    with pytest.raises(InvalidStatus, match="401"):
        await connect(url, additional_headers=headers, proxy=None)


def test_old_sessions_end_and_no_token_is_stored(arena):
    key = arena.issue_key("many")
    first = Session(arena, key)
    with httpx.Client(headers={"Authorization": f"Bearer {key}"}, trust_env=False) as client:
        for _ in range(MAX_SESSIONS_PER_KEY - 1):
            client.post(f"{arena.url}/api/session").raise_for_status()
            client.cookies.clear()
    assert first.is_valid()
    last = Session(arena, key)
    assert (first.is_valid(), last.is_valid()) == (False, True)
    with contextlib.closing(sqlite3.connect(arena.directory / "data/arena.db")) as database, database:
        assert last.cookie.partition("=")[2] not in "".join(database.iterdump())
        database.execute("UPDATE sessions SET expires_at = unixepoch() - 1")
    assert not last.is_valid()


@pytest.mark.slow
def test_a_session_works_on_two_nodes_until_its_sign_out_or_revocation(shared_postgres, tmp_path):
    options = "--ladder-rate", 0, "--database", shared_postgres.create_database("sessions")
    with (
        Arena(tmp_path, *options) as first,
        Arena(tmp_path, *options, "--public-url", "https://arena.invalid/class") as second,
    ):
        issued = first.post("/keys", owner="otters")
        signed_out, revoked = Session(first, issued["key"]), Session(second, issued["key"])
        assert {"Secure", "Path=/class"} <= set(revoked.attributes)
        assert signed_out.is_valid(second)
        assert signed_out.send_request("DELETE", "/session", second).status_code == 204
        assert (signed_out.is_valid(first), revoked.is_valid(first)) == (False, True)
        first.api.delete(f"/api/keys/{issued['id']}").raise_for_status()
        assert not revoked.is_valid(second)


@pytest.mark.slow
def test_a_new_admin_token_ends_only_the_admin_sessions(tmp_path):
    with Arena(tmp_path) as arena:
        team, admin = Session(arena, arena.issue_key("otters")), Session(arena, ADMIN_TOKEN)
    with Arena(tmp_path, env={"COGMATCH_ADMIN_TOKEN": "a-replacement-admin-token"}) as arena:
        assert (team.is_valid(arena), admin.is_valid(arena)) == (True, False)
