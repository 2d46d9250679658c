"""Oversized input is refused quickly and by name, and one bad row never stops a batch."""

import io
import json
import os
import struct
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import pandas as pd
import pytest

from cbr_xai import Engine, Failure
from cbr_xai.errors import InputError
from cbr_xai.tables.documents import read_toml
from cbr_xai.tables.limits import LIMITS
from cbr_xai.tables.rows import read_rows
from cbr_xai.tables.schema import Schema
from tests.engine.lending import QUICK

HERE = Path(__file__).parent
DEEP = "[" * 5000 + "]" * 5000


def workbook(rows):
    """A workbook whose sheet has these rows of XML."""
    small, large = io.BytesIO(), io.BytesIO()
    pd.DataFrame({"a": [1], "b": [2]}).to_excel(small, index=False, engine="openpyxl")
    with (
        zipfile.ZipFile(small) as old,
        zipfile.ZipFile(large, "w", zipfile.ZIP_DEFLATED, True, 1) as new,
    ):
        for name in old.namelist():
            sheet = b"<worksheet><sheetData>" + rows + b"</sheetData></worksheet>"
            new.writestr(name, sheet if name.endswith("sheet1.xml") else old.read(name))
    return large.getvalue()


def png(side):
    def part(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = part(b"IHDR", struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0))
    pixels = part(b"IDAT", zlib.compress(bytes((1 + side // 8) * side), 1))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + part(b"IEND", b"")


OVERSIZED = {
    "line.csv": (lambda: "a,b\n" + "x" * 20_000_000, "characters in a line"),
    "header.csv": (lambda: "a," * 10_000_000, "characters in a line"),
    "wide.csv": (lambda: ("x," * 100_000 + "\n") * 100, "columns"),
    "deep.json": (lambda: DEEP, "levels of nesting"),
    "deep.jsonl": (lambda: '{"a": 1, "b": 2}\n' + DEEP, "levels of nesting"),
    "keys.jsonl": (lambda: "".join(f'{{"k{n}": 1}}\n' for n in range(20_000)), "columns"),
    "deep.toml": (lambda: "immutable = " + DEEP, "levels of nesting"),
    "dotted.toml": (lambda: "a." * 400_000 + "a = 1", "levels of nesting"),
    "long.toml": (lambda: "#" * 3_000_000, "bytes of TOML"),
    "wide.xlsx": (
        lambda: workbook((b"<row>" + b"<c><v>1</v></c>" * 10_000 + b"</row>") * 200),
        "columns",
    ),
    "far.xlsx": (
        lambda: workbook(b'<row><c r="A1"><v>1</v></c><c r="XFD999999"><v>1</v></c></row>'),
        "cells in a sheet",
    ),
    "large.png": (lambda: png(13_000), "pixels"),
    "larger.png": (lambda: png(14_000), "pixels"),
}


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("oversized")
    for name, (make, _) in OVERSIZED.items():
        contents = make()
        (folder / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
    printed = subprocess.check_output(
        [sys.executable, HERE / "oversized.py", *OVERSIZED],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(HERE.parents[1])},
    )
    return dict(map(json.loads, printed.splitlines()))


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
@pytest.mark.parametrize("name", OVERSIZED)
def test_oversized_input_is_refused_within_caps_on_memory_and_time(name, refusals):
    what = OVERSIZED[name][1]
    assert f"more than {LIMITS[what]:,} {what}" in refusals.get(name, "it was killed")
    assert name in refusals[name]


@pytest.mark.parametrize(
    ("what", "name", "contents"),
    [
        ("characters without a line break", "t.csv", lambda: "a\n" + "x" * 3_000_000),
        ("bytes of JSON", "t.json", lambda: '{"a": 1}'),
        ("bytes when unpacked", "t.xlsx", lambda: workbook(b"")),
    ],
)
def test_the_largest_limits_when_they_are_lowered(what, name, contents, save, monkeypatch):
    monkeypatch.setitem(LIMITS, what, 5)
    with pytest.raises(InputError, match=f"more than 5 {what}"):
        read_rows(save(contents(), name), Schema.from_frame(pd.DataFrame({"a": [1]})), None)


def test_toml_within_the_limits_is_read(save):
    path = save("\ufeffa.b = [1.5]\nc = [\n" + "0.5, " * 100 + "]\n", "p.toml")
    assert read_toml(path, "the policy") == {"a": {"b": [1.5]}, "c": [0.5] * 100}
    with pytest.raises(InputError, match="the policy is not valid TOML"):
        read_toml(save("a = ", "p.toml"), "the policy")


def record(**cells):
    return json.dumps({"id": "bad", "n": 1, "job": "cook"} | cells)


BAD_ROWS = {
    "t.jsonl": [
        record(id="x\0"),
        record(id="x\ud800"),
        record(id="x" * 5000),
        record(job="x\0"),
        record(job="\udfff"),
        record(job="x" * 300_000),
        record(job="x" * 2_000_000),
        record(n="9" * 5000),
        record(n=10**400),
        record(job={"a": 1}),
        record(**{f"k{n}": 1 for n in range(3000)}),
        DEEP,
    ],
    "t.csv": ["x\0,1,cook", 'x,1,"cook', "x,1," + "x" * 2_000_000, "x,1,cook" + ",x" * 50_000],
}


@pytest.mark.parametrize("name", BAD_ROWS)
def test_one_bad_row_never_stops_a_batch(name, save):
    rows = pd.DataFrame({"id": list("abcdef"), "n": range(6), "job": ["cook", "clerk"] * 3})
    header, good = ("", record(id="good")) if name == "t.jsonl" else ("id,n,job\n", 'good,1,"cook"')
    save(header + "".join(f"{bad}\n{good}\n" for bad in BAD_ROWS[name]), name)
    model = lambda frame: frame.n + (frame.job == "cook")  # noqa: E731
    with Engine.create("base", model, rows, id_column="id", **QUICK) as engine:
        answers = engine.explain_many(name)
    assert [isinstance(answer, Failure) for answer in answers] == [True, False] * len(
        BAD_ROWS[name]
    )
    assert all(len(failure.error) < 300 for failure in answers[::2])
    assert {answer.subject for answer in answers[1::2]} == {"good"}
