"""Compiled boosters give the library's own outputs, and exact Shapley values."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, linear_model, neural_network
from sklearn import preprocessing as pre
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from cbr_xai.models.adapt import adapt
from cbr_xai.models.fast import bitmasks
from cbr_xai.models.fast.attach import attach_fast_path
from cbr_xai.models.wrapper import ModelWrapper
from cbr_xai.tables.schema import Schema
from tests.models.mixing import mixed_rows

lightgbm, xgboost, catboost = map(pytest.importorskip, ("lightgbm", "xgboost", "catboost"))
pytestmark = pytest.mark.filterwarnings("ignore")
NUMBERS, CATEGORIES = ["net income", "age", "debt"], ["job", "town", "owner"]


def table(size=600):
    random = np.random.default_rng(1)
    job, town, owner = random.integers([[5], [45], [2]], size=(3, size))
    frame = pd.DataFrame(
        {
            "job": pd.Categorical(np.array(["smith", "clerk", "nurse", "cook", "pilot"])[job]),
            "net income": random.normal(0, 30, size).round(2),
            "town": pd.Categorical([f"t{n}" for n in town]),
            "age": random.integers(18, 70, size),
            "owner": pd.Categorical(np.array(["yes", "no"])[owner]),
            "debt": random.integers(-4, 5, size) / 2,
        }
    )
    score = frame["net income"] / 30 + frame.debt * (job % 2 - owner) + np.sin(town) * (job - 2)
    score += (frame.age - 44) / 30 + random.normal(0, 0.3, size)
    frame.loc[::9, "net income"] = np.nan
    targets = {"number": score, "two": 1 * (score > 0), "three": np.digitize(score, [-0.5, 0.5])}
    return frame, targets | {"count": np.exp(score / 3).round()}


FRAME, TARGETS = table()
GAPPY = FRAME.assign(job=FRAME.job.mask(FRAME.index % 11 == 0))


def light(name="Classifier", **options):
    small = {"n_estimators": 12, "min_child_samples": 3, "min_data_per_group": 3, "cat_smooth": 1}
    return getattr(lightgbm, "LGBM" + name)(**small | options, verbose=-1, n_jobs=1)


def extreme(name="Classifier", **options):
    fixed = {"n_estimators": 12, "enable_categorical": True, "n_jobs": 1}
    return getattr(xgboost, "XGB" + name)(**fixed | options)


def cat(name="Classifier", **options):
    fixed = {"iterations": 12, "depth": 4, "cat_features": CATEGORIES, "thread_count": 1}
    return getattr(catboost, "CatBoost" + name)(
        **fixed | options, verbose=0, allow_writing_files=False
    )


def histogram(**options):
    return ensemble.HistGradientBoostingClassifier(max_iter=8, min_samples_leaf=3, **options)


def encoded(last, **options):
    numbers = make_pipeline(SimpleImputer(), pre.StandardScaler())
    steps = (numbers, NUMBERS), (pre.OneHotEncoder(), CATEGORIES)
    return make_pipeline(make_column_transformer(*steps, **options), last)


def forest():
    return ensemble.RandomForestClassifier(5, random_state=0)


def with_ratio(last):
    step = pre.FunctionTransformer(lambda rows: rows.assign(ratio=rows.debt / rows.age))
    return make_pipeline(step, last)


def attached(model, frame=FRAME, **options):
    wrapper = ModelWrapper(adapt(model, frame[:8], **options), Schema.from_frame(frame))
    attach_fast_path(wrapper)
    return wrapper


def fresh_rows(schema, size=1_500):
    """New mixes of values and midpoints, then runs in which one cell changes at a time."""
    random = np.random.default_rng(7)
    rows = mixed_rows(schema, size, random, schema.categorical)
    for n in range(size - 300, size):
        rows[n] = np.where(random.random(len(schema)) < 0.2, rows[n], rows[n - 1])
    return rows


def assert_same(wrapper, tolerance=0.0, compiled=True):
    """The outputs are the model's, in any batch, and the model is not asked for them."""
    rows = fresh_rows(wrapper.schema)
    real, wrapper.predictor.predict = wrapper.direct(rows), None
    assert hasattr(wrapper.fast_path.route, "head") == compiled
    outputs = wrapper.fast_path(rows)
    np.testing.assert_allclose(outputs, real, tolerance, tolerance)
    pieces = [wrapper.fast_path(part) for part in np.split(rows, [1, 3, 10, 333, 1_301])]
    np.testing.assert_array_equal(np.vstack(pieces), outputs)


