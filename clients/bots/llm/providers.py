"""Sends one request to a model, through its provider's client library."""

import importlib
import math
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

from cogmatch.clients.bots.llm.endpoint import OFFICIAL_URLS, Endpoint
from cogmatch.clients.bots.llm.errors import ModelCallError, classify_http_error
from cogmatch.clients.bots.llm.settings import Settings
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.games.models import JsonObject
from cogmatch.protocol.match.transcript import Usage
from cogmatch.protocol.proxies import build_direct_mounts
from cogmatch.protocol.text import truncate_text

ERROR_BODY_LENGTH, ERROR_EXCERPT_LENGTH = 4000, 240
MALFORMED_RESPONSE_ERRORS = (
    AttributeError,
    LookupError,
    OverflowError,
    RecursionError,
    TypeError,
    ValueError,
)
MIN_REAL_KEY_LENGTH = 12
"""A shorter key is a placeholder, and may be a word that orders use, such as `none`."""
COMPLETE_STOP_REASONS = frozenset({"", "stop", "end_turn", "stop_sequence", "eos", "eos_token", "complete"})
TRUNCATED_STOP_REASONS = frozenset({"length", "max_tokens", "model_context_window_exceeded"})
OPENING_TAG, CLOSING_TAG = re.compile(r"\s*<think(?:ing)?>", re.I), re.compile(r"</think(?:ing)?>", re.I)


@dataclass(frozen=True)
class Request:
    system: str
    messages: list[dict[str, str]]
    headers: dict[str, str]
    schema: JsonObject | None
    max_output_tokens: int


@dataclass(frozen=True)
class Reply:
    text: str
    reasoning: str
    stop_reason: str
    usage: Usage


class Provider(ABC):
    def __init__(self, endpoint: Endpoint, settings: Settings) -> None:
        self.endpoint, self.settings = endpoint, settings
        try:
            self._library: Any = importlib.import_module(endpoint.provider)
        except ImportError:
            raise InvalidInputError(
                f'the {endpoint.provider} package is missing: run `pip install ".[llm]"` in the project'
            ) from None
        try:
            # The agent retries and times out, since it has the deadline. A redirect would leak the key.
            self._http = self._library.DefaultAsyncHttpxClient(
                follow_redirects=False, mounts=build_direct_mounts(endpoint.url)
            )
            self._create_client(base_url=endpoint.url, http_client=self._http, max_retries=0, timeout=None)
        except Exception as error:  # The clients read proxies, certificates and more from the environment.
            raise InvalidInputError(
                f"the {endpoint.provider} client could not start: {self._format_excerpt(error)}"
            ) from None

    async def send_request(self, request: Request) -> Reply:
        """Return the reply, with its reasoning separated and no key in it. Raises ModelCallError."""
        address = self.endpoint.address
        try:
            reply = await self._call_api(request)
            inline_reasoning, text = split_reasoning(reply.text)
            reasoning = "\n\n".join(filter(None, (reply.reasoning.strip(), inline_reasoning)))
            return replace(reply, text=self._redact_key(text), reasoning=self._redact_key(reasoning))
        except self._library.APIStatusError as error:
            status, response = error.status_code, error.response
            message = f"HTTP {status} from {address}: {self._format_excerpt(_get_error_message(error.body))}"
            body = response.text[:ERROR_BODY_LENGTH]
            raise classify_http_error(status, response.headers, body, message) from None
        except self._library.APIConnectionError as error:
            cause = self._format_excerpt(str(error.__cause__ or "") or error)
            raise ModelCallError(f"no response from {address}: {cause}") from None
        except (self._library.APIError, *MALFORMED_RESPONSE_ERRORS):
            # The client libraries do not validate a response, so an HTML page raises one of these.
            raise ModelCallError(
                f"the response from {address} is not in the format of the {self.endpoint.provider} API"
            ) from None

    async def close(self) -> None:
        await self._http.aclose()

    @abstractmethod
    def _create_client(self, **options: Any) -> None:
        """Create the client, and trigger its lazy imports."""

    @abstractmethod
    async def _call_api(self, request: Request) -> Reply: ...

    def _build_extra_body(self, **fields: object) -> JsonObject:
        """Anthropic's library has no `temperature` argument, though compatible servers accept the field."""
        return self.settings.extra_body | _omit_none(temperature=self.settings.temperature, **fields)

    def _format_excerpt(self, message: object) -> str:
        redacted = self.endpoint.redact_secrets(str(message)[:ERROR_BODY_LENGTH])
        return truncate_text(redacted, ERROR_EXCERPT_LENGTH)

    def _redact_key(self, text: str) -> str:
        """A reply is written to logs, transcripts and the replay, which also require valid UTF-8."""
        key, text = self.endpoint.key, text.encode(errors="replace").decode()
        return text.replace(key, "[key]") if len(key) >= MIN_REAL_KEY_LENGTH else text


