import pytest

from tests.arena import Arena, Postgres


@pytest.fixture(scope="module")
def arena(tmp_path_factory):
    """Shared by a module's tests, with the ladder disabled."""
    with Arena(tmp_path_factory.mktemp("arena"), "--ladder-rate", 0) as running:
        yield running


@pytest.fixture(scope="session")
def shared_postgres():
    """For tests that never stop the server. Each one creates its own database."""
    with Postgres() as server:
        yield server
