"""LightGBM, XGBoost and CatBoost, as native boosters or inside their scikit-learn classes."""

from typing import Any

import pandas as pd

from cbr_xai.models.calling import Calling
from cbr_xai.models.catboost_models import adapt_catboost, catboost_hints, catboost_rows
from cbr_xai.models.kinds import is_a, overrides_predict, unwrapped
from cbr_xai.models.lightgbm_models import adapt_lightgbm, lightgbm_hints
from cbr_xai.models.outputs import Naming
from cbr_xai.models.predictor import Predictor
from cbr_xai.models.xgboost_models import adapt_xgboost, xgboost_hints
from cbr_xai.tables.hints import Hints

__all__ = ["adapt_booster", "booster_hints", "catboost_rows", "xgboost_hints"]


def booster_hints(model: Any, names: list[str] | None) -> Hints | None:
    """None for any other model. ``names`` stand in for its own where a pipeline feeds it."""
    if is_a(model, "lightgbm", "LGBMModel") and model.__sklearn_is_fitted__():
        model = model.booster_
    if is_a(model, "xgboost", "XGBModel") and model.__sklearn_is_fitted__():
        model = model.get_booster()
    if is_a(model, "lightgbm", "Booster"):
        return lightgbm_hints(model, names)
    if is_a(model, "xgboost", "Booster"):
        return xgboost_hints(model, names)
    if is_a(model, "catboost", "CatBoost") and model.is_fitted():
        return catboost_hints(model, names)
    return None


def adapt_booster(
    model: Any, sample: pd.DataFrame, naming: Naming, how: Calling
) -> Predictor | None:
    """None for any other model, and for a scikit-learn class unless it needs an offset."""
    if is_a(model, "lightgbm", "Booster"):
        return adapt_lightgbm(model, sample, naming, how)
    if is_a(model, "xgboost", "Booster"):
        return adapt_xgboost(model, sample, naming, how)
    if is_a(model, "catboost", "CatBoost"):
        return adapt_catboost(model, sample, naming, how)
    if how.offset_column is None or overrides_predict(model):
        return None
    inner = unwrapped(model)
    if is_a(inner, "lightgbm", "LGBMModel"):
        own = list(getattr(inner, "classes_", [])) or None
        return adapt_lightgbm(inner.booster_, sample, naming, how, own)
    if is_a(inner, "xgboost", "XGBModel"):
        return adapt_xgboost(inner.get_booster(), sample, naming, how, inner)
    return None
