"""Values reach the model as the user holds them: through the codes, the record's JSON and back."""

import datetime as dt
import json
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cbr_xai import Engine
from cbr_xai.errors import InputError
from cbr_xai.tables.hints import Hints
from cbr_xai.tables.rows import read_rows
from cbr_xai.tables.schema import Schema, instances
from cbr_xai.tables.training import read_training
from tests.engine.lending import QUICK

quickly = settings(max_examples=15, deadline=None, derandomize=True, database=None)


def integers(dtype):
    """Neighbours at the ends of the range, which one float would stand for, and any others."""
    ends = np.iinfo(dtype.lower().removesuffix("[pyarrow]"))
    return st.integers(ends.min, ends.max) | st.integers(ends.max - 3, ends.max)


def times(unit):
    ticks = st.integers(-(2**61), 2**61) | st.integers(17 * 10**17, 17 * 10**17 + 3)
    return ticks.map(lambda n: pd.Timestamp(n, tz="UTC").floor(unit))


VALUES = {
    **{dtype: integers(dtype) for dtype in ("int8", "int64", "uint64")},
    **{dtype: st.none() | integers(dtype) for dtype in ("Int64", "UInt64", "int64[pyarrow]")},
    "float32": st.floats(width=32, allow_infinity=False),
    "float64": st.floats(-1e300, 1e300),
    "boolean": st.none() | st.booleans(),
    "string": st.none() | st.sampled_from(["007", "7", "7.0", "1.10", "1.1", "A", "a"]),
    **{
        f"datetime64[{unit}]": st.none() | times(unit).map(lambda time: time.tz_localize(None))
        for unit in ("s", "ms", "us", "ns")
    },
    "datetime64[ns, Europe/Oslo]": st.none() | times("ns"),
    "timestamp[ns, tz=UTC][pyarrow]": times("ns"),
}


def stored(data, hints=None, categorical=()):
    """The schema as a later process builds it from the case base."""
    table = read_training(
        data, target=None, id_column=None, hints=hints or Hints(), categorical=categorical
    )
    text = json.dumps([table.columns, instances(table.frame, table.columns)], allow_nan=False)
    return Schema(*json.loads(text))


def handed(schema, data):
    """The frame that the model is given, if these rows are asked about and later replayed."""
    asked = json.loads(json.dumps([row.instance for row in read_rows(data, schema, None)]))
    codes = schema.encode(asked)
    for row, instance in zip(codes, asked, strict=True):
        assert asked[0] | schema.changes(codes[0], row) == instance
    return schema.decode(codes)


def same(found, wanted):
    pd.testing.assert_frame_equal(found, wanted.reset_index(drop=True), check_exact=True)


@pytest.mark.parametrize("dtype", VALUES)
@quickly
@given(data=st.data())
def test_a_frame_reaches_the_model_unchanged(dtype, data):
    values = data.draw(st.lists(VALUES[dtype], min_size=6, max_size=6))
    frame = pd.DataFrame({"x": pd.array(values, dtype=dtype), "beside": 0.5})
    schema = stored(frame)
    same(schema.decode(schema.rows), frame)
    same(handed(schema, frame), frame)
    if dtype != "string" and frame.x[:3].notna().any():
        same(handed(stored(frame[:3]), frame[3:]), frame[3:])


