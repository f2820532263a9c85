"""Runs Compose projects in real containers, with no Docker engine and no image registry.

Podman serves the Docker API from a private network namespace, so its bridges, firewall rules and published
ports do not affect the host. The base images are assembled from Debian and conda-forge packages, and cached.
"""

import contextlib
import fcntl
import json
import os
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path

import httpx

from tests.support import ROOT, BackgroundCommand, wait_until

REQUIRED_PROGRAMS = [
    "podman",
    "buildah",
    "runc",
    "iptables",
    "ip",
    "debootstrap",
    "micromamba",
    "docker-compose",
    "node",
]
CACHE_DIRECTORY = Path.home() / ".cache/cogmatch-test-containers"
BASE_IMAGE_DIRECTORY = Path(__file__).parent / "base_images"
POSTGRES_DATA_DIRECTORIES = {17: "/var/lib/postgresql/data", 18: "/var/lib/postgresql/18/docker"}
NODE_IMAGE = "node:26-slim"
COMMAND_TIMEOUT_SECONDS = 1800
HEALTH_CHECK_INTERVAL_SECONDS = 1

STORAGE_CONFIG = f"""
[storage]
driver = "overlay"
graphroot = "{CACHE_DIRECTORY}/storage"
runroot = "/run/cogmatch-test-containers/storage"
"""
# Nothing here needs systemd. The runtime is runc, because crun rejects hybrid cgroups.
ENGINE_CONFIG = f"""
[containers]
default_ulimits = []
log_driver = "k8s-file"
[network]
network_backend = "netavark"
network_config_dir = "{CACHE_DIRECTORY}/networks"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
runtime = "runc"
tmp_dir = "/run/cogmatch-test-containers/engine"
"""


