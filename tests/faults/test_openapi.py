"""Schemathesis checks that the arena's responses conform to its /openapi.json."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.arena import ADMIN_TOKEN, Arena
from tests.support import build_environment

GAME = "factory-commons"
EXCLUDED_CHECKS = (
    "positive_data_acceptance",  # A schema cannot express, for example, which rule keys a game has.
    "use_after_free",  # A void match and a revoked key stay readable.
)


@pytest.fixture(scope="module")
def arena(tmp_path_factory):
    with Arena(tmp_path_factory.mktemp("arena"), "--ladder-rate", 0) as server:
        tournament = server.post(
            "/tournaments", game=GAME, entrants=["stripper"], matches=3, config={"shifts": 1}
        )
        server.tournament_id = tournament["id"]
        server.wait_for_standings(server.tournament_id)
        rules = {"game": GAME, "closes_at": "2040-01-01T12:00:00Z", "final_matches": 3}
        server.post("/competitions", name="Cup", roster=["Ann"], **rules)
        yield server


@pytest.mark.timeout(900)
def test_schemathesis_finds_no_violation_of_the_schema(arena, long, tmp_path):
    """The `parameters` make each path name an existing resource, so that 200 responses are checked too."""
    (match, *_) = arena.get("/matches")["items"]
    (tmp_path / "schemathesis.toml").write_text(
        "[parameters]\n"
        f'"path.game" = "{GAME}"\n"path.tournament" = "{arena.tournament_id}"\n'
        f'"path.match" = "{match["id"]}"\n"path.bot" = "stripper"\n'
    )
    argv = [
        *(
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{arena.url}/openapi.json",
            "--url",
            arena.url,
        ),
        *("--header", f"Authorization: Bearer {ADMIN_TOKEN}", "--seed", "1", "--no-shrink"),
        *("--checks", "all", "--exclude-checks", ",".join(EXCLUDED_CHECKS)),
        *("--phases", "coverage,fuzzing" if long else "fuzzing", "--max-examples", "25" if long else "2"),
        # Valid random tournaments would keep the arena busy. test_fuzz_api.py covers that operation.
        *("--exclude-name", "POST /api/tournaments"),
    ]
    env = build_environment(no_proxy="*")
    process = subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=800)
    assert process.returncode == 0, process.stdout + process.stderr


def test_every_operation_rejects_an_unknown_query_parameter(arena):
    for path, operations in arena.anonymous.get("/openapi.json").json()["paths"].items():
        for method in operations:
            response = arena.api.request(method, path.replace("{action}", "pause"), params={"colour": "red"})
            assert response.status_code == 422, (method, path)
            assert "unknown query parameter 'colour'" in response.json()["detail"]


def test_a_repeated_query_parameter_is_rejected_and_a_page_ignores_an_unknown_one(arena):
    assert arena.api.get("/api/matches?limit=1&limit=2").json() == {"detail": "limit: is given twice"}
    assert arena.anonymous.get("/matches?utm_source=newsletter").status_code == 200


@pytest.mark.parametrize(
    ("path", "allowed"), [("/api/matches", "GET, POST"), ("/api/tournaments/1/standings", "GET")]
)
def test_a_wrong_method_gets_405_with_the_methods_of_the_schema(arena, path, allowed):
    response = arena.api.request("PUT" if "POST" in allowed else "POST", path)
    assert (response.status_code, response.headers["Allow"]) == (405, allowed)


def test_csv_operations_document_csv_results_and_json_errors(arena):
    paths = arena.anonymous.get("/openapi.json").json()["paths"]
    csv_paths = [path for path in paths if path.endswith(".csv")]
    assert len(csv_paths) >= 4
    for path in csv_paths:
        for status, parameters in (
            ("200", (GAME, arena.tournament_id, "cup")),
            ("4XX", ("chess", "none", "none")),
        ):
            response = arena.api.get(
                path.format_map(dict(zip(("game", "tournament", "competition"), parameters)))
            )
            media_type = response.headers["content-type"].partition(";")[0]
            assert list(paths[path]["get"]["responses"][status]["content"]) == [media_type]
