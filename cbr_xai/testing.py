"""The contract test for plugins: call ``check_explainer`` from your own tests."""

import pickle
import random
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from cbr_xai.arrays import Matrix, Vector
from cbr_xai.attributions.occlusion import occlusion
from cbr_xai.errors import InputError
from cbr_xai.maintenance.register import new_problem
from cbr_xai.methods import registry
from cbr_xai.models.tasks import attempt, metered, run
from cbr_xai.policy.policy import Policy
from cbr_xai.problem.define import Choices
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.query import Query

_ROWS = 8  # asked about in each problem
_LEAST_COSINE = 0.5  # with what each feature does alone
_SCALE = 5.0  # how many times too large or too small the values may be
_POLICY = Policy(immutable=["group"], increase_only=["age"], max_change={"age": 10})
_JOBS = {"clerk": 0.0, "manager": 1.0, "none": -1.0}


def check_explainer(plugin: Any) -> None:
    """Raise AssertionError, saying what is wrong, unless the plugin keeps the contract.

    It is tried on small models with two classes, three classes and a number as output.
    """
    try:
        registry.default_panel([plugin])
    except InputError as error:
        raise AssertionError(str(error)) from None
    for verb, check in (("attribute", _check_values), ("generate", _check_rows)):
        if hasattr(plugin, verb):
            answered = list(_answers(plugin, verb))
            _require(answered, f"{plugin.name} declined every question.")
            for kind in dict.fromkeys(kind for kind, _, _ in answered):
                own = [(query, answer) for k, query, answer in answered if k == kind]
                check(f"{plugin.name}, on {kind},", own)
    try:
        cloudpickle.dumps(plugin)
    except Exception as error:
        raise AssertionError(f"{plugin.name} cannot be sent to workers: {error}") from error


def _require(condition: Any, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def _answers(plugin: Any, verb: str) -> Iterator[tuple[str, Query, Matrix]]:
    """Each question is asked twice, the second time in another order."""
    for kind, bare in _problems().items():
        problem = Problem(0, bare.spec, bare.references, bare.model, [plugin])
        rows = [row["instance"] for row in problem.references[:_ROWS]]
        who, state = f"{plugin.name}, on {kind},", _global_state()
        first = [_ask(who, Query(problem, row), verb) for row in rows]
        _require(state == _global_state(), f"{who} used global random state. Use query.rng.")
        for row, before in reversed(list(zip(rows, first, strict=True))):
            query = Query(problem, row)
            again = _ask(who, query, verb)
            same = before is again or (
                before is not None and again is not None and np.array_equal(before, again, True)
            )
            _require(same, f"{who} gave two answers to one question. Use query.rng; keep no state.")
            if again is not None:
                yield kind, query, again


def _global_state() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002


def _ask(who: str, query: Query, verb: str) -> Matrix | None:
    """The answer as the engine reads it, or None if the plugin declines with an InputError."""
    (plugin,), declined = query.problem.plugins, False
    try:
        method = registry.method(query.problem, verb, plugin.name)
        answer = run(metered(attempt(method, query), query.cost), query.problem.wrapper)
        if isinstance(answer, Exception):
            declined = isinstance(answer, InputError)
            raise answer
        if verb == "attribute":
            return registry.as_estimate(query, answer).values
        return registry.as_rows(query, answer)
    except Exception as error:
        if declined:
            return None
        raise AssertionError(f"{who} {registry.failure(error)}") from error


def _check_values(who: str, answered: list[tuple[Query, Vector]]) -> None:
    values = np.array([answer for _, answer in answered])
    effects = np.array([run(occlusion(q), q.problem.wrapper).values for q, _ in answered])
    _require(np.ptp(values, axis=0).any(), f"{who} gave the same values for every row.")
    lengths = np.linalg.norm(values, axis=1), np.linalg.norm(effects, axis=1)
    cosine = np.mean((values * effects).sum(axis=1) / (lengths[0] * lengths[1] + 1e-300))
    _require(cosine > -_LEAST_COSINE, f"{who} has its signs reversed. Positive raises query.score.")
    _require(cosine > _LEAST_COSINE, f"{who} gave values that do not follow the model.")
    size = lengths[0].sum() / lengths[1].sum()
    _require(
        1 / _SCALE < size < _SCALE,
        f"{who} gave values {size:.2g} times the features' effects. Use the units of query.score.",
    )


def _check_rows(who: str, answered: list[tuple[Query, Matrix]]) -> None:
    found = 0
    for query, rows in answered:
        broken = "; ".join(query.limits.broken(rows))
        _require(not broken, f"{who} broke a rule ({broken}). Use query.limits.project.")
        found += bool(len(rows) and query.goal.reached(query.problem.wrapper(rows)).any())
    _require(found, f"{who} offered no row that reaches the goal.")


def _merit(frame: pd.DataFrame) -> Vector:
    job = frame["job"].map(_JOBS).astype(float).fillna(0.0)
    income = frame["income"].fillna(50.0)
    merit = (income - 50) / 12 - 5 * (frame["debt"] - 0.5) + (frame["age"] - 45) / 40 + job
    return np.asarray(merit + 0.5 * frame["group"].astype(float), dtype=float)


class _Classifier:
    def __init__(self, *classes: str) -> None:
        self.classes_ = np.array(classes)

    def predict_proba(self, frame: pd.DataFrame) -> Matrix:
        odds = np.exp(_merit(frame)[:, None] * np.linspace(-0.5, 0.5, len(self.classes_)))
        odds[:, 1:-1] *= 1.3
        chances: Matrix = odds / odds.sum(axis=1, keepdims=True)
        return chances


@cache
def _problems() -> dict[str, Problem]:
    rng, count = np.random.default_rng(0), 200
    frame = pd.DataFrame(
        {
            "income": rng.uniform(20, 80, count).round(1),
            "debt": rng.uniform(0, 1, count).round(2),
            "age": rng.integers(20, 70, count),
            "job": rng.choice(list(_JOBS), count),
            "group": rng.random(count) < 0.5,
            "idle": rng.normal(size=count).round(2),
        }
    )
    frame.loc[1::10, "income"], frame.loc[2::10, "job"] = np.nan, np.nan
    models: dict[str, _Classifier | Callable[[pd.DataFrame], Vector]] = {
        "two classes": _Classifier("no", "yes"),
        "three classes": _Classifier("a", "b", "c"),
        "a regression": lambda rows: 100 * _merit(rows),
    }
    return {
        kind: new_problem(model, frame, Choices(policy=_POLICY), ())
        for kind, model in models.items()
    }
