"""Runs real arenas, PostgreSQL and PgBouncer on loopback."""

import contextlib
import json
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlencode

import httpx
import psutil
import psycopg
import pytest
from websockets.asyncio.client import connect

from tests.support import BackgroundCommand, wait_until, wait_until_gone

ADMIN_TOKEN = "admin-secret-for-tests"
SERVER_USER = "nobody" if os.geteuid() == 0 else None  # PostgreSQL and PgBouncer refuse to run as root.


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Arena:
    """`cogmatch serve`, which restarts on the same port. `api` sends the admin token."""

    def __init__(self, directory, *args, env=None, **options):
        self.directory, self.port = directory, 0
        self._args, self._options = args, options
        self._env = {"COGMATCH_ADMIN_TOKEN": ADMIN_TOKEN} | (env or {})
        self._stack = contextlib.ExitStack()

    def __enter__(self):
        with self._stack as stack:
            self.start_server()
            client_options = {"base_url": self.url, "trust_env": False, "timeout": 60}
            self.api = stack.enter_context(
                httpx.Client(**client_options, headers={"Authorization": f"Bearer {ADMIN_TOKEN}"})
            )
            self.anonymous = stack.enter_context(httpx.Client(**client_options))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def spawn_process(self):
        """Start the process, without waiting for it to listen."""
        args = "serve", "--port", self.port, "--data", "data", *self._args
        self.process = self._stack.enter_context(
            BackgroundCommand(*args, cwd=self.directory, env=self._env, **self._options)
        )

    def start_server(self):
        self.spawn_process()
        self.port = int(self.process.wait_for(r"open at http://127\.0\.0\.1:(\d+)")[1])
        self.url = f"http://127.0.0.1:{self.port}"

    def kill_server(self):
        self.process.kill()
        self.process.wait()

    def kill_and_verify_server(self):
        """Also check that it was running, logged no exception, and left no process."""
        assert self.process.poll() is None, self.process.output
        descendants = psutil.Process(self.process.pid).children(recursive=True)
        self.kill_server()
        wait_until_gone(descendants)
        assert "Traceback" not in self.process.output, self.process.output

    def get(self, path, **params):
        return self.api.get(f"/api{path}", params=params).raise_for_status().json()

    def post(self, path, **body):
        response = self.api.post(f"/api{path}", json=body)
        assert response.is_success, response.text
        return response.json()

    def open_match(self, game="factory-commons", **config):
        """Return the new match's id and its seats' URLs."""
        created = self.post("/matches", game=game, config=config)
        return created["id"], [seat["url"] for seat in created["seats"]]

    def wait_until_persisted(self, match_id):
        """Wait until the match stores each of its turns. SQLite only."""
        query = "SELECT resumable FROM matches WHERE id = ?"
        with contextlib.closing(sqlite3.connect(self.directory / "data/arena.db")) as database:
            wait_until(lambda: database.execute(query, [match_id]).fetchone()[0])

    def issue_key(self, owner):
        return self.post("/keys", owner=owner)["key"]

    def connect_lobby(self, key, bot="bot", games="factory-commons", **query):
        """Open a raw lobby connection. Await it, or use it in `async with`."""
        url = f"ws://127.0.0.1:{self.port}/lobby?{urlencode({'bot': bot, 'games': games} | query)}"
        return connect(url, additional_headers={"Authorization": f"Bearer {key}"}, proxy=None)

    def start_bot(self, owner, *args):
        """Run `cogmatch bot` in the lobby with a new key, until the arena's `with` block exits."""
        env = {"COGMATCH_KEY": self.issue_key(owner)}
        process = self._stack.enter_context(
            BackgroundCommand("bot", *args, "--arena", self.url, cwd=self.directory, env=env)
        )
        process.wait_for("In the lobby")
        return process

    def wait_for_standings(self, tournament):
        """Wait until `tournament` has finished, and return its standings by bot."""
        path = f"/tournaments/{tournament}"
        wait_until(
            lambda: self.get(path)["status"] == "finished", lambda: f"{self.get(path)}\n{self.process.output}"
        )
        return {row["bot"]: row for row in self.get(f"{path}/standings", limit=500)["items"]}

    def get_all_pages(self, path, **params):
        page = self.get(path, limit=500, **params)
        items = page["items"]
        while page["next"] is not None:
            page = self.get(path, limit=500, cursor=page["next"], **params)
            items += page["items"]
        return items


async def receive_invitations(lobby, predicate=bool):
    """Return the next list of seats that satisfies `predicate`."""
    async for message in lobby:
        if predicate(seats := json.loads(message).get("seats")) and seats is not None:
            return seats
    raise AssertionError(f"the lobby closed: {lobby.close_code} {lobby.close_reason}")


class Postgres:
    """A temporary PostgreSQL server on loopback."""

    def __enter__(self):
        debian_paths = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        if not (initdb := shutil.which("initdb") or (debian_paths and debian_paths[-1])):
            pytest.skip("PostgreSQL is not installed")
        self._bin, self.port = Path(initdb).resolve().parent, find_free_port()
        self._directory = tempfile.mkdtemp()
        if SERVER_USER:
            shutil.chown(self._directory, SERVER_USER)
        self._run_program(
            "initdb", "--no-sync", "--auth=trust", "--username=cogmatch", "--encoding=UTF8", "--no-locale"
        )
        self.start_server()
        self.url = f"postgresql://cogmatch:database-secret@127.0.0.1:{self.port}/postgres"
        return self

    def __exit__(self, *_):
        with contextlib.suppress(subprocess.CalledProcessError):
            self.kill_server()
        shutil.rmtree(self._directory)

    def start_server(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        self._run_program("pg_ctl", "start", "--wait", "--log", f"{self._directory}/log", "-o", options)

    def execute(self, statement, *parameters, database="postgres"):
        """Run `statement`, even while the database is read-only by default, and return its rows."""
        options = {"dbname": database, "autocommit": True, "options": "-c default_transaction_read_only=off"}
        with psycopg.connect(self.url, **options) as connection:
            cursor = connection.execute(statement, parameters or None)
            return cursor.fetchall() if cursor.description else None

    def create_database(self, name):
        """Return the new database's URL."""
        self.execute(f"CREATE DATABASE {name}")
        return self.url.removesuffix("postgres") + name

    def kill_server(self):
        self._run_program("pg_ctl", "stop", "--wait", "--mode", "immediate")

    def _run_program(self, program, *args):
        argv = [self._bin / program, "-D", self._directory, *args]
        subprocess.run(argv, user=SERVER_USER, cwd=self._directory, check=True, capture_output=True)


@contextlib.contextmanager
def start_pgbouncer(postgres, database, directory):
    """Yield a URL that reaches `database` through PgBouncer, with transaction pooling."""
    if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("PgBouncer is not installed")
    port = find_free_port()
    (directory / "pgbouncer.ini").write_text(
        f"[databases]\npooled = host=127.0.0.1 port={postgres.port} dbname={database} user=cogmatch\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
    )
    user_option = ["--user", SERVER_USER] if SERVER_USER else []
    with BackgroundCommand(*user_option, "pgbouncer.ini", program=[program], cwd=directory) as process:
        process.wait_for("process up")
        yield f"postgresql://cogmatch@127.0.0.1:{port}/pooled"
