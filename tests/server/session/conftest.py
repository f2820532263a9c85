"""`open_match` opens matches on a real `cogmatch host` or `cogmatch serve`, so that a test covers both."""

import contextlib
from dataclasses import dataclass

import httpx
import pytest

from tests.arena import Arena
from tests.support import TIMEOUT_SECONDS, BackgroundCommand, start_host


@dataclass
class OpenedMatch:
    urls: list[str]
    process: BackgroundCommand

    @property
    def base_url(self):
        """The ws:// URL prefix of the match's routes."""
        return self.urls[0].split("/player?")[0]

    def get(self, path):
        return httpx.get(
            self.base_url.replace("ws", "http", 1) + path, trust_env=False, timeout=TIMEOUT_SECONDS
        )


@pytest.fixture(scope="module")
def arena(tmp_path_factory):
    with Arena(tmp_path_factory.mktemp("arena")) as server:
        yield server


@pytest.fixture(params=["host", "serve"])
def open_match(request, tmp_path):
    def open_on_server(game="factory-commons", **keys):
        if request.param == "host":
            host = stack.enter_context(start_host(tmp_path, game, **{"shutdown_grace_seconds": 60} | keys))
            stack.callback(host.kill)
            return OpenedMatch(host.urls, host)
        server = request.getfixturevalue("arena")
        _, urls = server.open_match(game, **{"spectator_token": "secret-watch"} | keys)
        return OpenedMatch(urls, server.process)

    with contextlib.ExitStack() as stack:
        yield open_on_server
