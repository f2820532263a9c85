"""Saves a finished match."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass, field

import orjson

from cogmatch.protocol.errors import InvalidInputError
from cogmatch.server import files
from cogmatch.server.session.session import MatchSession


@dataclass
class MatchOutputs:
    replay: str
    results: str | None = None
    replay_method: str = "PUT"
    results_method: str = "PUT"
    failures: list[str] = field(default_factory=list, init=False)

    def save_if_finished(self, session: MatchSession) -> Awaitable[None] | None:
        return asyncio.to_thread(self._write_outputs, session) if session.match.results else None

    def raise_failures(self) -> None:
        if self.failures:
            raise InvalidInputError("\n".join(self.failures))

    def _write_outputs(self, session: MatchSession) -> None:
        # The replay is written first, because a platform treats the results file as the completion marker.
        self._write_output("replay", self.replay, session.replay_json, self.replay_method)
        if self.results:
            self._write_output(
                "results", self.results, orjson.dumps(session.match.results) + b"\n", self.results_method
            )

    def _write_output(self, kind: str, location: str, data: bytes, method: str) -> None:
        try:
            files.write_location(location, data, method)
        except InvalidInputError as error:
            try:
                recovery = f"a copy is in {files.write_private(f'cogmatch-{kind}-', data)}"
            except OSError as copy_error:
                recovery = f"writing a temporary copy also failed ({copy_error.strerror})"
            self.failures.append(f"the {kind} could not be saved to {error}; {recovery}")
