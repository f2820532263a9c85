"""Writes one seat's transcript as its match is played, so that a killed process loses no finished turn."""

import logging
import os
import secrets
import time
from collections.abc import Mapping
from pathlib import Path

from cogmatch.protocol.errors import InvalidInputError, prefix_errors
from cogmatch.protocol.match.transcript import TranscriptHeader, TranscriptTurn

log = logging.getLogger("cogmatch.llm")

TRANSCRIPTS_VARIABLE = "COGMATCH_LLM_TRANSCRIPTS"


def prepare_transcript_directory(environment: Mapping[str, str]) -> Path | None:
    """Create the directory that `environment` names, so that a bad path is reported before any request."""
    if not (location := environment.get(TRANSCRIPTS_VARIABLE, "").strip()):
        return None
    with prefix_errors(f"{TRANSCRIPTS_VARIABLE}: {location}"):
        directory = Path(location).expanduser().absolute()
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not os.access(directory, os.W_OK):
            raise InvalidInputError("the directory is not writable")
    return directory


class TranscriptWriter:
    def __init__(self, directory: Path, header: TranscriptHeader) -> None:
        timestamp = time.strftime("%Y%m%d-%H%M%S")
        self.path = directory / f"{header.game}-{timestamp}-slot{header.slot}-{secrets.token_hex(4)}.jsonl"
        self._unwritten = header.model_dump_json().encode() + b"\n"
        self._system: str | None = None

    def append_turn(self, turn: TranscriptTurn) -> None:
        """A write error costs no turn: the unwritten bytes are written with the next one."""
        system, self._system = None if turn.system == self._system else turn.system, turn.system
        self._unwritten += turn.model_copy(update={"system": system}).model_dump_json().encode() + b"\n"
        try:
            with open(self.path, "ab", buffering=0, opener=_open_private) as file:
                while self._unwritten:
                    self._unwritten = self._unwritten[file.write(self._unwritten) :]
        except OSError as error:
            log.warning("turn %d could not be written to %s: %s", turn.turn, self.path, error.strerror)


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
