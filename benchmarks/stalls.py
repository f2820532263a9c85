"""The longest time for which an arena's event loop is blocked, while it handles its largest jobs."""

import contextlib
import http.client
import io
import random
import threading
import time
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx
import uvloop
from sqlalchemy import Engine, create_engine, insert
from websockets.frames import Frame, Opcode
from websockets.sync.client import connect

from benchmarks.load import MatchClient, watch_match
from benchmarks.measure import Row, Run, Server
from benchmarks.ratings import generate_bot_rows, generate_results
from benchmarks.serving import ADMIN_TOKEN, start_arena
from benchmarks.workload import LONGEST
from cogmatch.protocol.api.tournament import MAX_ENTRANTS, MAX_REMOTE_MATCHES
from cogmatch.server.arena.queries import outcomes
from cogmatch.server.arena.store import tables
from cogmatch.server.arena.store.database import DATABASE_FILE_NAME, open_database
from cogmatch.server.arena.web.inputs import MAX_BODY_VALUES
from cogmatch.server.transport.uvicorn_http import raise_descriptor_limit
from cogmatch.server.transport.uvicorn_websocket import MAX_IDLE_FRAMES

PROBE_INTERVAL_SECONDS = 0.005
CONNECTING_BOTS = 50
type Case = tuple[str, Callable[[], object]]


def benchmark_stalls(run: Run) -> Iterator[Row]:
    """A stall is the slowest response to /healthz during a case."""
    raise_descriptor_limit()
    _store_ladders(run)
    headers, rows = {"Authorization": f"Bearer {ADMIN_TOKEN}"}, []
    with (
        start_arena(run, "stalls", "--uploads") as process,
        httpx.Client(
            base_url=f"http://{process.address}", headers=headers, trust_env=False, timeout=300
        ) as api,
    ):
        for list_cases in _list_ladder_cases, _list_match_cases, _list_competition_cases:
            for label, action in list_cases(run, api):
                rows.append(_measure_stall(process, label, action))
                yield rows[-1]
    yield max(rows, key=lambda row: row.value)._replace(label="the longest stall")


def _measure_stall(process: Server, label: str, action: Callable[[], object]) -> Row:
    is_done = threading.Event()

    def probe_server() -> tuple[float, float]:
        samples: list[tuple[float, float]] = []
        with contextlib.closing(http.client.HTTPConnection(process.address, timeout=300)) as connection:
            while not samples or not is_done.wait(PROBE_INTERVAL_SECONDS):
                started_at, started_cpu_ms = time.perf_counter(), process.get_cpu_ms()
                connection.request("GET", "/healthz")
                connection.getresponse().read()
                samples.append(
                    ((time.perf_counter() - started_at) * 1000, process.get_cpu_ms() - started_cpu_ms)
                )
        return max(wall_ms for wall_ms, _ in samples), max(map(min, samples))

    with ThreadPoolExecutor(1) as executor:
        probe = executor.submit(probe_server)
        try:
            action()
        finally:
            is_done.set()
    # Other load on the machine lengthens a response, but adds no CPU time to the server.
    wall_ms, cpu_ms = probe.result()
    return Row(label, wall_ms, "ms", note=f"server CPU: {cpu_ms:.0f} ms")


def _store_ladders(run: Run) -> None:
    """Each has 2,000 versions. In Factory Commons all are active and tied, so its standings are largest."""
    with open_database(run.directory / "stalls", None) as engine, engine.begin() as connection:
        for game, owner_count, version_count, match_count in (
            ("fruit-market", run.get_size(200, 10), 10, run.get_size(100_000, 200)),
            ("factory-commons", run.get_size(2000, 10), 1, run.get_size(30_000, 200)),
        ):
            bot_rows = generate_bot_rows(game, owner_count, version_count)
            connection.execute(insert(tables.bots), list(bot_rows))
            results = generate_results(game, owner_count, version_count, match_count)
            outcomes.add_outcomes(connection, game, list(results))


def _download_paths(api: httpx.Client, *paths: str) -> None:
    """Discard each body as it arrives, so that this process does not delay its own probe."""
    for path in paths:
        with api.stream("GET", path) as response:
            for _ in response.raise_for_status().iter_raw():
                pass


def _list_ladder_cases(run: Run, api: httpx.Client) -> Iterator[Case]:
    yield "the first page, while the outcomes load", partial(_download_paths, api, "/")
    yield "the API's schema", partial(_download_paths, api, "/openapi.json")
    engine = create_engine(f"sqlite:///{run.directory / 'stalls' / DATABASE_FILE_NAME}")
    for game in LONGEST:
        page = f"/ladders/{game}"
        _store_outcome(engine, game)
        yield f"{game}: re-rating", partial(_download_paths, api, f"/api{page}/standings")
        yield "  500 standings, as JSON", partial(_download_paths, api, f"/api{page}/standings?limit=500")
        bot_page = f"{page}/bot?name={game}-0/bot@0&limit=500"
        yield "  their page, and a bot's", partial(_download_paths, api, f"{page}?limit=500", bot_page)
        yield "  standings.csv", partial(_download_paths, api, f"/api{page}/standings.csv")
        yield "  results.csv", partial(_download_paths, api, f"/api{page}/results.csv")
    engine.dispose()


