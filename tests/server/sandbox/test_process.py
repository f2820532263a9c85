"""The sandbox's isolation and limits. Every probe targets a canary that its test creates, and is bounded."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import psutil
import pytest

from cogmatch import server

if sys.platform != "linux" or not shutil.which("bwrap"):
    pytest.skip("needs bubblewrap", allow_module_level=True)

from cogmatch.server.sandbox import process as sandbox_process
from cogmatch.server.sandbox.errors import SandboxUnavailableError
from cogmatch.server.sandbox.limits import MIB, Resource, SandboxLimits
from cogmatch.server.sandbox.process import LISTENER_ADDRESS, SandboxedProcess
from cogmatch.server.sandbox.self_test import check_sandbox
from tests.support import ROOT, TIMEOUT_SECONDS, BackgroundCommand, wait_until, wait_until_gone

LIMITS = SandboxLimits(memory_bytes=64 * MIB, process_count=24, disk_bytes=2 * MIB)
PRELUDE = "import mmap, os, socket, subprocess, sys, threading, time\n"
UNPRIVILEGED_UID = 54321


@dataclass
class Result:
    status: int
    output: str
    exceeded_resource: Resource | None


@pytest.fixture
def bundle(tmp_path):
    """A directory that only the read-only mount protects."""
    (tmp_path / "bundle").mkdir()
    (tmp_path / "bundle").chmod(0o777)
    return tmp_path / "bundle"


@contextlib.contextmanager
def start_script(bundle, script, limits=LIMITS, **options):
    argv, output_path = ["python", "-c", PRELUDE + textwrap.dedent(script)], bundle.with_name(uuid4().hex)
    with (
        output_path.open("ab") as output,
        SandboxedProcess(argv, bundle, limits, output.fileno(), **options) as process,
    ):
        process.read_output = output_path.read_text
        yield process


def run_script(bundle, script, limits=LIMITS):
    with start_script(bundle, script, limits) as process:
        status = process.exit_status.result(TIMEOUT_SECONDS)
    return Result(status, process.read_output(), process.exceeded_resource)


def assert_script_passes(bundle, script):
    result = run_script(bundle, script)
    assert (result.status, result.exceeded_resource) == (0, None), result.output


def test_the_self_test_passes_and_rejects_an_exposed_database(tmp_path):
    check_sandbox([tmp_path / "arena.db"])
    with pytest.raises(SandboxUnavailableError, match="bots can read"):
        check_sandbox([Path(server.__file__).with_name("arena.db")])


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        (None, "install the package bubblewrap"),
        (
            "echo 'bwrap: No permissions to create new namespace' >&2; exit 1",
            "No permissions.*user namespaces",
        ),
    ],
)
def test_the_self_test_names_why_bubblewrap_fails(tmp_path, monkeypatch, program, cause):
    check_sandbox()
    if program:
        (tmp_path / "bwrap").write_text(f"#!/bin/sh\n{program}\n")
        (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SandboxUnavailableError, match=cause):
        check_sandbox()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--ro-bind", "/dev/null", "/etc/passwd"], "can see the host's files"),
        (["--tmpfs", "/bot"], "can write to its bundle"),
        (["--share-net"], "can reach the host's network"),
    ],
)
def test_the_self_test_detects_missing_isolation(monkeypatch, options, cause):
    build_arguments = sandbox_process.build_mount_arguments

    def add_options(*args):
        *mounts, remount_option, root = build_arguments(*args)
        return [*mounts, *options, remount_option, root]

    monkeypatch.setattr(sandbox_process, "build_mount_arguments", add_options)
    with pytest.raises(SandboxUnavailableError, match=cause):
        check_sandbox()


def test_the_self_test_names_another_operating_system(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(SandboxUnavailableError, match="needs Linux"):
        check_sandbox()


def test_ordinary_programs_work(bundle):
    (bundle / "data.txt").write_text("weights")
    script = """
        import concurrent.futures, multiprocessing, numpy, tempfile
        assert open("data.txt").read() == "weights" and numpy.eye(2).sum() == 2
        with concurrent.futures.ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
            assert list(pool.map(abs, [-1, -2])) == [1, 2]
        tempfile.TemporaryFile().write(b"x")
        open("/dev/stderr", "w").write("done")
    """
    assert run_script(bundle, script, SandboxLimits()) == Result(0, "done", None)


def test_only_the_private_tmp_is_writable_and_host_files_are_absent(bundle, tmp_path):
    canary = tmp_path / "canary"
    canary.write_text("secret")
    canary.chmod(0o666)
    (bundle / "link").symlink_to(canary)
    script = f"""
        for path in [{str(canary)!r}, "link", "../canary", "/proc/1/root{canary}", {__file__!r}]:
            assert not os.path.exists(path), path
        for line in open("/proc/self/mounts"):
            _, path, _, options, *_ = line.split()
            assert path == "/tmp" or not os.path.isdir(path) or options.startswith("ro"), line
        assert not os.access("/bot", os.W_OK)
        os.makedirs({str(tmp_path)!r}, exist_ok=True)
        open({str(canary)!r}, "w").write("overwritten")
    """
    assert_script_passes(bundle, script)
    assert canary.read_text() == "secret"


def test_the_hosts_listeners_are_unreachable(bundle, tmp_path):
    addresses = [("127.0.0.1", 0), f"\0cogmatch-canary-{os.getpid()}", str(tmp_path / "s")]
    with contextlib.ExitStack() as stack:
        families = [socket.AF_INET, socket.AF_UNIX, socket.AF_UNIX]
        listeners = [
            stack.enter_context(socket.create_server(a, family=f)) for a, f in zip(addresses, families)
        ]
        targets = [(int(listener.family), listener.getsockname()) for listener in listeners]
        script = f"""
            for family, address in {targets}:
                assert socket.socket(family).connect_ex(address), address
            assert [line.split(":")[0].strip() for line in open("/proc/net/dev")][2:].count("lo") == 1
            assert len(open("/proc/net/route").readlines()) <= 1
        """
        assert_script_passes(bundle, script)
        for family, address in targets:
            with socket.socket(family) as control:
                control.connect(address)


def test_no_secret_and_no_other_sandbox_is_visible(bundle, monkeypatch):
    monkeypatch.setenv("CANARY", "host-" + "secret")
    rival_script = "open('/tmp/rival', 'w'); print('ready'); time.sleep(60)"
    with start_script(bundle, rival_script, environment={"TOKEN": "rival-secret"}, listen=True) as rival:
        wait_until(lambda: "ready" in rival.read_output())
        script = f"""
            assert sorted(name for name in os.listdir("/proc") if name.isdigit()) == ["1", "2"]
            assert not os.path.exists("/tmp/rival")
            assert socket.socket().connect_ex({LISTENER_ADDRESS})
            assert os.getuid() == 65534 and "CapEff:\\t0000000000000000" in open("/proc/self/status").read()
            subprocess.run("cat /proc/[12]/environ", shell=True)
        """
        result = run_script(bundle, script)
    assert result.status == 0, result.output
    assert "HOME=/tmp" in result.output
    assert "secret" not in result.output


def test_the_filter_denies_unaccounted_memory_namespaces_and_other_socket_families(bundle):
    script = """
        import ctypes, errno
        libc = ctypes.CDLL(None, use_errno=True)
        for call, arguments, expected in [
            (libc.memfd_create, (b"x", 0), errno.ENOSYS),
            (libc.shmget, (0, 4096, 0o600), errno.ENOSYS),
            (libc.unshare, (0x10000000,), errno.ENOSYS),
            (libc.socket, (socket.AF_NETLINK, socket.SOCK_RAW, 0), errno.EAFNOSUPPORT),
        ]:
            assert (call(*arguments), ctypes.get_errno()) == (-1, expected), call.__name__
    """
    assert_script_passes(bundle, script)


def test_a_command_is_never_read_as_options(bundle):
    argv = ["--reuid=0", "true"]
    with (
        (bundle / "log").open("w") as output,
        SandboxedProcess(argv, bundle, LIMITS, output.fileno()) as process,
    ):
        assert process.exit_status.result(TIMEOUT_SECONDS) != 0


def test_the_listener_accepts_connections_from_inside(bundle):
    with start_script(
        bundle, f"socket.create_connection({LISTENER_ADDRESS}).send(b'hi')", listen=True
    ) as process:
        process.listener.settimeout(TIMEOUT_SECONDS)
        with process.listener.accept()[0] as connection:
            assert connection.recv(2) == b"hi"


DAEMON = "subprocess.Popen(['sleep', '60'], start_new_session=True); print('ready');"


def test_a_daemon_ends_with_the_first_process(bundle):
    with start_script(bundle, DAEMON + "\nwhile not os.path.exists('exit'): time.sleep(0.01)") as process:
        wait_until(lambda: "ready" in process.read_output())
        descendants = list_descendants(process)
        assert ["sleep", "60"] in map(psutil.Process.cmdline, descendants)
        (bundle / "exit").touch()
        assert process.exit_status.result(TIMEOUT_SECONDS) == 0
        assert not any(map(psutil.Process.is_running, descendants))  # Not even as zombies.


def test_a_sandbox_ends_when_its_host_is_killed(bundle):
    script = f"""if True:
        import os, pathlib
        from cogmatch.server.sandbox.process import *
        argv = ["python", "-c", {PRELUDE + DAEMON + "time.sleep(600)"!r}]
        process = SandboxedProcess(argv, pathlib.Path("."), SandboxLimits(), 1)
        process.exit_status.result(90)
    """
    with BackgroundCommand("-c", script, cwd=bundle, program=[sys.executable]) as host:
        host.wait_for("ready")
        descendants = psutil.Process(host.pid).children(recursive=True)
        assert len(descendants) == 4
        host.kill()
        wait_until_gone(descendants)


def test_a_sandbox_ends_when_its_host_is_killed_during_setup(bundle):
    script = """if True:
        import pathlib, time
        from cogmatch.server.sandbox import process
        process.open_pidfd = lambda pid: (print("cloned", flush=True), time.sleep(90))
        process.SandboxedProcess(["true"], pathlib.Path("."), process.SandboxLimits(), 1).started.result()
    """
    with BackgroundCommand("-c", script, cwd=bundle, program=[sys.executable]) as host:
        host.wait_for("cloned")
        descendants = psutil.Process(host.pid).children(recursive=True)
        host.kill()
        wait_until_gone(descendants)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("data = b'x' * (100 << 20)", Resource.MEMORY),
        ("os.fork(); os.fork(); data = b'x' * (25 << 20)", Resource.MEMORY),
        (
            "shared = mmap.mmap(-1, 100 << 20)\nfor _ in range(100): shared.write(bytes(1 << 20))",
            Resource.MEMORY,
        ),
        (
            "def allocate(): time.sleep(0.1); data = b'x' * (100 << 20); time.sleep(30); os._exit(0)\n"
            "threading.Thread(target=allocate).start()\n"
            "import ctypes; ctypes.CDLL(None).pthread_exit(0)",
            Resource.MEMORY,
        ),
        ("for _ in range(30): subprocess.Popen(['sleep', '30'])", Resource.PROCESSES),
        ("for _ in range(30): threading.Thread(target=time.sleep, args=[30]).start()", Resource.PROCESSES),
        ("open('/dev/shm/big', 'wb').write(bytes(3 << 20))", Resource.DISK),
        ("for index in range(5000): open(f'/tmp/{index}', 'w')", Resource.DISK),
    ],
)
def test_an_exceeded_limit_ends_the_sandbox_and_is_named(bundle, script, expected):
    result = run_script(bundle, script + "\ntime.sleep(30)")
    assert result.exceeded_resource is expected
    assert result.status != 0


def test_cpu_time_includes_children_that_have_exited(bundle):
    script = """
        for _ in range(30):
            if not os.fork():
                while time.process_time() < 0.1: pass
                os._exit(0)
            os.wait()
    """
    assert run_script(bundle, script, SandboxLimits(cpu_seconds=0.4)).exceeded_resource is Resource.CPU


def test_forked_workers_share_their_parents_memory(bundle):
    assert_script_passes(bundle, "data = b'x' * (25 << 20); os.fork(); os.fork(); time.sleep(0.4)")


def test_the_kernel_bounds_processes_between_samples(bundle, monkeypatch):
    monkeypatch.setattr("cogmatch.server.sandbox.monitor.SAMPLE_SECONDS", TIMEOUT_SECONDS)
    result = run_script(
        bundle, "for _ in range(60): threading.Thread(target=time.sleep, args=[9], daemon=True).start()"
    )
    assert "can't start new thread" in result.output


BUSY_SCRIPT = """
    end = time.monotonic() + 40
    for _ in range(4): os.fork()
    while time.monotonic() < end: pass
