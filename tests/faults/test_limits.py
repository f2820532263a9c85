"""Checks the figures in docs/limits.md against the code."""

import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest
from websockets import http11

from cogmatch.cli.arena.serve import serve_arena
from cogmatch.protocol.api.competition import NewCompetition
from cogmatch.protocol.api.tournament import Entrant, NewTournament
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.games import MODELS
from cogmatch.protocol.match.config import Hosting
from cogmatch.protocol.text.parsing import MIB, parse_json
from cogmatch.server.arena.models.plan import RATED_TIMEOUTS
from cogmatch.server.arena.models.settings import Settings, VisitorSettings
from cogmatch.server.arena.services.upload_runner import VALIDATION_CONFIG
from tests.support import ROOT

UNITS = {" KiB": 1024, " MiB": MIB, " GiB": 1024 * MIB, "%": 0.01, " minutes": 60, "": 1}
FIGURE = re.compile(rf"(\d+(?:[,.]\d+)*)({'|'.join(UNITS)})")


def get_field_schema(model, field):
    schema = model.model_json_schema()["properties"][field]
    return schema.get("anyOf", [schema])[0] | schema


def find_max_json_depth():
    for depth in range(1, 10_000):
        try:
            parse_json("[" * depth + "0" + "]" * depth)
        except InvalidInputError:
            return depth - 1
    return None


