"""The reference table that a case base is built from, typed as the model was trained."""

import datetime as dt
from collections.abc import Callable, Collection
from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.errors import InputError
from cbr_xai.records import Json, Value
from cbr_xai.tables.dtypes import named_dtype
from cbr_xai.tables.grid import UNNAMED
from cbr_xai.tables.hints import Hints
from cbr_xai.tables.libraries import LIBRARY
from cbr_xai.tables.limits import check_limit
from cbr_xai.tables.numbers import DOUBTFUL, UNSETTLED
from cbr_xai.tables.schema import describe_column
from cbr_xai.tables.sources import load
from cbr_xai.tables.spellings import folded
from cbr_xai.tables.table import Table, as_subject, locate, place, title
from cbr_xai.tables.text_dates import text_dates
from cbr_xai.tables.typed import RawColumn
from cbr_xai.tables.values import plain

_CLASSES = 20  # a target with more distinct values than this is a number, if most of them are
# Lists and the like are refused later, by their row.
_KEPT = (str, Number, np.bool_, dt.date, np.datetime64, list, dict, np.ndarray)
_CONVERT = "Convert it to numbers, text or dates, and have the model convert it back if it must."


@dataclass
class Training:
    """The features, their stored descriptions, and each row's label and subject."""

    frame: pd.DataFrame
    columns: list[Json]
    labels: list[Value] | None
    subjects: list[str | None] | None
    origin: str


def read_training(
    data: Any,
    *,
    target: str | None,
    id_column: str | None,
    hints: Hints,
    categorical: Collection[str] = (),
) -> Training:
    """Read a file, standard input, a frame or an array. Any bad row is an error."""
    roles = [str(name) for name in (target, id_column) if name is not None]
    origin, source = load(data, [*(hints.features or ()), *roles], hints.features)
    names = source.names if isinstance(source, Table) else [str(n) for n in source.columns]
    hints = hints.spelt_as(names)
    features = _feature_names(names, roles, hints, origin)
    found = locate([*features, *roles], names, origin)
    if target is not None and found[str(target)] in (found[name] for name in features):
        raise InputError(
            f"{target!r} is an input of the model, so it cannot be the target. "
            "Name no target, or fit the model on a table without that column."
        )
    declared = locate([str(name) for name in categorical], features, origin).values()
    categories = {*hints.categories, *hints.levels, *(features[n] for n in declared)}

    where: Callable[[int], str]
    if isinstance(source, Table):
        where = source.place
        cells = source.select([*features, *roles])
        source.refuse_faults()
        raw = {name: RawColumn(name, cells[name], where) for name in cells}
        hints = hints.settled(names, cells)
        columns = _type_cells(raw, features, target, hints, categories)
    else:
        check_limit("rows", len(source), title(origin))
        where = lambda row: place(origin, row + 1)  # noqa: E731
        columns = {name: source.iloc[:, n].reset_index(drop=True) for name, n in found.items()}
        cells = {name: columns[name].to_numpy(dtype=object) for name in roles}
        hints = hints.settled(names, columns)
        for name in features:
            columns[name] = _correct(name, columns[name], hints, where)

    descriptions = []
    attrs = getattr(source, "attrs", {})
    library = {"library": "polars"} if attrs.get(LIBRARY) == "polars" else {}
    for name in features:
        columns[name], description = _describe(name, columns[name], name in categories, where)
        if description["kind"] == "category":
            count = len(description.get("levels", ())) or columns[name].nunique()
            check_limit("categories", count, f"{title(origin)}: column {name!r}")
        descriptions.append(description | library)
    labels = subjects = None
    if target is not None:
        labels = [plain(label) for label in columns[str(target)].tolist()]
    if id_column is not None:
        ids = RawColumn(str(id_column), cells[str(id_column)], where)
        subjects = ids.convert(as_subject).tolist()
    frame = pd.DataFrame({name: columns[name] for name in features}, copy=False)
    return Training(frame, descriptions, labels, subjects, title(origin))


def _feature_names(names: list[str], roles: list[str], hints: Hints, origin: str) -> list[str]:
    """The model's inputs; if it does not say, every column that has a name and no other role."""
    features = hints.features
    if features is None:
        taken = locate(roles, names, origin).values()
        features = [
            name for n, name in enumerate(names) if n not in taken and not name.startswith(UNNAMED)
        ]
    if not features:
        raise InputError(f"{title(origin)} has no feature columns. Add the model's inputs.")
    check_limit("columns", len(features), title(origin))
    return features


