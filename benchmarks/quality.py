"""The quality of one task's answers, from cbr-xai and from its peers. Nothing is timed."""

import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import peers, robust, scoring
from benchmarks.bench import Bench, QuickBench
from benchmarks.runs import least, opened_copy, populated
from benchmarks.tasks import Task
from cbr_xai import Engine
from cbr_xai.arrays import Matrix
from cbr_xai.models.containment import contained
from cbr_xai.records import Json, Record

_ROBX_BASES = ("NICE proximity", "NICE sparsity", "DiCE")  # it starts from the first that answers


def peer_answers(task: Task, rows: Matrix, with_robust: bool) -> dict[str, scoring.Found]:
    """Each peer's answer to each row, from the cache where it is there."""
    bench = QuickBench(task.table, task.model, task.seed)
    answers, adverse = {}, bench.outcome(rows[0])

    def keep(name: str, make: Callable[[], Any]) -> None:
        with contained(np.random.default_rng(task.seed)):
            if found := task.cached(f"{name}, {len(rows)} rows", make):
                answers[name] = found

    def ask(make: Callable[[Bench], peers.Peer | None]) -> scoring.Found:
        peer = make(bench)
        return [peer(x, adverse) for x in rows] if peer else []

    robx = cache(lambda: robust.RobX(bench, adverse))

    def improve(threshold: float) -> scoring.Found:
        offers = zip(*(answers[name] for name in _ROBX_BASES), strict=True)
        bases = (next((c for c in own if c is not None), None) for own in offers)
        return [robx().improve(x, base, threshold) for x, base in zip(rows, bases, strict=True)]

    for name, make in (peers.ATTRIBUTORS | peers.GENERATORS).items():
        if name != "LIME":  # no measure of quality needs it
            keep(name, partial(ask, make))
    if not with_robust:
        return answers
    for threshold in robust.THRESHOLDS:
        keep(f"RobX {threshold}", partial(improve, threshold))
    try:
        for epsilon in robust.EPSILONS if robust.suits_ellice(bench) else ():
            make = partial(robust.ellice, adverse=adverse, epsilon=epsilon)
            keep(f"ElliCE {epsilon}", partial(ask, make))
    except ModuleNotFoundError as error:
        print(f"{task.name}: ElliCE is left out. Install {error.name}.", file=sys.stderr)
    return answers


def _asked(task: Task, count: int) -> tuple[Bench, list[Any], Matrix]:
    bench, questions = Bench(task.table, task.model, task.seed), task.questions(count)
    asked = questions.to_dict("records")
    return bench, asked, bench.encode(asked)


def fill_cache(task: Task, count: int, with_robust: bool) -> None:
    if not task.questions(count).empty:
        peer_answers(task, _asked(task, count)[2], with_robust)


def _records(task: Task, asked: list[Any], out: Path, cases: int, opaque: bool) -> list[Record]:
    def explain(engine: Engine) -> list[Record]:
        return [engine.explain(row, desired=task.desired).record for row in asked]

    if not opaque:
        with opened_copy(task, populated(task, out, cases)[0]) as engine:
            return explain(engine)
    with (
        tempfile.TemporaryDirectory() as folder,
        task.engine(Path(folder, "casebase"), opaque=True) as engine,
    ):
        engine.populate(count=cases)
        return explain(engine)


def quality(task: Task, count: int, out: Path, cases: int, opaque: bool, with_robust: bool) -> Json:
    """Mean scores by contestant, and each of our durability estimates beside the real share."""
    bench, asked, rows = _asked(task, count)
    answers = peer_answers(task, rows, with_robust)
    records = _records(task, asked, out, cases, opaque)
    values, answers["cbr-xai"] = scoring.answers(bench, records)
    attributions = {n: np.array(answers.pop(n)) for n in peers.ATTRIBUTORS if n in answers}
    shap = [attributions[name] for name in ("SHAP", "TreeSHAP") if name in attributions]
    retrained, scores, calibration = task.retrained(count), {}, []
    for name, found in answers.items():
        each = scoring.advice_measures(bench, task, retrained, rows, found)
        confirmed = [c if n in each.index else None for n, c in enumerate(found)]
        reasons = [values] if name == "cbr-xai" else shap
        gaps = [np.nanmean(scoring.disagreements(rows, own, confirmed)) for own in reasons]
        scores[name] = each.mean().to_dict() | {
            "valid": len(each) / len(rows),
            "invalid": sum(c is not None for c in found) - len(each),
            "disagreement": least(map(float, gaps)),
        }
        if name == "cbr-xai":
            options: list[Any] = [records[n]["counterfactuals"][0] for n in each.index]
            pairs = zip((o.get("durability") for o in options), each["durability"], strict=True)
            calibration = [pair for pair in pairs if pair[0] is not None]
    for name, own in (attributions | {"cbr-xai": values}).items():
        scores.setdefault(name, {})["faithfulness"] = scoring.faithfulness(bench, rows, own).mean()
    scores["cbr-xai"]["model rows"] = np.mean([r["cost"]["model_rows"] for r in records])
    return {"rows": len(rows), "cases": cases, "scores": scores, "calibration": calibration}
