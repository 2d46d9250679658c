"""A fast path gives the model's own outputs on rows it was never probed with, or stands aside."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, linear_model, neural_network, tree
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR

from cbr_xai.errors import ModelError
from cbr_xai.models.fast import bitmasks
from cbr_xai.models.fast.attach import attach_fast_path
from cbr_xai.models.predictor import Predictor
from cbr_xai.models.wrapper import ModelWrapper
from cbr_xai.tables.schema import Schema
from tests.models.mixing import mixed_rows

pytestmark = pytest.mark.filterwarnings("ignore")
NUMBERS, CATEGORIES = ["income", "age", "debt"], ["job", "region"]


def table(size=400):
    random = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "job": random.choice(
                ["clerk", "nurse", "smith", "pilot"], size, p=[0.5, 0.3, 0.15, 0.05]
            ),
            "income": random.normal(0, 30, size).round(2),
            "age": random.integers(18, 70, size),
            "region": random.integers(1, 4, size),
            "debt": random.integers(-4, 5, size) / 2,
        }
    )
    score = (
        frame.income / 30 + frame.debt * (frame.job == "nurse") + frame.age / 40 - frame.region / 2
    )
    score += random.normal(0, 0.7, size)
    frame.loc[::9, "income"] = np.nan
    frame.loc[::13, "job"] = np.nan
    return frame, {"number": score, "two": score > 0, "three": np.digitize(score, [-0.5, 0.5])}


FRAME, TARGETS = table()


def columns(numbers=None, categories=None, **options):
    numbers = numbers or make_pipeline(SimpleImputer(add_indicator=True), pre.StandardScaler())
    categories = categories or pre.OneHotEncoder(handle_unknown="ignore")
    return make_column_transformer((numbers, NUMBERS), (categories, CATEGORIES), **options)


def forest(**options):
    return ensemble.RandomForestClassifier(8, random_state=0, **options)


def histogram(**options):
    return ensemble.HistGradientBoostingClassifier(max_iter=8, **options)


def wrapper_to(model, target="two", frame=FRAME):
    model.fit(frame, TARGETS[target])
    if target == "number":
        predictor = Predictor(lambda rows: model.predict(rows)[:, None], None, model)
    else:
        predictor = Predictor(model.predict_proba, model.classes_.tolist(), model)
    return ModelWrapper(predictor, Schema.from_frame(frame, ["region"]))


def attached(*steps, target="two", frame=FRAME):
    wrapper = wrapper_to(make_pipeline(*steps), target, frame)
    attach_fast_path(wrapper)
    return wrapper


def fresh_rows(schema, size=500):
    fixed = schema.categorical | [feature.dtype.endswith("int8") for feature in schema.features]
    return mixed_rows(schema, size, np.random.default_rng(7), fixed)


def assert_same(wrapper, tolerance=1e-12):
    rows = fresh_rows(wrapper.schema)
    for batch in (rows, wrapper.schema.rows, rows[:1], np.repeat(rows[:2], 3, axis=0)):
        np.testing.assert_allclose(
            wrapper.fast_path(batch), wrapper.direct(batch), tolerance, tolerance
        )


def forbid(monkeypatch, owner, *methods):
    """Make the real methods fail, to show that the fast path does without them."""
    for method in methods:
        if hasattr(owner, method):
            monkeypatch.setattr(type(owner), method, None)


ESTIMATORS = [
    (forest(), "two"),
    (forest(min_samples_leaf=20, class_weight="balanced"), "three"),
    (ensemble.RandomForestRegressor(5, max_leaf_nodes=13, random_state=0), "number"),
    (ensemble.ExtraTreesRegressor(5, random_state=0), "number"),
    (tree.DecisionTreeClassifier(random_state=0), "three"),
    (ensemble.GradientBoostingClassifier(n_estimators=6), "two"),
    (ensemble.GradientBoostingClassifier(n_estimators=6, init="zero"), "three"),
    (ensemble.GradientBoostingRegressor(n_estimators=6, loss="huber"), "number"),
    (histogram(), "two"),
    (histogram(), "three"),
    (ensemble.HistGradientBoostingRegressor(max_iter=8), "number"),
    (neural_network.MLPClassifier((33, 7), max_iter=15, random_state=0), "two"),
    (neural_network.MLPClassifier((9,), "tanh", max_iter=15, random_state=0), "three"),
    (neural_network.MLPRegressor(hidden_layer_sizes=9, max_iter=15, random_state=0), "number"),
    (linear_model.LogisticRegression(), "two"),
    (linear_model.LogisticRegression(), "three"),
    (linear_model.Ridge(), "number"),
]


@pytest.mark.parametrize(("estimator", "target"), ESTIMATORS, ids=lambda x: str(x).split("(")[0])
def test_known_estimators_are_replaced_and_ignore_the_batch(estimator, target, monkeypatch):
    wrapper = attached(columns(), estimator, target=target)
    assert_same(wrapper)
    forbid(monkeypatch, estimator, "predict", "predict_proba")
    forbid(monkeypatch, wrapper.predictor.source[0], "transform")
    rows = fresh_rows(wrapper.schema)
    pieces = [wrapper.fast_path(part) for part in np.split(rows, [1, 3, 10, 61, 62, 333])]
    np.testing.assert_array_equal(np.vstack(pieces), wrapper.fast_path(rows))


def imputed(step):
    return make_pipeline(SimpleImputer(strategy="median"), step)


PREPROCESSING = {
    "robust": lambda: [columns(imputed(pre.RobustScaler()))],
    "clipped": lambda: [columns(imputed(pre.MinMaxScaler(clip=True)), "drop")],
    "max-abs": lambda: [columns(imputed(pre.MaxAbsScaler()))],
    "rare": lambda: [columns(None, pre.OneHotEncoder(drop="first", min_frequency=70))],
    "ordinal": lambda: [columns("passthrough", pre.OrdinalEncoder()), SimpleImputer()],
    "target": lambda: [columns(None, pre.TargetEncoder())],
    "sparse": lambda: [columns(sparse_threshold=1.0)],
    "scaled after": lambda: [columns(), "passthrough", pre.StandardScaler(), SelectKBest(k=7)],
    "frames": lambda: [
        columns(None, pre.OneHotEncoder(sparse_output=False)).set_output(transform="pandas")
    ],
    "remainder": lambda: [
        make_column_transformer((pre.OneHotEncoder(), [0, 3]), remainder=SimpleImputer())
    ],
}


@pytest.mark.parametrize("name", PREPROCESSING)
@pytest.mark.parametrize("last", ["forest", "own"])
def test_preprocessing_is_compiled(name, last, monkeypatch):
    steps = PREPROCESSING[name]()
    estimator, target = (forest(), "three") if last == "forest" else (SVR(), "number")
    wrapper = attached(*steps, estimator, target=target)
    assert_same(wrapper)
    forbid(monkeypatch, steps[0], "transform")
    assert wrapper.fast_path(wrapper.schema.rows) is not None


@pytest.mark.parametrize("estimator", [forest(), histogram()], ids=["forest", "histogram"])
def test_trees_route_missing_values(estimator, monkeypatch):
    wrapper = attached(columns("passthrough", pre.OrdinalEncoder()), estimator)
    assert_same(wrapper)
    forbid(monkeypatch, estimator, "predict_proba")
    assert wrapper.fast_path(wrapper.schema.rows) is not None


@pytest.mark.parametrize(
    ("estimator", "target"), ESTIMATORS[:8], ids=lambda x: str(x).split("(")[0]
)
def test_large_trees_are_descended(estimator, target, monkeypatch):
    monkeypatch.setattr(bitmasks, "_MOST_LEAVES", 0)
    wrapper = attached(columns(SimpleImputer()), estimator, target=target)
    assert_same(wrapper)
    forbid(monkeypatch, estimator, "predict", "predict_proba")
    assert wrapper.fast_path(wrapper.schema.rows) is not None


def test_large_trees_route_missing_values(monkeypatch):
    monkeypatch.setattr(bitmasks, "_MOST_LEAVES", 0)
    wrapper = attached(columns("passthrough"), estimator := forest())
    assert_same(wrapper)
    forbid(monkeypatch, estimator, "predict_proba")
    assert wrapper.fast_path(wrapper.schema.rows) is not None


@pytest.mark.parametrize(
    "dtypes",
    [
        dict.fromkeys(NUMBERS, "float32"),
        {"income": "float32", "debt": "float32", "age": "int8"},
        {"income": "Float64", "age": "Int64", "job": "category"},
    ],
    ids=["float32", "downcast", "nullable"],
)
def test_other_dtypes(dtypes):
    frame = FRAME.astype(dtypes)
    assert_same(attached(columns(), forest(), frame=frame))
    assert_same(attached(columns(), linear_model.LogisticRegression(), frame=frame), 1e-5)


def test_a_long_call_is_answered_in_parts():
    wrapper = attached(columns(), histogram(), target="three")
    rows = fresh_rows(wrapper.schema, 9_000)
    np.testing.assert_allclose(wrapper.fast_path(rows), wrapper.direct(rows), 1e-12)


def test_a_bare_estimator_and_a_search():
    bare = wrapper_to(forest(), frame=FRAME[NUMBERS])
    search = wrapper_to(GridSearchCV(make_pipeline(columns(), forest()), {}, cv=2))
    for wrapper in (bare, search):
        attach_fast_path(wrapper)
        assert_same(wrapper)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_other_libraries_get_the_compiled_matrix(library):
    module = pytest.importorskip(library)
    estimator = module.LGBMClassifier if library == "lightgbm" else module.XGBClassifier
    steps = columns("passthrough", sparse_threshold=1.0), estimator(n_estimators=5, verbose=-1)
    assert_same(attached(*steps))


def test_native_categories_after_an_encoder():
    steps = columns("passthrough", pre.OrdinalEncoder()), histogram(categorical_features=[3, 4])
    assert_same(attached(*steps))


@pytest.mark.parametrize("function", [np.log1p, np.log, np.sqrt])
def test_common_functions_of_a_column(function):
    frame = FRAME.assign(income=FRAME.income.abs() + 1, debt=FRAME.debt + 3)
    wrapper = attached(columns(imputed(pre.FunctionTransformer(function))), forest(), frame=frame)
    assert_same(wrapper)
    assert function is not np.sqrt or wrapper.fast_path.route.head  # logarithms vary by processor


def test_an_imputer_with_its_own_missing_code():
    steps = columns(SimpleImputer(missing_values=-1, add_indicator=True)), forest()
    wrapper = attached(*steps, frame=FRAME.fillna({"income": -1}))
    assert_same(wrapper)
    assert wrapper.fast_path.route.head


def test_unknown_steps_are_run_as_they_are():
    assert_same(attached(columns(), PCA(4), forest()))
    assert_same(attached(columns(imputed(pre.FunctionTransformer(np.arcsinh))), forest()))


def test_a_rule_that_no_probe_meets_is_not_lost():
    class Capped(pre.StandardScaler):
        def transform(self, X):
            return super().transform(np.where(X == 31.337, 0, X))

    class Overruled(linear_model.LogisticRegression):
        def predict_proba(self, X):
            return np.where(X[:, [0]] == 31.337, 0.5, super().predict_proba(X))

    patched = attached(columns(SimpleImputer()), linear_model.LogisticRegression())
    last = patched.predictor.source[-1]
    plain = last.predict_proba
    last.predict_proba = lambda X: np.where(X[:, [0]] == 31.337, 0.5, plain(X))
    attach_fast_path(patched)
    for wrapper in (
        attached(columns(imputed(Capped())), linear_model.LogisticRegression()),
        attached(columns(SimpleImputer()), Overruled()),
        patched,
    ):
        row = wrapper.schema.rows[1:2].copy()
        row[0, 1] = 31.337
        np.testing.assert_allclose(wrapper(row), wrapper.direct(row), 1e-11)


def test_a_fast_path_that_differs_is_dropped():
    wrapper = wrapper_to(make_pipeline(columns(), forest()))
    real = wrapper.predictor.predict
    wrapper.predictor.predict = lambda rows: (
        real(rows) + 1e-3 * (rows[["job"]] == "pilot").to_numpy()
    )
    attach_fast_path(wrapper)
    assert wrapper.fast_path is None


def test_a_missing_private_attribute_is_not_an_error():
    wrapper = wrapper_to(make_pipeline(columns(), histogram()))
    wrapper.predictor.source = pickle.loads(pickle.dumps(wrapper.predictor.source))
    del wrapper.predictor.source[-1]._predictors
    attach_fast_path(wrapper)
    assert wrapper.fast_path is None


@pytest.mark.parametrize(
    ("feature", "value"), [("job", "poet"), ("age", None), ("debt", np.inf), ("debt", -1e300)]
)
def test_rows_that_the_model_refuses_reach_the_model(feature, value):
    frame = FRAME.fillna({"income": 0})
    steps = (
        columns(pre.StandardScaler(), pre.OneHotEncoder()),
        ensemble.GradientBoostingClassifier(n_estimators=3),
    )
    wrapper = attached(*steps, frame=frame)
    rows, place = wrapper.schema.rows[:3].copy(), wrapper.schema.position(feature)
    assert wrapper.fast_path(rows) is not None
    rows[1, place] = wrapper.schema.features[place].code(value)
    with pytest.raises(ModelError):
        wrapper(rows)


def test_a_column_without_categories_vouches_for_none(monkeypatch):
    wrapper = attached(columns(), forest(), frame=FRAME.assign(job=None))
    rows = wrapper.schema.rows[:3].copy()
    np.testing.assert_array_equal(wrapper.fast_path(rows), wrapper.direct(rows))
    rows[0, 0] = wrapper.schema.features[0].code("poet")
    monkeypatch.setattr(wrapper, "direct", lambda asked: np.full((len(asked), 2), 7.0))
    assert (wrapper.fast_path(rows)[:, 0] == 7).tolist() == [True, False, False]


def test_neither_the_model_nor_the_rows_change():
    wrapper = wrapper_to(make_pipeline(columns(), forest()))
    rows = fresh_rows(wrapper.schema)
    before = pickle.dumps((wrapper.predictor.source, wrapper.schema.rows, rows))
    attach_fast_path(wrapper)
    wrapper(rows)
    assert pickle.dumps((wrapper.predictor.source, wrapper.schema.rows, rows)) == before
    assert (wrapper.calls, wrapper.rows) == (1, len(rows))
