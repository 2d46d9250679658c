"""Any supported model as a ``Predictor``."""

from collections.abc import Sequence
from functools import partial
from os import PathLike
from typing import Any

import pandas as pd

from cbr_xai.errors import ModelError
from cbr_xai.models import boosters
from cbr_xai.models.containment import quiet
from cbr_xai.models.estimators import adapt_estimator
from cbr_xai.models.kinds import is_a
from cbr_xai.models.networks import adapt_network, torch_outputs
from cbr_xai.models.onnx_graphs import adapt_onnx, is_onnx
from cbr_xai.models.outputs import Naming, by_answer
from cbr_xai.models.predictor import Predictor
from cbr_xai.records import Value


def adapt(
    model: Any,
    sample: pd.DataFrame,
    *,
    labels: Sequence[Value] | None = None,
    targets: Sequence[Value] | None = None,
) -> Predictor:
    """Try the model on a few rows and wrap it, leaving it unchanged.

    ``labels`` name its classes in its own order. Without them, a model that has lost its class
    names takes the sorted values of ``targets``, the target column.
    """
    naming = Naming.of(labels, targets)
    with quiet:
        return _adapt(model, sample, naming)


def _adapt(model: Any, sample: pd.DataFrame, naming: Naming) -> Predictor:
    if isinstance(model, type):
        raise ModelError(f"{model.__name__} is a class. Pass a fitted instance of it.")
    if is_a(model, "lightgbm", "Booster"):
        return boosters.adapt_lightgbm(model, sample, naming)
    if is_a(model, "xgboost", "Booster"):
        return boosters.adapt_xgboost(model, sample, naming)
    if is_a(model, "catboost", "CatBoost"):
        return boosters.adapt_catboost(model, sample, naming)
    if is_onnx(model):
        return adapt_onnx(model, sample, naming)
    if is_a(model, "torch", "Module", "ExportedProgram"):
        module = model.module() if is_a(model, "torch", "ExportedProgram") else model
        return adapt_network(partial(torch_outputs, module), model, sample, naming)
    if is_a(model, "sklearn", "BaseEstimator") or hasattr(model, "predict"):
        return adapt_estimator(model, sample, naming)
    if callable(function := getattr(model, "predict_proba", model)):
        return by_answer(function, model, sample, naming)
    hint = ""
    if isinstance(model, dict):
        hint = " If it holds the model, or only its weights, save the whole model by itself."
    elif isinstance(model, str | PathLike):
        hint = " Load the file first."
    raise ModelError(
        f"an object of type {type(model).__name__} is not a model. Pass a fitted estimator, "
        f"a booster, an ONNX or PyTorch model, or a function of a DataFrame.{hint}"
    )
