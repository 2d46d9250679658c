"""The speed of one task: cbr-xai and its peers on the same rows, in one process."""

import json
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.bench import Bench
from benchmarks.peers import GENERATORS, Peer
from benchmarks.runs import Measure, least, opened_copy, populated
from benchmarks.tasks import Task
from cbr_xai import Explanation
from cbr_xai.models.containment import contained
from cbr_xai.records import Json

TIMED_ROWS = 7
_BATCH = 200
Peers = Mapping[str, Callable[[Bench], Peer | None]]


def timed(call: Callable[..., Any], *arguments: Iterable[Any]) -> tuple[list[Any], float]:
    """The results of ``map``, and the median milliseconds of a call."""
    results, seconds = [], []
    for given in zip(*arguments, strict=True):
        start = time.perf_counter()
        results.append(call(*given))
        seconds.append(time.perf_counter() - start)
    return results, 1000 * float(np.median(seconds))


def _commit_ms(texts: list[str], beside: Path) -> float:
    """One insert and commit in a bare SQLite file, as safe from a power cut as the ledger is."""
    with (
        tempfile.TemporaryDirectory(dir=beside) as folder,
        closing(sqlite3.connect(Path(folder, "floor.db"), isolation_level=None)) as database,
    ):
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE records (text)"
        )
        return timed(
            lambda text: database.execute("INSERT INTO records VALUES (?)", [text]), texts
        )[1]


def contest(task: Task, peers: Peers, count: int, out: Path, cases: int) -> Json:
    """Milliseconds a row, by contestant. Each answers one other row first, untimed."""
    bench, frame = Bench(task.table, task.model, task.seed), task.questions(1 + _BATCH)
    warm, *asked = frame.head(1 + count).to_dict("records")
    if not asked:
        raise SystemExit(f"{task.name} has only one adverse row. Leave it out with --tables.")
    (first, *rows), ms = bench.encode([warm, *asked]), {}
    adverse = bench.outcome(first)
    for name, make in peers.items():
        with contained(np.random.default_rng(task.seed)):
            if peer := make(bench):
                peer(first, adverse)
                ms[name] = timed(peer, rows, [adverse] * len(rows))[1]
    casebase, ms["populate"] = populated(task, out, cases)
    with opened_copy(task, casebase) as engine:
        engine.explain(warm, desired=task.desired)
        answers, ms["explain"] = timed(lambda row: engine.explain(row, desired=task.desired), asked)
    with opened_copy(task, casebase) as engine:
        engine.explain(warm, desired=task.desired)
        (batch,), spent = timed(
            lambda own: engine.explain_many(own, desired=task.desired), [frame.iloc[1:]]
        )
    if failures := [answer for answer in batch if not isinstance(answer, Explanation)]:
        raise SystemExit(f"{task.name}: {failures[0]}")
    ms["explain_many"] = spent / len(batch)
    ms["predict"] = timed(task.model.predict, [frame.iloc[[n + 1]] for n in range(len(asked))])[1]
    ms["commit"] = _commit_ms([json.dumps(answer.record) for answer in answers], out)
    return {"rows": len(asked), "batch": len(batch), "cases": cases, "ms": ms}


def ms_of(*names: str) -> Callable[[Json], float]:
    return lambda result: sum(result["ms"][name] for name in names)


def quickest_pair(result: Json) -> float:
    ms = result["ms"]
    sides = ("SHAP", "TreeSHAP", "contributions"), GENERATORS
    return sum(least(ms[name] for name in side if name in ms) for side in sides)


def speed_measures(one: str, many: str) -> list[Measure]:
    """The lines that pipelines and boosters share, given their two targets."""
    explain, floor = ms_of("explain"), ms_of("predict", "commit")
    return [
        Measure("quickest pair ÷ `explain`", one, "lowest", quickest_pair, explain),
        Measure(
            "quickest pair ÷ `explain_many`", many, "lowest", quickest_pair, ms_of("explain_many")
        ),
        Measure("`explain` ÷ (predict + commit)", "", "highest", explain, floor),
        Measure("`explain`, ms", "", "highest", explain),
        Measure("`explain_many`, ms a row", "", "highest", ms_of("explain_many")),
        Measure("predict + commit, ms", "", "highest", floor),
        Measure("quickest pair, ms", "", "lowest", quickest_pair),
        Measure("`populate`, ms a case", "", "highest", ms_of("populate")),
    ]