EXACT = {
    "lightgbm": (light(), "two"),
    "lightgbm, three": (light(), "three"),
    "lightgbm, one against all": (light(objective="multiclassova", sigmoid=0.7), "three"),
    "lightgbm, counts": (light("Regressor", objective="poisson", num_leaves=100), "count"),
    "lightgbm, forest": (light(boosting_type="rf", subsample=0.7, subsample_freq=1), "two"),
    "lightgbm, zeros": (light(zero_as_missing=True), "two"),
    "lightgbm, no missing": (light(use_missing=False), "two"),
    "lightgbm, one-hot": (encoded(light()), "two"),
    "xgboost": (extreme(), "two"),
    "xgboost, three": (extreme(max_cat_to_onehot=6), "three"),
    "xgboost, counts": (extreme("Regressor", objective="count:poisson"), "count"),
    "xgboost, pruned": (extreme("Regressor", gamma=3, num_parallel_tree=2), "number"),
    "xgboost, code": (extreme(missing=0.5), "two"),
    "xgboost, sparse": (encoded(extreme(), sparse_threshold=1.0), "two"),
    "xgboost, exact": (
        encoded(extreme(tree_method="exact", gamma=2, enable_categorical=False)),
        "two",
    ),
    "histogram": (histogram(), "three"),
    "forest": (encoded(forest()), "three"),
}


@pytest.mark.parametrize("name", EXACT)
def test_trees_are_the_model_bit_for_bit(name, monkeypatch):
    model, target = EXACT[name]
    model.fit(GAPPY, TARGETS[target])
    assert_same(attached(model, GAPPY))
    monkeypatch.setattr(bitmasks, "_MOST_LEAVES", 0)
    assert_same(attached(model, GAPPY))


CATBOOST = {
    "single columns": (cat(), "two"),
    "combinations": (cat(iterations=200, depth=3, learning_rate=0.2), "two"),
    "three": (cat(iterations=200, depth=2, nan_mode="Max", one_hot_max_size=5), "three"),
    "number": (cat("Regressor", iterations=200, depth=3, model_size_reg=0), "number"),
    "one-hot": (encoded(cat(cat_features=None), sparse_threshold=0), "two"),
}


@pytest.mark.parametrize("name", CATBOOST)
def test_catboost_is_compiled(name):
    model, target = CATBOOST[name]
    assert_same(attached(model.fit(FRAME, TARGETS[target])), 1e-13)


def test_native_boosters_stop_where_their_predict_does():
    rest = [(FRAME[400:], TARGETS["two"][400:])]
    stop = [lightgbm.early_stopping(1, verbose=False)]
    first = light(n_estimators=60, learning_rate=0.9)
    first.fit(FRAME[:400], TARGETS["two"][:400], eval_set=rest, callbacks=stop)
    second = extreme(n_estimators=60, learning_rate=0.9, early_stopping_rounds=3)
    second.fit(FRAME[:400], TARGETS["two"][:400], eval_set=rest, verbose=False)
    assert second.best_iteration < second.get_booster().num_boosted_rounds() - 1
    for model in (first, first.booster_, second):
        assert_same(attached(model))
    for rounds in ("best", "all"):
        assert_same(attached(second.get_booster(), calling={"rounds": rounds}))