BIG = [2**53 + 1, 2**53, 2**63 - 1]
FILES = {
    "int64": BIG,
    "uint64": [2**64 - 1, 2**64 - 2, 1],
    "nullable": pd.array([2**53 + 1, None, 5], dtype="Int64"),
    "milliseconds": ["2024-01-31 10:30:05.120", "2024-01-31 10:30:05.121", None],
    "nanoseconds": ["2024-01-31 00:00:00.000000001", "2024-01-31 00:00:00.000000000"],
    "offsets": ["2024-01-31 10:00:00+01:00", "2024-01-31 11:00:00+02:00"],
    "zulu": ["2024-01-31T10:00:00.5Z", "2024-02-29T23:59:59.9Z"],
    "booleans": [True, False],
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_reaches_the_model_unchanged(name, save):
    frame = pd.DataFrame({"x": FILES[name], "beside": 0.5}).fillna(np.nan)
    path = save(frame.to_csv(index=False))
    schema = stored(path)
    same(schema.decode(schema.rows), frame)
    same(handed(schema, path), frame)


@pytest.mark.parametrize("codes", [BIG, ["007", "07", "120"]])
def test_codes_in_a_file_keep_every_digit(codes, save):
    frame = pd.DataFrame({"x": codes, "beside": 0.5})
    path = save(frame.to_csv(index=False))
    for schema in (stored(path, categorical=["x"]), stored(path, Hints(categories={"x": codes}))):
        same(schema.decode(schema.rows), frame)
        same(handed(schema, path), frame)


def test_an_unseen_code_is_not_taken_for_its_neighbour(save):
    schema = stored(pd.DataFrame({"x": [2**60, 5]}), categorical=["x"])
    found = handed(schema, save(f"x,n\n{2**60 + 1},1\n,2\n"))
    assert found.x.tolist() == [2**60 + 1, pd.NA]


def test_leading_zeros_are_not_guessed_at(save):
    path = save("x,n\n120,1\n007,2\n")
    with pytest.raises(InputError, match=r"row 3: column 'x': '007' could be a code or a number"):
        stored(path)
    assert stored(path, Hints(numbers={"x"})).rows[:, 0].tolist() == [120, 7]


def test_an_integer_that_a_series_has_rounded_is_refused():
    frame = pd.DataFrame({"x": BIG, "beside": 0.5})
    (row,) = read_rows(frame.iloc[0], stored(frame), None)
    assert "has lost digits" in str(row.error)


def test_exact_codes_keep_the_order_of_their_values():
    values = 10**18 + np.random.default_rng(0).permutation(500)
    assert (stored(pd.DataFrame({"x": values})).rows[:, 0].argsort() == values.argsort()).all()


def test_the_finest_time_in_a_file_sets_its_format(save):
    schema = stored(save("d,n\n2024-01-31,1\n2024-01-31 10:30:05.25,2\n"))
    assert list(schema.decode(schema.rows).d) == [
        "2024-01-31 00:00:00.00",
        "2024-01-31 10:30:05.25",
    ]


def test_a_question_is_never_cut_to_the_reference_tables_precision():
    asked = {"d": "2024-01-31 10:30:05.25"}
    seconds = pd.DataFrame({"d": ["2024-01-01 08:00:00"]})
    assert handed(stored(seconds), asked).d[0] == asked["d"]
    assert handed(stored(seconds.astype("M8[s]")), asked).d[0] == pd.Timestamp(asked["d"])
    (row,) = read_rows(asked, stored(pd.DataFrame({"d": ["2024-01-01"]})), None)
    assert "more exactly than the reference table" in str(row.error)


def test_bins_none_days_and_zoned_objects_stay_what_they_are():
    noon = dt.datetime(2024, 7, 1, 12, tzinfo=ZoneInfo("Europe/Oslo"))
    frame = pd.DataFrame(
        {"bins": pd.cut([1, 7.5], [0, 2.5, np.inf]), "flag": pd.Series([True, None], dtype=object)}
    )
    frame["day"] = [noon.date(), None]
    same(handed(stored(frame), frame), frame)
    assert handed(stored(frame), frame).flag[1] is None
    zoned = pd.DataFrame({"at": pd.Series([noon], dtype=object)})
    assert handed(stored(zoned), zoned)["at"][0].hour == 12


def test_the_engine_gives_the_models_own_outcomes_for_such_a_file(save):
    """Each column alone would flip an outcome if it were rounded or moved to UTC."""
    rng = np.random.default_rng(0)
    times = pd.Timestamp("2024-03-25", tz="Europe/Oslo") + pd.to_timedelta(
        rng.integers(0, 14 * 86_400_000, 40), unit="ms"
    )
    path = save(
        pd.DataFrame({"at": times, "shop": rng.integers(10**17, 10**18, 40)}).to_csv(index=False)
    )

    def model(frame):
        hour, millisecond = (frame["at"].str[a:b].astype(int) for a, b in ((11, 13), (20, 23)))
        return (hour + millisecond + frame.shop) % 2 == 1

    with Engine.create("base", model, path, **QUICK) as engine:
        answers = engine.explain_many(pd.read_csv(path)[:8])
    assert [a.prediction["outcome"] for a in answers] == list(model(pd.read_csv(path))[:8])
