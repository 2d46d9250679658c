"""Each kind of model through the engine, as an object and from its file."""

import json
import os
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, IsolationForest, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from cbr_xai import Engine
from cbr_xai.errors import ChangedModelError, ModelError
from cbr_xai.workers.payload import Payload
from tests.engine.lending import QUICK, applicants, check_advice, create, lender, two_classes
from tests.problems import fit

TEXT = applicants(200).drop(columns="id")
NATIVE = TEXT.astype({"job": "category"})
NUMBERS = (TEXT[["income", "debt"]] / [10_000, 0.1]).round(2).astype("float32")
Y = (lender(TEXT) > 0.5).astype(int)


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    monkeypatch.setenv("CBR_XAI_HOME", str(tmp_path / "home"))


def piped(estimator, target=Y):
    return fit(estimator, TEXT.assign(decision=target))


def pickled(model, file, table=TEXT):
    joblib.dump(model, file)
    return model, table, model.predict


def skops(file):
    model = piped(LogisticRegression())
    pytest.importorskip("skops.io").dump(model, file)
    return model, TEXT, model.predict


def anomalies(file):
    model = IsolationForest(n_estimators=8, random_state=0).fit(NUMBERS)
    joblib.dump(model, file)
    return model, NUMBERS, lambda rows: np.where(model.predict(rows) > 0, "normal", "anomaly")


def lightgbm(file):
    model = pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=12, verbose=-1)
    model.fit(NATIVE, Y).booster_.save_model(file)
    return model, NATIVE, model.predict


def xgboost(file):
    model = pytest.importorskip("xgboost").XGBClassifier(n_estimators=8, enable_categorical=True)
    model.fit(NATIVE, Y).save_model(file)
    return model, NATIVE, model.predict


def catboost(file):
    model = pytest.importorskip("catboost").CatBoostClassifier(
        12, cat_features=["job"], verbose=0, allow_writing_files=False, thread_count=1
    )
    model.fit(TEXT, Y).save_model(str(file))
    return model, TEXT, model.predict


def onnx(file):
    runtime = pytest.importorskip("onnxruntime")
    rows = NUMBERS.to_numpy()
    graph = pytest.importorskip("skl2onnx").to_onnx(LogisticRegression().fit(rows, Y), rows[:1])
    file.write_bytes(graph.SerializeToString())
    session = runtime.InferenceSession(file)
    return graph, NUMBERS, lambda rows: session.run(None, {"X": rows.to_numpy()})[0]


def torch(file):
    library = pytest.importorskip("torch")
    model = library.nn.Linear(2, 2)
    model.weight.data, model.bias.data = library.eye(2).flip(0), library.zeros(2)
    library.save(model, file)
    return model, NUMBERS, lambda rows: model(library.tensor(rows.to_numpy())).argmax(1).numpy()


KINDS = {
    "pipeline.skops": skops,
    "native.joblib": lambda f: pickled(
        HistGradientBoostingClassifier(max_iter=12).fit(NATIVE, Y), f, NATIVE
    ),
    "margin.joblib": lambda f: pickled(piped(LinearSVC()), f),
    "regression.joblib": lambda f: pickled(
        piped(RandomForestRegressor(5, random_state=0), lender(TEXT)), f
    ),
    "anomalies.joblib": anomalies,
    "lightgbm.txt": lightgbm,
    "xgboost.ubj": xgboost,
    "catboost.cbm": catboost,
    "graph.onnx": onnx,
    "network.pt": torch,
}


@pytest.mark.parametrize("name", KINDS)
def test_a_model_gives_advice_that_it_confirms(name, tmp_path):
    """No target column is given. A file is loaded anew, as is the copy that a worker gets."""
    model, table, predict = KINDS[name](tmp_path / name)
    for folder, given, again in (("object", model, model), ("file", tmp_path / name, None)):
        Engine.create(tmp_path / folder, model=given, data=table, **QUICK).close()
        with Engine.open(tmp_path / folder, model=again) as engine:
            assert engine.populate(count=4).added == 4
            for answer in engine.explain_many(table[:3]):
                check_advice(answer, predict, table)
            problem = engine._workspace.view().problem
            assert Payload(max, problem).problem.model is not problem.model


REOPEN = """
import json, sys
from cbr_xai import Engine
for folder, row in json.loads(sys.argv[1]).items():
    print(json.dumps(Engine.open(folder).explain(row).to_dict() | {"created": ""}))
"""


def test_a_new_process_finds_the_model_and_gives_the_same_answer(tmp_path):
    rows, expected = {}, []
    for name in ("native.joblib", "lightgbm.txt", "graph.onnx", "function"):
        if name == "function":
            source, table = "tests.engine.lending:lender", TEXT
        else:
            source, table = tmp_path / name, KINDS[name](tmp_path / name)[1]
        (row,) = table[7:8].to_dict("records")
        for folder in (tmp_path / f"{name}-there", tmp_path / f"{name}-here"):
            with Engine.create(folder, model=source, data=table, **QUICK) as engine:
                engine.populate(count=4)
        with Engine.open(folder) as engine:
            expected.append(engine.explain(row).to_dict() | {"created": ""})
        rows[f"{name}-there"] = row
    done = subprocess.run(
        [sys.executable, "-c", REOPEN, json.dumps(rows)],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])},
        capture_output=True,
        text=True,
    )
    assert list(map(json.loads, done.stdout.splitlines())) == expected, done.stderr


@pytest.mark.parametrize("kind", ["labels", "score"])
def test_a_function_that_gives_no_probabilities(kind, tmp_path):
    model = two_classes(lender) if kind == "labels" else lambda rows: 300 + 550 * lender(rows)
    with create(tmp_path, model, labels=None) as engine:
        engine.populate(count=8)
        for answer in engine.explain_many(TEXT[:4]):
            check_advice(answer, model, TEXT)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (lambda rows: np.where(rows.debt > 0.7, np.nan, 0.5), "NaN"),
        (lambda rows: lender(rows)[:1], "row"),
        (lambda rows: np.random.default_rng().random(len(rows)), "different answers"),
    ],
)
def test_a_faulty_model_is_named_and_makes_no_case_base(model, words, tmp_path):
    with pytest.raises(ModelError, match=words):
        create(tmp_path / "cases", model)
    assert not (tmp_path / "cases").exists()


def test_a_model_refitted_in_place_is_noticed(tmp_path):
    model = piped(LogisticRegression())
    with Engine.create(tmp_path, model=model, data=TEXT, **QUICK) as engine:
        engine.explain(TEXT[:1])
        model.fit(TEXT, 1 - Y)
        with pytest.raises(ChangedModelError):
            engine.explain(TEXT[1:2])


def test_someone_elses_case_base_loads_no_pickle(tmp_path, monkeypatch):
    pickled(piped(LogisticRegression()), tmp_path / "model.joblib")
    Engine.create(tmp_path / "cases", model=tmp_path / "model.joblib", data=TEXT, **QUICK).close()
    monkeypatch.setenv("CBR_XAI_HOME", str(tmp_path / "another home"))
    with Engine.open(tmp_path / "cases") as engine, pytest.raises(ModelError, match="run code"):
        engine.explain(TEXT[:1])
