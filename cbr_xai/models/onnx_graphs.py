"""ONNX models, with one input for the whole table or one input per column."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.arrays import Matrix
from cbr_xai.errors import ModelError, require
from cbr_xai.models import outputs
from cbr_xai.models.columns import arranger, check_width, distinct_cells, numbers
from cbr_xai.models.functions import by_answer
from cbr_xai.models.kinds import is_a
from cbr_xai.models.networks import adapt_network
from cbr_xai.models.outputs import Naming
from cbr_xai.models.predictor import Predictor
from cbr_xai.tables.feature import MISSING_SPELLINGS
from cbr_xai.tables.hints import Hints

_TYPES = {"tensor(float)": "float32", "tensor(double)": "float64", "tensor(string)": "object"}
_CONVERTERS = ("skl2onnx", "onnxmltools", "catboost")


class Graph:
    """A runnable ONNX model that, unlike a session, can be sent to a worker process."""

    def __init__(self, content: bytes, path: str | None = None) -> None:
        runtime = require("onnxruntime", "onnx", "An ONNX model")
        options = runtime.SessionOptions()
        options.log_severity_level = 4  # errors are raised; it need not print them too
        self.content, self.path = content, path
        # Weights in other files, each named by the key "location", are found beside the model's.
        source = path if path and b"location" in content else content
        self.session = runtime.InferenceSession(source, options, ["CPUExecutionProvider"])

    def __reduce__(self) -> tuple[type, tuple[bytes, str | None]]:
        return Graph, (self.content, self.path)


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
    known = Hints([put.name for put in inputs], {name: [] for name in text}, floats)
    known.inquiries += [partial(_codes_as_written, name) for name in text]
    return known


def _codes_as_written(name: str, unread: list[str], cells: Callable[[str], Any]) -> Hints:
    """An input of text takes a file's 007 as it stands, and not as the number 7."""
    column = cells(name)
    if column is None or isinstance(column, pd.Series):
        return Hints()
    written = {str(cell).strip() for cell in distinct_cells(column)}
    codes = sorted(text for text in written if text.lower() not in MISSING_SPELLINGS)
    numeric = pd.to_numeric(pd.Series(codes, dtype=object), errors="coerce").notna().all()
    return Hints(categories={name: list(codes)} if numeric else {})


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
        if answers[0].dtype.kind == "f" and _is_regressor(graph):
            return outputs.regression(lambda frame: run(frame)[0], model, sample, naming)
        if known.features is None and answers[0].dtype.kind == "f":
            return adapt_network(
                lambda rows: outputs.table(_run(graph, [rows])[0], len(rows)), model, sample, naming
            )
        return by_answer(lambda frame: run(frame)[0], model, sample, naming)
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
        predictor = outputs.classifier(lambda frame: scores(run(frame)[1]), model, sample, naming)
        likeliest, chosen = first.argmax(axis=1), answers[0].ravel().tolist()
        for order in (named, list(range(count)), sorted(found)):
            fits = len(order) == count and found <= set(order)
            if fits and np.mean(outputs.one_hot(chosen, order).argmax(axis=1) == likeliest) > 0.5:
                return outputs.obeying(predictor, partial(_votes, run, order))
        return predictor
    if first.shape[1] == 1 and _detects_anomalies(model):
        return outputs.anomalies(lambda frame: scores(run(frame)[1]), model, sample, naming)
    guesses = (keys or [], named, list(range(count)), sorted(found))
    own = next((guess for guess in guesses if len(guess) == count and found <= set(guess)), None)
    if own is None:
        raise ModelError("the ONNX model does not list its labels. Name them or a target column.")

    def overruled(frame: pd.DataFrame) -> Any:
        labels, answer = run(frame)
        return outputs.one_hot(labels, own).argmax(axis=1) != scores(answer).argmax(axis=1)

    def shares(frame: pd.DataFrame) -> Matrix:
        labels, answer = run(frame)
        votes, values = outputs.one_hot(labels, own), scores(answer)
        if not probable and count == 2:  # converters differ in the sign of a two-class score
            return outputs.softmax(votes * np.abs(values[:, -1:]))
        return outputs.following(values if probable else outputs.softmax(values), votes)

    scale = outputs.PROBABILITY if probable else outputs.score_scale(count)
    predictor = outputs.classifier(shares, model, sample, naming, own, scale)
    return replace(predictor, overruled=overruled if probable else None)


def _votes(run: outputs.Call, order: list[Any], frame: pd.DataFrame) -> Matrix:
    return outputs.one_hot(run(frame)[0], order)


def _is_regressor(model: Any) -> bool:
    """Whether a converter made the graph from a regressor: each has its name for the output."""
    if _session(model).get_outputs()[0].name in ("variable", "predictions"):
        return _session(model).get_modelmeta().producer_name.lower() in _CONVERTERS
    return False


def _detects_anomalies(model: Any) -> bool:
    """skl2onnx calls a detector's second output "scores", and a classifier's "probabilities"."""
    return bool(_session(model).get_outputs()[1].name == "scores")
