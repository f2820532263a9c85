"""Bundles from files, directories and zips, well made or hostile."""

import io
import stat
import struct
import tracemalloc
import warnings
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cogmatch.protocol.errors import InvalidInputError
from cogmatch.server.sandbox.bundle import (
    MAX_ARCHIVE_BYTES,
    MAX_FILE_COUNT,
    MAX_UNPACKED_BYTES,
    EntryPoint,
    create_bundle,
    extract_archive,
)
from cogmatch.server.sandbox.packing import pack_path, read_upload

FILES = {"bot.py": b"import brain\n", "brain.py": b"", "data/pesée.json": b"[1]"}
ELF = b"\x7fELF..."


def build_zip(entries, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with (
        zipfile.ZipFile(buffer, "w", method, compresslevel=1) as archive,
        warnings.catch_warnings(action="ignore"),
    ):
        for name, content in entries.items() if isinstance(entries, dict) else entries:
            archive.writestr(name, content)
    return buffer.getvalue()


def build_entry(name, mode):
    entry = zipfile.ZipInfo(name)
    entry.external_attr = mode << 16
    return entry


def patch_directory_entry(archive, offset, layout, value):
    patched = bytearray(archive)
    struct.pack_into(layout, patched, archive.rindex(b"PK\x01\x02") + offset, value)
    return bytes(patched)


def write_files(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)


@pytest.mark.parametrize(
    "entries",
    [
        FILES,
        {f"./{name}": content for name, content in reversed(FILES.items())},
        {"team/": b"", "team/data/": b""} | {f"team/v2/{name}": content for name, content in FILES.items()},
        {f"team/{name}": content for name, content in FILES.items()}
        | {"__MACOSX/team/._bot.py": b"x", "team/.DS_Store": b"x", "team/.git/HEAD": b"x"},
        {"team\\data\\": b""}
        | {"team\\" + name.replace("/", "\\"): content for name, content in FILES.items()},
    ],
    ids=["plain", "dot", "wrapped", "macos", "windows"],
)
def test_a_zip_has_the_digest_of_its_directory(tmp_path, entries):
    ignored = {"__pycache__/brain.pyc": b"x", ".env": b"KEY=x", "env/pyvenv.cfg": b"", "env/lib/a.py": b""}
    write_files(tmp_path, FILES | ignored)
    bundle = read_upload(build_zip(entries), "Bot.ZIP")
    assert bundle.files == FILES
    assert bundle.digest == pack_path(tmp_path).digest


def test_utf8_names_without_the_flag_are_read():
    archive = build_zip({"bot.py": b"", "pesXXe": b""}).replace(b"XX", "é".encode())
    assert "pesée" in read_upload(archive, "a.zip").files


def test_content_path_and_command_each_change_the_digest():
    bundles = [
        create_bundle(FILES),
        create_bundle(FILES | {"brain.py": b" "}),
        create_bundle(FILES | {"empty": b""}),
        create_bundle(FILES, "python bot.py"),
    ]
    assert len({bundle.digest for bundle in bundles}) == len(bundles)


def test_extraction_restores_every_file_as_executable(tmp_path):
    extract_archive(create_bundle(FILES).build_archive(), tmp_path)
    assert pack_path(tmp_path).files == FILES
    assert stat.S_IMODE((tmp_path / "bot.py").stat().st_mode) == 0o755


@pytest.mark.parametrize(
    ("files", "command", "expected"),
    [
        ({"mine.py": b"", "weights.npy": b""}, None, EntryPoint(python_file="mine.py")),
        ({"Bot.py": b"", "train.py": b""}, " ", EntryPoint(python_file="Bot.py")),
        ({"bot.mjs": b"", "train.py": b""}, None, EntryPoint(argv=("node", "./bot.mjs"))),
        ({"player": ELF, "README": b""}, None, EntryPoint(argv=("./player",))),
        ({"team/player": ELF}, "player --say 'a b'", EntryPoint(argv=("./player", "--say", "a b"))),
        ({"team/target/player": ELF}, "./target/player", EntryPoint(argv=("./target/player",))),
        ({"src/main.rb": b""}, "ruby src/main.rb", EntryPoint(argv=("ruby", "src/main.rb"))),
    ],
)
def test_the_entry_point_is_found(files, command, expected):
    assert create_bundle(files, command).entry_point == expected


@pytest.mark.parametrize(
    ("files", "command", "cause"),
    [
        ({}, None, "no files"),
        ({"a.py": b"", "b.py": b""}, None, "among a.py, b.py"),
        ({"bot.rs": b""}, None, "give the command"),
        ({"bot": ELF}, "./missing", "'./missing' is not among"),
        ({"bot": ELF}, "./bot 'open", "No closing quotation"),
        ({"bot": ELF}, "./bot \0", "one line"),
        ({"bot.exe": b"MZ.."}, None, "built for Windows"),
        ({"run.sh": b"#!/bin/sh\r\n"}, "./run.sh", "CRLF"),
    ],
)
def test_a_missing_entry_point_names_the_cause(files, command, cause):
    with pytest.raises(InvalidInputError, match=cause):
        create_bundle(files, command)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("/canary", "'/canary' is an absolute path"),
        ("C:\\canary", "canary' is an absolute path"),
        ("\\\\host\\canary", "canary' is an absolute path"),
        ("a/../../canary", "canary' has '..'"),
        ("..\\canary", "canary' has '..'"),
        ("__MACOSX/../../canary", "canary' has '..'"),
        ("a\x1b[2J", r"x1b.* is not a printable"),
        ("a/" * 200 + "b", "over 255 bytes"),
        ("./bot.py", "'bot.py' is in the archive twice"),
        ("bot.py/inner", "'bot.py' is both a file and a directory"),
        (build_entry("link", stat.S_IFLNK), "'link' is a symbolic link"),
        (build_entry("fifo", stat.S_IFIFO), "'fifo' is a device"),
    ],
)
def test_an_unsafe_entry_is_rejected_by_name(name, cause):
    with pytest.raises(InvalidInputError, match=cause):
        read_upload(build_zip([("bot.py", b""), (name, b"x")]), "a.zip")


