"""Could a person follow the advice? Each table raw and engineered, under default settings.

python -m benchmarks.possible FOLDER
"""

import re
import tempfile
from dataclasses import replace
from itertools import combinations, permutations

import numpy as np
import pandas as pd

from benchmarks import common, peers
from benchmarks.bench import QuickBench
from benchmarks.engineered import Engineering
from benchmarks.tasks import KINDS, ROWS, Table, Task, load_tables
from cbr_xai import Explanation, Policy
from cbr_xai.arrays import Mask
from cbr_xai.models.containment import contained

_PEERS = ("DiCE", "NICE sparsity")
_EXPECTED = 25  # rows that independent columns would give a combination that the table lacks
_MOST_LEVELS = 20
_PROTECTED = re.compile(r"(^|_)(age|sex|gender|race|marital|native_country|foreign)", re.IGNORECASE)


class Judge:
    """Judges rows without cbr-xai's learning: by recomputing them, and by counting in the table."""

    def __init__(self, raw: pd.DataFrame, engineering: Engineering | None) -> None:
        self._engineering, self._numbers = engineering, list(raw.select_dtypes("number"))
        self._amounts = [name for name in self._numbers if raw[name].nunique() > _MOST_LEVELS]
        states, self._absent = self._states(raw), {}
        for a, b in combinations(states, 2):
            counts = pd.crosstab(states[a], states[b])
            expected = np.outer(counts.sum(axis=1), counts.sum()) / len(raw)
            empty = np.argwhere((counts.to_numpy() == 0) & (expected >= _EXPECTED))
            self._absent[a, b] = [(counts.index[u], counts.columns[v]) for u, v in empty]
        self._rates = {}  # such as a charge that is the minutes times a rate, to the nearest cent
        for a, b in permutations(self._amounts, 2):
            rate = raw[a].sum() / raw[b].sum()
            if (error := (raw[a] - rate * raw[b]).abs().max()) < raw[a].std() / 100:
                self._rates[a, b] = rate, 2 * error

    def _states(self, raw: pd.DataFrame) -> pd.DataFrame:
        return raw.assign(**{name: raw[name] == 0 for name in self._amounts})

    def raw(self, rows: pd.DataFrame) -> pd.DataFrame:
        return self._engineering.undo(rows) if self._engineering else rows

    def recomputed(self, rows: pd.DataFrame) -> pd.DataFrame:
        return self._engineering(self.raw(rows)) if self._engineering else rows

    def impossible(self, before: pd.DataFrame, after: pd.DataFrame) -> Mask:
        """A fault that the row came with does not count."""
        return np.asarray((self._faults(after) & ~self._faults(before)).any(axis=0))

    def _faults(self, rows: pd.DataFrame) -> Mask:
        raw = self.raw(rows)
        states = self._states(raw)
        faults = [pd.Series(False, index=rows.index)]
        faults += [~self._engineering.consistent(rows)] if self._engineering else []
        for (a, b), pairs in self._absent.items():
            faults += [(states[a] == u) & (states[b] == v) for u, v in pairs]
        faults += [(raw[a] - k * raw[b]).abs() > most for (a, b), (k, most) in self._rates.items()]
        return np.array(faults, dtype=bool)

    def protected(self, before: pd.DataFrame, after: pd.DataFrame) -> Mask:
        changed = self.raw(before) != self.raw(after)
        return np.asarray(
            changed[[name for name in changed if _PROTECTED.search(name)]].any(axis=1)
        )


def _variant(table: Table, engineered: bool) -> tuple[Table, Judge]:
    """Rows with gaps are left out, since the peers take none."""
    parts = [table.train.dropna(), table.test.dropna()]
    raw = pd.concat(parts).drop(columns=table.target)
    engineering = Engineering(raw) if engineered else None
    judge = Judge(parts[0].drop(columns=table.target), engineering)
    if engineering:
        parts = [engineering(part).join(part[table.target]) for part in parts]
    return replace(table, train=parts[0], test=parts[1]), judge


def _ours(task: Task, judge: Judge, rows: pd.DataFrame, cases: int) -> list[str]:
    policy = Policy(adverse=task.table.adverse)
    with tempfile.TemporaryDirectory() as folder, task.engine(folder, policy=policy) as engine:
        engine.populate(count=cases)
        answers = engine.explain_many(rows, desired=task.desired)
    options = [
        (answer.instance, option["changes"])
        for answer in answers
        if isinstance(answer, Explanation)
        for option in answer.counterfactuals
    ]
    advised = np.mean([isinstance(a, Explanation) and bool(a.counterfactuals) for a in answers])
    if not options:
        return ["0%", *["0"] * 4]
    before = pd.DataFrame([row for row, _ in options])
    after = pd.DataFrame([row | changes for row, changes in options])
    confirmed = task.wanted(judge.recomputed(after))
    counts = judge.impossible(before, after), judge.protected(before, after), ~confirmed
    return [f"{advised:.0%}", str(len(options)), *(str(found.sum()) for found in counts)]


def _theirs(task: Task, judge: Judge, rows: pd.DataFrame, name: str) -> str:
    """The shares of a peer's advice that are impossible, and that touch a protected feature."""
    bench = QuickBench(task.table, task.model, task.seed)
    peer, coded = peers.GENERATORS[name](bench), bench.encode(rows.to_dict("records"))
    pairs = [(x, found) for x in coded if (found := peer(x, bench.outcome(x))) is not None]
    if not pairs:
        return "no advice"
    before, after = (bench.schema.decode(np.array(part)) for part in zip(*pairs, strict=True))
    faults = judge.impossible(before, after), judge.protected(before, after)
    return " / ".join(f"{marks.mean():.0%}" for marks in faults)


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--model", choices=KINDS, default="boosting")
    parser.add_argument("--rows", type=common.count, default=ROWS)
    parser.add_argument("--cases", type=common.count, default=50)
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    names, lines = () if arguments.no_peers else _PEERS, []
    for table in load_tables(arguments.folder, arguments.tables, arguments.seed):
        for form in ("raw", "engineered"):
            variant, judge = _variant(table, form == "engineered")
            task = Task(variant, arguments.model, arguments.seed)
            if len(rows := task.questions(arguments.rows)):
                with contained(np.random.default_rng(task.seed)):
                    theirs = [_theirs(task, judge, rows, name) for name in names]
                lines.append(
                    [table.name, form, *_ours(task, judge, rows, arguments.cases), *theirs]
                )
    headers = ["Table", "Form", "Rows with advice", "Options", "Impossible", "Protected"]
    headers += ["Fail once recomputed", *(f"{name}: impossible / protected" for name in names)]
    common.show("Possible advice", headers, lines)


if __name__ == "__main__":
    main()