HOSTING = Hosting()
# By row, in the order of its figures. A string is the path of a constant in the package.
FIGURES = {
    "A message": ["protocol.wire.MAX_MESSAGE_BYTES"],
    "Messages and connections in one turn": ["protocol.wire.MAX_MESSAGES_PER_TURN"],
    "Pings and fragments between the server's pings": ["server.transport.uvicorn_websocket.MAX_IDLE_FRAMES"],
    "Unread output": ["server.transport.uvicorn_websocket.MAX_UNSENT_BYTES"],
    "An unanswered ping": ["server.session.routes.PING_MARGIN_SECONDS"],
    "Time disconnected with an order due, per outage": [
        "server.match.seat.RECONNECT_ALLOWANCE_SECONDS",
        "server.match.seat.BROWSER_ABSENT_TURNS",
    ],
    "`say`": [
        "protocol.games.factory_commons.orders.SAY_LIMIT",
        "protocol.games.fruit_market.orders.SAY_LIMIT",
    ],
    "`notes`": [
        "protocol.games.factory_commons.orders.NOTES_LIMIT",
        "protocol.games.fruit_market.orders.NOTES_LIMIT",
    ],
    "A prompt sent to the server": ["protocol.reference.MAX_PROMPT_LENGTH"],
    "Connect timeout": [
        HOSTING.player_connect_timeout_seconds,
        RATED_TIMEOUTS["player_connect_timeout_seconds"],
    ],
    "Order timeout": [MODELS[game].order_timeout_seconds for game in ("factory-commons", "fruit-market")],
    "Total play time": [
        "server.match.machine.PLAY_FRACTION",
        HOSTING.episode_timeout_seconds,
        RATED_TIMEOUTS["episode_timeout_seconds"],
    ],
    "Any wait": ["server.match.machine.WAIT_FRACTION"],
    "Spectators with the token, and without": ["server.session.spectators.MAX_SPECTATORS"],
    "Spectators of all matches": ["server.session.spectators.CONNECTION_FRACTION"],
    "Send timeout for a spectator": ["server.session.spectators.SEND_TIMEOUT_SECONDS"],
    "Connections": [
        "server.transport.uvicorn_http.MAX_DESCRIPTORS",
        "server.transport.uvicorn_http.RESERVED_DESCRIPTORS",
    ],
    "A request's head": ["server.transport.uvicorn_http.MAX_HEAD_BYTES"],
    "A line in a WebSocket's handshake": [http11.MAX_LINE_LENGTH],
    "Time for a request to arrive": [
        "server.transport.uvicorn_http.REQUEST_SECONDS",
        "server.transport.uvicorn_http.REQUEST_SECONDS",
        "server.transport.uvicorn_http.BODY_BYTES_PER_TIMEOUT",
    ],
    "A ping unanswered by a spectator or in the lobby": ["server.transport.uvicorn_server.PING_SECONDS"],
    "Time to read the last messages after a close": [
        "server.transport.uvicorn_websocket.CLOSE_TIMEOUT_SECONDS"
    ],
    "Queued log lines for a remote collector": ["server.host.remote_log.MAX_QUEUED_LINES"],
    "Requests from one address, or lobby connections of one owner": [
        "server.arena.web.rate_limit.REQUESTS_PER_SECOND",
        "server.arena.web.rate_limit.BURST_SIZE",
    ],
    "Registrations from one address": ["server.arena.web.access.REGISTRATIONS_PER_HOUR"],
    "A request's body": [
        "server.arena.web.inputs.MAX_BODY_BYTES",
        "server.arena.web.api.keys.MAX_KEY_BODY_BYTES",
    ],
    "Keys and values in a request's body": ["server.arena.web.inputs.MAX_BODY_VALUES"],
    "Items on a page": ["server.arena.queries.paging.MAX_PAGE_SIZE"],
    "Names in a standing's `tied_with`": ["protocol.api.arena.MAX_NAMED_TIES"],
    "Live matches on a node": [Settings.max_matches],
    "Time without a node's heartbeat": [Settings.failover_seconds],
    "A match's age before its turns are stored": [
        "server.arena.services.match_manager.PERSIST_DELAY_SECONDS"
    ],
    "The name of an owner, a bot or a version": ["protocol.api.arena.MAX_NAME_LENGTH"],
    "An owner's bots": [
        "server.arena.queries.bots.MAX_VERSIONS_PER_OWNER",
        "server.arena.queries.bots.MAX_ONLINE_PER_OWNER",
    ],
    "One bot's concurrent matches": ["protocol.wire.MAX_MATCHES_PER_BOT"],
    "Consecutive timeouts of a rated bot": ["server.match.faults.HUNG_AFTER_TURNS"],
    "Consecutive rated matches that a bot stalls": [
        "server.arena.models.strikes.MAX_STRIKES",
        "server.arena.queries.bots.SUSPENSION_SECONDS",
    ],
    "The cause of a bot's fault": [
        "server.arena.queries.outcomes.MAX_CAUSE_LENGTH",
        "server.evaluation.bot_log.MAX_CAUSE_LENGTH",
    ],
    "An archive, or a single file": ["server.sandbox.bundle.MAX_ARCHIVE_BYTES"],
    "Its unpacked size": ["server.sandbox.bundle.MAX_UNPACKED_BYTES"],
    "Its files, and a path's length": [
        "server.sandbox.bundle.MAX_FILE_COUNT",
        "server.sandbox.bundle.MAX_PATH_BYTES",
    ],
    "Entries in a zip, with directories and ignored files": ["server.sandbox.packing.MAX_ZIP_ENTRIES"],
    "Its command": ["server.sandbox.bundle.MAX_COMMAND_LENGTH"],
    "An owner's submissions": [inspect.signature(serve_arena).parameters["submissions_per_hour"].default],
    "An owner's versions, and their archives": [
        "server.arena.queries.bots.MAX_VERSIONS_PER_OWNER",
        "server.arena.queries.submissions.MAX_STORED_BYTES_PER_OWNER",
    ],
    "Time to start in a validation match": [VALIDATION_CONFIG["player_connect_timeout_seconds"]],
    "An owner's stored outputs of validation matches": [
        "server.arena.queries.submissions.MAX_VALIDATION_OUTPUTS_PER_OWNER"
    ],
    "An owner's stored outputs of ladder matches and challenges": [
        "server.arena.queries.outputs.MAX_LADDER_OUTPUTS_PER_OWNER"
    ],
    "An owner's bot names on the ladder": ["server.arena.queries.versions.MAX_LADDER_NAMES_PER_OWNER"],
    "Submissions or outputs on a page": ["server.arena.web.api.uploads.MAX_OUTPUTS_PER_PAGE"],
    "A session": [
        "server.arena.queries.sessions.SESSION_DAYS",
        "server.arena.queries.sessions.MAX_SESSIONS_PER_KEY",
    ],
    "An owner's challenges": [
        Settings.challenges_per_hour,
        "server.arena.queries.challenges.MAX_LIVE_PER_OWNER",
    ],
    "Sandboxes of challenges on a node": [],
    "The request for an unrated match": [
        "server.arena.web.api.teams.MAX_REQUEST_BYTES",
        "protocol.api.teams.MAX_OPPONENTS",
    ],
    "Live matches of visitors on a node": [VisitorSettings.max_matches],
    "Matches from one address": [VisitorSettings.matches_per_hour],
    "Uploaded bots in one match": ["server.arena.services.unrated_matches.MAX_UPLOADS_PER_VISITOR_MATCH"],
    "Time to join, and for a turn": [
        "server.arena.services.unrated_matches.VISITOR_CONNECT_TIMEOUT_SECONDS",
        VisitorSettings.turn_seconds,
    ],
    "Memory, processes, CPU, `/tmp` and output": [],
    "CPU time while paused": ["server.sandbox.monitor.MAX_PAUSED_CPU_SECONDS"],
    "Open files of one process": ["server.sandbox.limits.MAX_OPEN_FILES"],
    "Connections to its seat": [
        "server.sandbox.relay.MAX_OPEN_CONNECTIONS",
        "server.sandbox.relay.MAX_CONNECTIONS",
    ],
    "Sandboxes on a node": ["cli.arena.serve.SANDBOXES_PER_CORE"],
    "Matches in a batch of local bots": ["server.arena.tournaments.coordinator.MAX_LOCAL_BATCH_SIZE"],
    "Concurrent batches with remote entrants, per node": [
        "server.arena.tournaments.work_queue.MAX_CONCURRENT_REMOTE_BATCHES"
    ],
    "Consecutive unexpected errors in one batch": ["server.arena.tournaments.coordinator.MAX_BATCH_FAILURES"],
    "Unpacked bundles on a node": [
        "server.arena.services.bundle_cache.MAX_CACHED_BUNDLES",
        "server.arena.services.bundle_cache.MAX_CACHE_BYTES",
    ],
    "Unfinished in one arena": ["server.arena.queries.tournaments.MAX_UNFINISHED"],
    "Entrants": ["protocol.api.tournament.MAX_ENTRANTS"],
    "Matches": ["protocol.api.tournament.MAX_MATCHES", "protocol.api.tournament.MAX_REMOTE_MATCHES"],
    "Variants, and house bots": [
        get_field_schema(NewTournament, key)["maxItems"] for key in ("variants", "house")
    ],
    "Its name, or an entrant's": [get_field_schema(NewTournament, "name")["maxLength"]],
    "An entrant's `bot`, and `remote`": [
        get_field_schema(Entrant, key)["maxLength"] for key in ("bot", "remote")
    ],
    "The wait for an offline entrant": [get_field_schema(NewTournament, "wait_seconds")["default"]],
    "Teams": [get_field_schema(NewCompetition, "roster")["maxItems"]],
    "Matches in its final": [get_field_schema(NewCompetition, "final_matches")["maximum"]],
    "The rows below a roster's header": ["protocol.api.roster.MAX_ROSTER_ROWS"],
    "A roster file, and the rows up to its header": [
        "protocol.api.roster.MAX_ROSTER_BYTES",
        "protocol.api.roster.MAX_HEADER_ROWS",
    ],
    "An action's reason": ["protocol.api.competition.MAX_REASON_LENGTH"],
    "A timeout": ["protocol.match.config.MIN_TIMEOUT_SECONDS", "protocol.match.config.MAX_TIMEOUT_SECONDS"],
    "A token": ["protocol.match.config.MAX_TOKEN_LENGTH"],
    "A player's name": ["protocol.match.config.MAX_NAME_LENGTH"],
    "`model`, and `max_output_tokens`": [
        get_field_schema(Hosting, "model")["maxLength"],
        get_field_schema(Hosting, "max_output_tokens")["maximum"],
    ],
    "A config or a tournament file": ["protocol.match.config.MAX_CONFIG_BYTES"],
    "A prompt file": ["clients.bots.llm.prompts.MIB"],
    "A transcript": ["server.match.transcripts.MAX_TRANSCRIPT_BYTES"],
    "A script's line": ["server.simulate.MAX_LINE_LENGTH"],
    "A replay": ["server.match.replay.MAX_REPLAY_BYTES"],
    "Keys and values in one JSON text": ["protocol.text.parsing.MAX_JSON_VALUES"],
    "Nesting in JSON": [find_max_json_depth()],
    "Parts of a dotted name in TOML": ["protocol.api.tournament.MAX_KEY_PARTS"],
    "Causes in one error message": ["protocol.errors.MAX_CAUSES"],
    "Timeout of an idle download or upload": [
        "server.files.http_requests.HTTP_TIMEOUT_SECONDS",
        "server.files.http_requests.HTTP_ATTEMPTS",
    ],
    "A message to the Python SDK": ["clients.sdk.connection.MAX_MESSAGE_BYTES"],
    "The SDK's wait for a server": [
        "protocol.wire.DEFAULT_CONNECT_TIMEOUT_SECONDS",
        "clients.sdk.lobby.CONNECT_TIMEOUT_SECONDS",
    ],
    "Time to exit after the end, if `cogmatch` started it": ["protocol.wire.FINISH_SECONDS"],
    "A local seat's output in one match": ["server.runner.output.MAX_OUTPUT_BYTES"],
    "A traceback from a Python bot": ["clients.sdk.replies.MAX_CAUSE_LENGTH"],
    "Idle processes of Python bots": [
        "server.runner.launcher.MAX_IDLE_PROCESSES",
        "server.runner.launcher.MAX_IDLE_MEMORY_SHARE",
    ],
    "Workers that die during one local match": ["server.runner.worker_pool.MAX_ATTEMPTS"],
    "Attempts at one call to a model": ["clients.bots.llm.agent.MAX_CALL_ATTEMPTS"],
    "Consecutive turns whose requests a model's server rejects": [
        "clients.bots.llm.agent.MAX_REJECTED_TURNS"
    ],
    "A model's time for a turn with no deadline": ["clients.bots.llm.agent.MAX_TURN_SECONDS"],
    "A model's reply": ["clients.bots.llm.settings.DEFAULT_OUTPUT_TOKENS"],
    "Games, and worker processes, of a vector environment": [
        "clients.rl.vector.MAX_ENVS",
        "clients.rl.vector.MAX_WORKERS",
    ],
    "Games for each bot in each population": ["cli.experiment.MAX_GAMES"],
    "Combinations of values in a sweep": ["server.evaluation.populations.MAX_SWEEP_POINTS"],
    "A bot's time": ["cli.experiment.START_SECONDS", "cli.experiment.TURN_SECONDS"],
    "Games in which a bot hangs or dies": ["server.evaluation.bot_log.MAX_FAILED_GAMES"],
    "Kinds of fault reported for a bot": ["server.evaluation.bot_log.MAX_FAULT_GROUPS"],
}
MAXIMUMS_WITHOUT_A_ROW = {
    "clients.static_site.exporter.MAX_RATE_LIMIT_RETRIES",  # A retry count, which no input reaches.
    "server.sandbox.monitor.MAX_SAMPLES_PER_SECOND",  # Bounds the monitor's own cost.
    "cli.health.MAX_BODY_BYTES",  # The length of an excerpt in an error message.
    "server.arena.cluster.MAX_MISSED_HEARTBEATS",  # Divides --failover-seconds, which has a row.
    "server.arena.tournaments.work_queue.MAX_RECOVERY_ATTEMPTS",  # Disables a limit of DBOS.
    "server.sandbox.limits.MAX_TEMPORARY_FILES",  # In docs/uploads.md.
}


