"""Selects the model and its server. There is no default endpoint: only the environment selects one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from cogmatch.clients.bots.llm.settings import select_set_variables
from cogmatch.protocol.errors import InvalidInputError, make_choice_error

OFFICIAL_URLS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
KEY_VARIABLES = {"openai": ["OPENAI_API_KEY"], "anthropic": ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"]}
DEFAULT_ANTHROPIC_MODEL = "claude-haiku-4-5"
PLACEHOLDER_KEY = "no-key"
"""The client libraries require a key, even for a server that does not."""
MIN_SECRET_FRAGMENT_LENGTH = 8
NOT_CONFIGURED_MESSAGE = (
    "no language model is configured: set ANTHROPIC_API_KEY, or set COGMATCH_LLM_MODEL with "
    "OPENAI_API_KEY or, for a server of your own, OPENAI_BASE_URL"
)


@dataclass(frozen=True)
class Endpoint:
    provider: str
    url: str = field(repr=False)
    key: str = field(repr=False)
    model: str
    is_sidecar: bool = False
    key_variable: str = ""

    @property
    def address(self) -> str:
        """The host and port, without credentials."""
        return urlsplit(self.url).netloc.rpartition("@")[2]

    def redact_secrets(self, text: str) -> str:
        """Replace each word of `text` that contains the key, the URL's password or a fragment of either."""
        for secret in filter(None, (self.key, unquote(urlsplit(self.url).password or ""))):
            text = " ".join("[key]" if _contains_secret(word, secret) else word for word in text.split())
        return text


def _contains_secret(word: str, secret: str) -> bool:
    length = MIN_SECRET_FRAGMENT_LENGTH
    if len(secret) < length:  # A placeholder such as `x` is a substring of many unrelated words.
        return bool(re.search(rf"(?<![A-Za-z]){re.escape(secret)}(?![A-Za-z])", word))
    return any(word[start : start + length] in secret for start in range(len(word) - length + 1))


def find_endpoint(environment: Mapping[str, str], model: str | None = None) -> Endpoint:
    """`model` takes precedence over `environment`. InvalidInputError names the variable to set."""
    variables = select_set_variables(environment)
    provider = variables.get("COGMATCH_LLM_PROVIDER", "").lower()
    if provider and provider not in OFFICIAL_URLS:
        raise make_choice_error("COGMATCH_LLM_PROVIDER", provider, OFFICIAL_URLS)
    model = model or variables.get("COGMATCH_LLM_MODEL")

    if "COWORLD_LLM_ENDPOINT" in variables:  # The sidecar implements both APIs, and needs no key.
        provider = provider or "openai"
        url = _read_url(variables, "COWORLD_LLM_ENDPOINT").removesuffix("/v1")
        url += "/v1" if provider == "openai" else ""
        model = _convert_to_slug(model or variables.get("COWORLD_LLM_MODEL", DEFAULT_ANTHROPIC_MODEL))
        return Endpoint(provider, url, PLACEHOLDER_KEY, model, is_sidecar=True)

    provider = _select_provider(variables, provider)
    url_variable = f"{provider.upper()}_BASE_URL"
    url = _read_url(variables, url_variable) if url_variable in variables else OFFICIAL_URLS[provider]
    key_variable = next((name for name in KEY_VARIABLES[provider] if name in variables), "")
    key = variables.get(key_variable, PLACEHOLDER_KEY)
    if not re.fullmatch(r"[!-~]+", key):
        raise InvalidInputError(
            f"{key_variable} contains whitespace or a non-ASCII character; paste it again"
        )
    if not model and provider == "openai":
        raise InvalidInputError("an OpenAI-compatible endpoint needs a model name: set COGMATCH_LLM_MODEL")
    return Endpoint(provider, url, key, model or DEFAULT_ANTHROPIC_MODEL, key_variable=key_variable)


def _select_provider(variables: Mapping[str, str], requested: str) -> str:
    selectors = {name: [*keys, f"{name.upper()}_BASE_URL"] for name, keys in KEY_VARIABLES.items()}
    configured = [name for name in selectors if variables.keys() & selectors[name]]
    if requested and requested not in configured:
        raise InvalidInputError(
            f"COGMATCH_LLM_PROVIDER is {requested}, so set {' or '.join(selectors[requested])}"
        )
    if not configured:
        raise InvalidInputError(NOT_CONFIGURED_MESSAGE)
    if not requested and len(configured) > 1:  # A default could bill the wrong account.
        raise InvalidInputError(
            "two providers are configured: set COGMATCH_LLM_PROVIDER to openai or anthropic"
        )
    return requested or configured[0]


def _convert_to_slug(model: str) -> str:
    """The reference servers' configs use Anthropic's model names, and the sidecar accepts OpenRouter's."""
    name = re.fullmatch(r"(claude-[a-z]+-\d+)(?:-(\d{1,2}))?(?:-\d{8})?", model)
    return "anthropic/" + ".".join(filter(None, name.groups())) if name else model


def _read_url(variables: Mapping[str, str], name: str) -> str:
    try:
        parts = urlsplit(url := variables[name])
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return url.rstrip("/")
    except ValueError:
        pass
    raise InvalidInputError(f"{name} should look like http://HOST:PORT/PATH or https://HOST/PATH")
