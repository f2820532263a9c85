import contextlib

import pytest

from cogmatch.clients.bots.llm.client import ModelClient
from cogmatch.clients.bots.llm.settings import read_settings
from tests.clients.bots.llm.support import Seat
from tests.model_server import PROVIDERS, ModelServer


@pytest.fixture(params=PROVIDERS)
def provider(request):
    return request.param


@pytest.fixture
async def create_seat(provider):
    """A factory of seats. Its keywords are environment variables, without the prefix COGMATCH_LLM_."""
    async with contextlib.AsyncExitStack() as stack:

        def build_seat(*responses, **variables):
            server = stack.enter_context(ModelServer(*responses))
            environment = server.build_environment(provider)
            environment |= {f"COGMATCH_LLM_{name}": str(value) for name, value in variables.items()}
            client = ModelClient(environment, read_settings(environment))
            stack.push_async_callback(client.close)
            return Seat(server, client)

        yield build_seat
