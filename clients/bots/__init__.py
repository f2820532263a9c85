"""The bundled bots that are not baselines."""

BUNDLED: dict[str, str] = {
    "planner": "cogmatch.clients.bots.planner:Planner",
    "llm": "cogmatch.clients.bots.llm:LlmBot",
}
"""Maps each bot's name to its `module:name`."""