def _store_outcome(engine: Engine, game: str) -> None:
    (result,) = generate_results(game, 10, 1, 1)
    with engine.begin() as connection:
        outcomes.add_outcomes(connection, game, [result._replace(match_id="f" * 16, finished_at=time.time())])


def _list_match_cases(run: Run, api: httpx.Client) -> Iterator[Case]:
    for game in LONGEST:
        created = api.post("/api/matches", json={"game": game, "config": LONGEST[game]}).json()
        urls, path = [seat["url"] for seat in created["seats"]], f"/matches/{created['id']}"
        yield f"{game}: the viewer", partial(_download_paths, api, f"{path}/client/global")
        yield "  a seat's pings, at their limit", partial(_send_pings, urls[0])
        yield "  the longest match", partial(uvloop.run, MatchClient(game, urls).play_match())
        spectator = watch_match(f"ws://{api.base_url.netloc.decode()}{path}/global")
        yield "  a spectator, after its end", partial(uvloop.run, spectator)
        yield "  its replay", partial(_download_paths, api, f"{path}/replay.json")
    config = {f"{index:0200}": 0 for index in range(MAX_BODY_VALUES // 2 - 10)}
    request = api.build_request("POST", "/api/matches", json={"game": game, "config": config})
    yield "a config of 1 MiB, with only unknown keys", partial(api.send, request)


def _send_pings(url: str) -> None:
    with connect(url, subprotocols=["cogmatch.v1"], proxy=None) as seat:
        seat.socket.sendall(Frame(Opcode.PING, b"").serialize(mask=True) * (MAX_IDLE_FRAMES - 1))
        seat.ping().wait(60)


def _list_competition_cases(run: Run, api: httpx.Client) -> Iterator[Case]:
    game, keys = "factory-commons", {}
    owners = [f"{game}-{index}" for index in range(run.get_size(MAX_ENTRANTS, 4))]

    def save_competition() -> None:
        body = {"name": "cup", "game": game, "closes_at": "2100-01-01T00:00Z", "final_matches": 1}
        saved = api.post("/api/competitions", json=body | {"roster": owners}).raise_for_status().json()
        keys.update({each["owner"]: {"Authorization": f"Bearer {each['key']}"} for each in saved["keys"]})

    yield f"a roster of {len(owners)} teams", save_competition
    paths = "/competitions/cup", "/admin", "/api/competitions/cup/grades.csv"
    yield "  its pages and grades.csv", partial(_download_paths, api, *paths)
    yield (
        "  its standings, as JSON",
        partial(_download_paths, api, "/api/competitions/cup/standings?limit=500"),
    )
    archive = _build_archive(run.get_size(1990, 2))

    def upload_bot() -> None:
        response = api.post(f"/api/submissions?game={game}", content=archive, headers=keys[owners[0]])
        path = f"/api/submissions/{response.raise_for_status().json()['id']}"
        while api.get(path).json()["status"] not in ("accepted", "rejected"):
            time.sleep(0.1)

    yield f"an upload of {len(archive) / 2**20:.0f} MiB, and its validation", upload_bot
    with contextlib.ExitStack() as stack:
        url = f"ws://{api.base_url.netloc.decode()}/lobby?bot=remote&games={game}"
        with ThreadPoolExecutor(CONNECTING_BOTS) as executor:
            connect_bot = partial(
                connect, url, proxy=None, ping_interval=None, max_queue=None, open_timeout=60
            )
            for lobby in executor.map(lambda headers: connect_bot(additional_headers=headers), keys.values()):
                stack.enter_context(lobby)
        entrants = [{"remote": f"{owner}/remote"} for owner in owners]

        def start_tournament() -> None:
            body = {"game": game, "entrants": entrants, "matches": run.get_size(MAX_REMOTE_MATCHES, 10)}
            tournament_id = api.post("/api/tournaments", json=body).raise_for_status().json()["id"]
            while not api.get("/api/matches", params={"tournament": tournament_id}).json()["items"]:
                time.sleep(0.1)
            time.sleep(run.get_size(3, 0))

        yield f"a tournament of {len(entrants)} remote entrants", start_tournament


def _build_archive(file_count: int) -> bytes:
    """With 1,990 files it is near the limits on both the archive's size and the unpacked size."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("bot.py", "bot = lambda view: {'job': 'idle'}")
        for index in range(file_count):
            archive.writestr(f"data/{index}", random.randbytes(15_000) + bytes(50_000))
    return buffer.getvalue()
