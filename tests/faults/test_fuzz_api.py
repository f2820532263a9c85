"""Fuzzes a real arena from its /openapi.json: no hang, 500 or traceback, and each error names its cause."""

import contextlib
import functools
import itertools
import json
import re
import resource
from urllib.parse import quote, urlencode

import jsonschema
import psutil
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis_jsonschema import from_schema
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from cogmatch.engine import GAMES
from cogmatch.protocol.api.arena import LobbyQuery
from cogmatch.protocol.match.config import build_config_model
from cogmatch.protocol.text.parsing import MIB
from tests.arena import ADMIN_TOKEN, Arena, Postgres
from tests.faults.crawling import sign_in
from tests.faults.mutation import NUMBERS, VALUES, WORDS, mutated_archives, mutated_bytes
from tests.support import require_program, wait_until
from tests.uploads import OPERATOR, Owner

pytestmark = require_program("bwrap")

TEXT = st.sampled_from([*WORDS, *map(str, NUMBERS), "a\0b", "%", "%ff", "a/b", "İ", "9" * 5000]) | st.text()
HOSTS = ["[", "[::1", "a:b", "a b", "a@b/c?d", "", "é".encode()]
# An error names a part of the request, or the state that prevents it.
CAUSE = re.compile(
    r"^[\w.]+(: | is missing)|unknown key|no such |not valid JSON|not UTF-8|should be an object"
    r"|is given twice|the key (or token )?is missing, wrong or revoked"
    r"|^the admin token is required|^wrong or missing token for slot \d|^wrong spectator token"
    r"|^file .+: |^unknown game|valid key is required|^the key or token is missing|^a session cookie"
    r"|limit of|no more than|Method Not Allowed|may have|at once|this (match|tournament) "
)
COMPETITION = {
    "name": "League",
    "game": "fruit-market",
    "roster": ["Cy", "Di"],
    "closes_at": "2040-01-01 12:00 Europe/Berlin",
    "final_matches": 8,
}
TEAM_ACTION = {"team": "Cy", "reason": "appeal"}
BODIES = {
    "/api/keys": {"owner": "ann"},
    "/api/versions/active": {"game": "factory-commons", "bot": "ann/bot@1"},
    "/api/challenges": {"game": "factory-commons", "bot": "bot@1", "opponents": ["steward"]},
    "/api/visitor-matches": {"game": "factory-commons", "people": 2, "opponents": ["steward"]},
    "/api/competitions": COMPETITION,
    "/api/competitions/{competition}/extend": {"closes_at": "2041-01-01 12:00 UTC", "reason": "outage"},
    "/api/competitions/{competition}/disqualify": TEAM_ACTION,
    "/api/competitions/{competition}/reinstate": TEAM_ACTION,
    "/api/competitions/{competition}/rotate-key": TEAM_ACTION,
    "/api/competitions/{competition}/void": {"match": "0" * 16, "reason": "outage"},
    "/api/matches": {"game": "fruit-market", "variant": "deep-rivers", "config": {"players": ["ann"]}},
    "/api/tournaments": {
        "name": "Cup",
        "game": "factory-commons",
        "entrants": [{"bot": "steward", "name": "ann", "owner": "ann"}, {"remote": "bo/b@1", "name": "bo"}],
        "house": ["freerider"],
        "matches": 1,
        "seed": 1,
        "wait_seconds": 0,
        "config": {"shifts": 1},
    },
}
CONFIGS = st.dictionaries(
    st.sampled_from(list(build_config_model("fruit-market").model_fields)), VALUES, max_size=2
)
CHANGED_WITHOUT_ADMIN = (
    "/api/keys",
    "/api/submissions",
    "/api/versions/active",
    "/api/session",
    "/api/challenges",
    "/api/visitor-matches",
)
LONG_TIMEOUTS = {"player_connect_timeout_seconds": 7200, "episode_timeout_seconds": 86400}
PAGES = {
    "/team": ["game", "bot"],
    "/team/report": ["match", "slot"],
    "/admin": ["competition"],
    "/play": ["game"],
    "/competitions/{competition}": ["cursor", "limit"],
    "/ladders/{game}/bot": ["name", "cursor"],
    "/tournaments/{tournament}/bot": ["name", "cursor"],
    "/matches": ["game", "bot", "tournament", "status", "cursor"],
}
"""The pages that take parameters. They are not in the schema."""
MAX_MEMORY_BYTES, MAX_REQUEST_CPU_SECONDS = 1536 * MIB, 5
"""The memory limit is RLIMIT_DATA, which includes the whole stack of every thread."""
CLIENT_ADDRESSES = (f"10.0.{n // 256 % 256}.{n % 256}" for n in itertools.count())


