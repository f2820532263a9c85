"""docker-compose.yml as Compose resolves it, with its services run as processes."""

import contextlib
import json
import re
import shlex
import stat
import subprocess
from pathlib import Path

import pytest

from tests.arena import find_free_port
from tests.deploy.clones import COMPOSE_PATHS, copy_paths, replace_in_compose_file
from tests.docs import read_blocks
from tests.support import ROOT, TIMEOUT_SECONDS, BackgroundCommand, build_environment, run_cogmatch

UP_COMMANDS, BOT_SOURCE, OWN_FILE_LINE, OWN_IMAGE_LINE, GENERATE_TOKENS, *_ = (
    block.text for block in read_blocks("docs/docker.md")
)
FACTORY_OPTIONS, MARKET_OPTIONS = (
    shlex.split(line, comments=True)[2:-1] for line in UP_COMMANDS.splitlines()
)
FIRST_SEAT_LINE = "command: cogmatch bot steward\n"
DOCKERFILE = (ROOT / "Dockerfile").read_text()

every_game = pytest.mark.parametrize(
    ("game", "options"), [("factory-commons", FACTORY_OPTIONS), ("fruit-market", MARKET_OPTIONS)]
)


@pytest.fixture
def clone(tmp_path):
    return copy_paths(COMPOSE_PATHS, tmp_path)


def run_services(services, game, directory):
    """Run the services with host paths as mounts and loopback as the network. Return their output."""
    port = find_free_port()

    def start_service(name, argv=None):
        service = services[name]

        def translate_to_host(text):
            for volume in service["volumes"]:
                Path(volume["source"]).mkdir(0o755, exist_ok=True)
                text = re.sub(f"^{volume['target']}", volume["source"], text)
            return text.replace(f"//{game}:8080/", f"//127.0.0.1:{port}/")

        variables = {key: translate_to_host(value) for key, value in service.get("environment", {}).items()}
        variables |= {"COGAME_HOST": "127.0.0.1", "COGAME_PORT": str(port)}
        variables["COGMATCH_SEAT_HOSTS"] = re.sub(
            r"\S+", "127.0.0.1", variables.get("COGMATCH_SEAT_HOSTS", "")
        )
        argv = map(translate_to_host, argv or service["command"])
        return stack.enter_context(BackgroundCommand(*argv, program=[], cwd=directory, env=variables))

    with contextlib.ExitStack() as stack:
        assert start_service("setup").wait() == 0
        assert (directory / "out").stat().st_mode & stat.S_IRWXO == stat.S_IRWXO
        processes = [start_service(game)]
        processes[0].wait_for("Hosting")
        assert start_service(game, services[game]["healthcheck"]["test"][1:]).wait() == 0
        processes += [
            start_service(name) for name in services if game in services[name].get("depends_on", ())
        ]
        for process in processes:
            assert process.wait(TIMEOUT_SECONDS) == 0, process.output
        return "".join(process.output for process in processes)


@every_game
def test_up_plays_a_match_and_every_service_exits(resolve_services, clone, game, options):
    replace_in_compose_file(clone, FIRST_SEAT_LINE, OWN_FILE_LINE)
    (clone / "bots/mybot.py").write_text(BOT_SOURCE)
    subprocess.run(GENERATE_TOKENS, shell=True, cwd=clone, env=build_environment(), check=True)
    services = resolve_services(clone, *options)
    tokens = services[game]["environment"]["COGMATCH_TOKENS"].split()
    seats = [service for name, service in services.items() if name not in ("setup", game)]
    tokens_per_seat = [[token for token in tokens if token in json.dumps(seat)] for seat in seats]
    assert sorted(tokens_per_seat) == sorted([token] for token in tokens)
    output = run_services(services, game, clone)
    results = json.loads((clone / "out/results.json").read_text())
    assert (results["game"], results["reason"], results["fallbacks"]) == (game, "complete", [0] * len(seats))
    assert not any(token in output for token in tokens)
    run_cogmatch("replay", "out/replay.json", "--verify", cwd=clone)


@every_game
def test_services_start_in_order_with_minimal_privileges(resolve_services, clone, game, options):
    services = resolve_services(clone, *options)
    assert not any("restart" in service or service["cap_drop"] != ["ALL"] for service in services.values())
    setup, host = services.pop("setup"), services.pop(game)
    assert host["depends_on"]["setup"]["condition"] == "service_completed_successfully"
    assert [(port["host_ip"], port["target"]) for port in host["ports"]] == [("127.0.0.1", 8080)]
    assert "COGAME_HOST=0.0.0.0 COGAME_PORT=8080" in DOCKERFILE
    assert DOCKERFILE.rpartition("FROM ")[2] == "unprivileged\n"
    for stage in "unprivileged", "uploads":
        instructions = DOCKERFILE.partition(f" AS {stage}\n")[2].partition("FROM ")[0]
        assert re.findall(r"^USER (\S+)", instructions, re.MULTILINE)[-1] == "10001:10001"
    for seat in services.values():
        assert seat["depends_on"][game]["condition"] == "service_healthy"
        assert [(volume["target"], volume["read_only"]) for volume in seat["volumes"]] == [("/bots", True)]
    for service in host, *services.values():
        assert (service["image"], service.get("user")) == (setup["image"], None)


@every_game
def test_each_slot_is_restricted_to_the_service_that_plays_it(resolve_services, clone, game, options):
    services = resolve_services(clone, *options)
    seat_hosts = services[game]["environment"]["COGMATCH_SEAT_HOSTS"].split()
    assert {*seat_hosts, "setup", game} == set(services)
    for slot, name in enumerate(seat_hosts):
        assert f"?slot={slot}&" in services[name]["environment"]["COWORLD_PLAYER_WS_URL"]


def test_a_named_profile_is_selected_despite_unrelated_profiles(resolve_services, clone):
    selected = resolve_services(clone, "--profile", "factory-commons", COMPOSE_PROFILES="debug,metrics")
    assert selected == resolve_services(clone)


def test_no_health_check_argument_contains_a_space_at_which_podman_would_split_it(resolve_services, clone):
    services = resolve_services(clone, "--profile", "*").values()
    arguments = [word for service in services for word in service.get("healthcheck", {}).get("test", [])]
    assert arguments
    assert arguments == " ".join(arguments).split()


def test_a_seat_with_its_own_image_is_not_rebuilt(resolve_services, clone):
    replace_in_compose_file(clone, FIRST_SEAT_LINE, OWN_IMAGE_LINE)
    seat = resolve_services(clone)["bolt"]
    assert (seat["image"], seat.get("command"), seat.get("build")) == ("my-bot", None, None)


def test_the_platforms_compose_file_builds_a_stage_of_the_dockerfile(resolve_services):
    file = (ROOT / "hosted/fruit-market/compose.yaml").resolve()  # `coworld build` resolves the link too.
    service = resolve_services(file.parent, file=file)["cogmatch"]
    assert (service["platform"], service["build"]["context"]) == ("linux/amd64", str(ROOT.resolve()))
    assert f" AS {service['build']['target']}\n" in DOCKERFILE