def run_command(*argv, **options):
    """Run a command that must succeed, and return its stdout."""
    process = subprocess.run(
        list(map(str, argv)), capture_output=True, text=True, timeout=COMMAND_TIMEOUT_SECONDS, **options
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


class ContainerEngine:
    """A private Podman service. It holds a lock on CACHE_DIRECTORY, so only one runs at a time."""

    def __enter__(self):
        CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as stack:
            fcntl.flock(stack.enter_context((CACHE_DIRECTORY / "lock").open("w")), fcntl.LOCK_EX)
            directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            (directory / "storage.conf").write_text(STORAGE_CONFIG)
            (directory / "containers.conf").write_text(ENGINE_CONFIG)
            socket_path = directory / "podman.sock"
            self.variables = {
                "CONTAINERS_STORAGE_CONF": str(directory / "storage.conf"),
                "CONTAINERS_CONF": str(directory / "containers.conf"),
                "DOCKER_HOST": f"unix://{socket_path}",
            }
            self._host_namespace = stack.enter_context(Path("/proc/self/ns/net").open())
            self._build_base_images()
            script = 'ip link set lo up && exec podman system service --time 0 "$DOCKER_HOST"'
            self._service = stack.enter_context(
                BackgroundCommand(
                    script, program=["unshare", "--net", "sh", "-c"], cwd="/", env=self.variables
                )
            )
            wait_until(socket_path.exists, lambda: self._service.output)
            stack.callback(self.run, "podman", "image", "prune", "--force", "--filter", "until=24h")
            stack.enter_context(self._schedule_health_checks(socket_path))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def run(self, *argv, **options):
        return run_command(*argv, env=os.environ | self.variables, **options)

    @contextlib.contextmanager
    def enter_network(self):
        """Move this thread, and the processes that it starts, into the namespace of the published ports."""
        with Path(f"/proc/{self._service.pid}/ns/net").open() as engine_namespace:
            os.setns(engine_namespace, os.CLONE_NEWNET)
            try:
                yield
            finally:
                os.setns(self._host_namespace, os.CLONE_NEWNET)

    def build_image(self, tag, context, dockerfile="Dockerfile", args=None, target=None):
        """The parameters after `tag` are the keys of a service's `build`. Steps use the host's network."""
        options = ["--isolation=chroot", "--pull-never", "--layers", "--format=docker"]
        options += [f"--volume={path}:{path}:ro" for path in ("/etc/ssl/certs", "/etc/apt/apt.conf.d")]
        options += [f"--build-arg={name}={value}" for name, value in (args or {}).items()]
        host_network = "nsenter", f"--net=/proc/{os.getpid()}/fd/{self._host_namespace.fileno()}"
        options += [f"--target={target}"] if target else []
        self.run(
            *host_network,
            "buildah",
            "build",
            *options,
            f"--tag=docker.io/library/{tag}",
            "-f",
            dockerfile,
            cwd=context,
        )

    def _has_image(self, name):
        return bool(self.run("podman", "images", "--quiet", "--filter", f"reference={name}"))

    def _build_base_images(self):
        if not self._has_image("localhost/debian"):
            with tempfile.TemporaryDirectory() as directory:
                self.run("debootstrap", "--variant=minbase", "--include=gosu", "stable", f"{directory}/root")
                self.run("tar", "-cf", "root.tar", "--exclude=*.deb", "-C", "root", ".", cwd=directory)
                self.run("podman", "import", "root.tar", "localhost/debian", cwd=directory)
        version = (ROOT / ".python-version").read_text().strip()
        self._build_base_image(f"python:{version}-slim", "/opt/python", [f"python={version}", "pip"])
        for version, data_directory in POSTGRES_DATA_DIRECTORIES.items():
            args = {"VERSION": version, "DATA_DIRECTORY": data_directory}
            prefix = f"/usr/lib/postgresql/{version}"
            self._build_base_image(f"postgres:{version}-trixie", prefix, [f"postgresql={version}"], args)
        self._build_node_image()

    def _build_node_image(self):
        """The Dockerfile takes one file from it, for which this uses the host's Node.js."""
        if not self._has_image(f"docker.io/library/{NODE_IMAGE}"):
            with tempfile.TemporaryDirectory() as directory:
                shutil.copy(run_command("node", "--print", "process.execPath").strip(), f"{directory}/node")
                Path(directory, "Dockerfile").write_text("FROM scratch\nCOPY node /usr/local/bin/node\n")
                self.build_image(NODE_IMAGE, directory)

    def _build_base_image(self, tag, prefix, packages, args=None):
        if self._has_image(f"docker.io/library/{tag}"):
            return
        with tempfile.TemporaryDirectory() as directory:
            context = Path(directory, "environment")
            options = "--yes", "--channel=conda-forge", "--prefix", context, "--relocate-prefix", prefix
            self.run("micromamba", "create", *options, *packages)
            shutil.copy(BASE_IMAGE_DIRECTORY / "docker-entrypoint.sh", context)
            self.build_image(tag, context, BASE_IMAGE_DIRECTORY / f"{tag.split(':')[0]}.Dockerfile", args)

    @contextlib.contextmanager
    def _schedule_health_checks(self, socket_path):
        """Podman delegates this to systemd, which the host may not run."""
        stopped = threading.Event()

        def run_health_checks():
            transport = httpx.HTTPTransport(uds=str(socket_path))
            with httpx.Client(transport=transport, base_url="http://podman/v4.0.0", timeout=60) as api:
                while not stopped.wait(HEALTH_CHECK_INTERVAL_SECONDS):
                    response = api.get("/libpod/containers/json")
                    for container in response.json() if response.is_success else []:
                        if container["Status"] in ("starting", "unhealthy"):
                            api.get(f"/libpod/containers/{container['Id']}/healthcheck")

        thread = threading.Thread(target=run_health_checks)
        thread.start()
        try:
            yield
        finally:
            stopped.set()
            thread.join()


class ComposeProject:
    """The docker-compose.yml in `directory`. Leaving the `with` block removes its containers and volumes."""

    def __init__(self, engine, directory):
        self.engine, self.directory = engine, directory
        self._built_images = set()

    def __enter__(self):
        self._remove_all()  # An interrupted test run can leave containers behind.
        return self

    def __exit__(self, *_):
        self._remove_all()

    def run(self, *args):
        return self.engine.run("docker-compose", *args, cwd=self.directory)

    def run_script(self, script):
        """Run shell commands from the docs, on the images that `build_images` has built."""
        script = script.replace("docker compose", "docker-compose").replace(" up ", " up --no-build ")
        return self.engine.run("bash", "-ec", script, cwd=self.directory, stdin=subprocess.DEVNULL)

    def build_images(self, *options):
        """Build each image once. This replaces `docker compose build`, which needs Docker's BuildKit."""
        for service in json.loads(self.run(*options, "config", "--format=json"))["services"].values():
            if "build" in service and service["image"] not in self._built_images:
                self.engine.build_image(service["image"], **service["build"])
                self._built_images.add(service["image"])

    def start_services(self, *options):
        """Build the images, and return the process of `docker compose OPTIONS up`."""
        self.build_images(*options)
        args = *options, "up", "--no-build"
        return BackgroundCommand(
            *args, program=["docker-compose"], cwd=self.directory, env=self.engine.variables
        )

    def get_exit_codes(self):
        """Return each service's exit code, or None for one that has not exited."""
        containers = map(json.loads, self.run("--profile=*", "ps", "--all", "--format=json").splitlines())
        return {row["Service"]: row["ExitCode"] if row["State"] == "exited" else None for row in containers}

    def _remove_all(self):
        self.run("--profile=*", "down", "--volumes", "--remove-orphans", "--timeout=1")
