"""Names that a model has lost or altered are restored from the table."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from cbr_xai import Engine
from cbr_xai.errors import InputError
from tests.problems import make_problem


def risks(names, count=120):
    size = np.random.default_rng(0).uniform(0, 1, count)
    risk = np.array(names, dtype=object)[(size * len(names)).astype(int)]
    return pd.DataFrame({"loan size": size, "risk": risk})


def rising(rows):
    return rows["loan size"].to_numpy()


def thirds(rows):
    return np.minimum(rising(rows) * 3, 2).astype(int)


def flat(rows):
    return np.full(len(rows), 0.3)


@pytest.mark.parametrize(
    ("model", "names"),
    [
        (rising, ["good", "bad"]),
        (rising, ["bad", "good"]),
        (rising, [2, 1]),
        (rising, [1, 0]),
        (lambda rows: rising(rows) > 0.5, ["good", "bad"]),
        (thirds, ["low", "medium", "high"]),
        (lambda rows: np.eye(3)[thirds(rows)], ["medium", "high", "low"]),
    ],
)
def test_the_target_shows_which_class_is_which(model, names):
    problem = make_problem(model, risks(names), target="risk")
    assert problem.decision.labels == names
    outcomes = problem.decision.outcomes(problem.outputs_for(problem.rows))
    assert [names[n] for n in outcomes] == [row["label"] for row in problem.references]


@pytest.mark.parametrize(("model", "count"), [(flat, 120), (rising, 5)])
def test_an_unclear_order_needs_labels(model, count):
    table = risks(["good", "bad"], count)
    with pytest.raises(InputError, match="--labels"):
        make_problem(model, table, target="risk")
    problem = make_problem(model, table, target="risk", labels=["good", "bad"])
    assert problem.decision.labels == ["good", "bad"]


def test_zero_and_one_need_no_evidence():
    assert make_problem(flat, risks([0, 1]), target="risk").decision.labels == [0, 1]


def test_a_new_model_has_its_own_order(tmp_path):
    table = risks(["good", "bad"])
    with Engine.create(tmp_path, model=rising, data=table, target="risk") as engine:
        engine.update(model=lambda rows: 1 - rising(rows))
        assert [each["outcome"] for each in engine.describe()["outcomes"]] == ["bad", "good"]


def test_lightgbm_takes_a_header_with_spaces(tmp_path):
    lightgbm = pytest.importorskip("lightgbm")
    table = risks(["good", "bad"])
    table["job title"] = pd.Categorical(["clerk", "driver"] * 60)
    data = lightgbm.Dataset(table.drop(columns="risk"), table.risk == "bad")
    model = lightgbm.train({"objective": "binary", "verbose": -1, "num_threads": 1}, data, 5)
    table.to_csv(tmp_path / "table.csv", index=False)
    with Engine.create(tmp_path / "cases", model=model, data=tmp_path / "table.csv") as engine:
        engine.update(model=model)
        assert engine.describe()["features"] == {"loan size": "number", "job title": "category"}


def test_columns_in_another_order_than_in_training_are_refused(data):
    truth = 3 * data.numbers["loan size"] - data.numbers.age
    model = LinearRegression().fit(data.numbers.to_numpy(), truth)
    assert make_problem(model, data.numbers.assign(y=truth), target="y").spec.labels is None
    with pytest.raises(InputError, match="such as loan size, age, debt"):
        make_problem(model, data.numbers[["age", "loan size", "debt"]].assign(y=truth), target="y")
