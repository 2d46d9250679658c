import hashlib
import json
import os
import pickle
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
import skops.io
from sklearn import ensemble, linear_model, neighbors, neural_network, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from cbr_xai.errors import MissingExtraError, ModelError
from cbr_xai.models.loading import load_named, load_stored
from cbr_xai.models.skops_types import is_harmless


class LeavesMarker:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return Path.touch, (self.marker,)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def described(path, **more):
    return {"path": str(path), "sha256": hashlib.sha256(path.read_bytes()).hexdigest()} | more


@pytest.mark.parametrize(
    "claim", ["pickle", "torch", "skops", "lightgbm", "onnx", "import", [], "?"]
)
def test_someone_elses_case_base_runs_no_pickle(tmp_path, claim):
    path, marker = tmp_path / "model.joblib", tmp_path / "marker"
    path.write_bytes(pickle.dumps(LeavesMarker(marker)))
    with pytest.raises(ModelError):
        load_stored(described(path, kind=claim))
    assert not marker.exists()
    load_named(path)
    assert marker.exists()


def test_consent_covers_only_the_content_that_was_named(tmp_path):
    path, marker = tmp_path / "model.joblib", tmp_path / "marker"
    joblib.dump([1, 2], path, compress=3)
    model, source = load_named("model.joblib")
    assert source == described(path, kind="pickle")
    assert model == load_stored(json.loads(json.dumps(source))) == [1, 2]
    path.write_bytes(pickle.dumps(LeavesMarker(marker)))
    with pytest.raises(ModelError, match=r"has changed.*cbr-xai update --model"):
        load_stored(source)
    with pytest.raises(ModelError, match="would run code"):
        load_stored(described(path, kind="pickle"))
    assert not marker.exists()
    path.unlink()
    with pytest.raises(ModelError, match=r"no model file.*--model"):
        load_stored(source)


def test_consent_is_private_and_survives_concurrent_writers(tmp_path):
    paths = [tmp_path / f"{n}.pkl" for n in range(4)]
    for n, path in enumerate(paths):
        path.write_bytes(pickle.dumps(n))
    with ThreadPoolExecutor(8) as pool:
        sources = [source for _, source in pool.map(load_named, paths * 8)]
    assert [load_stored(source) for source in sources] == [0, 1, 2, 3] * 8
    trusted = tmp_path / "home" / "trusted"
    assert len(list(trusted.iterdir())) == 4
    if os.name == "posix":
        assert not any(entry.stat().st_mode & 0o077 for entry in [trusted, *trusted.iterdir()])


def test_an_unwritable_home_only_warns(tmp_path):
    (tmp_path / "home").touch()
    joblib.dump(7, "model.joblib")
    with pytest.warns(UserWarning, match="CBR_XAI_HOME"):
        assert load_named("model.joblib")[0] == 7


@pytest.mark.parametrize("name", ["lending.scoring:score", "lending/scoring.py:score"])
def test_a_function_loads_later_from_another_folder(tmp_path, monkeypatch, name):
    (tmp_path / "lending").mkdir()
    for place in (tmp_path, tmp_path / "lending"):
        (place / "weight.txt").write_text("3")
    code = (
        "from pathlib import Path\nW = int(Path('weight.txt').read_text())\nscore = lambda x: W * x"
    )
    (tmp_path / "lending" / "scoring.py").write_text(code)
    function, source = load_named(name)
    monkeypatch.chdir(tmp_path / "home")
    assert function(2) == load_stored(source)(2) == 6
    assert Path.cwd() == tmp_path / "home"
    sys.modules.pop("lending", None)


def test_someone_elses_case_base_imports_nothing(tmp_path):
    path, marker = tmp_path / "scoring.py", tmp_path / "marker"
    path.write_text(f"open({str(marker)!r}, 'w').close()\nscore = other = len")
    with pytest.raises(ModelError, match="would run code"):
        load_stored(described(path, kind="import", name="scoring:score"))
    assert not marker.exists()
    source = load_named("scoring:score")[1]
    (tmp_path / "copy.py").write_bytes(path.read_bytes())
    for change in ({"name": "scoring:other"}, {"path": str(tmp_path / "copy.py")}):
        with pytest.raises(ModelError, match="would run code"):
            load_stored(source | change)


