import pickle

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC, OneClassSVM

from cbr_xai.models.inspect import hints
from cbr_xai.models.loading import load_named

runtime = pytest.importorskip("onnxruntime")
skl2onnx = pytest.importorskip("skl2onnx")


def converted(model, batch=None, **options):
    table = skl2onnx.common.data_types.FloatTensorType([batch, 3])
    return skl2onnx.to_onnx(model, initial_types=[("X", table)], options=options or None)


def test_a_pipeline_with_one_input_per_column(data, ask, tmp_path):
    columns = make_column_transformer((OneHotEncoder(), ["town", "code"]), remainder="passthrough")
    model = make_pipeline(columns, LogisticRegression()).fit(data.mixed, data.three)
    graph = skl2onnx.to_onnx(
        model, data.mixed[:1].astype({"town": object} | dict.fromkeys(data.numbers, "float32"))
    )
    (tmp_path / "model.onnx").write_bytes(graph.SerializeToString())
    loaded = pickle.loads(pickle.dumps(load_named(tmp_path / "model.onnx")[0]))
    for form in (loaded, graph, runtime.InferenceSession(graph.SerializeToString())):
        answer = ask(form, data.mixed.iloc[:, ::-1])
        assert answer.labels == ["high", "low", "mid"]
        np.testing.assert_allclose(answer.outputs, model.predict_proba(data.mixed), atol=1e-5)
        assert hints(form, data.mixed.columns).features == list(data.mixed)


@pytest.mark.parametrize("batch", [None, 1])
def test_one_input_for_the_whole_table(data, ask, batch):
    model = Ridge().fit(data.numbers, data.amount)
    answer = ask(converted(model, batch), data.numbers, targets=data.amount.tolist())
    assert answer.outcomes == pytest.approx(model.predict(data.numbers), abs=1e-5)
    model = LogisticRegression().fit(data.numbers, data.two)
    answer = ask(converted(model, batch, zipmap=False), data.numbers, targets=data.two.tolist())
    assert answer.outcomes == model.predict(data.numbers).tolist()


@pytest.mark.parametrize("target", ["two", "three"])
@pytest.mark.parametrize("kind", [RidgeClassifier, SVC])
def test_outcomes_are_the_graphs_own_labels(data, ask, kind, target):
    y = getattr(data, target)
    model = kind().fit(data.numbers, y)
    answer = ask(converted(model), data.numbers, targets=y.tolist())
    assert answer.outcomes == model.predict(data.numbers).tolist()


def test_an_anomaly_detector(data, ask):
    model = OneClassSVM().fit(data.numbers[:100])
    flagged = model.predict(data.numbers[100:]) == -1
    outcomes = ask(converted(model), data.numbers[100:]).outcomes
    assert outcomes == np.where(flagged, "anomaly", "normal").tolist()