"""


def wait_for_workers(process):
    return wait_until(lambda: len(found := list_descendants(process)) == 17 and found[1:])


def test_many_busy_processes_are_paused_and_resumed(bundle):
    with start_script(bundle, BUSY_SCRIPT, SandboxLimits()) as process:
        workers = wait_for_workers(process)
        for status in (psutil.STATUS_STOPPED, psutil.STATUS_RUNNING, psutil.STATUS_STOPPED):
            wait_until(lambda: any(worker.status() == status for worker in workers))  # noqa: B023
        assert sum(worker.cpu_times().user for worker in workers) < 3
        assert process.exceeded_resource is None


def test_a_sandbox_that_runs_during_its_pauses_is_killed(bundle):
    """The test sends the SIGCONT that a bot could arrange with a timer."""
    with start_script(bundle, BUSY_SCRIPT, SandboxLimits()) as process:
        workers = wait_for_workers(process)
        with contextlib.suppress(psutil.NoSuchProcess):
            wait_until(lambda: any(map(psutil.Process.resume, workers)) or process.exit_status.done())
        process.exit_status.result(TIMEOUT_SECONDS)
        assert process.exceeded_resource is Resource.CPU


def list_descendants(process):
    """The first one is the sandbox's init."""
    return psutil.Process(process._bwrap.pid).children(recursive=True)


