"""Each family of models is given the values that its user's own call would give it."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost

from cbr_xai.errors import InputError, ModelError
from cbr_xai.models.adapt import adapt
from cbr_xai.models.xgboost_models import _levels
from tests.models.registering import as_csv, assert_outputs, registered

RNG = np.random.default_rng(0)
PLACES, SIZE = RNG.integers(0, 4, 200), RNG.normal(size=200).round(2)
Y = (SIZE + np.array([0, 2, -2, 1])[PLACES] > 0).astype(int)
CAT = {"iterations": 12, "verbose": 0, "thread_count": 1, "allow_writing_files": False}


def table(values, dtype=None):
    return pd.DataFrame({"size": SIZE, "kind": pd.Series(values, dtype=dtype)[PLACES].array})


@pytest.mark.parametrize(
    "rows",
    [
        table([False, True, False, True]),
        table([False, True, False, True], object),
        table([False, True, False, True], "category"),
        table(["False", "True", "False", "True"]),
        table(["010", "007", "003", "040"]),
        table(["10.0", "7.0", "3.0", "40.0"]),
        table(["a", "None", "?", "NA"]),
        table([" a", " b", " c", " d"]),
        table([10, 7, 3, 40]),
    ],
    ids=lambda rows: f"{rows.kind.dtype} {rows.kind[0]!r}",
)
def test_catboost_categories(rows, tmp_path):
    model = pytest.importorskip("catboost").CatBoostClassifier(**CAT)
    model.fit(rows, Y, cat_features=["kind"])
    for given in (rows, as_csv(rows, tmp_path)):
        assert_outputs(registered(model, given), model.predict_proba(rows))


def test_catboost_is_told_what_filled_its_empty_cells():
    model = pytest.importorskip("catboost").CatBoostClassifier(**CAT)
    rows = table(["a", None, "c", "d"])
    model.fit(rows.fillna("unknown"), Y, cat_features=["kind"])
    with pytest.raises(InputError, match="--missing WORD"):
        registered(model, rows)
    problem = registered(model, rows, calling={"missing": "unknown"})
    assert_outputs(problem, model.predict_proba(rows.fillna("unknown")))


def test_a_catboost_ranker_and_its_json_file(tmp_path):
    rows = table([1, 2, 3, 4])
    model = pytest.importorskip("catboost").CatBoostRanker(**CAT)
    model.fit(rows, Y, group_id=np.arange(200) // 10).save_model(str(tmp_path / "m.json"), "json")
    for form in (model, tmp_path / "m.json"):
        assert_outputs(registered(form, rows), model.predict(rows))


@pytest.mark.parametrize(
    ("levels", "ordered", "declared"),
    [
        (["z", "x", "y", "w"], True, "auto"),
        ([7, 10, 3, 40], True, "auto"),
        ([7, 10, 3, 40], False, "auto"),
        ([4, 3, 2, 1], True, ["count"]),
        (["z", "x", "y", "w"], True, ["count"]),
    ],
)
def test_lightgbm_from_its_own_csv(tmp_path, levels, ordered, declared):
    rows = table(levels, pd.CategoricalDtype(levels, ordered)).rename(columns={"size": " the size"})
    rows.insert(0, "count", np.arange(200) % 3)
    model = lightgbm.LGBMClassifier(n_estimators=9, n_jobs=1, verbose=-1, min_data_per_group=5)
    model.fit(rows, Y, categorical_feature=declared).booster_.save_model(tmp_path / "model.txt")
    for form in (model, tmp_path / "model.txt"):
        for given in (rows, as_csv(rows, tmp_path)):
            assert_outputs(registered(form, given), model.predict_proba(rows))


def test_lightgbm_levels_that_fit_two_columns_are_refused(tmp_path):
    rows = table([2, 0, 1, 3], pd.CategoricalDtype([2, 0, 1, 3], True)).assign(twin=PLACES[::-1])
    model = lightgbm.LGBMClassifier(n_estimators=3, n_jobs=1, verbose=-1).fit(rows, Y)
    with pytest.raises(InputError, match="category dtype"):
        registered(model, as_csv(rows, tmp_path))
    assert_outputs(registered(model, rows), model.predict_proba(rows))


@pytest.mark.parametrize("levels", [["z", "xx", "y", "w"], ["Zürich", "Bern", "Genève", "Zug"]])
def test_xgboost_text_categories_from_csv(tmp_path, levels):
    rows = table(levels, pd.CategoricalDtype(levels))
    model = xgboost.XGBClassifier(n_estimators=5, n_jobs=1, enable_categorical=True).fit(rows, Y)
    assert_outputs(registered(model, as_csv(rows, tmp_path)), model.predict_proba(rows))


def test_levels_as_xgboost_3_5_stores_them():
    assert _levels({"offsets": [0, 2, 3], "utf8_bytes": [195, 188, 98]}) == ["ü", "b"]


def test_xgboost_without_stored_levels_takes_no_values_for_codes():
    rows = table([7, 10, 3, 40])
    codes = xgboost.DMatrix(
        np.column_stack([SIZE, PLACES]),
        Y,
        feature_names=list(rows),
        feature_types=["q", "c"],
        enable_categorical=True,
    )
    booster = xgboost.train({"nthread": 1}, codes, 3)
    with pytest.raises(InputError, match="has not kept the categories of 'kind'"):
        registered(booster, rows)
    assert_outputs(registered(booster, rows.assign(kind=PLACES)), booster.predict(codes))


@pytest.mark.parametrize("form", ["frame", "no constant", "array", "formula", "ols"])
def test_statsmodels_finds_its_columns_by_name(form, tmp_path):
    api = pytest.importorskip("statsmodels.api")
    rows = table([10, 7, 3, 40]).assign(**{"loan age": np.arange(200) % 7 + 1})
    design = rows if form == "no constant" else api.add_constant(rows)
    given = rows.iloc[:, ::-1].assign(y=Y, unread=1.5)
    if form == "array":
        design, given = design.to_numpy(), rows.assign(y=Y)
    if form == "formula":
        design = given
        model = api.GLM.from_formula(
            "y ~ size + C(kind) + np.log(Q('loan age'))", given, family=api.families.Binomial()
        ).fit(maxiter=3)
    else:
        model = api.OLS(Y, design).fit() if form == "ols" else api.Logit(Y, design).fit(disp=0)
    problem = registered(model, as_csv(given, tmp_path), target="y")
    assert set(problem.schema.names) == set(rows)
    assert problem.spec.labels == (None if form == "ols" else [0, 1])
    assert_outputs(problem, model.predict(design))
    with pytest.raises(ModelError, match="not fitted"):
        adapt(model.model, rows)


def test_onnx_finds_its_weights_beside_it(tmp_path):
    onnx = pytest.importorskip("onnx")
    tensors = [
        [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None, width])]
        for name, width in (("x", 2), ("y", 1))
    ]
    weights = [onnx.numpy_helper.from_array(np.ones((2, 1), "float32"), "w")]
    nodes = [onnx.helper.make_node("MatMul", ["x", "w"], ["y"])]
    graph = onnx.helper.make_model(
        onnx.helper.make_graph(nodes, "sum", *tensors, weights),
        opset_imports=[onnx.helper.make_opsetid("", 17)],
        ir_version=9,
    )
    path = tmp_path / "sum.onnx"
    onnx.save(graph, path, save_as_external_data=True, location="sum.data", size_threshold=0)
    rows = table([1, 2, 3, 4])
    assert_outputs(registered(path, rows), rows.sum(axis=1))


def test_keras_is_called_without_its_progress_bar(capsys):
    class Model:
        __module__ = "keras.src.models.model"

        def predict_on_batch(self, batch):
            return batch.sum(axis=1, keepdims=True)

        def predict(self, batch):
            print("1/1 ━━━")
            return self.predict_on_batch(np.asarray(batch))

    rows = table([1, 2, 3, 4])
    assert_outputs(registered(Model(), rows), rows.sum(axis=1))
    assert not capsys.readouterr().out
