"""A budget of model rows for each answer, so that a slow model still answers in seconds."""

import time

import numpy as np

from cbr_xai.arrays import Indices, evenly_spaced
from cbr_xai.problem.parameters import SAMPLING
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.query import Query
from cbr_xai.records import Json

_TIMED_ROWS = (8, 136)  # a call's fixed cost drops out of the difference
_FULL_ANSWERS = 2.5  # that one populated case costs, with its share of the study of retraining


def chosen_budget(problem: Problem) -> Json | None:
    """The measured ``row_seconds`` and the ``rows`` that they pay for; None for a quick model.

    It is measured once and stored, since an answer must never depend on the clock.
    """
    if problem.images or problem.wrapper.fast_path:
        return None
    slow = SAMPLING.answer_seconds / SAMPLING.budgets[-1]
    seconds = np.inf
    for _ in range(3):  # the least of several, since a busy machine only ever adds time
        few, many = (_seconds(problem, count) for count in _TIMED_ROWS)
        if (seconds := min(seconds, (many - few) / (_TIMED_ROWS[1] - _TIMED_ROWS[0]))) < slow:
            return None
    affordable = [rows for rows in SAMPLING.budgets if rows * seconds <= SAMPLING.answer_seconds]
    return {
        "rows": max(affordable, default=SAMPLING.budgets[0]),
        "row_seconds": float(f"{seconds:.2g}"),
    }


def _seconds(problem: Problem, count: int) -> float:
    rows, started = problem.rows[np.arange(count) % len(problem.rows)], time.perf_counter()
    problem.wrapper.direct(rows)
    return time.perf_counter() - started


def row_budget(query: Query) -> int | None:
    """About how many model rows one answer may take: the setting, or else what ``init`` chose."""
    return query.settings.budget or (query.problem.spec.budget or {}).get("rows")


def affordable(query: Query, count: int, share: float) -> Indices | slice:
    """Which of ``count`` candidates to try, within a share of the budget."""
    most = max(2, int(share * (row_budget(query) or 1e12)))
    return slice(None) if count <= most else evenly_spaced(count, most)


def expected_time(problem: Problem) -> Json | None:
    """A slow model's budget of ``rows``, and the seconds for an ``answer`` and for a ``case``."""
    if not (stored := problem.spec.budget):
        return None
    rows = problem.settings.budget or stored["rows"]
    answer = rows * stored["row_seconds"]
    return {"rows": rows, "answer": round(answer, 1), "case": round(_FULL_ANSWERS * answer, 1)}
