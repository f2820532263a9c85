"""With a proxy in the environment, loopback traffic still goes direct."""

import json
import socket

import pytest

from cogmatch.clients.bots.llm.endpoint import find_endpoint
from cogmatch.clients.bots.llm.providers import create_provider
from cogmatch.clients.bots.llm.settings import Settings
from cogmatch.protocol.proxies import build_no_proxy_variables, is_loopback
from cogmatch.server import files
from tests.support import run_cogmatch, start_host

WEBSOCKETS_BOT = """
import json, os
from websockets.sync.client import connect

with connect(os.environ["COWORLD_PLAYER_WS_URL"], subprotocols=["cogmatch.v1"], open_timeout=5) as socket:
    for message in map(json.loads, socket):
        if message["type"] == "turn":
            socket.send(json.dumps({"type": "order", "turn": message["turn"], "order": {"job": "eat"}}))
"""


@pytest.fixture(autouse=True)
def refusing_proxy(monkeypatch):
    """Every proxy variable names a port that is bound but not listening."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        for name in "http_proxy", "https_proxy", "all_proxy":
            monkeypatch.setenv(name, f"http://127.0.0.1:{bound.getsockname()[1]}")
        for name in "no_proxy", "NO_PROXY":
            monkeypatch.delenv(name, raising=False)
        yield


def test_a_launched_bot_connects_directly(tmp_path):
    (tmp_path / "bare.py").write_text(WEBSOCKETS_BOT)
    stdout = run_cogmatch("play", "factory-commons", "python bare.py", "--json", cwd=tmp_path).stdout
    assert json.loads(stdout)["fallbacks"] == [0, 0, 0]


async def test_locations_and_model_endpoints_on_loopback_are_reached_directly(tmp_path):
    with start_host(tmp_path, "factory-commons") as host:
        url = f"http://{host.address}"
        assert json.loads(files.read_location(f"{url}/healthz", 100)) == {"ok": True}
        provider = create_provider(
            find_endpoint({"OPENAI_BASE_URL": url, "COGMATCH_LLM_MODEL": "small"}), Settings()
        )
        assert (await provider._http.get(f"{url}/healthz")).status_code == 200
        await provider.close()


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({}, None),
        ({"HTTP_PROXY": "proxy", "NO_PROXY": "example.org"}, "example.org,localhost,127.0.0.1,::1"),
        ({"http_proxy": "proxy", "no_proxy": "*"}, "*"),
    ],
)
def test_existing_exemptions_are_kept(environment, expected):
    assert build_no_proxy_variables(environment).get("no_proxy") == expected


def test_every_spelling_of_loopback_is_recognized():
    assert all(
        map(is_loopback, ["LOCALHOST", "localhost.", "127.0.0.2", "::1", "::ffff:127.0.0.1", "0.0.0.0"])
    )
    assert not any(
        map(is_loopback, [None, "", "localhost.example.org", "127.0.0.1.example.org", "192.0.2.1"])
    )
