import json
import os
import shutil
import subprocess

import pytest


@pytest.fixture(scope="module")
def resolve_services():
    """A function that returns the services in the output of `docker compose config`."""
    for argv in ["docker-compose"], ["docker", "compose"]:
        if shutil.which(argv[0]) and not subprocess.run([*argv, "version"], capture_output=True).returncode:
            break
    else:
        pytest.skip("needs docker-compose")

    def run_compose_config(directory, *options, file="docker-compose.yml", **variables):
        command = [*argv, "-f", file, *options, "config", "--format", "json"]
        variables |= {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
        process = subprocess.run(command, cwd=directory, env=variables, capture_output=True, text=True)
        assert (process.returncode, process.stderr) == (0, "")
        return json.loads(process.stdout)["services"]

    return run_compose_config
