"""A score is called a probability only if it is one, and outcomes are those of ``predict``."""

import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from cbr_xai.errors import ModelError
from cbr_xai.models.adapt import adapt
from tests.models.registering import assert_outputs, outcomes, registered

LIGHT = {"n_estimators": 15, "learning_rate": 0.3, "n_jobs": 1, "verbose": -1}


def logistic(truth, raw):
    share = 1 / (1 + np.exp(-raw))
    return share - truth, share * (1 - share)


def squared(truth, raw):
    return raw - truth, np.ones_like(raw)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        lightgbm.LGBMClassifier(objective=logistic, **LIGHT),
        lightgbm.LGBMClassifier(objective="cross_entropy_lambda", **LIGHT),
        lightgbm.LGBMClassifier(objective="multiclassova", **LIGHT),
        xgboost.XGBClassifier(objective="binary:logitraw", n_estimators=9, n_jobs=1),
        xgboost.XGBClassifier(objective="binary:hinge", n_estimators=9, n_jobs=1),
    ],
    ids=lambda model: getattr(model.objective, "__name__", model.objective),
)
def test_a_boosters_score_is_not_called_a_probability(data, tmp_path, model):
    y = np.digitize(data.amount, [0, 1.5] if model.objective == "multiclassova" else [1])
    own = model.fit(data.numbers, y).predict(data.numbers)
    own = (own > 0).astype(int) if model.objective is logistic else own
    getattr(model, "booster_", model).save_model(tmp_path / "model.json")
    for form in (model, Pipeline([("last", model)]), tmp_path / "model.json"):
        problem = registered(form, data.numbers.assign(y=y), target="y")
        assert problem.spec.scale != "probability"
        assert outcomes(problem) == own.tolist()
        assert 0 <= problem.outputs.min() <= problem.outputs.max() <= 1


def test_a_custom_regression_on_zeros_and_ones_stays_a_number(data):
    y = (data.amount > 1).astype(int)
    booster = lightgbm.LGBMRegressor(objective=squared, **LIGHT).fit(data.numbers, y).booster_
    problem = registered(booster, data.numbers.assign(y=y), target="y")
    assert problem.spec.labels is None
    assert_outputs(problem, booster.predict(data.numbers))


@pytest.mark.parametrize("labels", [None, [0, 1]])
def test_an_onnx_regressor_gets_no_sigmoid(data, labels):
    to_onnx = pytest.importorskip("skl2onnx").to_onnx
    rows, y = data.numbers.to_numpy("float32"), (data.amount > 1).astype(int)
    model = LinearRegression().fit(rows, y)
    graph, table = to_onnx(model, rows[:1]), data.numbers.assign(y=y)
    if labels:
        with pytest.raises(ModelError, match="predicts a number"):
            registered(graph, table, target="y", labels=labels)
    else:
        assert_outputs(registered(graph, table, target="y"), model.predict(rows))


def cautious(self, rows):
    return np.where(self.predict_proba(rows)[:, 1] > 0.7, "good", "bad")


class Wrapper:
    """It has no ``classes_``."""

    predict = cautious

    def fit(self, rows, y):
        self.predict_proba = LogisticRegression().fit(rows, y).predict_proba
        return self


def cautious_catboost():
    catboost = pytest.importorskip("catboost")
    kind = type("Cautious", (catboost.CatBoostClassifier,), {"predict": cautious})
    return kind(iterations=9, verbose=0, thread_count=1, allow_writing_files=False)


@pytest.mark.parametrize(
    "make",
    [
        lambda: make_pipeline(
            StandardScaler(), type("Last", (LogisticRegression,), {"predict": cautious})()
        ),
        lambda: type("Whole", (Pipeline,), {"predict": cautious})([("last", LogisticRegression())]),
        Wrapper,
        cautious_catboost,
    ],
)
def test_a_predict_of_ones_own_decides_the_outcome(data, make):
    model = make().fit(data.numbers, data.two)
    problem = registered(model, data.numbers.assign(y=data.two), target="y")
    assert outcomes(problem) == model.predict(data.numbers).tolist()
    np.testing.assert_allclose(problem.wrapper(problem.rows), problem.outputs)
    assert problem.spec.scale.endswith("not a probability")


def test_scores_from_predict_proba_are_refused(data):
    kind = type(
        "Raw", (LogisticRegression,), {"predict_proba": LogisticRegression.decision_function}
    )
    with pytest.raises(ModelError, match="not all lie between 0 and 1"):
        registered(kind().fit(data.numbers, data.two), data.numbers)


def test_the_sigmoid_of_another_loss_is_no_probability(data):
    focal = pytest.importorskip("catboost").CatBoostClassifier(
        3,
        loss_function="Focal:focal_alpha=0.5;focal_gamma=2",
        verbose=0,
        thread_count=1,
        allow_writing_files=False,
    )
    for model in (focal, xgboost.XGBClassifier(objective=squared, n_estimators=3, n_jobs=1)):
        model.fit(data.numbers, data.amount > 1)
        assert adapt(model, data.numbers).scale.endswith("not a probability")