def test_unreadable_and_oversized_archives_name_the_cause():
    for archive, cause in [
        (b"", "not a valid zip"),
        (build_zip(FILES)[:-30], "not a valid zip"),
        (build_zip(FILES, zipfile.ZIP_BZIP2), "'bot.py' has an unsupported compression"),
        (patch_directory_entry(build_zip({"bot.py": b""}), 8, "<H", 1), "'bot.py' is encrypted"),
        (build_zip({f"{index}": b"" for index in range(MAX_FILE_COUNT + 1)}), "2,000 files"),
        (b"PK\x01\x02" * 60_000, "2,000 files"),
        (bytes(MAX_ARCHIVE_BYTES + 1), "32 MiB"),
    ]:
        with pytest.raises(InvalidInputError, match=cause):
            read_upload(archive, "a.zip")


def test_a_decompression_bomb_is_rejected_without_inflating_it():
    bomb = build_zip({"bot.py": b"", "zeros.bin": bytes(MAX_UNPACKED_BYTES + 1)})
    understated_bomb = patch_directory_entry(bomb, 24, "<I", 100)
    tracemalloc.start()
    try:
        for archive, cause in [(bomb, "decompression bomb.*'zeros.bin'"), (understated_bomb, "zeros.bin")]:
            with pytest.raises(InvalidInputError, match=cause):
                read_upload(archive, "a.zip")
        assert tracemalloc.get_traced_memory()[1] < 5 << 20
    finally:
        tracemalloc.stop()


def test_a_link_out_of_a_directory_is_not_followed(tmp_path):
    write_files(tmp_path, {"bot/bot.py": b"code", "canary": b"secret"})
    (tmp_path / "bot/copy.txt").symlink_to("bot.py")
    assert pack_path(tmp_path / "bot").files["copy.txt"] == b"code"
    (tmp_path / "bot/key").symlink_to("../canary")
    with pytest.raises(InvalidInputError, match="'key' is a symbolic link"):
        pack_path(tmp_path / "bot")


@given(st.lists(st.tuples(st.integers(0, len(build_zip(FILES)) - 1), st.integers(0, 255)), max_size=6))
def test_a_corrupted_zip_is_rejected_or_stays_inside_its_bundle(changes):
    archive = bytearray(build_zip(FILES))
    for index, value in changes:
        archive[index] = value
    try:
        bundle = read_upload(bytes(archive), "a.zip")
    except InvalidInputError:
        return
    assert not any(path.startswith("/") or ".." in path.split("/") for path in bundle.files)
    assert read_upload(bundle.build_archive(), "a.zip").digest == bundle.digest


def test_the_directory_count_is_limited():
    files = {"bot.py": b""} | {f"{index}/{'d/' * 99}file": b"" for index in range(MAX_FILE_COUNT // 100)}
    assert read_upload(build_zip(files), "bot.zip").files == files
    with pytest.raises(InvalidInputError, match="directory count is over the limit of 2,000"):
        read_upload(build_zip(files | {"extra/file": b""}), "bot.zip")


@pytest.mark.parametrize("environment", ["venv", "data/env", "brain"])
def test_a_virtual_environment_in_a_zip_is_ignored(environment):
    link = build_entry(f"{environment}/bin/python", stat.S_IFLNK)
    entries = FILES | {link: b"python3", f"{environment}/lib/a.py": b"", f"{environment}/pyvenv.cfg": b""}
    assert read_upload(build_zip(entries), "bot.zip").files == FILES
