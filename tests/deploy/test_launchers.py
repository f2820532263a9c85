"""./cogmatch in a minimal clone, with a PATH that holds only the programs that each test provides."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT

VERSION = "{}.{}".format(*sys.version_info)
SYSTEM_PROGRAMS = ["cat", "cksum", "dirname", "find", "rm", "sort", "tail", "tr"]
# A build backend with no dependencies, so that the real pip installs the clone without a package index.
BUILD_BACKEND = """
import pathlib, zipfile

def build_wheel(directory, *_, **__):
    modules = sorted(path.name for path in pathlib.Path("engine").iterdir())
    requirements = pathlib.Path("engine/requirements").read_text()
    name, metadata = "cogmatch-1-py3-none-any.whl", "cogmatch-1.dist-info"
    headers = "Metadata-Version: 2.1\\nName: cogmatch\\nVersion: 1\\n"
    with zipfile.ZipFile(f"{directory}/{name}", "w") as wheel:
        wheel.writestr("command.py", f"import sys\\ndef main(): print({modules}, sys.argv[1:])")
        wheel.writestr(f"{metadata}/METADATA", headers + requirements)
        wheel.writestr(f"{metadata}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any")
        wheel.writestr(f"{metadata}/entry_points.txt", "[console_scripts]\\ncogmatch = command:main")
        wheel.writestr(f"{metadata}/RECORD", "")
    return name
"""
PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'


class Clone:
    def __init__(self, directory):
        self.root, self.bin = directory / "a clone", directory / "bin"
        for name in "engine", "protocol", "clients", "server", "src/cogmatch":
            (self.root / name).mkdir(parents=True)
        shutil.copytree(ROOT / "scripts", self.root / "scripts")
        shutil.copy(ROOT / "cogmatch", self.root)
        files = {
            ".python-version": f"{VERSION}\r\n",
            "pyproject.toml": PYPROJECT,
            "backend.py": BUILD_BACKEND,
        }
        for name, text in (
            files | {"requirements.lock": "", "setup.py": "", "engine/requirements": ""}
        ).items():
            (self.root / name).write_text(text)
        self.bin.mkdir()
        for name in SYSTEM_PROGRAMS:
            (self.bin / name).symlink_to(shutil.which(name))
        write_script(self.bin / "python3", "echo 3.99")

    def add_python(self):
        (self.bin / f"python{VERSION}").symlink_to(Path(sys.executable).resolve())

    def run_launcher(self, *args, status=0):
        variables = {"PATH": str(self.bin), "PIP_NO_INDEX": "1", "PIP_NO_CACHE_DIR": "1"}
        argv = [self.root / "cogmatch", *args]
        process = subprocess.run(argv, cwd=self.bin, env=variables, capture_output=True, text=True)
        assert process.returncode == status, process.stdout + process.stderr
        return process


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.fixture
def clone(tmp_path):
    return Clone(tmp_path)


def test_a_missing_python_is_reported_in_one_line(clone):
    (line,) = clone.run_launcher(status=1).stderr.splitlines()
    assert f"needs Python {VERSION}. Install it, or install uv" in line
    assert not (clone.root / ".venv").exists()


def test_a_failed_download_shows_the_error_from_uv(clone):
    write_script(clone.bin / "uv", 'echo "uv $2: connection refused" >&2; exit 2')
    assert clone.run_launcher(status=1).stderr.splitlines() == [
        "uv install: connection refused",
        f"error: uv could not install Python {VERSION}. The cause is above.",
    ]


@pytest.mark.slow
def test_uv_provides_a_missing_python_and_a_failed_install_shows_its_cause_and_is_retried(clone):
    uv = f"""case "$*" in
        "python install --no-bin {VERSION}") echo {Path(sys.executable).resolve()} >"$0.installed" ;;
        "python find --system {VERSION}") cat "$0.installed" ;;
        *) exit 2 ;;
    esac"""
    write_script(clone.bin / "uv", uv)
    (clone.root / "engine/requirements").write_text("Requires-Dist: pip<1\n")
    (clone.root / "requirements.lock").write_text("pip>2\n")
    stderr = clone.run_launcher(status=1).stderr
    assert "pip<1" in stderr
    assert stderr.endswith(f"Its full output is in {clone.root}/.venv/install.log\n")

    (clone.root / "engine/requirements").write_text("")
    assert clone.run_launcher("play").stdout == "['requirements'] ['play']\n"


@pytest.mark.slow
def test_an_environment_of_another_python_is_replaced_and_then_follows_the_source(clone):
    clone.add_python()
    write_script(clone.root / ".venv/bin/python", "echo 3.11")
    (clone.root / ".venv/clone-path").write_text(f"{clone.root}\n")
    (clone.root / "engine/module.py").touch()
    assert clone.run_launcher("two words").stdout == "['module.py', 'requirements'] ['two words']\n"
    assert clone.run_launcher().stderr == ""

    (clone.root / "engine/module.py").unlink()
    process = clone.run_launcher()
    assert process.stdout == "['requirements'] []\n"
    assert "Creating" not in process.stderr


def test_the_dockerfile_and_the_package_metadata_use_the_launchers_python():
    version = (ROOT / ".python-version").read_text().strip()
    assert f'requires-python = ">={version}"' in (ROOT / "pyproject.toml").read_text()
    images = {
        line.split()[1] for line in (ROOT / "Dockerfile").read_text().splitlines() if line[:5] == "FROM "
    }
    assert images == {f"docker.io/library/python:{version}-slim", "hosted", "unprivileged"}