def pytest_generate_tests(metafunc):
    if "arena" in metafunc.fixturenames:
        long = metafunc.config.getoption("--long")
        metafunc.parametrize("arena", ["sqlite", "postgres"][: 1 + long], indirect=True, scope="module")


@pytest.fixture(scope="module")
def arena(request, tmp_path_factory):
    """An arena with one of each resource. `known` holds their ids and names, by parameter name."""
    with contextlib.ExitStack() as stack:
        database = ["--database", stack.enter_context(Postgres()).url] if request.param == "postgres" else []
        options = "--open-registration", "--ladder-rate", 0, "--uploads", "--visitor-matches", 5000, *database
        server = stack.enter_context(Arena(tmp_path_factory.mktemp("arena"), *options))
        server.psutil_process = psutil.Process(server.process.pid)
        server.psutil_process.rlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, resource.RLIM_INFINITY))
        server.issue_key("bo")
        server.post("/competitions", **COMPETITION | {"name": "Cup", "game": "factory-commons"})
        finished = server.post("/tournaments", **BODIES["/api/tournaments"])["id"]
        server.wait_for_standings(finished)
        waiting = server.post("/tournaments", **BODIES["/api/tournaments"] | {"wait_seconds": 9999})["id"]
        live, _ = server.open_match(tokens=["a", "b", "c"], spectator_token="d", **LONG_TIMEOUTS)
        owner = Owner(server, "ann")
        server.owner_key, submission = owner.key, owner.submit(OPERATOR)["id"]
        challenge = owner.request("POST", "/challenges", json=BODIES["/api/challenges"]).json()["match"]["id"]
        wait_until(lambda: server.get(f"/matches/{challenge}")["finished_at"])
        server.known = {
            "game": list(GAMES),
            "match": [
                challenge,
                live,
                *(each["id"] for each in server.get_all_pages("/matches", status="finished")),
                "0" * 16,
            ],
            "tournament": [finished, waiting, "0" * 16],
            "competition": ["cup"],
            "bot": ["ann", "bo"],
            "key": [server.post("/keys", owner="bo")["id"]],
            "games": [*GAMES, ",".join(GAMES)],
            "version": ["1", "2.0"],
            "submission": [submission],
            "owner": ["ann", "bo"],
            "filename": ["bot.py", "bot.zip"],
            "digest": ["a" * 64],
            "slot": ["0", "2"],
            "token": ["a", "d"],
        }
        server.known["name"] = ["ann", "ann/bot@1"]
        server.sessions = {token: sign_in(server, token) for token in (owner.key, ADMIN_TOKEN)}
        server.schema = server.anonymous.get("/openapi.json").json()
        yield server


@pytest.fixture(autouse=True)
def check_arena_health(arena):
    yield
    assert "Traceback" not in arena.process.output, arena.process.output.partition("Traceback")[2][:5000]
    assert arena.anonymous.get("/healthz").json() == {"ok": True}


def build_settings(example_count, long):
    return settings(
        max_examples=25 * example_count if long else example_count, suppress_health_check=list(HealthCheck)
    )


@functools.cache
def build_schema_strategy(schema):
    return from_schema(json.loads(schema), codec="utf-8")


def build_value_strategy(arena, name, schema):
    """Mostly known or schema-valid values, so that a request passes its first check."""
    allowed = build_schema_strategy(json.dumps(schema)).filter(lambda value: value is not None)
    likely = st.sampled_from(arena.known[name]) if name in arena.known else allowed
    return st.sampled_from([likely, likely, likely, allowed, TEXT]).flatmap(lambda each: each).map(str)


