"""Every command, call and route, on one table and on ten times the work, and on two cores."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from benchmarks.common import parser, show
from benchmarks.server import serving
from benchmarks.tasks import KINDS, Table, fit, load_tables
from cbr_xai import Engine
from cbr_xai.records import Json

IMPORT = "import sklearn.ensemble"
START_UP_TARGETS = {"--help": "≤ 0.2", "audit list": "≤ 0.6", "explain row.csv": "≤ 1.6"}
_SMALL = {"table": 1_000, "cases": 20, "rows": 50}
_REPEATS = 5
_CLI = str(Path(sys.executable).with_name("cbr-xai"))


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def run(folder: Path, *words: str) -> None:
    """A command, in a folder of its own. An audit that finds something exits 1; that is fine."""
    home = {"CBR_XAI_HOME": str(folder / "home"), "CBR_XAI_CASEBASE": str(folder / "casebase")}
    done = subprocess.run(words, cwd=folder, env=os.environ | home, capture_output=True, text=True)
    if done.returncode > (words[1] == "audit"):
        raise SystemExit(f"{' '.join(words)} failed: {done.stderr}")


def lay_out(folder: Path, table: Table, model: Any, sizes: dict[str, int]) -> None:
    folder.mkdir()
    joblib.dump(model, folder / "model.joblib")
    table.train.head(sizes["table"]).to_csv(folder / "train.csv", index=False)
    table.test.iloc[1 : 1 + sizes["rows"]].to_csv(folder / "rows.csv", index=False)
    table.test.head(1).to_csv(folder / "row.csv", index=False)
    decisions = table.test[[table.target]].head(sizes["rows"]).set_axis(["outcome"], axis=1)
    decisions.to_csv(folder / "decisions.csv", index_label="subject")


def commands(folder: Path, table: Table, sizes: dict[str, int]) -> dict[str, float]:
    checks = "list", "verify", "export", "replay", "cherry-pick", "consistency", "drift", "report"
    steps = {
        "init": ["init", "train.csv", "--model", "model.joblib", "--target", table.target],
        "populate": ["populate", "--count", str(sizes["cases"])],
        "explain, one row": ["explain", "row.csv"],
        "explain, a batch": ["explain", "rows.csv", "--json"],
        "similar": ["similar", "row.csv"],
        "importance": ["importance", "--regions"],
        "policy": ["policy"],
        "audit": ["audit"],
        "audit show": ["audit", "show", "1"],
        **{f"audit {verb}": ["audit", verb] for verb in checks},
        "audit recourse": ["audit", "recourse", "--by", table.features.columns[0]],
        "audit reconcile": ["audit", "reconcile", "decisions.csv"],
        "audit advice": ["audit", "advice", "--model", "model.joblib"],
        "audit backup": ["audit", "backup", "backup"],
        "copy": ["copy", "copy"],
        "feedback": ["feedback", "1", "--accept"],
        "update": ["update", "--model", "model.joblib"],
        "prune": ["prune"],
        "audit erase": ["audit", "erase", "--id", "2", "--yes"],
    }
    return {name: seconds(partial(run, folder, _CLI, *words)) for name, words in steps.items()}


def calls(folder: Path, table: Table, sizes: dict[str, int]) -> dict[str, float]:
    model, place = joblib.load(folder / "model.joblib"), folder / "python"
    data, rows = table.train.head(sizes["table"]), table.test[1 : 1 + sizes["rows"]]
    made = seconds(lambda: Engine.create(place, model=model, data=data, target=table.target))
    with Engine.open(place, model=model) as engine:
        audit = engine.audit
        steps: dict[str, Callable[[], object]] = {
            "populate": lambda: engine.populate(count=sizes["cases"]),
            "explain, one row": lambda: engine.explain(table.test.head(1)),
            "explain, a batch": lambda: engine.explain_many(rows),
            "similar": lambda: engine.similar(table.test.head(1)),
            "importance": lambda: engine.importance(regions=True),
            "policy": engine.describe,
            "audit": audit.summary,
            "audit show": lambda: audit.show(1),
            "audit list": lambda: list(audit.list()),
            "audit verify": audit.verify,
            "audit export": lambda: list(audit.export()),
            "audit replay": audit.replay,
            "audit cherry-pick": audit.cherry_pick,
            "audit consistency": audit.consistency,
            "audit drift": audit.drift,
            "audit report": audit.report,
            "audit recourse": lambda: audit.recourse(table.features.columns[0]),
            "audit reconcile": lambda: audit.reconcile(folder / "decisions.csv"),
            "audit advice": lambda: audit.advice(model),
            "audit backup": lambda: audit.backup(folder / "python-backup"),
            "feedback": lambda: engine.feedback(1, "accept"),
            "update": lambda: engine.update(model=model),
            "prune": engine.prune,
            "audit erase": lambda: audit.erase(id=2),
        }
        return {"init": made} | {name: seconds(step) for name, step in steps.items()}


def routes(folder: Path, table: Table, sizes: dict[str, int]) -> dict[str, float]:
    """On the case base that the commands left, with rows that it has not seen."""
    unseen = table.test.drop(columns=table.target).tail(sizes["rows"] + 2)
    warm, row, *rows = json.loads(unseen.to_json(orient="records", date_format="iso"))
    os.environ.update(CBR_XAI_HOME=str(folder / "home"), CBR_XAI_TOKEN=secrets.token_urlsafe())
    with serving(folder / "casebase") as server, server.connect() as connection:
        server.sign_in(connection)
        number = json.loads(server.ask(connection, warm))["id"]
        record = "/v1/explanations/{id}"
        steps: list[tuple[str, Json | None]] = [
            ("/v1/explanations", {"row": row}),
            ("/v1/explanations/batch", {"questions": [{"row": own} for own in rows]}),
            *((record + part, None) for part in ("", "/similar", "/notice")),
            ("/v1/similar", {"row": row}),
            (f"{record}/what-if", {"values": row}),
            (f"{record}/feedback", {"verdict": "accept"}),
            *((route, None) for route in ("/v1/verification", "/openapi.json", "/metrics")),
            *((page, None) for page in ("/", "/decisions", "/decisions/{id}", "/new", "/overview")),
        ]
        return {
            route: seconds(partial(server.request, connection, route.format(id=number), body))
            for route, body in steps
        }


def start_up(table: Table, model: Any) -> dict[str, float]:
    """Median seconds. Each explanation is of a new row, so that none is a repeat."""
    commands: dict[str, tuple[str, ...]] = {IMPORT: (sys.executable, "-c", IMPORT)}
    commands |= {words: (_CLI, *words.split()) for words in START_UP_TARGETS}
    times: dict[str, list[float]] = {name: [] for name in commands}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "start")
        lay_out(folder, table, model, _SMALL)
        run(folder, _CLI, "init", "train.csv", "--model", "model.joblib", "--target", table.target)
        run(folder, _CLI, "populate", "--count", str(_SMALL["cases"]))
        for repeat in range(_REPEATS):
            table.test.iloc[[-1 - repeat]].to_csv(folder / "row.csv", index=False)
            for name, words in commands.items():
                times[name].append(seconds(partial(run, folder, *words)))
    return {name: float(np.median(own)) for name, own in times.items()}


def cores(folder: Path, table: Table, count: int) -> list[object]:
    spent = []
    for jobs in ("1", "2"):
        where = "--casebase", f"{count}-on-{jobs}"
        init = "init", "train.csv", "--model", "model.joblib", "--target", table.target
        run(folder, _CLI, *init, *where)
        populate = "populate", "--count", str(count), "--jobs", jobs
        spent.append(seconds(partial(run, folder, _CLI, *populate, *where)))
    return [count, f"{spent[0]:.1f}", f"{spent[1]:.1f}", f"{spent[0] / spent[1]:.2f}"]


def _lines(columns: list[dict[str, float]]) -> list[list[str]]:
    return [[n, *(f"{own[n]:.3f}" if n in own else "" for own in columns)] for n in columns[0]]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--cores", action="store_true", help="also time `populate` on two cores")
    options.add_argument("--model", choices=KINDS, default="boosting")
    given = options.parse_args()
    table = max(load_tables(given.folder, given.tables, given.seed), key=lambda t: len(t.train))
    model, columns, served = fit(table, given.model, given.seed), [], []
    with tempfile.TemporaryDirectory() as temporary:
        with Engine.create(f"{temporary}/warm", model=model, data=table.features) as engine:
            engine.populate(count=1)  # so that no call below pays for the imports
        for times in (1, 10):
            folder = Path(temporary, str(times))
            sizes = {name: size * times for name, size in _SMALL.items()}
            sizes["table"] = min(sizes["table"], times * len(table.train) // 10)
            lay_out(folder, table, model, sizes)
            columns += [commands(folder, table, sizes), calls(folder, table, sizes)]
            served.append(routes(folder, table, sizes))
        lines = _lines(columns)
        headers = ["Seconds", "CLI", "Python", "CLI, tenfold", "Python, tenfold"]
        show(f"{table.name}, {given.model}; tenfold is {sizes}", headers, lines)
        show("Routes", ["Seconds", "Small", "Tenfold"], _lines(served))
        if given.cores:
            shared = [cores(folder, table, count) for count in (100, 400)]
            show("`populate` on two cores", ["Cases", "One job, s", "Two jobs, s", "Ratio"], shared)


if __name__ == "__main__":
    main()