def test_categories_are_matched_by_name_and_columns_too():
    other = FRAME.astype({"town": str}).iloc[:, ::-1]
    other["job"] = other.job.cat.reorder_categories(other.job.cat.categories[::-1])
    for model in (light(), extreme(), cat(), histogram()):
        assert_same(attached(model.fit(FRAME, TARGETS["two"]), other), 1e-13)


def test_a_stated_missing_code_is_compiled():
    model = light().fit(FRAME, TARGETS["two"])
    assert_same(attached(model, FRAME.fillna({"net income": -999.1}), calling={"missing": -999.1}))


@pytest.mark.parametrize(
    "model",
    [
        light(linear_tree=True),
        extreme(booster="dart", rate_drop=0.5),
        cat(grow_policy="Lossguide"),
        with_ratio(light()),
        with_ratio(extreme()),
        with_ratio(histogram()),
    ],
    ids=["linear trees", "dart", "asymmetric", "ratio 1", "ratio 2", "ratio 3"],
)
def test_what_cannot_be_compiled_is_still_reached_more_quickly(model):
    assert_same(attached(model.fit(FRAME, TARGETS["two"])), compiled=False)


CALIBRATED = {
    "sigmoid": (CalibratedClassifierCV(light(), cv=2), "two"),
    "forest": (CalibratedClassifierCV(encoded(forest()), cv=2), "two"),
    "isotonic": (CalibratedClassifierCV(encoded(forest()), method="isotonic", cv=2), "two"),
    "three": (encoded(CalibratedClassifierCV(linear_model.LogisticRegression(), cv=2)), "three"),
    "xgboost": (CalibratedClassifierCV(extreme(), method="isotonic", ensemble=False, cv=2), "two"),
}


@pytest.mark.parametrize("name", CALIBRATED)
def test_calibration_is_compiled(name):
    model, target = CALIBRATED[name]
    assert_same(attached(model.fit(FRAME, TARGETS[target])), 1e-12)


@pytest.mark.parametrize("model", [forest(), ensemble.GradientBoostingClassifier(n_estimators=20)])
@pytest.mark.parametrize("scaler", [pre.StandardScaler, pre.RobustScaler, pre.MinMaxScaler])
def test_float32_beside_small_integers_keeps_its_precision(model, scaler):
    frame = FRAME[["debt", "age"]].astype({"debt": "float32", "age": "int8"})
    model = make_pipeline(scaler(), model).fit(frame, TARGETS["two"])
    wrapper = attached(model, frame)
    grid = np.array(list(itertools.product(np.arange(-2, 2, 0.25), range(18, 70))))
    real = model.predict_proba(pd.DataFrame(grid, columns=frame.columns).astype(frame.dtypes))
    beside_a_fraction = wrapper.fast_path(np.vstack([grid, [0, 30.5]]))
    np.testing.assert_array_equal(beside_a_fraction[:-1], real)


def test_a_classifier_with_its_own_predict_is_left_alone():
    class Cautious(linear_model.LogisticRegression):
        def predict(self, X):
            return 1 * (self.predict_proba(X)[:, 1] >= 0.5001)

    assert attached(encoded(Cautious()).fit(FRAME, TARGETS["two"])).fast_path is None


def test_trees_that_split_on_sets_are_left_to_scikit_learn():
    model = encoded(forest(), sparse_threshold=0)
    if hasattr(model[-1], "categorical_features"):
        model[-1].set_params(categorical_features=[len(NUMBERS)])
    else:  # this version has no such trees, so the forest only claims them
        model[-1].is_categorical_ = np.array([True])
    model.fit(FRAME, TARGETS["two"])
    assert_same(attached(model), compiled=False)


def test_a_threshold_that_is_one_float_out_is_noticed(monkeypatch):
    model = extreme().fit(FRAME.assign(debt=FRAME.debt / 3), TARGETS["two"])
    assert hasattr(attached(model).fast_path.route, "head")
    step = np.nextafter
    monkeypatch.setattr(np, "nextafter", lambda value, to: step(step(value, to), to))
    assert not hasattr(attached(model).fast_path.route, "head")


