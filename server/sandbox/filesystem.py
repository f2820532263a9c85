"""The files and environment variables that a sandbox has: runtimes, its bundle and a private /tmp."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cogmatch

BUNDLE_PATH = Path("/bot")
SYSTEM_PATHS = (
    *("/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/share"),
    *("/etc/alternatives", "/etc/ld.so.cache"),
)
"""Not all of /usr, because /usr/src and /usr/local often hold an application and its secrets."""
DEVICES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom")
DEVICE_LINKS = {
    "/dev/shm": "/tmp",
    "/dev/fd": "/proc/self/fd",
    "/dev/stdin": "/proc/self/fd/0",
    "/dev/stdout": "/proc/self/fd/1",
    "/dev/stderr": "/proc/self/fd/2",
}
MASKED_PATHS = ("/proc/cmdline", "/proc/keys")
THREAD_COUNT_VARIABLES = ("PYTHON_CPU_COUNT", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "GOMAXPROCS")
"""Libraries size their pools by the host's core count, which can exceed the process limit."""


@dataclass(frozen=True)
class Runtimes:
    """The host's paths that every sandbox reads. Each has the same path inside."""

    mounts: list[Path]
    links: dict[Path, Path]
    environment: dict[str, str]

    def exposes_path(self, path: Path) -> bool:
        return any(path.resolve().is_relative_to(mount.resolve()) for mount in self.mounts)


@cache
def find_runtimes() -> Runtimes:
    """Select only programs and libraries: a prefix or a checkout can also hold a database or keys."""
    python, package = Path(sys.executable), Path(cogmatch.__file__).parent.resolve()
    system_paths = [Path(path) for path in SYSTEM_PATHS]
    links = {path: path.readlink() for path in system_paths if path.is_symlink()}
    paths = [path for path in system_paths if path not in links]
    paths += [package, *(child.resolve() for child in package.iterdir() if child.is_symlink())]
    paths += [python.resolve(), Path(sys.prefix, "pyvenv.cfg")]
    for prefix in (Path(sys.prefix), Path(sys.base_prefix), python.resolve().parent.parent):
        paths += [prefix / "lib", prefix / sys.platlibdir]
    links |= dict.fromkeys(
        [python, python.with_name("python"), python.with_name("python3")], python.resolve()
    )
    search_path = [python.parent]
    if node := _find_node():
        paths += [node, *node.parent.parent.glob("lib/*.so*")]
        search_path.append(node.parent)

    mounts: list[Path] = []
    for path in sorted(set(paths)):
        if path.exists() and not any(map(path.is_relative_to, [*mounts, *links])):
            mounts.append(path)
    environment = dict.fromkeys(THREAD_COUNT_VARIABLES, "1") | {
        "PATH": ":".join(map(str, [*search_path, "/usr/bin", "/bin"])),
        "HOME": "/tmp",
        "USER": "nobody",
        "LANG": "C.UTF-8",
        "PYTHONUNBUFFERED": "1",
    }
    if not any(map(package.parent.is_relative_to, mounts)):  # An editable install, or one on PYTHONPATH.
        environment["PYTHONPATH"] = str(package.parent)
    links = {path: target for path, target in links.items() if not any(map(path.is_relative_to, mounts))}
    return Runtimes(mounts, links, environment)


def build_mount_arguments(bundle_directory: Path, disk_bytes: int) -> list[str]:
    """Return bubblewrap's options for the whole file system. Only /tmp is writable."""
    runtimes = find_runtimes()
    arguments: list[object] = ["--perms", "1777", "--size", disk_bytes, "--tmpfs", "/tmp"]
    # bubblewrap would create these with mode 0700, and under root the bot is not their owner.
    destinations = [*runtimes.mounts, *runtimes.links, *map(Path, DEVICES)]
    for directory in sorted({parent for path in destinations for parent in path.parents[:-1]}):
        arguments += ["--dir", directory]
    for path in runtimes.mounts:
        arguments += ["--ro-bind", path, path]
    for link, target in (*runtimes.links.items(), *DEVICE_LINKS.items()):
        arguments += ["--symlink", target, link]
    for device in DEVICES:  # Not --dev, whose pseudo-terminals come from a pool that the host shares.
        arguments += ["--dev-bind", device, device]
    arguments += ["--proc", "/proc"]
    for masked_path in filter(Path.exists, map(Path, MASKED_PATHS)):
        arguments += ["--dev-bind", "/dev/null", masked_path]
    arguments += ["--ro-bind", bundle_directory, BUNDLE_PATH, "--chdir", BUNDLE_PATH]
    return [*map(str, arguments), "--remount-ro", "/proc", "--remount-ro", "/"]


def _find_node() -> Path | None:
    """Ask Node.js for its path, because the `node` on PATH can be a version manager's shim."""
    if not (node := shutil.which("node")):
        return None
    result = subprocess.run(
        [node, "--print", "process.execPath"], capture_output=True, text=True, check=False
    )
    return Path(result.stdout.strip()) if result.returncode == 0 else None
