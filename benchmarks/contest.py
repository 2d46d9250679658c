"""One task: cbr-xai and its peers on the same rows, in one process."""

import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import peers, scoring
from benchmarks.bench import Bench
from cbr_xai import Engine, Explanation, metrics
from cbr_xai.arrays import Matrix
from cbr_xai.models.containment import contained
from cbr_xai.records import Json

_WARM = 2  # rows that every contestant answers first, untimed
_WHOLE = 5
_BATCH = 500


def timed(call: Callable[..., Any], *arguments: Iterable[Any]) -> tuple[list[Any], float]:
    """The results of ``map``, and the median milliseconds of a call."""
    results, seconds = [], []
    for given in zip(*arguments, strict=True):
        start = time.perf_counter()
        results.append(call(*given))
        seconds.append(time.perf_counter() - start)
    return results, 1000 * float(np.median(seconds))


def contest(bench: Bench, count: int, cases: int, folder: Path) -> Json:
    """Scores by contestant. The case base is left in ``folder``."""
    questions = bench.table.questions(count + _WARM).to_dict("records")
    rows = bench.encode(questions)
    scores = _peers(bench, rows[:_WARM], rows[_WARM:])
    table = bench.table
    with Engine.create(folder, model=bench.model, data=table.train, target=table.target) as engine:
        engine.populate(count=1)  # the imports are paid once, as they are for the peers
        (done,), spent = timed(lambda count: engine.populate(count=count), [cases])
        ours = _ours(bench, engine, questions)
    return scores | {"cbr-xai": ours | {"populate ms": spent / done.added}}


def _peers(bench: Bench, warm: Matrix, rows: Matrix) -> Json:
    scores, answers = {}, {}
    for name, make in (peers.ATTRIBUTORS | peers.GENERATORS).items():
        with contained(np.random.default_rng(bench.seed)):
            if peer := make(bench):
                timed(peer, warm, map(bench.outcome, warm))
                answers[name], spent = timed(peer, rows, map(bench.outcome, rows))
                scores[name] = {"ms": spent}
    attributions = [np.array(answers[name]) for name in ("SHAP", "TreeSHAP") if name in answers]
    for name in peers.ATTRIBUTORS.keys() & answers.keys():
        falls = scoring.faithfulness(bench, rows, np.array(answers[name]))
        scores[name]["faithfulness"] = falls.mean()
    for name in peers.GENERATORS:
        found = scoring.confirmed(bench, rows, answers[name])
        scores[name] |= scoring.advice_scores(bench, rows, found)
        if scores[name]["valid"]:
            gaps = [np.nanmean(scoring.disagreements(rows, own, found)) for own in attributions]
            scores[name]["disagreement"] = float(min(gaps))
    return scores


def _ours(bench: Bench, engine: Engine, questions: list[Json]) -> Json:
    schema, rows = bench.schema, bench.encode(questions)
    goals = [bench.desired(x) for x in rows]
    wrapper = engine._workspace.view().problem.wrapper
    before, start = wrapper.seconds, time.perf_counter()
    explained, spent = timed(lambda row, goal: engine.explain(row, desired=goal), questions, goals)
    share = (wrapper.seconds - before) / (time.perf_counter() - start)
    records, rows = [explanation.record for explanation in explained[_WARM:]], rows[_WARM:]
    values, offered = scoring.answers(bench, records)
    found = scoring.confirmed(bench, rows, offered)
    fresh = bench.table.test.drop(bench.table.questions(len(questions)).index).head(_BATCH)
    (batch,), batch_spent = timed(engine.explain_many, [fresh])
    assert all(isinstance(result, Explanation) for result in batch)
    whole = [
        engine.explain(row, desired=goal, full=True).cost["model_rows"]
        for row, goal in list(zip(questions, goals, strict=True))[_WARM : _WARM + _WHOLE]
    ]
    return scoring.advice_scores(bench, rows, found) | {
        "invalid": sum(c is not None for c in offered) - sum(c is not None for c in found),
        "disagreement": np.nanmean(scoring.disagreements(rows, values, found)),
        "faithfulness": scoring.faithfulness(bench, rows, values).mean(),
        "unchanged remoteness": metrics.remoteness(
            rows, schema.rows, schema.span, schema.categorical
        ).mean(),
        "ms": spent,
        "batch ms": batch_spent / len(batch),
        "model share": share,
        "rows": np.mean([record["cost"]["model_rows"] for record in records]),
        "whole rows": np.mean(whole),
    }
