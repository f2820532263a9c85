"""The deployments in docs/operating.md, run as processes on loopback."""

import contextlib
import shlex
import shutil
import ssl
import subprocess

import httpx
import pytest

from tests.arena import ADMIN_TOKEN, Arena, Postgres, find_free_port
from tests.docs import read_blocks
from tests.support import ROOT, TIMEOUT_SECONDS, BackgroundCommand, run_cogmatch, wait_until

NODE_COMMAND, COMPOSE_COMMANDS, NGINX_CONFIG = (
    block.text
    for block in read_blocks("docs/operating.md")
    if block.tested_by == "tests/deploy/test_arena.py"
)
ADMIN_REQUEST_OPTIONS = {
    "headers": {"Authorization": f"Bearer {ADMIN_TOKEN}"},
    "trust_env": False,
    "timeout": TIMEOUT_SECONDS,
}


def test_the_compose_profiles_nodes_and_a_standalone_node_share_a_database(resolve_services, tmp_path):
    generate_token, up_command = COMPOSE_COMMANDS.splitlines()
    subprocess.run(
        f"{generate_token}; echo COGMATCH_ADMIN_TOKEN=$COGMATCH_ADMIN_TOKEN > .env", shell=True, cwd=tmp_path
    )
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    services = resolve_services(tmp_path, *shlex.split(up_command)[2:-1])
    assert ("ports" in services.pop("database"), len(services)) == (False, 2)
    (token,) = {service["environment"]["COGMATCH_ADMIN_TOKEN"] for service in services.values()}
    assert len(token) == 64
    with Postgres() as database, contextlib.ExitStack() as stack:
        scripts = [
            NODE_COMMAND.replace(NODE_COMMAND.split("=")[1].split()[0], database.url).strip() + " --port 0"
        ]
        for service in services.values():
            (port,) = service["ports"]
            assert port["host_ip"] == "127.0.0.1"
            command = shlex.join(service["command"]).replace("0.0.0.0", "127.0.0.1")
            scripts.append(command.replace(port["published"], str(find_free_port())))
        env = {"COGMATCH_ADMIN_TOKEN": ADMIN_TOKEN, "COGMATCH_DATABASE": database.url}
        nodes = [
            stack.enter_context(BackgroundCommand(script, program=["bash", "-c"], cwd=tmp_path, env=env))
            for script in scripts
        ]
        urls = [node.wait_for(r"open at (http://[\d.:]+)")[1] for node in nodes]
        match = httpx.post(
            f"{urls[0]}/api/matches", json={"game": "fruit-market"}, **ADMIN_REQUEST_OPTIONS
        ).json()
        assert match["seats"][0]["url"].startswith("wss://node-1.example.org/matches/")
        for url in urls[1:]:
            assert (
                httpx.get(f"{url}/api/matches/{match['id']}", **ADMIN_REQUEST_OPTIONS).json()["status"]
                == "waiting"
            )


def test_a_bot_plays_through_the_proxy_over_tls(tmp_path):
    if not (nginx := shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")):
        pytest.skip("needs nginx")
    certificate_command = (
        "openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out certificate.pem -subj /CN=test"
    )
    subprocess.run(
        [*certificate_command.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True
    )
    port, certificate = find_free_port(), str(tmp_path / "certificate.pem")
    with Arena(tmp_path) as arena:
        site = NGINX_CONFIG.replace("8080", str(arena.port)).replace("listen 443", f"listen 127.0.0.1:{port}")
        temp_paths = "".join(
            f"{kind}_temp_path temp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        http = temp_paths + site.replace("/etc/cogmatch", str(tmp_path))
        (tmp_path / "nginx.conf").write_text(f"daemon off; pid nginx.pid; events {{}} http {{ {http} }}")
        with BackgroundCommand(
            "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr", program=[nginx], cwd=tmp_path
        ) as proxy:
            wait_until((tmp_path / "nginx.pid").exists, lambda: proxy.output)
            match = httpx.post(
                f"https://127.0.0.1:{port}/api/matches",
                json={"game": "factory-commons", "config": {"num_agents": 1}},
                verify=ssl.create_default_context(cafile=certificate),
                **ADMIN_REQUEST_OPTIONS,
            ).json()
            url = match["seats"][0]["url"]
            assert url.startswith(f"wss://127.0.0.1:{port}/")
            run_cogmatch("bot", "steward", "--url", url, cwd=tmp_path, env={"SSL_CERT_FILE": certificate})
            assert "token" not in proxy.output
        assert arena.get(f"/matches/{match['id']}")["results"]["fallbacks"] == [0]