def brute_force(function, x, background, fields):
    """Shapley values of x against one row, from every coalition."""
    players = sorted(set(fields))
    coalitions = np.array(list(itertools.product([False, True], repeat=len(players))))
    worth = function(np.where(coalitions[:, np.searchsorted(players, fields)], x, background))
    values = np.zeros((len(x), worth.shape[1]))
    for n, player in enumerate(players):
        with_it = coalitions[:, n]
        sizes = coalitions[~with_it].sum(axis=1)
        weights = [1 / (len(players) * math.comb(len(players) - 1, size)) for size in sizes]
        values[fields.index(player)] = weights @ (worth[with_it] - worth[~with_it])
    return values


@pytest.mark.parametrize("fields", [[0, 1, 2, 3, 4, 5], [7, 2, 7, 4, 9, 2]])
@pytest.mark.parametrize(
    ("model", "target"),
    [
        (encoded(forest()), "three"),
        (light("Regressor"), "number"),
        (cat("Regressor"), "number"),
        (encoded(linear_model.Ridge()), "number"),
        (light(), "two"),
        (encoded(linear_model.LogisticRegression()), "two"),
    ],
    ids=["forest", "lightgbm", "catboost", "ridge", "lightgbm, two", "logistic"],
)
def test_shapley_values_are_those_of_brute_force(model, target, fields):
    wrapper = attached(model.fit(FRAME, TARGETS[target]))
    fast, rows = wrapper.fast_path, wrapper.schema.rows
    x, background, expected = rows[9], rows[:70], []
    for row in background:
        if target != "two":
            expected.append(brute_force(fast, x, row, fields))
            continue
        on_margin = brute_force(lambda mixed: np.diff(np.log(fast(mixed))), x, row, fields)
        change = fast(x[None]) - fast(row[None])
        expected.append(on_margin * change / (on_margin.sum() or 1))
    found = fast.shapley(x, background, np.array(fields))
    np.testing.assert_allclose(found, np.mean(expected, axis=0), atol=1e-11)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (light(), "three"),
        (cat(), "three"),
        (extreme(), "two"),
        (light("Regressor", objective="poisson"), "count"),
        CALIBRATED["sigmoid"],
        CALIBRATED["isotonic"],
    ],
    ids=["softmax", "leaves of three", "float32", "exp", "sigmoid", "isotonic"],
)
def test_shapley_values_add_up_through_any_link(model, target):
    frame = FRAME.assign(unused=np.arange(len(FRAME)) // 599 * 1.0)
    wrapper = attached(model.fit(frame[:599], TARGETS[target][:599]), frame)
    x, background = wrapper.schema.rows[599], wrapper.schema.rows[500:]
    values = wrapper.fast_path.shapley(x, background, np.arange(len(x)))
    change = wrapper.direct(x[None])[0] - wrapper.direct(background).mean(axis=0)
    np.testing.assert_allclose(values.sum(axis=0), change, atol=1e-6)
    assert values[1].all() and not values[-1].any()


def test_there_are_no_shapley_values_for_a_perceptron_or_an_unknown_category():
    network = encoded(neural_network.MLPClassifier((4,), max_iter=2))
    for model, code in ((network, 0), (light(), 99)):
        wrapper = attached(model.fit(FRAME, TARGETS["two"]))
        x = np.array([code, *wrapper.schema.rows[0, 1:]])
        assert wrapper.fast_path.shapley(x, wrapper.schema.rows[:5], np.arange(6)) is None


@pytest.mark.parametrize("width", [1, 4, 5, 17, 150])
def test_tables_of_any_width(width):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, width))).add_prefix("x")
    assert_same(attached(light("Regressor").fit(frame, frame.sum(axis=1)), frame))
