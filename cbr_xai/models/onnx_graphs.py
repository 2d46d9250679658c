"""ONNX models, with one input for the whole table or one input per column."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.arrays import Matrix
from cbr_xai.errors import ModelError, require
from cbr_xai.models import outputs
from cbr_xai.models.columns import arranger, check_width, numbers
from cbr_xai.models.kinds import is_a
from cbr_xai.models.networks import adapt_network
from cbr_xai.models.outputs import Naming
from cbr_xai.models.predictor import Predictor
from cbr_xai.tables.hints import Hints

_TYPES = {"tensor(float)": "float32", "tensor(double)": "float64", "tensor(string)": "object"}


class Graph:
    """A runnable ONNX model that, unlike a session, can be sent to a worker process."""

    def __init__(self, content: bytes) -> None:
        runtime = require("onnxruntime", "onnx", "An ONNX model")
        options = runtime.SessionOptions()
        options.log_severity_level = 4  # errors are raised; it need not print them too
        self.content = content
        self.session = runtime.InferenceSession(content, options, ["CPUExecutionProvider"])

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return Graph, (self.content,)


def is_onnx(model: object) -> bool:
    return (
        isinstance(model, Graph)
        or is_a(model, "onnxruntime", "InferenceSession")
        or type(model).__name__ == "ModelProto"
    )


def runnable(model: Any) -> Any:
    """A ``Graph`` for a ``ModelProto``; a ``Graph`` or a session as it is."""
    return Graph(model.SerializeToString()) if hasattr(model, "SerializeToString") else model


def _session(model: Any) -> Any:
    return model.session if isinstance(model, Graph) else model


def onnx_hints(model: Any) -> Hints:
    inputs = _session(runnable(model)).get_inputs()
    if len(inputs) == 1:
        return Hints()
    text = [put.name for put in inputs if put.type == "tensor(string)"]
    floats = {put.name for put in inputs if put.type in _TYPES} - set(text)
    return Hints([put.name for put in inputs], {name: [] for name in text}, floats)


def _tensor(put: Any, values: Any) -> Any:
    """Values in the type and rank that an input declares."""
    dtype = np.dtype(_TYPES.get(put.type, put.type.removeprefix("tensor(").removesuffix(")")))
    if dtype.kind in "biu" and pd.isna(values).any():
        raise ModelError(f"the ONNX input {put.name!r} cannot take a missing value. Fill it in.")
    if dtype.kind == "O":
        values = np.where(pd.isna(values), "", values).astype(str)
    return values.astype(dtype).reshape(len(values), *([-1] * (len(put.shape) > 1)))


def _run(model: Any, columns: list[Any]) -> list[Any]:
    """Every output for one array per input; row by row if the graph takes a single row."""
    session = _session(model)
    inputs = session.get_inputs()
    feed = {put.name: _tensor(put, values) for put, values in zip(inputs, columns, strict=True)}
    if inputs[0].shape[:1] != [1]:
        return list(session.run(None, feed))
    single = (
        {name: rows[n : n + 1] for name, rows in feed.items()} for n in range(len(columns[0]))
    )
    answers = [session.run(None, row) for row in single]
    return [np.concatenate(parts) for parts in zip(*answers, strict=True)]


def adapt_onnx(model: Any, sample: pd.DataFrame, naming: Naming) -> Predictor:
    graph = runnable(model)
    known = onnx_hints(graph)
    arrange = arranger(known, sample)
    if known.features is None:
        check_width(_session(graph).get_inputs()[0].shape[-1], sample)

    def run(frame: pd.DataFrame) -> list[Any]:
        frame = arrange(frame)
        if known.features is None:
            return _run(graph, [numbers(frame)])
        return _run(graph, [frame[name].to_numpy(object, na_value=np.nan) for name in frame])

    answers = outputs.trial(run, sample)
    if len(answers) == 1:
        if known.features is None and answers[0].dtype.kind == "f":
            return adapt_network(
                lambda rows: outputs.table(_run(graph, [rows])[0], len(rows)), model, sample, naming
            )
        return outputs.by_answer(lambda frame: run(frame)[0], model, sample, naming)
    if len(answers) > 2 or answers[0].dtype.kind == "f":
        raise outputs.several_outputs()
    return replace(_classifier(run, answers, graph, sample, naming), source=model)


def _classifier(
    run: outputs.Call, answers: list[Any], model: Any, sample: pd.DataFrame, naming: Naming
) -> Predictor:
    """A converted classifier gives its label, then its scores: an array, or a mapping per row."""
    keys = list(answers[1][0]) if isinstance(answers[1][0], dict) else None

    def scores(answer: Any) -> Matrix:
        rows = [[row[key] for key in keys] for row in answer] if keys else answer
        return np.array(rows, dtype=float).reshape(len(answer), -1)

    first, found = scores(answers[1]), set(outputs.distinct(answers[0].ravel().tolist()))
    count, named = max(2, first.shape[1]), outputs.distinct(naming.classes)
    probable = first.shape[1] > 1 and outputs.are_probabilities(first)
    if probable and keys is None:
        return outputs.classifier(lambda frame: scores(run(frame)[1]), model, sample, naming)
    if first.shape[1] == 1 and _detects_anomalies(model):
        return outputs.anomalies(lambda frame: scores(run(frame)[1]), model, sample, naming)
    guesses = (keys or [], named, list(range(count)), sorted(found))
    own = next((guess for guess in guesses if len(guess) == count and found <= set(guess)), None)
    if own is None:
        raise ModelError("the ONNX model does not list its labels. Name them or a target column.")

    def shares(frame: pd.DataFrame) -> Matrix:
        labels, answer = run(frame)
        votes, values = outputs.one_hot(labels, own), scores(answer)
        if not probable and count == 2:  # converters differ in the sign of a two-class score
            return outputs.softmax(votes * np.abs(values[:, -1:]))
        return outputs.following(values if probable else outputs.softmax(values), votes)

    scale = "probability" if probable else outputs.score_scale(count)
    return outputs.classifier(shares, model, sample, naming, own, scale)


def _detects_anomalies(model: Any) -> bool:
    """skl2onnx calls a detector's second output "scores", and a classifier's "probabilities"."""
    return bool(_session(model).get_outputs()[1].name == "scores")