if os.geteuid() == 0:

    def test_everything_here_holds_for_an_ordinary_user():
        """The user reads the checkout through a mount namespace, since it may be under /root."""
        from cogmatch.server.sandbox.filesystem import find_runtimes

        paths = [ROOT, sys.prefix, sys.base_prefix, *find_runtimes().mounts]
        is_under_root = [path for path in paths if str(path).startswith("/root/")]
        mounts = [word for path in is_under_root for word in ("--ro-bind", path, path)]
        parents = sorted({parent for path in is_under_root for parent in Path(path).parents[:-2]})
        directories = [word for parent in parents for word in ("--dir", parent)]
        user = [f"--reuid={UNPRIVILEGED_UID}", f"--regid={UNPRIVILEGED_UID}", "--clear-groups"]
        namespace = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", "/root", *directories, *mounts]
        tests = [sys.executable, "-m", "pytest", "-qx", "-p", "no:cacheprovider", __file__]
        environment = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
        result = subprocess.run(
            [*namespace, "--cap-add", "ALL", "setpriv", *user, "--inh-caps=-all", *tests],
            cwd=ROOT,
            env=environment | {"USER": f"uid{UNPRIVILEGED_UID}", "HYPOTHESIS_STORAGE_DIRECTORY": os.devnull},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        assert "skipped" not in result.stdout
