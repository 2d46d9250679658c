"""cbr-xai beside SHAP, LIME, DiCE and NICE: quality and speed, under default settings."""

import json
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from benchmarks.bench import Bench
from benchmarks.common import parser, show
from benchmarks.contest import contest
from benchmarks.peers import GENERATORS
from benchmarks.tasks import KINDS, Table, fit, load_tables
from cbr_xai.records import Json

_LEAST_DISAGREEMENT = 0.01  # or one task with none would decide the geometric mean


def _best(scores: Json, measure: str) -> float:
    return float(np.nanmin([scores[name].get(measure, np.nan) for name in GENERATORS]))


def _pair(scores: Json) -> float:
    shap = min(scores[name]["ms"] for name in ("SHAP", "TreeSHAP") if name in scores)
    return float(shap + _best(scores, "ms"))


def _stack(scores: Json) -> float:
    return float(sum(scores[name]["ms"] for name in ("SHAP", "LIME", "DiCE")))


def _disagreement(scores: Json, ours: Json) -> float:
    own, best = ours["disagreement"], _best(scores, "disagreement")
    return float(max(own, _LEAST_DISAGREEMENT) / max(best, _LEAST_DISAGREEMENT))


# Each measure's column, meaning, target, and value for one task.
RATIOS: list[tuple[str, str, str, Callable[[Json, Json], float]]] = [
    ("valid", "share with a confirmed counterfactual", "1", lambda s, o: o["valid"]),
    ("distance", "÷ the nearest peer", "≤ 0.5", lambda s, o: o["distance"] / _best(s, "distance")),
    (
        "changed",
        "÷ NICE (sparsity)",
        "≤ 0.7",
        lambda s, o: o["changed"] / s["NICE sparsity"]["changed"],
    ),
    ("stability", "share still valid if overshot", "≥ 0.97", lambda s, o: o["stability"]),
    ("remoteness", "÷ DiCE", "≤ 0.6", lambda s, o: o["remoteness"] / s["DiCE"]["remoteness"]),
    (
        "unchanged",
        "remoteness of the row itself ÷ DiCE",
        "",
        lambda s, o: o["unchanged remoteness"] / s["DiCE"]["remoteness"],
    ),
    ("disagreement", "÷ the best pairing of SHAP with a peer", "≤ 0.4", _disagreement),
    (
        "faithfulness",
        "÷ SHAP",
        "≥ 0.97",
        lambda s, o: o["faithfulness"] / s["SHAP"]["faithfulness"],
    ),
    ("pair", "times faster than the quickest pair", "≥ 3", lambda s, o: _pair(s) / o["ms"]),
    ("stack", "times faster than SHAP + LIME + DiCE", "≥ 12", lambda s, o: _stack(s) / o["ms"]),
    ("rows", "times fewer than `full=True`", "≥ 15", lambda s, o: o["whole rows"] / o["rows"]),
    (
        "batch",
        "times faster than the quickest pair",
        "≥ 6",
        lambda s, o: _pair(s) / o["batch ms"],
    ),
    (
        "populate",
        "times faster than SHAP + LIME + DiCE",
        "≥ 1",
        lambda s, o: _stack(s) / o["populate ms"],
    ),
    ("in model", "share of an explanation's time", "", lambda s, o: o["model share"]),
]
_SHARES = ("valid", "stability", "in model")  # these take the plain mean
_RAW = ("ms", "valid", "distance", "changed", "stability", "remoteness", "disagreement")


def _task(table: Table, kind: str, seed: int, rows: int, cases: int, keep: Path) -> Json:
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        bench = Bench(table, fit(table, kind, seed), seed)
        return contest(bench, rows, cases, keep / f"{table.name}-{kind}")


def report(results: dict[str, Json]) -> None:
    ratios = np.array([[f(s, s["cbr-xai"]) for *_, f in RATIOS] for s in results.values()])
    summary = []
    for (name, meaning, target, _), own in zip(RATIOS, ratios.T, strict=True):
        mean = np.nanmean(own) if name in _SHARES else np.exp(np.nanmean(np.log(own)))
        spread = f"{np.nanmin(own):.2f} to {np.nanmax(own):.2f}"
        summary.append([name, meaning, target, f"{mean:.3f}", spread])
    show("Headline", ["Measure", "", "Target", "Result", "Range over tasks"], summary)
    print(f"Invalid counterfactuals: {sum(s['cbr-xai']['invalid'] for s in results.values())}\n")
    tasks = [[task, *(f"{v:.2f}" for v in own)] for task, own in zip(results, ratios, strict=True)]
    show("By task", ["Task", *(name for name, *_ in RATIOS)], tasks)
    raw = []
    for name in dict.fromkeys(name for scores in results.values() for name in scores):
        entered = [scores[name] for scores in results.values() if name in scores]
        columns = [[own[m] for own in entered if m in own] for m in (*_RAW, "faithfulness")]
        means = [f"{np.nanmean(column):.2f}" if column else "" for column in columns]
        raw.append([name, f"{np.median(columns[0]):.1f}", *means[1:]])
    show("By contestant (median time, other means)", ["", *_RAW, "faithfulness"], raw)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--models", nargs="+", choices=KINDS, default=KINDS)
    options.add_argument("--rows", type=int, default=25)
    options.add_argument("--cases", type=int, default=200)
    options.add_argument("--jobs", type=int, default=1, help="tasks to run side by side")
    options.add_argument("--json", type=Path, help="also write every score to this file")
    given = options.parse_args()
    tables = load_tables(given.folder, given.tables, given.seed)
    tasks = [(table, kind) for table in tables for kind in given.models]
    with tempfile.TemporaryDirectory() as folder:
        rest = given.seed, given.rows, given.cases, Path(folder)
        scores = Parallel(given.jobs, verbose=10)(delayed(_task)(*task, *rest) for task in tasks)
    results = {f"{t.name}, {kind}": s for (t, kind), s in zip(tasks, scores, strict=True)}
    if given.json:
        given.json.write_text(json.dumps(results, indent=1, default=float))
    report(results)


if __name__ == "__main__":
    main()