class OpenAiProvider(Provider):
    def _create_client(self, **options: Any) -> None:
        self._completions = self._library.AsyncOpenAI(api_key=self.endpoint.key, **options).chat.completions
        # OpenAI's reasoning models reject the older parameter, and some other servers ignore the newer.
        is_official = self.endpoint.url == OFFICIAL_URLS["openai"]
        self._limit_parameter = "max_completion_tokens" if is_official else "max_tokens"

    async def _call_api(self, request: Request) -> Reply:
        options: JsonObject = {self._limit_parameter: request.max_output_tokens}
        if request.schema:
            json_schema = {"name": "order", "strict": True, "schema": request.schema}
            options["response_format"] = {"type": "json_schema", "json_schema": json_schema}
        try:
            completion = await self._completions.create(
                model=self.endpoint.model,
                messages=[{"role": "system", "content": request.system}, *request.messages],
                extra_headers=request.headers,
                extra_body=self._build_extra_body(reasoning_effort=self.settings.effort),
                **options,
            )
        except self._library.BadRequestError as error:
            rejects_max_tokens = error.param == "max_tokens" and error.code == "unsupported_parameter"
            if "max_tokens" not in options or not rejects_max_tokens:
                raise
            self._limit_parameter = "max_completion_tokens"
            return await self._call_api(request)
        if body := getattr(completion, "error", None):  # OpenRouter reports errors after sending status 200.
            excerpt = self._format_excerpt(_get_error_message(body))
            raise ModelCallError(f"an error from {self.endpoint.address}: {excerpt}")
        choice, usage = completion.choices[0], completion.usage
        message = choice.message
        reasoning = getattr(message, "reasoning_content", None) or getattr(message, "reasoning", None)
        return Reply(
            message.content or message.refusal or "",
            reasoning if isinstance(reasoning, str) else "",
            "refusal" if message.refusal else (choice.finish_reason or "").lower(),
            Usage(
                replies=1,
                input_tokens=_sum_counts(usage, "prompt_tokens"),
                cached_tokens=_sum_counts(getattr(usage, "prompt_tokens_details", None), "cached_tokens"),
                output_tokens=_sum_counts(usage, "completion_tokens"),
                reasoning_tokens=_sum_counts(
                    getattr(usage, "completion_tokens_details", None), "reasoning_tokens"
                ),
                cost_usd=_get_cost(usage),
            ),
        )


class AnthropicProvider(Provider):
    def _create_client(self, **options: Any) -> None:
        argument = "auth_token" if self.endpoint.key_variable == "ANTHROPIC_AUTH_TOKEN" else "api_key"
        self._messages = self._library.AsyncAnthropic(**{argument: self.endpoint.key}, **options).messages

    async def _call_api(self, request: Request) -> Reply:
        output_format = request.schema and {"type": "json_schema", "schema": request.schema}
        output_config = _omit_none(format=output_format, effort=self.settings.effort)
        message = await self._messages.create(
            model=self.endpoint.model,
            max_tokens=request.max_output_tokens,
            system=request.system,
            messages=request.messages,
            extra_headers=request.headers,
            extra_body=self._build_extra_body(output_config=output_config or None),
        )
        usage = message.usage
        return Reply(
            "".join(block.text for block in message.content if block.type == "text"),
            "\n\n".join(block.thinking or "" for block in message.content if block.type == "thinking"),
            (message.stop_reason or "").lower(),
            Usage(
                replies=1,
                input_tokens=_sum_counts(
                    usage, "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"
                ),
                cached_tokens=_sum_counts(usage, "cache_read_input_tokens"),
                output_tokens=_sum_counts(usage, "output_tokens"),
                reasoning_tokens=_sum_counts(
                    getattr(usage, "output_tokens_details", None), "thinking_tokens"
                ),
                cost_usd=_get_cost(usage),
            ),
        )


def create_provider(endpoint: Endpoint, settings: Settings) -> Provider:
    """Sends no request, but takes a second or two to import the client library."""
    return (OpenAiProvider if endpoint.provider == "openai" else AnthropicProvider)(endpoint, settings)


def split_reasoning(content: str) -> tuple[str, str]:
    """Return the leading `<think>` block of `content`, and the rest. An unclosed block leaves no rest.

    Some chat templates end the prompt with the opening tag, so that `content` has only the closing one.
    """
    opening, closing = OPENING_TAG.match(content), CLOSING_TAG.search(content)
    if not opening and (not closing or content.lstrip().startswith(("{", "```"))):
        return "", content
    start = opening.end() if opening else 0
    end, rest_start = closing.span() if closing else (len(content), len(content))
    return content[start:end].strip(), content[rest_start:].lstrip()


def _omit_none(**fields: object) -> JsonObject:
    return {name: value for name, value in fields.items() if value is not None}


def _sum_counts(usage: object, *names: str) -> int:
    return sum(max(0, int(getattr(usage, name, None) or 0)) for name in names)


def _get_cost(usage: object) -> float | None:
    """OpenRouter and some gateways add `cost`, in US dollars."""
    cost = getattr(usage, "cost", None)
    return cost if isinstance(cost, int | float) and 0 <= cost < math.inf else None


def _get_error_message(body: object) -> object:
    """The two APIs nest an error's message at different depths."""
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    return body or "no reason given"