def build_body_strategy(path, schema):
    valid = st.just(BODIES[path]) | build_schema_strategy(json.dumps(schema))
    if "config" in BODIES[path]:
        valid |= CONFIGS.map(lambda config: BODIES[path] | {"config": config})
    return valid.map(json.dumps) | mutated_bytes(BODIES[path])


def build_headers(token):
    """Each request has a new forwarded address, so that the rate limit does not reject it."""
    return {"X-Forwarded-For": next(CLIENT_ADDRESSES)} | (
        {"Authorization": f"Bearer {token}"} if token else {}
    )


def send_within_limits(arena, method, url, **options):
    started_at = sum(arena.psutil_process.cpu_times()[:2])
    response = arena.anonymous.request(method, url, **options)
    assert sum(arena.psutil_process.cpu_times()[:2]) - started_at < MAX_REQUEST_CPU_SECONDS
    return response


def quote_segment(text):
    return quote(text, safe="").replace(".", "%2E") or "%20"


def check_error(status, cause):
    assert 400 <= status < 500 and CAUSE.search(cause) and len(cause) < 1500, (status, cause[:2000])


def fuzz_operation(arena, method, path, operation, long):
    """Return the set of response statuses."""
    statuses = set()

    @build_settings(40 if "requestBody" in operation else 10, long)
    @given(st.data())
    def send_request(data):
        path_parameters, query, body = {}, {}, None
        for parameter in operation.get("parameters", []):
            if parameter["required"] or data.draw(st.booleans()):
                value = data.draw(build_value_strategy(arena, parameter["name"], parameter["schema"]))
                (path_parameters if parameter["in"] == "path" else query)[parameter["name"]] = value
        if path == "/api/submissions" and method == "post":
            body = data.draw(mutated_archives() | st.binary())
        elif "requestBody" in operation:
            body = data.draw(
                build_body_strategy(path, operation["requestBody"]["content"]["application/json"]["schema"])
            )
        url = path.format_map({name: quote_segment(value) for name, value in path_parameters.items()})
        host = data.draw(st.just({}) | st.fixed_dictionaries({"Host": st.sampled_from(HOSTS)}))
        uses_session = path != "/api/session" and data.draw(st.booleans())
        for token in None, arena.owner_key, ADMIN_TOKEN:
            headers = (
                build_headers(None) | arena.sessions.get(token, {}) if uses_session else build_headers(token)
            )
            response = send_within_limits(
                arena, method, url, params=query, content=body, headers=headers | host
            )
            arena.anonymous.cookies.clear()  # From POST /api/session.
            statuses.add(response.status_code)
            if response.is_redirect:  # A value was a slash.
                continue
            if not response.is_success:
                check_error(response.status_code, response.json()["detail"])
            elif documented := operation["responses"]["200"]["content"].get(response.headers["content-type"]):
                schema = documented["schema"] | {"components": arena.schema["components"]}
                if "binary" not in schema.values():
                    jsonschema.Draft202012Validator(schema).validate(response.json())
                # Otherwise the arena would reach its tournament limit.
                if method == "post" and path == "/api/tournaments":
                    arena.api.post(f"{path}/{response.json()['id']}/cancel")
            # A generated path can match another operation, which is then a read.
            assert (
                token == ADMIN_TOKEN
                or method == "get"
                or path in CHANGED_WITHOUT_ADMIN
                or not response.is_success
            )

    send_request()
    return statuses


@pytest.mark.parametrize("text", ["token", "Unexpected token", "invalid token in expression"])
def test_the_word_token_is_not_a_cause(text):
    assert not CAUSE.search(text)


def test_the_lobby_accepts_a_connection_or_names_the_cause(arena, long):
    fields = LobbyQuery.model_json_schema()["properties"]
    likely = {name: build_value_strategy(arena, name, schema) for name, schema in fields.items()}
    known = {name: st.sampled_from(arena.known[name]) for name in fields if name in arena.known}
    queries = (
        st.fixed_dictionaries(likely | known)
        | st.fixed_dictionaries(likely)
        | st.fixed_dictionaries({}, optional=likely | {"bots": TEXT})
    )
    first_types = []

    @build_settings(40, long)
    @given(queries, st.sampled_from([True, True, True, False]))
    def connect_lobby(query, has_key):
        key = arena.issue_key(f"owner-{next(CLIENT_ADDRESSES)}") if has_key else "wrong"
        first_types.append(receive_first_type(arena, f"/lobby?{urlencode(query)}", key))
        assert has_key or not first_types[-1]

    connect_lobby()
    assert set(first_types) == {"welcome", None}


