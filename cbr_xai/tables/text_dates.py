"""A reference column of dates that are text. The model is handed them in that same format."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np
import pandas as pd

from cbr_xai.records import Json, Value
from cbr_xai.tables.dates import date_readings, date_style
from cbr_xai.tables.feature import Feature
from cbr_xai.tables.typed import DECLARE, RawColumn

_OFFSET = re.compile(r"(Z|[+-]\d\d:?\d\d)$")
_DECIMALS = re.compile(r":\d\d\.(\d+)")
_DETAILS = ("%M", "%S", "%f", "%z")


def text_dates(name: str, column: pd.Series, place: Callable[[int], str]) -> tuple[pd.Series, Json]:
    """A text column that is mostly dates, all put in one format, and the fields that describe it.

    Any other column comes back as it is, with no fields.
    """
    sample = [cell for cell in column.dropna().head(20) if isinstance(cell, str)]
    dates = [cell.strip() for cell in sample if date_readings(cell.strip())]
    if 2 * len(dates) <= len(sample):
        return column, {}
    distinct = [cell.strip() for cell in column.unique() if isinstance(cell, str)]
    style = date_style(distinct)
    # One cell of each length shows how exactly the column gives its times.
    examples = [cell for cell in {len(c): c for c in distinct}.values() if date_readings(cell)]
    example = max([dates[0], *examples], key=_detail)
    formats = list(date_readings(example))
    formats = [form for form in formats if form.startswith(style)] or formats
    fields: Json = {"date_format": formats[0]}
    if decimals := _DECIMALS.search(example):
        fields["digits"] = len(decimals[1])
    if "%z" in formats[0]:
        offsets = Counter(found[1] for cell in distinct if (found := _OFFSET.search(cell)))
        fields["offset"] = max(offsets, key=offsets.__getitem__, default="Z")
    odd = np.ones(len(column), dtype=bool)
    if len(formats) == 1:
        odd = pd.to_datetime(column, format=formats[0], errors="coerce", utc=True).isna().to_numpy()
    rows = np.flatnonzero(odd & column.notna().to_numpy())
    if len(rows):
        reader = Feature(name, "date", "datetime64[ns]", offset=fields.get("offset"))
        writer = Feature(name, "date", "object", **fields)

        def rewrite(cell: Value) -> object:
            return writer.column(writer.encode([reader.parse(cell, style)]))[0]

        others = RawColumn(name, column.iloc[rows].to_numpy(object), lambda n: place(rows[n]))
        column = column.copy()
        column.iloc[rows] = others.convert(rewrite, DECLARE)
    return column, {"kind": "date", **fields}


def _detail(text: str) -> tuple[int, int]:
    form, decimals = next(iter(date_readings(text))), _DECIMALS.search(text)
    return sum(part in form for part in _DETAILS), len(decimals[1]) if decimals else 0
