"""LightGBM, XGBoost and CatBoost in their native form."""

import json
import re
from itertools import pairwise
from typing import Any

import pandas as pd

from cbr_xai.errors import ModelError
from cbr_xai.models import outputs
from cbr_xai.models.columns import arranger, check_width
from cbr_xai.models.outputs import Naming
from cbr_xai.models.predictor import Predictor
from cbr_xai.records import Json, Value
from cbr_xai.tables.feature import plain
from cbr_xai.tables.hints import Hints


def lightgbm_hints(booster: Any, names: list[str] | None = None) -> Hints:
    """``names`` stand in for the booster's own where a pipeline feeds it."""
    own = booster.feature_name()
    names = names or (None if own == [f"Column_{n}" for n in range(len(own))] else own)
    if names is None:
        return Hints()
    listed = _lightgbm_field(booster, r"\[categorical_feature: ")
    coded = [names[int(position)] for position in re.findall(r"\d+", listed)]
    stored = booster.pandas_categorical or []
    if stored and len(stored) != len(coded):  # it does not record which columns they belong to
        return Hints(names)
    levels = dict(zip(coded, stored, strict=False))
    categories = {name: levels.get(name, []) for name in coded}
    return Hints(names, categories, set(names) - set(coded), levels)


def _lightgbm_field(booster: Any, start: str) -> str:
    found = re.search(f"^{start}(.*)", booster.model_to_string(num_iteration=1), re.MULTILINE)
    return found[1] if found else ""


def lightgbm_levels(booster: Any, known: Hints, sample: pd.DataFrame) -> Hints:
    """Hints with the stored levels given to the sample's text columns, if no better is known."""
    stored = booster.pandas_categorical or []
    if stored and not known.levels:
        frame = arranger(known, sample)(sample)
        text = [name for name, dtype in frame.dtypes.items() if dtype.kind not in "biuf"]
        if len(text) == len(stored):
            known.levels = dict(zip(text, stored, strict=True))
    return known


def adapt_lightgbm(booster: Any, sample: pd.DataFrame, naming: Naming) -> Predictor:
    known = lightgbm_levels(booster, lightgbm_hints(booster), sample)
    if known.features is None:
        check_width(booster.num_feature(), sample)
    arrange = arranger(known, sample)
    objective = _lightgbm_field(booster, "objective=").partition(" ")[0]
    if objective in ("binary", "multiclass", "multiclassova"):
        kind: Any = outputs.classifier
    else:
        kind = outputs.by_answer if objective in ("", "cross_entropy") else outputs.regression
    predictor: Predictor = kind(lambda f: booster.predict(arrange(f)), booster, sample, naming)
    return predictor


def xgboost_hints(booster: Any, names: list[str] | None = None) -> Hints:
    """``names`` stand in for the booster's own where a pipeline feeds it."""
    if (names := names or booster.feature_names) is None:
        return Hints()
    coded = [n for n, kind in enumerate(booster.feature_types or []) if kind == "c"]
    known = Hints(list(names), {names[n]: [] for n in coded})
    known.numbers = set(names) - set(known.categories)
    if coded:
        trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
        if stored := trees.get("gbtree", trees)["model"].get("cats", {}).get("enc"):
            known.levels = {names[n]: found for n in coded if (found := _xgboost_levels(stored[n]))}
            known.categories |= known.levels
    return known


def _xgboost_levels(stored: Json) -> list[Value]:
    if "offsets" not in stored:
        return list(stored["values"])
    text, ends = bytes(value % 256 for value in stored["values"]), stored["offsets"]
    # XGBoost counts these offsets in characters and so garbles any other text.
    return [text[a:b].decode() for a, b in pairwise(ends)] if text.isascii() else []


def adapt_xgboost(booster: Any, sample: pd.DataFrame, naming: Naming) -> Predictor:
    known = xgboost_hints(booster)
    if known.features is None:
        check_width(booster.num_features(), sample)
    arrange = arranger(known, sample)
    objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    logits = objective in ("multi:softmax", "binary:logitraw")
    # A file saved by the scikit-learn wrapper predicts, as the wrapper does, at its best round.
    best = booster.attr("best_iteration") if booster.attr("scikit_learn") else None
    rounds = (0, 0 if best is None else int(best) + 1)

    def predict(frame: pd.DataFrame) -> Any:
        from xgboost import DMatrix

        rows = DMatrix(arrange(frame), enable_categorical=True)
        answer = booster.predict(rows, output_margin=logits, iteration_range=rounds)
        if answer.ndim > 1 and not objective.startswith("multi:"):
            raise outputs.several_outputs()
        return outputs.softmax(answer) if logits else answer

    if objective.startswith(("binary:", "multi:")):
        return outputs.classifier(predict, booster, sample, naming)
    kind = outputs.by_answer if objective == "reg:logistic" else outputs.regression
    return kind(predict, booster, sample, naming)


def catboost_hints(model: Any, names: list[str] | None = None) -> Hints:
    """CatBoost keeps only hashes of its categories, so their lists are empty."""
    own = model.feature_names_ or []
    names = names or (None if own == [str(n) for n in range(len(own))] else own)
    if names is None:
        return Hints()
    coded = [
        names[n] for n in (*model.get_cat_feature_indices(), *model.get_text_feature_indices())
    ]
    return Hints(list(names), {name: [] for name in coded}, set(names) - set(coded))


def adapt_catboost(model: Any, sample: pd.DataFrame, naming: Naming) -> Predictor:
    if not model.is_fitted():
        raise ModelError("the CatBoost model is not fitted. Call its fit method first.")
    rows = catboost_rows(model, sample)
    loss = model.get_all_params().get("loss_function", "")
    if loss.startswith(("MultiLogloss", "MultiCrossEntropy")):
        raise outputs.several_outputs()
    if not len(model.classes_) and not loss.startswith(("Logloss", "CrossEntropy")):
        curve = "Exponent" if loss.startswith(("Poisson", "Tweedie")) else "RawFormulaVal"
        return outputs.regression(lambda f: model.predict(rows(f), curve), model, sample, naming)
    own = list(model.classes_) or None
    predictor = outputs.classifier(
        lambda frame: model.predict(rows(frame), "Probability"), model, sample, naming, own
    )
    cut = float(dict(model.get_metadata()).get("binclass_probability_threshold", 0.5))
    if cut != 0.5 and predictor.labels:
        predictor.threshold = {predictor.labels[1]: cut}
    return predictor


def _catboost_text(value: Value) -> str:
    """CatBoost refuses a float or a missing value as a category."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "nan" if value is None else str(value)


def catboost_rows(model: Any, sample: pd.DataFrame) -> outputs.Call:
    known = catboost_hints(model)
    if known.features is None:
        check_width(len(model.feature_names_), sample)
    arrange = arranger(known, sample)
    coded = model.get_cat_feature_indices()

    def rows(frame: pd.DataFrame) -> pd.DataFrame:
        frame = arrange(frame).copy()
        for name in frame.columns[coded]:
            frame[name] = [_catboost_text(plain(cell)) for cell in frame[name].tolist()]
        return frame if known.features else frame.set_axis(model.feature_names_, axis=1)

    return rows
