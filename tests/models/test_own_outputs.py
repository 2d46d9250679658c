"""For any model and column types, a record says what the model says of the user's rows."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from cbr_xai import Engine
from tests.models.registering import as_csv, in_table_order, numbered

ROWS = 160
NUMBERS = ["single", "small", "double"]


def random_table(seed):
    """A column of each type, and a target that depends on all of them."""
    rng = np.random.default_rng(seed)
    picks = rng.integers(0, 4, (9, ROWS))
    start = pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.integers(0, 10**8, ROWS), unit="ms")
    rows = pd.DataFrame(
        {
            "flag": picks[0] > 1,
            "small": (picks[1] * 40 - 60).astype("int8"),
            "huge": 10**17 + 2 * picks[2] + 1,
            "nullable": pd.array([None, 1, 2, 3], "Int64")[picks[3]],
            "level": pd.Categorical.from_codes(picks[4], ["z", "b", "y", "a"]),
            "grade": pd.Categorical.from_codes(picks[5], [30, 10, 40, 20], ordered=True),
            "code": np.array(["007", "010", "042", "100"])[picks[6]],
            "single": (picks[7] + rng.random(ROWS)).round(2).astype("float32"),
            "double": rng.normal(size=ROWS),
            "sent": start,
            "answered": start + pd.to_timedelta(picks[8] * 250 + 1, unit="ms"),
        }
    )
    return rows, pd.DataFrame(picks.T, columns=[*rows.columns[:8], "answered"])


def pipeline(last):
    def train(rows, y, path):
        codes = OneHotEncoder(handle_unknown="ignore"), ["flag", "huge", "level", "grade", "code"]
        columns = make_column_transformer(codes, (StandardScaler(), NUMBERS), sparse_threshold=0)
        model = make_pipeline(columns, last).fit(rows, y)
        return model, lambda frame: model.predict_proba(frame)[:, 1]

    return train


def histogram(rows, y, path):
    model = HistGradientBoostingClassifier(max_iter=10, min_samples_leaf=5).fit(rows, y)
    return model, lambda frame: model.predict_proba(frame)[:, 1]


def lightgbm_file(rows, y, path):
    model = lightgbm.LGBMClassifier(
        n_estimators=10, min_child_samples=5, min_data_per_group=5, n_jobs=1, verbose=-1
    )
    model.fit(rows, y).booster_.save_model(path)
    return path, lambda frame: model.predict_proba(frame)[:, 1]


def xgboost_file(rows, y, path):
    model = xgboost.XGBClassifier(n_estimators=8, n_jobs=1, enable_categorical=True)
    model.fit(rows, y).save_model(path)
    return path, lambda frame: model.predict_proba(frame)[:, 1]


def catboost_file(rows, y, path):
    model = pytest.importorskip("catboost").CatBoostClassifier(
        15, verbose=0, thread_count=1, allow_writing_files=False
    )
    model.fit(rows, y, cat_features=["flag", "huge", "level", "grade", "code"])
    model.save_model(str(path))
    return path, lambda frame: model.predict_proba(frame)[:, 1]


def formula(rows, y, path):
    api = pytest.importorskip("statsmodels.formula.api")
    model = api.logit(f"y ~ {' + '.join(rows)}", rows.assign(y=y)).fit(disp=0)
    return model, model.predict


def onnx_file(rows, y, path):
    to_onnx = pytest.importorskip("skl2onnx").to_onnx
    columns = make_column_transformer(
        (OneHotEncoder(), ["code"]), (OneHotEncoder(), ["huge"]), (StandardScaler(), ["single"])
    )
    model = make_pipeline(columns, LogisticRegression()).fit(rows, y)
    path = path.with_suffix(".onnx")
    path.write_bytes(to_onnx(model, rows[:1].astype({"code": object})).SerializeToString())
    return path, lambda frame: model.predict_proba(frame)[:, 1]


def function(rows, y, path):
    def share(frame):
        wait = (pd.to_datetime(frame.answered) - pd.to_datetime(frame.sent)).dt.total_seconds()
        score = 4 * wait.clip(0, 1) + frame.huge % 4 + frame.nullable.fillna(0) + frame.flag - 5.3
        return 1 / (1 + np.exp(-score.to_numpy(float)))

    return share, share


NATIVE = [*NUMBERS, "flag", "nullable", "level", "grade"]
CODED = [*NUMBERS, "flag", "huge", "level", "grade", "code"]
FAMILIES = {
    "linear": (pipeline(LogisticRegression()), CODED),
    "forest": (pipeline(RandomForestClassifier(7, max_depth=5, random_state=0)), CODED),
    "histogram": (histogram, NATIVE),
    "lightgbm": (lightgbm_file, NATIVE),
    "xgboost": (xgboost_file, NATIVE),
    "catboost": (catboost_file, CODED),
    "statsmodels": (formula, [*NUMBERS, "flag", "level", "grade", "code"]),
    "onnx": (onnx_file, ["code", "huge", "single"]),
    "function": (function, ["flag", "huge", "nullable", "sent", "answered"]),
}


@pytest.mark.parametrize("source", ["frame", "csv"])
@pytest.mark.parametrize("family", FAMILIES)
def test_records_hold_the_models_own_outputs(tmp_path, family, source):
    seed, (train, names) = len(family) + len(source), FAMILIES[family]
    rows, picks = random_table(seed)
    score = picks.filter(names).sum(axis=1) + np.random.default_rng(seed).normal(size=ROWS)
    rows, y = rows[names], (score > score.median()).astype(int)
    model, own = train(rows, y, tmp_path / "model.json")
    given = (lambda frame: as_csv(frame, tmp_path)) if source == "csv" else numbered
    options = {"labels": [0, 1], "id_column": "row"}
    options |= {"explainers": ["occlusion"], "generators": ["search", "unlike"]}
    with Engine.create(tmp_path / "cases", model, given(rows), **options) as engine:
        problem = engine._workspace.view().problem
        answers = engine.explain_many(given(rows[:2]))
    np.testing.assert_allclose(in_table_order(problem, problem.outputs)[:, 1], own(rows), atol=1e-5)
    assert any(answer.counterfactuals for answer in answers)
    for place, answer in enumerate(answers):
        row = rows[place : place + 1]
        for option in [{"changes": {}, "prediction": answer.prediction}, *answer.counterfactuals]:
            changes = option["changes"]
            changed = row.assign(
                **{name: pd.Series([changes[name]], row.index, row[name].dtype) for name in changes}
            )
            (share,) = own(changed)
            assert option["prediction"]["outcome"] == int(share > 0.5)
            assert option["prediction"]["score"] == pytest.approx(max(share, 1 - share), abs=1e-5)
