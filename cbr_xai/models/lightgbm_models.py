"""LightGBM boosters."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.errors import InputError
from cbr_xai.models import outputs
from cbr_xai.models.calling import Calling
from cbr_xai.models.columns import arranger_beside_offset, distinct_cells, positions
from cbr_xai.models.outputs import Naming
from cbr_xai.models.predictor import Predictor
from cbr_xai.records import Value
from cbr_xai.tables.hints import Hints

LOG_LINK = ("poisson", "gamma", "tweedie")


def field(text: str, start: str) -> str:
    """The rest of the first line of a model's text that begins with ``start``."""
    found = re.search(f"^{re.escape(start)}(.*)", text, re.MULTILINE)
    return found[1].strip() if found else ""


def head(booster: Any) -> str:
    """The model's text, with its first round only."""
    return str(booster.model_to_string(num_iteration=1))


def objective(booster: Any) -> str:
    return field(head(booster), "objective=").partition(" ")[0] or "custom"


def coded_columns(booster: Any) -> list[int]:
    """The positions of the columns that it splits as categories."""
    return [int(n) for n in re.findall(r"\d+", field(head(booster), "[categorical_feature: "))]


def lightgbm_hints(booster: Any, names: list[str] | None = None) -> Hints:
    """``names`` stand in for the booster's own where a pipeline feeds it.

    LightGBM keeps the levels of each pandas category in order, but not which column they are of.
    """
    own = booster.feature_name()
    names = names or (None if own == positions(len(own), "Column_") else own)
    if names is None:
        return Hints()
    coded = [names[n] for n in coded_columns(booster)]
    known = Hints(names, {name: [] for name in coded}, set(names) - set(coded))
    if not (stored := booster.pandas_categorical):
        return known
    ranges = field(head(booster), "feature_infos=").split()
    possible = np.array([[_holds_codes(each, len(levels)) for each in ranges] for levels in stored])
    first, last = _placed(possible, 1e-6), _placed(possible, -1e-6)
    if first == last:
        known.levels = {names[n]: levels for n, levels in zip(first, stored, strict=True)}
        known.categories |= known.levels
        known.numbers -= set(known.levels)
    else:
        known.numbers -= {names[n] for n in np.flatnonzero(possible.any(axis=0))}
        known.inquiries.append(partial(_levels_by_cells, names, coded, stored, possible))
    return known


def _holds_codes(seen: str, count: int) -> bool:
    """Whether a column's range in training, such as "[0:3]" or "-1:2:0:1", fits that many codes."""
    values = [] if seen == "none" else [float(value) for value in seen.strip("[]").split(":")]
    lowest = 0 if seen.startswith("[") else -1
    return all(value.is_integer() and lowest <= value < count for value in values)


def _placed(scores: Any, lean: float) -> list[int]:
    """For each list of levels a column, in rising order, so that the scores add up to the most.

    ``lean`` breaks ties: towards the last columns if it is positive, and else towards the first.
    """
    width = scores.shape[1]
    paths: list[tuple[float, list[int]]] = [(0.0, [])] * (width + 1)  # the best before each column
    for row in scores + lean * np.arange(width) / width:
        longer: list[tuple[float, list[int]]] = [(-np.inf, [])]
        for n in range(width):
            longer.append(max(longer[-1], (paths[n][0] + row[n], [*paths[n][1], n])))
        paths = longer
    return paths[-1][1]


def _levels_by_cells(
    names: list[str],
    coded: list[str],
    stored: list[list[Value]],
    possible: Any,
    unread: list[str],
    cells: Callable[[str], Any],
) -> Hints:
    scores = np.where(possible, 0.0, -1e3)
    for n in np.flatnonzero(possible.any(axis=0)):
        if (column := cells(names[n])) is None:
            continue
        held = {_spelling(cell) for cell in distinct_cells(column)} - {""}
        typed = isinstance(column.dtype, pd.CategoricalDtype)
        for k, levels in enumerate(stored):
            listed = {_spelling(level) for level in levels}
            overlap = len(held & listed) / max(len(held | listed), 1)
            scores[k, n] += overlap + typed + 0.01 * (names[n] in coded)
    first, last = _placed(scores, 1e-6), _placed(scores, -1e-6)
    for one, other, levels in zip(first, last, stored, strict=True):
        if one != other and levels != list(range(len(levels))):  # 0, 1, ... are their own codes
            raise InputError(
                f"the LightGBM model does not say whether {names[one]!r} or {names[other]!r} has "
                f"the categories {levels[:5]}. Give a frame or a Parquet file in which the columns "
                "have the category dtype, as in training."
            )
    return Hints(levels={names[n]: levels for n, levels in zip(first, stored, strict=True)})


def _spelling(cell: Value) -> str:
    try:
        return f"{float(str(cell)):.17g}"
    except ValueError:
        return str(cell).strip().casefold()


def adapt_lightgbm(
    booster: Any, sample: pd.DataFrame, naming: Naming, how: Calling, own: Any = None
) -> Predictor:
    """``own`` are the class names that a scikit-learn wrapper has kept."""
    known = lightgbm_hints(booster).settled_on(sample)
    arrange = arranger_beside_offset(known, sample, booster.num_feature(), how)
    loss = objective(booster)
    link = _link(booster, loss) if how.offset_column else None

    def predict(frame: pd.DataFrame) -> Any:
        if link is None:
            return booster.predict(arrange(frame))
        return link(booster.predict(arrange(frame), raw_score=True) + how.offsets(frame))

    if loss in ("binary", "multiclass"):
        return outputs.classifier(predict, booster, sample, naming, own)
    if loss == "multiclassova":
        return outputs.classifier(predict, booster, sample, naming, own, outputs.EACH_ALONE)
    if loss == "cross_entropy":
        return outputs.share(predict, booster, sample, naming)
    if loss == "custom":
        return outputs.raw_scores(predict, booster, sample, naming)
    if loss == "cross_entropy_lambda" and len(naming.classes) == 2:
        return outputs.past_cut_off(predict, 0.5, booster, sample, naming)
    return outputs.regression(predict, booster, sample, naming)


def _link(booster: Any, loss: str) -> outputs.Call:
    """From raw scores to predictions, since LightGBM's ``predict`` takes no offset."""
    words = field(head(booster), "objective=").split()
    if booster.num_model_per_iteration() > 1 or "sqrt" in words or loss == "cross_entropy_lambda":
        raise InputError(
            f"an offset cannot be added to this LightGBM model ({' '.join(words)}). "
            "Wrap it in a function that adds the offset."
        )
    if loss in ("binary", "cross_entropy"):
        slope = float(words[1].removeprefix("sigmoid:")) if words[1:] else 1.0
        return lambda raw: outputs.softmax(slope * raw)[:, 1]
    return np.exp if loss in LOG_LINK else np.asarray