def _known(name: str, hints: Hints) -> list[Value]:
    return hints.levels.get(name) or hints.categories.get(name, [])


def _with_levels(column: pd.Series, levels: list[Value] | None) -> pd.Series:
    """As a pandas category with the model's own codes; to such a model, the unseen is missing."""
    if not levels:
        return column
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.cat.rename_categories(plain)
    codes = pd.Index(levels).get_indexer(column.astype(object))
    return pd.Series(pd.Categorical.from_codes(codes, levels))


def _type_cells(
    raw: dict[str, RawColumn],
    features: list[str],
    target: str | None,
    hints: Hints,
    categories: Collection[str],
) -> dict[str, pd.Series]:
    marks = {raw[name].style for name in features if name not in categories}
    # 1.234 is a decimal only if the table has decimal points elsewhere, and no decimal commas.
    otherwise = UNSETTLED if "." in marks and "," not in marks else DOUBTFUL
    columns = {}
    for name in features:
        column = raw.pop(name)  # frees what was learnt of its cells
        if known := _known(name, hints):
            columns[name] = _with_levels(column.as_known(known), hints.levels.get(name))
        elif name in hints.numbers:
            columns[name] = column.as_numbers(otherwise)
        else:
            columns[name] = column.as_found(otherwise, name in categories)
    if target is not None:
        column = raw[str(target)]
        few = len(set(map(str, column.cells[:1000]))) <= _CLASSES
        columns[str(target)] = _one_spelling(column.as_found(otherwise, few, codes=False))
    return columns


def _one_spelling(labels: pd.Series) -> pd.Series:
    """A stray "BAD" among "bad" is no third class, though the letters "a" and "A" may be two."""
    if labels.dtype.kind != "O":
        return labels
    words = [word for word in labels.value_counts().index if len(str(word)) > 1]
    commonest = {folded(word): word for word in reversed(words)}
    return labels.replace({w: commonest[folded(w)] for w in words if w != commonest[folded(w)]})


def _correct(name: str, column: pd.Series, hints: Hints, where: Callable[[int], str]) -> pd.Series:
    """A frame keeps its own types and spellings, unless the model shows that they are wrong."""
    if isinstance(column.dtype, pd.IntervalDtype):
        column = column.astype("category")
    _check_type(name, column)
    if column.dtype.kind == "O" and not isinstance(column.dtype, pd.CategoricalDtype):
        raw = RawColumn(name, column.to_numpy(dtype=object), where)
        distinct = raw.distinct()
        if known := _known(name, hints):
            if distinct - {None, *known}:
                column = raw.as_known(known)
        elif name in hints.numbers:
            column = raw.as_numbers(UNSETTLED)
    levels = hints.levels.get(name)
    same = isinstance(column.dtype, pd.CategoricalDtype) and levels == [
        *map(plain, column.cat.categories)
    ]
    return column if same else _with_levels(column, levels)


def _check_type(name: str, column: pd.Series) -> None:
    """Refuse values that could not be handed back to the model as they are."""
    kind, held = column.dtype.kind, str(column.dtype)
    if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
        types = {type(cell) for cell in column.dropna()}
        odd = sorted(found.__name__ for found in types if not issubclass(found, _KEPT))
        if odd:
            raise InputError(f"column {name!r} holds {odd[0]} objects. {_CONVERT}")
    try:
        named_dtype(held)
    except (TypeError, NotImplementedError):
        # Zones and decimals have a stand-in, or a message of their own.
        kind = kind if kind == "M" or "decimal" in held else "c"
    if kind in "mc":
        raise InputError(f"column {name!r} is of the type {held}. {_CONVERT}")


def _describe(
    name: str, column: pd.Series, categorical: bool, where: Callable[[int], str]
) -> tuple[pd.Series, Json]:
    description = describe_column(name, column, categorical)
    if description["kind"] in ("number", "integer"):
        endless = np.isinf(column.astype("Float64").to_numpy(dtype=float, na_value=np.nan))
        if endless.any():
            raise InputError(
                f"{where(int(endless.argmax()))}: column {name!r} is infinite. "
                "Correct it, or leave it empty if it is unknown."
            )
    elif not categorical and description["dtype"] in ("object", "str", "string"):
        column, fields = text_dates(name, column, where)
        description |= fields
    return column, description
