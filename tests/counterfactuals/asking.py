"""Hand-made models and queries for the generators' tests."""

import json
from collections.abc import Generator
from pathlib import Path

import numpy as np
import pandas as pd

from cbr_xai.models.tasks import run
from cbr_xai.problem.query import Query
from tests.problems import make_problem

GOLDEN = json.loads((Path(__file__).parent / "golden.json").read_text())


class Logistic:
    """A two-class model whose log-odds are a function of the frame."""

    classes_ = np.array([0, 1])

    def __init__(self, logit):
        self.logit = logit

    def predict_proba(self, frame):
        chances = (1 + np.tanh(np.asarray(self.logit(frame), dtype=float) / 2)) / 2
        return np.column_stack([1 - chances, chances])


def table(rows):
    return pd.DataFrame(np.asarray(rows, dtype=float)).add_prefix("x")


def linear(rows, weights, bias, **choices):
    model = Logistic(lambda frame: frame.to_numpy(dtype=float) @ weights + bias)
    return make_problem(model, table(rows), **choices)


def ask(problem, values, **options):
    row = (
        values if isinstance(values, dict) else dict(zip(problem.schema.names, values, strict=True))
    )
    return Query(problem, problem.schema.parse(row), **options)


def answer(query, method, *arguments, **options):
    """Run a generator, counting its model calls in ``query.cost``."""

    def model(rows):
        assert len(rows), "a task must not ask about no rows"
        return query.predict(rows)

    result = method(query, *arguments, **options)
    return run(result, model) if isinstance(result, Generator) else result


def assert_sound(query, rows):
    """The rows are different, valid and within the policy."""
    assert rows.shape[1:] == query.x.shape
    if len(rows):
        assert len(np.unique(np.nan_to_num(rows, nan=-1e9), axis=0)) == len(rows)
        assert query.goal.reached(query.problem.wrapper(rows)).all()
        assert query.limits.broken(rows) == {}
