"""How explaining, finding precedents and auditing fare from 1,000 records to 100,000."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import joblib
import numpy as np

from benchmarks.common import parser, show
from benchmarks.contest import timed
from benchmarks.tasks import KINDS, fit, load_tables
from cbr_xai import Engine
from cbr_xai.cases.vectors import index_entry
from cbr_xai.records import Record
from cbr_xai.store.entries import IndexEntry, Retention

_REAL = 200
_ROWS = 100
_PAGE = 1_000
_MIXED = 1 / 3  # the share of its values that a copy takes from other rows
_SCATTER = 0.3  # standard deviations by which a copy is moved in the index


def varied(record: Record, real: Sequence[Record], rng: np.random.Generator) -> Record:
    """A distinct row, with some values of other rows. Its options lead where the original's did."""
    own = record["instance"]
    mixed = [name for name in own if rng.random() < _MIXED]
    row = own | {name: real[int(rng.integers(len(real)))]["instance"][name] for name in mixed}
    options = [
        option | {"changes": {n: v for n, v in (own | option["changes"]).items() if v != row[n]}}
        for option in record["counterfactuals"]
    ]
    return record | {"instance": row, "counterfactuals": options}


def grow(engine: Engine, real: Sequence[Record], size: int, rng: np.random.Generator) -> None:
    """Fill up with copies of real cases, scattered in the index. Solving them all takes hours."""
    view = engine._workspace.view()
    places = [index_entry(view.problem, record) for record in real]
    for start in range(len(view.store.members(view.problem.id)), size, _PAGE):
        copies = []
        for number in range(start, min(size, start + _PAGE)):
            record, place = real[number % len(real)], places[number % len(real)]
            vector = place.vector + rng.normal(0, _SCATTER, len(place.vector))
            record = varied(record, real, rng) | {"subject": f"copy {number}", "origin": "query"}
            copies.append(Retention(record, f"copy {number}", IndexEntry(place.group, vector)))
        view.store.retain(copies)


def command(folder: str, *words: str) -> str:
    """The seconds and peak memory of an audit command."""
    cli, start = Path(sys.executable).with_name("cbr-xai"), time.perf_counter()
    arguments = [str(cli), "audit", *words, "--casebase", folder]
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL) as process:
        peak = 0
        while process.poll() is None:  # ru_maxrss would count this process's memory too
            status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2]
            peak = int(status.split()[0]) if status else peak
            time.sleep(0.02)
    if process.returncode != os.EX_OK:
        raise SystemExit(f"audit {' '.join(words)} failed")
    return f"{time.perf_counter() - start:.1f} s, {peak / 1024:.0f} MB"


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--model", choices=KINDS, default="boosting")
    options.add_argument("--sizes", nargs="+", type=int, default=[1_000, 10_000, 100_000])
    given = options.parse_args()
    table = max(load_tables(given.folder, given.tables, given.seed), key=lambda t: len(t.train))
    model, rng = fit(table, given.model, given.seed), np.random.default_rng(given.seed)
    rows = table.test.head(_ROWS).to_dict("records")
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as stack:
        with Engine.create(f"{temporary}/real", model=model, data=table.features) as engine:
            engine.populate(count=_REAL)
            real = list(engine.audit.records())
        folders = [f"{temporary}/{size}" for size in given.sizes]
        for folder, size in zip(folders, given.sizes, strict=True):
            with Engine.create(folder, model=model, data=table.features) as engine:
                grow(engine, real, size, rng)
        engines = [stack.enter_context(Engine.open(folder, model=model)) for folder in folders]
        # The sizes take turns, so that a change in the machine's pace affects them alike.
        calls = [call for engine in engines for call in (engine.similar, engine.explain)]
        times = np.median([[timed(call, [row])[1] for call in calls] for row in rows], axis=0)
        joblib.dump(model, candidate := f"{temporary}/model.joblib")
        commands = [["verify"], ["list"], ["export"], ["advice", "--model", candidate]]
        lines = [
            [f"{size:,}", f"{spent:.1f}", f"{spent / times[1]:.2f}"]
            + [f"{similar:.1f}", f"{similar / spent:.2f}"]
            + [command(folder, *words) for words in commands]
            for size, (similar, spent), folder in zip(
                given.sizes, times.reshape(-1, 2), folders, strict=True
            )
        ]
    headers = ["Cases", "`explain`, ms", "÷ the first", "`similar`, ms", "÷ `explain`"]
    headers += [f"`{words[0]}`" for words in commands]
    show(f"Growth: {table.name}, {given.model}", headers, lines)


if __name__ == "__main__":
    main()