def test_a_matchs_routes_respond_or_name_the_cause(arena, long):
    text = {"type": "string"}
    queries = st.fixed_dictionaries(
        {}, optional={name: build_value_strategy(arena, name, text) for name in ("slot", "token", "frames")}
    )
    first_types = {receive_first_type(arena, f"/matches/{arena.known['match'][1]}/player?slot=0&token=a")}

    @build_settings(40, long)
    @given(build_value_strategy(arena, "match", text), queries, st.sampled_from(HOSTS))
    def request_routes(match, query, host):
        base, query = f"/matches/{quote_segment(match)}", urlencode(query)
        first_types.update(
            receive_first_type(arena, f"{base}/{route}?{query}") for route in ("player", "global")
        )
        response = arena.anonymous.get(
            f"{base}/replay.json?{query}", headers=build_headers(None) | {"Host": host}
        )
        if not response.is_success:
            check_error(response.status_code, response.text)

    request_routes()
    assert first_types == {"welcome", "watching", None}


def test_a_page_is_rendered_or_rejects_its_parameters(arena, long):
    statuses = set()

    @build_settings(30, long)
    @given(st.sampled_from(list(PAGES)), st.data())
    def request_page(path, data):
        def draw_values(names):
            return {name: data.draw(build_value_strategy(arena, name, {"type": "integer"})) for name in names}

        segments = draw_values(re.findall(r"{(\w+)}", path))
        url = path.format_map({name: quote_segment(value) for name, value in segments.items()})
        query = draw_values(data.draw(st.lists(st.sampled_from(PAGES[path]), min_size=1, unique=True)))
        session = arena.sessions[ADMIN_TOKEN if path == "/admin" else arena.owner_key]
        response = send_within_limits(arena, "GET", url, params=query, headers=build_headers(None) | session)
        statuses.add(response.status_code)
        assert response.status_code < 500

    request_page()
    assert {200, 404} <= statuses


def receive_first_type(arena, path, key=None):
    """Return the type of a WebSocket's first message, or None if the handshake is rejected."""
    url = f"ws://127.0.0.1:{arena.port}{path}"
    try:
        with connect(
            url,
            subprotocols=["cogmatch.v1"],
            additional_headers=build_headers(key),
            proxy=None,
            max_size=None,
            max_queue=None,
        ) as socket:
            return json.loads(socket.recv(60))["type"]
    except InvalidStatus as error:
        check_error(error.response.status_code, error.response.body.decode())
        return None


@pytest.mark.parametrize(
    ("path", "cause"),
    [("/api/match", "no such path"), ("/lobby", "WebSocket")],
)
def test_a_request_that_matches_no_route_gets_a_hint(arena, path, cause):
    assert cause in arena.api.get(path).text


def test_a_socket_that_matches_no_route_gets_a_hint(arena):
    assert receive_first_type(arena, "/player?slot=0&token=a") is None


@pytest.mark.slow
def test_every_operation_conforms_to_its_schema_or_names_the_cause(arena, long):
    """This test runs last, and DELETE last within it, because it removes the fixtures of the others."""
    paths = arena.schema["paths"]
    operations = [
        (method, path)
        for method in ("get", "post", "put", "delete")
        for path in paths
        if method in paths[path]
    ]
    assert len(operations) == sum(map(len, paths.values())) >= 20
    statuses = {
        (method, path): fuzz_operation(arena, method, path, paths[path][method], long)
        for method, path in operations
    }
    never_succeeded = [path for (_, path), seen in statuses.items() if 200 not in seen]
    never_succeeded.remove("/api/competitions/{competition}/void")  # It needs a ladder or a final.
    assert never_succeeded == ["/api/ladders/{game}/bots/{bot}", "/api/session"]  # No ladder, and no cookie.
