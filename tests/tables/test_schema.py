import json

import numpy as np
import pandas as pd
import pytest

from cbr_xai.errors import InputError, RowError
from cbr_xai.tables.schema import Schema, instances, match_columns

DATES = pd.to_datetime(["2024-01-31 10:30:05", None, "1960-05-06 00:00:00"])
COLUMNS = {
    "int8": np.int8([1, -2, 3]),
    "float32": np.float32([0.1, np.nan, 2.5]),
    "Int64": pd.array([1, None, 3], dtype="Int64"),
    "Float32": pd.array([0.1, None, 3], dtype="Float32"),
    "bool": [True, False, True],
    "boolean": pd.array([True, None, False], dtype="boolean"),
    "text": ["NA", np.nan, " a"],
    "string": pd.array(["a", None, "A"], dtype="string"),
    "mixed": ["a", 1, np.nan],
    "levels": pd.Categorical(["lo", None, "hi"], ["lo", "mid", "hi"], ordered=True),
    "coded levels": pd.Categorical([3, 1, None]),
    "dates": DATES,
    "zoned": DATES.tz_localize("Europe/Oslo"),
    "arrow int": pd.array([1, None, 3], dtype="int64[pyarrow]"),
    "arrow float": pd.array([1.5, None, 3], dtype="double[pyarrow]"),
    "arrow bool": pd.array([True, None, False], dtype="bool[pyarrow]"),
    "all missing": [np.nan] * 3,
}


def feature(values, categorical=False):
    return Schema.from_frame(pd.DataFrame({"x": values}), ["x"] * categorical).features[0]


@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_comes_back_as_it_went_in(name):
    frame = pd.DataFrame({"x": COLUMNS[name]})
    columns = Schema.from_frame(frame).columns
    schema = Schema(*json.loads(json.dumps([columns, instances(frame, columns)], allow_nan=False)))
    asked = schema.encode([schema.parse(row) for row in frame.to_dict("records")])
    for rows in (schema.rows, asked):
        pd.testing.assert_frame_equal(schema.decode(rows), frame, check_exact=True)


@pytest.mark.parametrize(
    ("known", "cell", "value"),
    [
        (["Own", "rent"], " OWN ", "Own"),
        (["a", "A"], " A", "A"),
        (["Own"], " Boat ", "Boat"),
        (["Own"], "None", "None"),
        (["Own", None], "None", None),
        (["Own"], "#N/A", None),
        (["007", "3+"], 7.0, "007"),
        (["007", "3+"], 8.0, "8"),
        (["Müller"], "Möller", "Möller"),
        (["Москва"], "Казань", "Казань"),
        (["1.1"], "1.10", "1.10"),
        (["2024-01-31"], "31.01.2024", "2024-01-31"),
        ([1, 2], "02", 2),
        ([1, 2], "9.0", 9),
        ([True, False], "no", False),
        (pd.Categorical(["lo"], ["lo", "hi"]), "HI", "hi"),
    ],
)
def test_spellings_of_categories(known, cell, value):
    assert repr(feature(known, categorical=True).parse(cell)) == repr(value)


@pytest.mark.parametrize(
    ("known", "cell", "message"),
    [
        ([True, False], "maybe", "not true or false"),
        ([1.5, 2.5], 10**400, "not a finite number"),
        (np.float32([1.5, 2.5]), 1e39, "not a finite number"),
        ([500, 9000], "1.234", "could be"),
        ([500.5, 9000.5], "1.234", "could be"),
        (["2024-02-01"], "01/02/2024", "could be"),
        (["Own"], "a\0b", r"holds U\+0000"),
        (["Own"], "\ud800", r"holds U\+D800"),
        (DATES, "0001-01-01T00:00+05:00", "not a date"),
        (DATES, 45294, "not a date"),
    ],
)
def test_refused_cells(known, cell, message):
    with pytest.raises(RowError, match=message):
        feature(known).parse(cell)


def test_three_decimals_are_ordinary_where_thousands_are_not():
    assert feature([0.078, 2.42]).parse("1.234") == 1.234


@pytest.mark.parametrize(
    ("categorical", "value"), [(False, 300), (False, 2.5), (True, 2.5), (True, 300), (True, None)]
)
def test_a_value_that_does_not_fit_its_dtype_is_not_cut(categorical, value):
    narrow = feature(np.int8([1, 2]), categorical)
    column = narrow.column(narrow.encode([value]))
    np.testing.assert_array_equal(column, np.array([value], dtype=float))


def test_two_features_never_share_one_column():
    assert match_columns(["a", "A"], ["A", "a"]) == {"a": "a", "A": "A"}
    with pytest.raises(InputError, match="no column 'A'"):
        match_columns(["a", "A"], ["a"])
