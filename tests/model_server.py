"""A loopback server that mocks the OpenAI and Anthropic APIs."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

KEY = "sk-test-4f9c1b7e2a6d8035e1c7"
PROVIDERS = ("openai", "anthropic")
# Blank counts as unset, so a developer's own keys and endpoints never reach a test.
UNCONFIGURED = dict.fromkeys(
    [
        *(
            "OPENAI_API_KEY",
            "OPENAI_BASE_URL",
            "ANTHROPIC_API_KEY",
            "ANTHROPIC_AUTH_TOKEN",
            "ANTHROPIC_BASE_URL",
        ),
        *("COWORLD_LLM_ENDPOINT", "COWORLD_LLM_MODEL", "PLAYER_PROMPT", "PLAYER_PROMPT_FILE"),
        *("COGMATCH_LLM_PROVIDER", "COGMATCH_LLM_MODEL", "COGMATCH_LLM_MAX_OUTPUT_TOKENS"),
        *("COGMATCH_LLM_TEMPERATURE", "COGMATCH_LLM_EFFORT", "COGMATCH_LLM_EXTRA_BODY"),
        *("COGMATCH_LLM_BUDGET_TOKENS", "COGMATCH_LLM_BUDGET_USD", "COGMATCH_LLM_PRICES"),
        *("COGMATCH_LLM_OBJECTIVE", "COGMATCH_LLM_TRANSCRIPTS"),
    ],
    "",
)
ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    500: "api_error",
    529: "overloaded_error",
}


@dataclass
class TextReply:
    text: str
    stop_reason: str = "complete"
    """`complete`, `truncated` and `refusal` are translated for each API. Others are sent unchanged."""
    reasoning: str = ""
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    cost: float | None = None


@dataclass
class ErrorReply:
    status: int
    message: str = "no"
    headers: dict = field(default_factory=dict)
    code: str | None = None
    param: str | None = None


@dataclass
class Call:
    path: str
    headers: Any
    body: dict

    @property
    def system_prompt(self):
        return self.body.get("system") or self.body["messages"][0]["content"]

    @property
    def messages(self):
        return [message["content"] for message in self.body["messages"] if message["role"] != "system"]

    @property
    def schema(self):
        if response_format := self.body.get("response_format"):
            assert (
                response_format["type"] == "json_schema" and response_format["json_schema"]["strict"] is True
            )
            return response_format["json_schema"]["schema"]
        return self.body.get("output_config", {}).get("format", {}).get("schema")


class ModelServer(ThreadingHTTPServer):
    """Sends `responses` in order, and repeats the last.

    Each is an order, a TextReply, an ErrorReply, bytes, None to drop the connection, or a function of a Call.
    """

    request_queue_size = 32

    def __init__(self, *responses):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.responses, self.calls = list(responses), []
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    def build_environment(self, provider="openai"):
        if provider == "sidecar":
            return UNCONFIGURED | {"COWORLD_LLM_ENDPOINT": self.url}
        return UNCONFIGURED | {
            f"{provider.upper()}_BASE_URL": self.url + ("/v1" if provider == "openai" else ""),
            f"{provider.upper()}_API_KEY": KEY,
            "COGMATCH_LLM_MODEL": "small",
        }

    def block_until_closed(self, call):
        self.closing.wait(60)

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        call = Call(self.path, self.headers, json.loads(self.rfile.read(int(self.headers["content-length"]))))
        self.server.calls.append(call)
        responses = self.server.responses
        response = responses.pop(0) if len(responses) > 1 else responses[0]
        response = response(call) if callable(response) else response
        is_openai = {"/v1/chat/completions": True, "/v1/messages": False}[self.path]
        if isinstance(response, bytes):
            self._send_response(200, response, {"content-type": "text/html"})
        elif isinstance(response, ErrorReply):
            self._send_response(
                response.status, json.dumps(_build_error(response, is_openai)).encode(), response.headers
            )
        elif response is not None:
            reply = response if isinstance(response, TextReply) else TextReply(json.dumps(response))
            self._send_response(
                200, json.dumps((_build_completion if is_openai else _build_message)(reply)).encode(), {}
            )

    def _send_response(self, status, body, headers):
        self.send_response(status)
        for name, value in {
            "content-type": "application/json",
            "content-length": len(body),
            **headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def _build_error(error, is_openai):
    details = {"type": ERROR_TYPES.get(error.status, "invalid_request_error"), "message": error.message}
    if is_openai:
        return {"error": details | {"param": error.param, "code": error.code}}
    return {"type": "error", "error": details, "request_id": "req_1"}


def _build_completion(reply):
    is_refusal = reply.stop_reason == "refusal"
    message = {"content": None if is_refusal else reply.text, "refusal": reply.text if is_refusal else None}
    message["reasoning_content"] = reply.reasoning
    reasons = {"complete": "stop", "truncated": "length", "refusal": "stop"}
    reason = reasons.get(reply.stop_reason, reply.stop_reason)
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": "small",
        "choices": [{"index": 0, "message": {"role": "assistant", **message}, "finish_reason": reason}],
        "usage": {
            "prompt_tokens": 100,
            "completion_tokens": 7,
            "total_tokens": 107,
            "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
            "completion_tokens_details": {"reasoning_tokens": reply.reasoning_tokens},
            "cost": reply.cost,
        },
    }


def _build_message(reply):
    thinking = {"type": "thinking", "thinking": reply.reasoning, "signature": "s"}
    reasons = {"complete": "end_turn", "truncated": "max_tokens"}
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "small",
        "content": [thinking, {"type": "text", "text": reply.text}],
        "stop_reason": reasons.get(reply.stop_reason, reply.stop_reason),
        "stop_sequence": None,
        "usage": {
            "input_tokens": 60 - reply.cached_tokens,
            "cache_creation_input_tokens": 40,
            "cache_read_input_tokens": reply.cached_tokens,
            "output_tokens": 7,
            "output_tokens_details": {"thinking_tokens": reply.reasoning_tokens},
            "cost": reply.cost,
        },
    }
