"""Plays one seat over a WebSocket, in a process that runs nothing else."""

import atexit
import logging
import os
import sys
import threading
from functools import partial

from cogmatch.clients.sdk.content import ContentJournal
from cogmatch.clients.sdk.executor import BotExecutor
from cogmatch.clients.sdk.file_audit import install_audit
from cogmatch.clients.sdk.importer import load_bot
from cogmatch.clients.sdk.process_state import flush_files, limit_exit_time, prepare_process
from cogmatch.clients.sdk.replies import BotError
from cogmatch.clients.sdk.seat import SeatClient, start_socket_thread
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.wire import URL_VARIABLE

log = logging.getLogger("cogmatch.bot")

EXIT_TIMEOUT_SECONDS = 0.5
"""How long the process waits for a bot that is still running after it has lost its seat."""
FINISH_FAILED_STATUS = 87
"""The exit status of `main` if the bot's `finish` raised."""


def play_in_process(name: str, source: str, url: str) -> SeatClient:
    """The bot has the main thread from its import on: signals, SQLite and PyTorch's modes depend on that."""
    prepare_process()
    _detach_logging()
    try:
        bot = load_bot(name, source)
    except BotError as error:
        raise InvalidInputError(str(error)) from None
    executor, has_stopped = BotExecutor(), threading.Event()
    client = SeatClient(bot, executor)
    results = start_socket_thread(client.play_match(url))

    def exit_if_hung(_: object) -> None:
        """A main thread that hangs cannot be stopped in any other way."""
        if not has_stopped.wait(EXIT_TIMEOUT_SECONDS):
            if error := results.exception():
                log.error("error: %s", error)
            atexit._run_exitfuncs()
            flush_files()
            os._exit(1 if error else 0)

    results.add_done_callback(exit_if_hung)
    try:
        executor.run_jobs()
    finally:
        has_stopped.set()
    limit_exit_time(1 if results.exception() else 0)
    results.result()
    return client


def _detach_logging() -> None:
    """Leave the root logger unconfigured for the bot."""
    logger = logging.getLogger("cogmatch")
    logger.handlers, logger.propagate, logging.root.handlers = logging.root.handlers, False, []
    logging.getLogger("websockets").setLevel(logging.INFO)  # Below that, it logs the seat's token.


def _exit_if_changed(journal: ContentJournal, path: str) -> None:
    """A remote server records the match whatever happens here, so the bot must not read other content."""
    if journal.has_changed(path):
        log.error("error: %s has changed since this bot was started", path)
        os._exit(1)


def main() -> None:
    """The launcher's entry point. The arguments are those of `child.py`, without the file descriptor."""
    name, source, *journal = sys.argv[1:]
    logging.basicConfig(format="%(message)s")
    if journal:
        install_audit(*journal, before_read=partial(_exit_if_changed, ContentJournal(*journal)))
    try:
        client = play_in_process(name, source, os.environ[URL_VARIABLE])
    except InvalidInputError as error:
        sys.exit(f"error: {error}")
    sys.exit(FINISH_FAILED_STATUS if client.has_finish_error else 0)