def test_a_pickle_finds_the_users_own_module(tmp_path):
    (tmp_path / "own_steps.py").write_text("def double(x): return 2 * x")
    (tmp_path / "model.pkl").write_bytes(b"cown_steps\ndouble\n.")
    assert load_named("model.pkl")[0](2) == 4
    del sys.modules["own_steps"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("absent.joblib", None, "no model file"),
        (".", None, "folder with no MLmodel file"),
        ("models:/credit/3", None, "not on this machine"),
        ("m.pmml", b"<?xml version='1.0'?><PMML>", "is a PMML model.*Export it as ONNX"),
        ("m.rds", b"\x1f\x8b", "is an R model"),
        ("m.tflite", b"\0\0\0\0TFL3", "is a TensorFlow Lite model"),
        ("m.json", b'{"name": "tree", "tree_info": []}', "is a LightGBM dump.*save_model"),
        ("m.bin", b"binf\0", "old binary format"),
        ("absent:score", None, "no module 'absent'"),
        ("notes.txt", b"age,debt\n1,2\n", "It must be a whole joblib"),
        ("table.csv", b"city,debt\nZug,2\n", "is a table"),
        ("empty.pkl", b"", "is empty"),
        ("script.pkl", b"\x80\x02c__main__\nMyStep\n.", "not in the training script"),
        ("m.py", b"score = len", "Name the model in it"),
        ("m.py:scor", b"score = len", "Did you mean 'score'"),
        ("m.py:score", b"raise SystemExit(3)", "SystemExit"),
    ],
)
def test_what_cannot_be_loaded_is_named(tmp_path, name, content, message):
    if content is not None:
        Path(name.partition(":")[0]).write_bytes(content)
    with pytest.raises(ModelError, match=message):
        load_named(name)
    assert not (tmp_path / "home").exists()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "last",
    [
        ensemble.RandomForestClassifier(2),
        ensemble.GradientBoostingClassifier(n_estimators=2),
        ensemble.HistGradientBoostingClassifier(max_iter=2),
        neural_network.MLPClassifier(2, max_iter=2),
        neighbors.KNeighborsClassifier(),
        linear_model.SGDClassifier(),
        make_pipeline(SelectKBest(k=2), linear_model.LogisticRegression()),
        ensemble.HistGradientBoostingClassifier(max_iter=2, categorical_features=[0]),
        CalibratedClassifierCV(svm.SVC(), cv=2),
        GridSearchCV(linear_model.LogisticRegression(), {"C": [1]}, cv=2),
        TunedThresholdClassifierCV(linear_model.LogisticRegression(), cv=2, thresholds=5),
    ],
    ids=lambda last: type(last).__name__,
)
def test_common_skops_models_load_without_consent(data, tmp_path, last):
    numbers = make_column_selector(dtype_include="number")
    columns = make_column_transformer((OneHotEncoder(), ["town"]), (SimpleImputer(), numbers))
    model = make_pipeline(columns, last).fit(data.mixed, data.two)
    skops.io.dump(model, tmp_path / "model.skops")
    loaded = load_stored(described(tmp_path / "model.skops", kind="skops"))
    np.testing.assert_array_equal(loaded.predict(data.mixed), model.predict(data.mixed))


def test_a_skops_file_cannot_bring_a_function():
    skops.io.dump(FunctionTransformer(json.loads), "model.skops")
    with pytest.raises(ModelError, match=r"could run code: json\.loads"):
        load_named("model.skops")


@pytest.mark.parametrize("name", ["sklearn.metrics._ranking.partial", "sklearn.utils.Parallel"])
def test_a_trusted_module_does_not_lend_what_it_imports(name):
    assert not is_harmless(name)
    assert is_harmless("sklearn.metrics._ranking.roc_auc_score")


def mlflow_folder(flavours):
    Path("saved").mkdir()
    Path("saved/MLmodel").write_text(f"flavors:\n  python_function:\n    env: a.yaml\n{flavours}")


def test_an_mlflow_folder_stands_for_its_model_file(data):
    model = linear_model.LogisticRegression().fit(data.numbers, data.two)
    mlflow_folder("  sklearn:\n    code: null\n    pickled_model: model.pkl\n")
    Path("saved/model.pkl").write_bytes(pickle.dumps(model))
    source = load_named("saved")[1]
    assert (source["kind"], Path(source["path"]).name) == ("pickle", "model.pkl")
    np.testing.assert_array_equal(load_stored(source).coef_, model.coef_)


def test_another_mlflow_flavour_is_named():
    mlflow_folder("  spark:\n    model_data: sparkml\n")
    with pytest.raises(ModelError, match=r"MLflow model of the flavour .*spark.*pyfunc"):
        load_named("saved")


def test_a_keras_file_is_read_by_keras(monkeypatch):
    with zipfile.ZipFile("m.keras", "w") as archive:
        archive.writestr("model.weights.h5", "")
    monkeypatch.setitem(sys.modules, "keras", None)
    with pytest.raises(MissingExtraError, match="pip install keras"):
        load_named("m.keras")
