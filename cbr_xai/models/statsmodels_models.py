"""Fitted statsmodels results, from a formula or from arrays."""

import re
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.errors import ModelError
from cbr_xai.models import outputs
from cbr_xai.models.calling import Calling
from cbr_xai.models.columns import arranger, arranger_beside_offset, numbers
from cbr_xai.models.kinds import is_a
from cbr_xai.models.outputs import Naming
from cbr_xai.models.predictor import Predictor
from cbr_xai.tables.hints import Hints

_NAME = re.compile(r"""Q\(\s*["'](.+?)["']\s*\)|`(.+?)`|"[^"]*"|'[^']*'|([^\W\d]\w*)(?!\w|\s*\()""")


def is_statsmodels(model: object) -> bool:
    return is_a(model, "statsmodels", "ResultsWrapper", "Results")


def has_offset(results: Any) -> bool:
    """Whether it was fitted with an offset or an exposure, which ``predict`` does not recall."""
    given = (getattr(results.model, name, None) for name in ("offset", "exposure"))
    return any(values is not None and np.any(values) for values in given)


def _formula(results: Any) -> str | None:
    formula = getattr(results.model, "formula", None)
    return None if formula is None else str(formula)


def _inputs(results: Any) -> list[str]:
    """The columns of its design matrix. Some models list further parameters after them."""
    model = results.model
    width = np.shape(model.exog)[1] if model.exog is not None else len(model.exog_names)
    return [str(name) for name in model.exog_names[:width]]


def _constant(results: Any) -> int | None:
    place = getattr(results.model.data, "const_idx", None)
    return None if place is None else int(place)


def statsmodels_hints(results: Any) -> Hints:
    if (formula := _formula(results)) is None:
        names = [name for n, name in enumerate(_inputs(results)) if n != _constant(results)]
        unnamed = names == [f"x{n + 1}" for n in range(len(names))]
        named = not unnamed or is_a(results.model.data, "statsmodels", "PandasData")
        return Hints(names, numbers=set(names)) if named else Hints()
    table = getattr(results.model.data, "frame", None)
    if not isinstance(table, pd.DataFrame):
        return Hints()  # the formula finds its own columns among the table's
    terms = formula.partition("~")[2]
    words = {"".join(groups) for groups in _NAME.findall(terms)}
    known = Hints([name for name in table.columns if name in words])
    for name in known.features or ():
        column = table[name]
        if isinstance(column.dtype, pd.CategoricalDtype):
            known.levels[name] = column.cat.categories.tolist()
        if column.dtype.kind == "O" or re.search(rf"\bC\(\s*{re.escape(name)}\s*[,)]", terms):
            known.categories[name] = outputs.distinct(column.tolist())
        elif column.dtype.kind in "iuf":
            known.numbers.add(name)
    return known


def adapt_statsmodels(
    results: Any, sample: pd.DataFrame, naming: Naming, how: Calling
) -> Predictor:
    model, known = results.model, statsmodels_hints(results)
    if is_a(model, "statsmodels", "TimeSeriesModel"):
        raise ModelError(
            f"a statsmodels {type(model).__name__} forecasts a series, and does not predict from a "
            "row. Wrap it in a function that takes rows and returns one number for each."
        )
    if _formula(results) is not None:
        design = arranger(known, sample)
    else:
        constant = _constant(results)
        width = len(_inputs(results)) - (constant is not None)
        if known.features is None and sample.shape[1] - bool(how.offset_column) == width + 1:
            constant, width = None, width + 1  # the table has the column of ones itself
        arrange = arranger_beside_offset(known, sample, width, how)

        def design(frame: pd.DataFrame) -> Any:
            rows = numbers(arrange(frame))
            return rows if constant is None else np.insert(rows, constant, 1.0, axis=1)

    def predict(frame: pd.DataFrame) -> Any:
        offsets = how.offsets(frame)
        more = {} if offsets is None else {"offset": offsets}
        return np.asarray(results.predict(design(frame), **more))

    if is_a(model, "statsmodels", "MultinomialModel", "OrderedModel"):
        return outputs.classifier(predict, results, sample, naming)
    binomial = is_a(getattr(model, "family", None), "statsmodels", "Binomial")
    if binomial or is_a(model, "statsmodels", "BinaryModel"):
        return outputs.share(predict, results, sample, naming)
    return outputs.regression(predict, results, sample, naming)
