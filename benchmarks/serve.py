"""What serving costs on loopback: time per request, throughput, start-up, and a kill under load."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median

import joblib

from benchmarks.commands import IMPORT, seconds
from benchmarks.common import count, parser, show
from benchmarks.server import CLIENTS, PROGRAM, Server, serving
from benchmarks.tasks import KINDS, Table, fit, load_tables
from cbr_xai import Audit, Engine
from cbr_xai.records import Json

_WARM_UP = 8  # rows that are not timed
_COLUMNS = [
    "Task",
    "`engine.explain`, ms",
    "A request adds, ms (≤ 3)",
    "`explain_many`, rows/s",
    f"{CLIENTS} clients ÷ that (≥ 0.7)",
    f"`explain --server` ÷ `{IMPORT}` (≤ 0.3)",
    "Acknowledged before a kill",
    "Lost (0)",
]


def added_time(engine: Engine, server: Server, rows: Sequence[Json]) -> tuple[float, float]:
    """The medians of a call and of what a request adds to it, in seconds.

    Each row goes to both in turn, so that the two case bases stay alike.
    """
    with server.connect() as connection:
        pairs = [
            (seconds(partial(engine.explain, row)), seconds(partial(server.ask, connection, row)))
            for row in rows
        ][_WARM_UP:]
    return median(call for call, _ in pairs), median(request - call for call, request in pairs)


def start_up(server: Server, rows: Sequence[Json], folder: Path) -> float:
    """The command's median time for a new row, over that of the import."""
    run = partial(subprocess.run, check=True, capture_output=True)
    asking, importing = [], []
    for row in rows:
        (path := folder / "row.json").write_text(json.dumps(row))
        asking.append(seconds(partial(run, [*PROGRAM, "explain", path, "--server", server.url])))
        importing.append(seconds(partial(run, [sys.executable, "-c", IMPORT])))
    return median(asking) / median(importing)


def lost(place: Path, replies: Sequence[bytes]) -> int:
    with Audit.open(place) as audit:
        if not (verified := audit.verify())["ok"]:
            raise SystemExit(f"After the kill, the ledger does not verify: {verified['problem']}")
        kept = {record["id"]: record for record in audit.records()}
    return sum(kept.get(record["id"]) != record for record in map(json.loads, replies))


def measure(table: Table, kind: str, size: int, cases: int, starts: int, folder: Path) -> list[str]:
    """Every measurement has rows of its own, so that none is answered from the record."""
    complete = table.test.drop(columns=table.target, errors="ignore").dropna().drop_duplicates()
    rows = json.loads(complete.to_json(orient="records", date_format="iso"))
    warm, commands, rows = rows[:_WARM_UP], rows[_WARM_UP:][:starts], rows[_WARM_UP + starts :]
    size = min(size, len(rows) // 3)
    single, many, killed = (rows[n * size :][:size] for n in range(3))
    joblib.dump(fit(table, kind), model := folder / "model.joblib")
    with Engine.create(folder / "direct", model, table.train, target=table.target) as engine:
        engine.populate(count=cases)
        engine.audit.backup(served := folder / "served")
        with serving(served) as server:
            call, added = added_time(engine, server, warm + single)
            batch = seconds(partial(engine.explain_many, many))
            clients = seconds(partial(server.load, many))
            command = start_up(server, commands, folder)
            replies = server.load(killed, kill_after=size // 2)
    return [
        f"{table.name}, {kind}",
        f"{1000 * call:.1f}",
        f"{1000 * added:.1f}",
        f"{size / batch:.0f}",
        f"{batch / clients:.2f}",
        f"{command:.2f}",
        f"{len(replies)} of {size}",
        str(lost(served, replies)),
    ]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--kinds", nargs="+", choices=KINDS, default=["boosting"])
    options.add_argument("--rows", type=count, default=320, help="for each measurement, at most")
    options.add_argument("--cases", type=count, default=100)
    options.add_argument("--starts", type=count, default=5, help="how often a command is timed")
    given, lines = options.parse_args(), []
    os.environ["CBR_XAI_TOKEN"] = secrets.token_urlsafe()
    for table in load_tables(given.folder, given.tables, given.seed):
        for kind in given.kinds:
            with tempfile.TemporaryDirectory() as folder:
                os.environ["CBR_XAI_HOME"] = folder
                sizes = given.rows, given.cases, given.starts
                lines.append(measure(table, kind, *sizes, Path(folder)))
    show("Serving", _COLUMNS, lines)


if __name__ == "__main__":
    main()