def resolve_figure(figure):
    if not isinstance(figure, str):
        return figure
    module, _, name = figure.rpartition(".")
    return getattr(import_module(f"cogmatch.{module}"), name)


def read_documented_figures():
    lines = (ROOT / "docs/limits.md").read_text().splitlines()
    for _, _, label, limit, consequence, _ in [line.split("|") for line in lines if line.startswith("| ")][
        1:
    ]:
        found = FIGURE.findall(limit + re.sub(r"(Close|HTTP|gets|and) \d+", "", consequence))
        yield label.strip(), [float(number.replace(",", "")) * UNITS[unit] for number, unit in found]


def test_each_figure_equals_its_constant():
    expected = {label: pytest.approx(list(map(resolve_figure, row))) for label, row in FIGURES.items()}
    assert dict(read_documented_figures()) == expected


def test_each_maximum_in_the_code_has_a_row():
    package = Path(import_module("cogmatch").__file__).parent
    maximums = {
        ".".join([part, *path.relative_to(package / part).with_suffix("").parts, name])
        for part in ("protocol", "server", "clients", "cli")
        for path in (package / part).rglob("*.py")
        for name in re.findall(r"(?m)^(MAX_\w+) =", path.read_text())
    }
    assert len(maximums) > 20
    assert maximums - {figure for row in FIGURES.values() for figure in row} == MAXIMUMS_WITHOUT_A_ROW
