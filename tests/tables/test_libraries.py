"""Frames of polars and PyArrow, and sparse matrices."""

import datetime as dt
import sys
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from cbr_xai import Engine
from cbr_xai.errors import InputError
from cbr_xai.tables.hints import Hints
from cbr_xai.tables.libraries import in_own_library
from cbr_xai.tables.rows import read_rows
from cbr_xai.tables.schema import Schema, instances
from cbr_xai.tables.training import read_training
from tests.engine.lending import QUICK

NOON = dt.datetime(2024, 7, 1, 12, 0, 0, 250, tzinfo=ZoneInfo("Europe/Oslo"))
FRAME = pl.DataFrame(
    {
        "small": pl.Series([1, 2], dtype=pl.Int8),
        "huge": [2**53 + 1, None],
        "narrow": pl.Series([0.1, None], dtype=pl.Float32),
        "flag": [True, None],
        "code": ["007", None],
        "level": pl.Series(["hi", "lo"], dtype=pl.Enum(["lo", "mid", "hi"])),
        "at": [NOON, None],
    }
)
ROWS = [
    {"small": 1, "huge": 2**53 + 1, "narrow": 0.1, "flag": True, "code": "007", "level": "hi"}
    | {"at": "2024-07-01T10:00:00.000250"},
    dict.fromkeys(FRAME.columns) | {"small": 2, "level": "lo"},
]


def schema_of(data):
    table = read_training(data, target=None, id_column=None, hints=Hints())
    return Schema(table.columns, instances(table.frame, table.columns))


@pytest.mark.parametrize("form", ["eager", "lazy", "arrow", "parquet", "without pyarrow"])
def test_every_value_arrives(form, tmp_path, monkeypatch):
    FRAME.write_parquet(tmp_path / "t.parquet")
    forms = {"lazy": FRAME.lazy(), "arrow": FRAME.to_arrow(), "parquet": tmp_path / "t.parquet"}
    if form == "without pyarrow":
        monkeypatch.setitem(sys.modules, "pyarrow", None)
    data = forms.get(form, FRAME)
    assert repr([row.instance for row in read_rows(data, schema_of(data), None)]) == repr(ROWS)


def test_a_function_gets_its_polars_frame_back():
    schema, seen = schema_of(FRAME), []
    sample = schema.decode(schema.rows)
    function = in_own_library(lambda f: seen.append(f) or f.get_column("small"), sample)
    assert function(sample).tolist() == [1, 2]
    assert_frame_equal(seen[-1], FRAME, check_exact=True)
    assert in_own_library(lambda f: f.iloc[:, 0], sample)(sample).tolist() == [1, 2]


@pytest.mark.parametrize("written", ["pipeline", "function"])
def test_a_model_made_with_polars_is_explained(written, tmp_path):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({"debt": rng.normal(size=60), "job": rng.choice(["a", "b"], 60).tolist()})

    def function(frame):
        return frame.select((pl.col("debt") + (pl.col("job") == "a") > 0.5).alias("late"))["late"]

    model, wanted = function, function(rows).to_list()
    if written == "pipeline":
        columns = make_column_transformer((OneHotEncoder(), ["job"]), (StandardScaler(), ["debt"]))
        model = make_pipeline(columns, LogisticRegression()).fit(rows, wanted)
        wanted = model.predict(rows).tolist()
    with Engine.create(tmp_path, model, rows, **QUICK) as engine:
        answers = engine.explain_many(rows[:4])
    assert [answer.prediction["outcome"] for answer in answers] == wanted[:4]


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.coo_array, sparse.dok_matrix])
def test_a_sparse_matrix_is_refused_by_its_name(kind):
    schema = Schema.from_frame(pd.DataFrame(np.eye(2)))
    for read in (schema_of, lambda data: read_rows(data, schema, None)):
        with pytest.raises(InputError, match=rf"sparse matrix \({kind.__name__}\).*toarray"):
            read(kind(np.eye(2)))
