import pickle

import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cbr_xai.models.adapt import adapt
from cbr_xai.models.loading import load_named
from cbr_xai.models.refit import refitted
from tests.models import training


def shares(model, rows):
    return adapt(model, rows).predict(rows)[:, 1]


def test_a_search_is_refitted_as_its_choice_with_a_new_seed(data):
    search = GridSearchCV(RandomForestClassifier(5, random_state=0), {"max_depth": [3]}, cv=2)
    model = make_pipeline(StandardScaler(), search).fit(data.numbers, data.two)
    before = pickle.dumps(model)
    one, again, two = (refitted(model, data.numbers, list(data.two), seed) for seed in (1, 1, 2))
    assert pickle.dumps(model) == before
    assert (one[-1].max_depth, one[-1].random_state) == (3, 1)
    assert np.array_equal(shares(one, data.numbers), shares(again, data.numbers))
    assert not np.array_equal(shares(one, data.numbers), shares(two, data.numbers))


@pytest.mark.parametrize("labels", [None, ["good", "bad"]])
def test_targets_become_the_models_own_codes(data, labels):
    model = LogisticRegression().fit(data.numbers.to_numpy(), data.two == "bad")
    copy = refitted(model, data.numbers, list(data.two), 0, labels=labels)
    np.testing.assert_allclose(copy.coef_, model.coef_)


@pytest.mark.parametrize("train", [training.lightgbm, training.xgboost, training.catboost])
@pytest.mark.parametrize("target", ["two", "three", "amount"])
def test_boosters_and_their_files_give_like_copies(
    data, tmp_path, monkeypatch, capfd, train, target
):
    monkeypatch.chdir(tmp_path)
    y = getattr(data, target)
    for form in (*train(data.native, y, tmp_path / "model"), load_named("model")[0]):
        copy = refitted(form, data.native, y.tolist(), 0)
        old, new = (adapt(m, data.native).predict(data.native) for m in (form, copy))
        np.testing.assert_allclose(new, old, atol=1e-5)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    assert capfd.readouterr() == ("", "")


def test_an_xgboost_file_shows_its_rate_and_depth(data, tmp_path):
    model = xgboost.XGBRegressor(n_estimators=9, learning_rate=0.05, max_depth=2, n_jobs=1)
    model.fit(data.numbers, data.amount).save_model(tmp_path / "m.json")
    copy = refitted(load_named(tmp_path / "m.json")[0], data.numbers, list(data.amount), 0)
    np.testing.assert_allclose(
        copy.inplace_predict(data.numbers), model.predict(data.numbers), atol=1e-4
    )


def test_early_stopping_becomes_a_number_of_rounds(data):
    rows, y = data.numbers, data.two == "good"
    held = {"eval_set": [(rows[150:], y[150:])]}
    first = xgboost.XGBClassifier(early_stopping_rounds=3, n_jobs=1)
    first.fit(rows[:150], y[:150], verbose=False, **held)
    assert refitted(first, rows, list(y), 0).n_estimators == first.best_iteration + 1
    second = lightgbm.LGBMClassifier(early_stopping_round=3, n_jobs=1, verbose=-1)
    second.fit(rows[:150], y[:150], **held)
    assert refitted(second, rows, list(y), 0).n_estimators == second.best_iteration_


def test_what_cannot_be_refitted(data):
    rows = data.numbers
    frozen = FrozenEstimator(LogisticRegression().fit(rows, data.two))
    calibrated = CalibratedClassifierCV(frozen).fit(rows, data.two)
    for model in (calibrated, lambda frame: frame["age"]):
        assert refitted(model, rows, list(data.two), 0) is None
    of_logarithms = LinearRegression().fit(rows, data.amount)
    assert refitted(of_logarithms, rows, list(np.exp(data.amount)), 0) is None
