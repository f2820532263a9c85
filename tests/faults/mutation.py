"""Hypothesis strategies that mutate a valid JSON document or zip."""

import copy
import io
import json
import stat
import warnings
import zipfile

from hypothesis import strategies as st

WORDS = [
    "",
    " ",
    "order",
    "pass",
    "any",
    "APPLE",
    "12",
    "1e999",
    "nan",
    "\0",
    "٣",
    "fruit-market",
    "x" * 5000,
]
NUMBERS = [-1, 0, 1, 2, 12.0, 0.5, 2**31, 2**63, 2**64, -(10**40), 1e308]
SCALARS = st.none() | st.booleans() | st.sampled_from(NUMBERS + WORDS) | st.text(max_size=8)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=6,
)


@st.composite
def mutated_documents(draw, document):
    """Copies of `document` with up to three values replaced, removed or repeated."""
    root = [copy.deepcopy(document)]
    for _ in range(draw(st.integers(1, 3))):
        parent, key = root, 0
        while isinstance(child := parent[key], dict | list) and child and draw(st.integers(0, 9)) < 8:
            parent, key = (
                child,
                draw(st.sampled_from(list(child) if isinstance(child, dict) else range(len(child)))),
            )
        mutation = (
            "replace" if parent is root else draw(st.sampled_from(["replace", "replace", "remove", "repeat"]))
        )
        if mutation == "remove":
            del parent[key]
        elif mutation == "repeat" and isinstance(parent, list):
            parent.append(copy.deepcopy(parent[key]))
        else:
            parent[key] = draw(VALUES)
    return root[0]


@st.composite
def mutated_bytes(draw, document):
    """The JSON of a mutated `document`, or, one time in five, its valid JSON with bytes spliced in."""
    if draw(st.integers(0, 4)):
        return json.dumps(draw(mutated_documents(document))).encode()
    return draw(spliced_bytes(json.dumps(document).encode()))


@st.composite
def spliced_bytes(draw, data):
    offset = draw(st.integers(0, len(data)))
    return data[:offset] + draw(st.binary(max_size=4)) + data[offset + draw(st.integers(0, 40)) :]


PATH_PARTS = ["bot.py", "bot.js", "a", "a", "..", ".", "", " ", "C:", ".git", "pyvenv.cfg", "é", "x" * 250]
PATHS = st.builds(
    str.join,
    st.sampled_from("//\\"),
    st.lists(st.sampled_from(PATH_PARTS) | st.text(max_size=3), min_size=1, max_size=3),
)
FILE_TYPES = st.sampled_from([0, 0, stat.S_IFREG, stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK])
CONTENTS = st.sampled_from([b"", b"pass\n" * 100, b"#!/bin/sh\n", b"\x7fELF", b"MZ"])


@st.composite
def mutated_archives(draw):
    """Zips with unusual entries, and half of the time with some bytes overwritten."""
    buffer, root = io.BytesIO(), draw(st.just("") | PATHS.map("{}/".format))
    with zipfile.ZipFile(buffer, "w") as archive, warnings.catch_warnings(action="ignore"):
        archive.writestr(f"{root}bot.py", "pass")
        for path, file_type, content in draw(st.lists(st.tuples(PATHS, FILE_TYPES, CONTENTS), max_size=3)):
            entry = zipfile.ZipInfo(root + path)
            entry.external_attr, entry.compress_type = (file_type | 0o644) << 16, zipfile.ZIP_DEFLATED
            with archive.open(entry, "w", force_zip64=draw(st.booleans())) as file:
                file.write(content)
    data = bytearray(buffer.getvalue())
    for _ in range(draw(st.sampled_from([0, 0, 1, 3]))):
        replacement = draw(st.sampled_from([b"\xff" * 4, b"\xff\xff", b"\0"]) | st.binary(max_size=2))
        offset = draw(st.integers(0, len(data) - 1))
        data[offset : offset + len(replacement)] = replacement
    return bytes(data)
