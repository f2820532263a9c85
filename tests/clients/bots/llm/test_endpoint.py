import sys

import pytest

from cogmatch.clients.bots.llm.endpoint import find_endpoint
from cogmatch.clients.bots.llm.prompts import read_strategy
from cogmatch.clients.bots.llm.providers import create_provider
from cogmatch.clients.bots.llm.settings import Settings, read_settings
from cogmatch.protocol.errors import InvalidInputError
from tests.model_server import KEY, UNCONFIGURED

LOCAL = {"OPENAI_BASE_URL": "http://127.0.0.1:1/v1", "COGMATCH_LLM_MODEL": "small"}
SIDECAR = {"COWORLD_LLM_ENDPOINT": "http://127.0.0.1:1/"}


@pytest.mark.parametrize(
    ("environment", "expected_message"),
    [
        (UNCONFIGURED, "no language model is configured: set ANTHROPIC_API_KEY"),
        ({"COGMATCH_LLM_MODEL": "small", "COWORLD_LLM_MODEL": "a/b"}, "no language model is configured"),
        ({"OPENAI_API_KEY": KEY}, "set COGMATCH_LLM_MODEL"),
        (LOCAL | {"ANTHROPIC_API_KEY": KEY}, "two providers"),
        (LOCAL | {"COGMATCH_LLM_PROVIDER": "anthropic"}, "so set ANTHROPIC_API_KEY"),
        (LOCAL | {"COGMATCH_LLM_PROVIDER": "other"}, "choose from openai, anthropic"),
        (LOCAL | {"OPENAI_BASE_URL": "localhost:8080"}, "OPENAI_BASE_URL should look like"),
        (LOCAL | {"OPENAI_BASE_URL": f"http://localhost:{KEY}"}, "OPENAI_BASE_URL should look like"),
        (LOCAL | {"OPENAI_API_KEY": f"“{KEY}”"}, "OPENAI_API_KEY contains"),
    ],
)
def test_a_missing_or_invalid_variable_is_named(environment, expected_message):
    with pytest.raises(InvalidInputError, match=expected_message) as raised:
        find_endpoint(environment)
    assert KEY not in str(raised.value)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("MAX_OUTPUT_TOKENS", "0", "from 1 to 999999"),
        ("MAX_OUTPUT_TOKENS", "1.5", "an integer"),
        ("TEMPERATURE", "0,7", "from 0 to 2"),
        ("EFFORT", "huge", "choose from none, minimal"),
        ("BUDGET_USD", "nan", "a plain number"),
        ("BUDGET_TOKENS", "-1", "a plain number"),
        ("PRICES", "1,5", "INPUT/OUTPUT"),
        ("EXTRA_BODY", "[]", "a JSON object"),
        ("EXTRA_BODY", '{"max_tokens": 1}', "sets max_tokens itself"),
    ],
)
def test_an_invalid_setting_is_named(name, value, cause):
    with pytest.raises(InvalidInputError, match=f"COGMATCH_LLM_{name}.*{cause}"):
        read_settings({f"COGMATCH_LLM_{name}": value})


def test_a_key_goes_only_to_its_own_provider():
    both = LOCAL | {"ANTHROPIC_API_KEY": f" {KEY}\r\n"}
    assert find_endpoint(both | {"COGMATCH_LLM_PROVIDER": "Anthropic "}).key == KEY
    assert find_endpoint(both | {"COGMATCH_LLM_PROVIDER": "openai"}).key != KEY
    assert find_endpoint(both | SIDECAR | {"OPENAI_API_KEY": KEY}).key != KEY


@pytest.mark.parametrize(
    ("model", "slug"),
    [
        (None, "maker/own"),
        ("claude-haiku-4-5-20251001", "anthropic/claude-haiku-4.5"),
        ("claude-sonnet-4-20250514", "anthropic/claude-sonnet-4"),
        ("amazon/nova-micro-v1", "amazon/nova-micro-v1"),
    ],
)
def test_the_sidecar_is_given_a_slug(model, slug):
    endpoint = find_endpoint(SIDECAR | {"COWORLD_LLM_MODEL": "maker/own"}, model)
    assert (endpoint.url, endpoint.model) == ("http://127.0.0.1:1/v1", slug)


def test_a_password_in_the_url_is_a_secret_too():
    endpoint = find_endpoint(LOCAL | {"OPENAI_BASE_URL": "http://me:hunter2@127.0.0.1:1/v1"})
    assert (endpoint.address, endpoint.redact_secrets("not hunter2!")) == ("127.0.0.1:1", "not [key]")


def test_a_placeholder_key_does_not_redact_words_that_contain_it():
    endpoint = find_endpoint(LOCAL | {"OPENAI_API_KEY": "x"})
    assert (
        endpoint.redact_secrets("max_tokens exceeds the context, 'x'")
        == "max_tokens exceeds the context, [key]"
    )


def test_a_missing_client_library_is_named_with_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    with pytest.raises(InvalidInputError, match=r'openai package is missing: run `pip install "\.\[llm\]"`'):
        create_provider(find_endpoint(LOCAL), Settings())


def test_a_client_that_cannot_start_gives_a_plain_message(monkeypatch):
    monkeypatch.setenv("all_proxy", "gopher://127.0.0.1:1")
    monkeypatch.setenv("no_proxy", "")
    with pytest.raises(InvalidInputError, match="the openai client could not start"):
        create_provider(find_endpoint(LOCAL), Settings())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_prompt_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "p.txt").write_bytes("Sé fair.\r\nTrade.\r\n".encode(encoding))
    assert read_strategy({"PLAYER_PROMPT_FILE": str(tmp_path / "p.txt")}) == "Sé fair.\nTrade."


def test_a_prompt_in_another_encoding_is_rejected_by_name():
    with pytest.raises(InvalidInputError, match="PLAYER_PROMPT: "):
        read_strategy({"PLAYER_PROMPT": "Sé fair.".encode("latin-1").decode(errors="surrogateescape")})


def test_a_missing_or_a_second_prompt_is_rejected(tmp_path):
    file = {"PLAYER_PROMPT_FILE": str(tmp_path / "p.txt")}
    with pytest.raises(InvalidInputError, match=r"PLAYER_PROMPT_FILE: .*p\.txt: No such file"):
        read_strategy(file)
    with pytest.raises(InvalidInputError, match="unset one"):
        read_strategy(file | {"PLAYER_PROMPT": "x"})
