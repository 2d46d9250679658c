import csv
import json

import pandas as pd
import pytest

from cbr_xai.errors import InputError
from tests.memory.people import APPROVED, DECLINED, harsher

TABLES = ("explanations", "reasons", "options")


def test_tables_have_a_row_for_each_reason_and_each_change_with_codes_and_the_model(engine):
    sent = engine.explain(DECLINED, subject="A")
    engine.issue(sent, {"income": {"text": "Low income", "code": "SENT"}})
    engine.update(model="tests.memory.people:milder")
    unsent = engine.explain(DECLINED, subject="B")
    reasons = engine.audit.to_frame("reasons", wording={"income": {"text": "x", "code": "NEW"}})
    assert reasons[["id", "feature", "contribution"]].to_numpy().tolist() == [
        [e.id, r["feature"], r["contribution"]] for e in (sent, unsent) for r in e.reasons
    ]
    income = reasons[reasons["feature"] == "income"]
    assert income[["value", "code", "issued"]].to_numpy().tolist() == [
        *([30_000, "SENT", True], [30_000, "NEW", False])
    ]
    assert income["model"].iloc[1] == "tests.memory.people:milder"
    assert income["model_fingerprint"].nunique() == 2
    options = engine.audit.to_frame("options", subject="A")
    assert options[["option", "feature", "before", "after"]].to_numpy().tolist() == [
        [rank, name, DECLINED[name], value]
        for rank, option in enumerate(sent.counterfactuals, 1)
        for name, value in option["changes"].items()
    ]
    assert engine.audit.to_frame()["codes"].tolist() == ['["SENT"]', "[]"]
    with pytest.raises(InputError, match="Did you mean 'reasons'"):
        engine.audit.to_frame("reason")


def test_each_file_is_in_the_format_of_its_name(engine, run, tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    engine.explain_many(pd.DataFrame([DECLINED, APPROVED]))
    readers = {"parquet": pd.read_parquet, "csv": pd.read_csv}
    for table in TABLES:
        frame = engine.audit.to_frame(table)
        for ending, read in readers.items():
            run("audit", "export", f"out.{ending}", "--table", table)
            written = read(f"out.{ending}")
            assert list(written) == list(frame) and written["id"].tolist() == frame["id"].tolist()
        run("audit", "export", "none.parquet", "--table", table, "--subject", "nobody")
        assert parquet.read_schema("none.parquet") == parquet.read_schema("out.parquet")
    assert (tmp_path / "out.parquet").stat().st_mode & 0o077 == 0
    assert (
        json.loads(run("audit", "export", "--table", "reasons").stdout.split("\n")[0])["rank"] == 1
    )
    assert ".parquet" in run("audit", "export", "out.xlsx", code=2).stderr
    assert ".parquet" in run("audit", "export", "--format", "parquet", code=2).stderr
    assert not (tmp_path / "out.xlsx").exists()


@pytest.mark.parametrize("table", TABLES)
def test_csv_holds_no_escape_code_and_no_formula(engine, table):
    engine.explain(DECLINED, subject="=A\x1b[2J\x9b\nB")
    row = next(csv.DictReader(engine.audit.export("csv", table)))
    assert row["subject"] == "'=A\\x1b[2J\\x9b\nB"


def test_a_notebook_shows_tables_in_which_text_stays_text(engine):
    rows = pd.DataFrame([DECLINED, DECLINED | {"debt": "<b>"}]).assign(id=["<b>A", "B"])
    batch, listing = engine.explain_many(rows), engine.audit.list()
    for result in (batch, engine.similar(DECLINED), listing, engine.audit.advice(harsher)):
        page = result._repr_html_()
        assert "<table>" in page and "&lt;b&gt;A" in page and "<b>A" not in page
    assert [line["id"] for line in listing] == [1]
    assert batch.to_frame()["error"].isna().tolist() == [True, False]
    for result in (engine.audit.summary(), engine.audit.verify(), engine.audit.recourse("job")):
        assert "<table>" in result._repr_html_() and json.loads(json.dumps(result)) == result
