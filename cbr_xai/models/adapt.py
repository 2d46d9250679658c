"""Any supported model as a ``Predictor``."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from os import PathLike
from typing import Any

import pandas as pd

from cbr_xai.errors import InputError, ModelError
from cbr_xai.models.boosters import adapt_booster
from cbr_xai.models.calling import NONE, Calling
from cbr_xai.models.containment import quiet
from cbr_xai.models.estimators import adapt_estimator
from cbr_xai.models.functions import by_answer
from cbr_xai.models.kinds import is_a, last_step, unwrapped
from cbr_xai.models.networks import adapt_network, is_keras, keras_outputs, torch_outputs
from cbr_xai.models.onnx_graphs import adapt_onnx, is_onnx
from cbr_xai.models.outputs import Naming
from cbr_xai.models.predictor import Predictor
from cbr_xai.models.statsmodels_models import adapt_statsmodels, is_statsmodels
from cbr_xai.records import Json, Value
from cbr_xai.tables.libraries import in_own_library


def adapt(
    model: Any,
    sample: pd.DataFrame,
    *,
    labels: Sequence[Value] | None = None,
    targets: Sequence[Value] | None = None,
    calling: Json | None = None,
) -> Predictor:
    """Try the model on a few rows and wrap it, leaving it unchanged.

    ``labels`` name its classes in its own order. Without them, a model that has lost its class
    names takes the sorted values of ``targets``, the target column. ``calling`` has the fields of
    ``Calling``.
    """
    naming, how = Naming.of(labels, targets), Calling.of(calling)
    if (
        isinstance(how.missing, str)
        and how.missing != NONE
        and not is_a(model, "catboost", "CatBoost")
    ):
        raise InputError(f"missing must be a number or none for this model, not {how.missing!r}.")
    if how.sparse and not is_a(unwrapped(model), "xgboost", "Booster", "XGBModel"):
        raise InputError("only XGBoost takes a sparse matrix's zeros for missing. Pass --dense.")
    with quiet:
        plain = _adapt(model, how.masked(sample), naming, how)
    return replace(
        plain,
        predict=lambda frame: plain.predict(how.masked(frame)),
        missing=_own_code(model) if how.code is None else how.code,
        calling=how,
        source=model,
    )


def _own_code(model: Any) -> float | None:
    """The number that an XGBoost estimator, or an imputer in a pipeline, takes for missing."""
    codes = [last_step(model).missing] if is_a(last_step(model), "xgboost", "XGBModel") else []
    if is_a(unwrapped(model), "sklearn", "Pipeline"):
        settings = unwrapped(model).get_params()
        codes += [code for name, code in settings.items() if name.endswith("__missing_values")]
    numbers = {float(code) for code in codes if isinstance(code, Real) and math.isfinite(code)}
    return numbers.pop() if len(numbers) == 1 else None


def _adapt(model: Any, sample: pd.DataFrame, naming: Naming, how: Calling) -> Predictor:
    if isinstance(model, type):
        raise ModelError(f"{model.__name__} is a class. Pass a fitted instance of it.")
    if booster := adapt_booster(model, sample, naming, how):
        return booster
    if is_statsmodels(model):
        return adapt_statsmodels(model, sample, naming, how)
    if is_a(model, "statsmodels", "Model"):
        raise ModelError("the statsmodels model is not fitted. Pass what its fit method returns.")
    if how.offset_column:
        raise InputError(
            f"a {type(model).__name__} takes no offset. Pass --offset none, or wrap the model in a "
            "function that adds it."
        )
    if is_keras(model):
        return adapt_network(partial(keras_outputs, model), model, sample, naming)
    if is_onnx(model):
        return adapt_onnx(model, sample, naming)
    if is_a(model, "torch", "Module", "ExportedProgram"):
        module = model.module() if is_a(model, "torch", "ExportedProgram") else model
        return adapt_network(partial(torch_outputs, module), model, sample, naming)
    if is_a(model, "sklearn", "BaseEstimator") or hasattr(model, "predict"):
        return adapt_estimator(model, sample, naming)
    if callable(function := getattr(model, "predict_proba", model)):
        return by_answer(in_own_library(function, sample), model, sample, naming)
    hint = ""
    if isinstance(model, dict):
        hint = " If it holds the model, or only its weights, save the whole model by itself."
    elif isinstance(model, str | PathLike):
        hint = " Load the file first."
    raise ModelError(
        f"an object of type {type(model).__name__} is not a model. Pass a fitted estimator, "
        f"a booster, an ONNX or PyTorch model, or a function of a DataFrame.{hint}"
    )
