"""A slow model gets a budget of rows, which is stored so that its answers repeat."""

import numpy as np
import pytest

from cbr_xai import Engine
from cbr_xai.problem import budget
from tests.cycle.support import linear, people, table

WIDTH = 14
MODEL = linear(np.linspace(1, -0.5, WIDTH))


@pytest.fixture
def slow(monkeypatch):
    """Five milliseconds a row by the clock that ``init`` reads, with nobody waiting."""
    monkeypatch.setattr(budget, "_seconds", lambda problem, count: 0.02 + 0.005 * count)


def test_a_slow_model_keeps_to_the_budget_that_its_cost_gives(tmp_path, slow, monkeypatch):
    with Engine.create(tmp_path, MODEL, table(width=WIDTH)) as engine:
        assert engine.describe()["budget"] == {"rows": 500, "answer": 2.5, "case": 6.2}
        engine.populate(count=10)
        populated = [record["cost"]["model_rows"] for record in engine.audit.records()]
    monkeypatch.undo()  # later it is quick, and still gives the same answers
    with Engine.open(tmp_path, MODEL) as engine:
        answers = engine.explain_many(people(8, WIDTH))
        assert all(answer.counterfactuals and answer.reasons for answer in answers)
        assert np.median([answer.cost["model_rows"] for answer in answers]) <= 600
        assert np.mean(populated) <= 1_500
        assert engine.audit.replay(last=3)["reproduced"] == 3


def test_a_quick_model_has_no_budget_unless_the_user_sets_one(tmp_path):
    with Engine.create(tmp_path, MODEL, table(width=WIDTH)) as engine:
        (row,) = people(1, WIDTH)
        free, bound = (engine.explain(row, budget=rows).cost["model_rows"] for rows in (0, 400))
        assert engine.describe()["budget"] is None and bound < free / 4
