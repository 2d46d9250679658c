"""CatBoost models, which keep only hashes of their categories' text."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.arrays import Mask
from cbr_xai.errors import ModelError
from cbr_xai.models import outputs
from cbr_xai.models.calling import NONE, PLAINLY, Calling
from cbr_xai.models.columns import arranger_beside_offset, distinct_cells, positions
from cbr_xai.models.kinds import is_a, overrides_predict
from cbr_xai.models.outputs import Naming
from cbr_xai.models.predictor import Predictor
from cbr_xai.records import Value
from cbr_xai.tables.feature import MISSING_SPELLINGS, plain
from cbr_xai.tables.hints import Hints

_UNSEEN = "\x01 no category"
_TRIED = 200  # of a column's values, to learn how the model spells them


def catboost_hints(model: Any, names: list[str] | None = None) -> Hints:
    own = model.feature_names_ or []
    names = names or (None if own == positions(len(own), "") else own)
    places = names or positions(len(own), "#")
    categories = model.get_cat_feature_indices()
    inquiries: list[Any] = [partial(_spellings, model, n, places[n]) for n in categories]
    if names is None:
        return Hints(inquiries=inquiries)
    coded = [names[n] for n in (*categories, *model.get_text_feature_indices())]
    numbers = set(names) - set(coded)
    return Hints(list(names), {name: [] for name in coded}, numbers, inquiries=inquiries)


def knows(model: Any, place: int, texts: Sequence[str]) -> Mask:
    """Which of these categories the model tells from one that it has never seen."""
    from catboost import CatBoost

    rows = np.zeros((len(texts) + 1, len(model.feature_names_)), dtype=object)
    rows[:, [*model.get_cat_feature_indices(), *model.get_text_feature_indices()]] = _UNSEEN
    rows[1:, place] = texts
    scores = CatBoost.predict(model, rows, "RawFormulaVal").reshape(len(rows), -1)
    known: Mask = (scores[1:] != scores[0]).any(axis=1)
    return known


def _spellings(
    model: Any, place: int, name: str, unread: list[str], cells: Callable[[str], Any]
) -> Hints:
    """A file's cells as text, if the model knows 007, True or " Bern" and not 7, 1 or "Bern"."""
    column = cells(name)
    if column is None or isinstance(column, pd.Series) or model.get_embedding_feature_indices():
        return Hints()
    written = sorted({as_text(cell) for cell in distinct_cells(column)} - {""})
    ways = [
        [_tidy(text) for text in written],
        written,
        [f" {text.strip()}" for text in written],  # pandas keeps the space after a comma
        [f"{_tidy(text)}.0" for text in written],
    ]
    best = int(np.argmax([knows(model, place, way[:_TRIED]).sum() for way in ways]))
    if not best:
        return Hints()
    doubtful = [text for text in ways[best] if text.strip().lower() in MISSING_SPELLINGS]
    missing = set(np.array(doubtful, dtype=object)[~knows(model, place, doubtful)])
    return Hints(categories={name: [text for text in ways[best] if text not in missing]})


def _tidy(text: str) -> str:
    """What the model would be given for a cell that is read as a number or a boolean if it can."""
    if (word := text.strip().lower()) in MISSING_SPELLINGS:
        return "nan"
    if word in ("true", "false"):
        return as_text(word == "true")
    try:
        return as_text(int(word) if word.isdecimal() else float(word))
    except ValueError:
        return text.strip()


def as_text(value: Value) -> str:
    """A category as CatBoost hashes it: True is "1". It would refuse the float 3.0."""
    whole = isinstance(value, bool) or (isinstance(value, float) and value.is_integer())
    return str(int(value or 0)) if whole else str(value)


def filler(how: Calling) -> str:
    """The category that stands for a missing one, which CatBoost refuses."""
    return "nan" if how.missing in (None, NONE) else as_text(how.missing)


def catboost_rows(model: Any, sample: pd.DataFrame, how: Calling = PLAINLY) -> outputs.Call:
    """A function from frames like the sample to those that the model takes."""
    known, coded = catboost_hints(model), model.get_cat_feature_indices()
    arrange = arranger_beside_offset(known, sample, len(model.feature_names_), how)

    def rows(frame: pd.DataFrame) -> pd.DataFrame:
        frame = arrange(frame)
        names = frame.columns.tolist()
        texts = {names[place]: _texts(frame[names[place]].array, filler(how)) for place in coded}
        if any(own is not None for own in texts.values()):
            columns = {
                name: own
                if texts.get(name) is None
                else pd.Series(texts[name], frame.index, object)
                for name, own in frame.items()
            }
            frame = pd.DataFrame(columns, copy=False)
        return frame if known.features else frame.set_axis(model.feature_names_, axis=1)

    return rows


def _texts(column: Any, missing: str) -> Any:
    """A column's categories as text; None if CatBoost takes it as it is."""
    if isinstance(column.dtype, pd.StringDtype):
        return column.to_numpy(object, na_value=missing)
    if isinstance(column, pd.Categorical) and column.categories.inferred_type == "string":
        return (
            None if column.codes.min(initial=0) >= 0 else column.to_numpy(object, na_value=missing)
        )
    codes, values = column.factorize()
    return np.array([*(as_text(plain(value)) for value in values), missing], dtype=object)[codes]


def catboost_scale(model: Any) -> str:
    """What a classifier's ``predict_proba`` gives, by its loss."""
    loss = model.get_all_params().get("loss_function", "").partition(":")[0]
    if loss in ("Logloss", "CrossEntropy", "MultiClass", ""):
        return outputs.PROBABILITY
    alone = loss == "MultiClassOneVsAll"
    return outputs.EACH_ALONE if alone else outputs.score_scale(max(2, len(model.classes_)))


def adapt_catboost(model: Any, sample: pd.DataFrame, naming: Naming, how: Calling) -> Predictor:
    from catboost import CatBoost, Pool

    if not model.is_fitted():
        raise ModelError("the CatBoost model is not fitted. Call its fit method first.")
    rows = catboost_rows(model, sample, how)

    def predict(form: str, frame: pd.DataFrame) -> Any:
        data = rows(frame)
        if (offsets := how.offsets(frame)) is not None:
            texts = model.get_text_feature_indices()
            coded = model.get_cat_feature_indices()
            data = Pool(data, cat_features=coded, text_features=texts, baseline=offsets)
        return CatBoost.predict(model, data, form)

    def own_predict(frame: pd.DataFrame) -> Any:
        return model.predict(rows(frame))

    loss = model.get_all_params().get("loss_function", "")
    if loss.startswith(("MultiLogloss", "MultiCrossEntropy")):
        raise outputs.several_outputs()
    classifies = is_a(model, "catboost", "CatBoostClassifier") or len(model.classes_)
    if not classifies and not loss.startswith(("Logloss", "CrossEntropy", "Focal")):
        curve = "Exponent" if loss.startswith(("Poisson", "Tweedie")) else "RawFormulaVal"
        call = own_predict if overrides_predict(model) else partial(predict, curve)
        return outputs.regression(call, model, sample, naming)
    own = list(model.classes_) or None
    scale = catboost_scale(model)
    found = outputs.classifier(partial(predict, "Probability"), model, sample, naming, own, scale)
    if overrides_predict(model):
        return outputs.obeying(found, lambda f: outputs.one_hot(own_predict(f), own or [0, 1]))
    cut = float(dict(model.get_metadata()).get("binclass_probability_threshold", 0.5))
    return (
        replace(found, threshold={found.labels[1]: cut}) if cut != 0.5 and found.labels else found
    )
