"""Awkward tables, with the default panel unless the table is large."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from cbr_xai import Engine
from cbr_xai.errors import InputError, RowError
from cbr_xai.explanation import Failure
from tests.engine.lending import QUICK, applicants, check_advice, create, lender, two_classes
from tests.problems import fit

PLAIN = applicants().drop(columns="id")
DAYS = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(120) * 7, unit="D")


def sigmoid(merit):
    return 1 / (1 + np.exp(-np.clip(np.asarray(merit, dtype=float), -50, 50)))


def by_date(rows):
    return sigmoid((rows.opened - DAYS[60]).dt.days / 100 + 0.01)


def nullable(rows):
    assert list(map(str, rows.dtypes)) == ["Int64", "Float64", "string", "boolean"]
    filled = rows.fillna({"income": 30_000, "debt": 0.5, "job": ""})
    return lender(filled.astype({"income": float, "debt": float}))


def with_gaps():
    table = PLAIN.assign(owner=PLAIN.debt < 0.3).convert_dtypes()
    return table.mask(np.random.default_rng(0).random(table.shape) < 0.15)


GRADES = pd.CategoricalDtype(["C", "unused", "B", "A"], ordered=True)
TABLES = {
    "constant and empty columns": (PLAIN.assign(one=1, word="x", nothing=np.nan), lender),
    "one number": (PLAIN[["debt"]], lambda rows: sigmoid(4.001 - 10 * rows.debt)),
    "one category": (PLAIN[["job"]], lambda rows: sigmoid(2.0 * (rows.job == "clerk") - 1)),
    "three rows": (PLAIN.iloc[np.argsort(lender(PLAIN))[[0, 30, -1]]], lender),
    "dates": (PLAIN.assign(opened=DAYS), by_date),
    "nullable types": (with_gaps(), nullable),
    "pandas categories": (
        PLAIN.assign(grade=pd.Series(list("ABC") * 40, dtype=GRADES)),
        lambda rows: sigmoid(rows.grade.cat.codes - 1.001 - 2 * rows.debt),
    ),
}


def explained(folder, model, table, rows=None, count=3, **options):
    """Populate, explain, and see that no method of the panel failed."""
    with Engine.create(folder, model=model, data=table, **options) as engine:
        assert engine.populate(count=count).errors == []
        rows = table[:3] if rows is None else rows
        answers = [*engine.explain_many(rows), engine.explain(rows[:1], full=True)]
    for record in (answer.record for answer in answers):
        failed = {s["name"] for s in record["attribution"]["skipped"] if "failed" in s["reason"]}
        assert failed <= (set() if record["counterfactuals"] else {"grounded"})
        assert not [g for g in record["search"]["generators"] if "error" in g]
    return answers


@pytest.mark.parametrize("name", TABLES)
def test_an_awkward_table_gets_advice_that_works(name, tmp_path):
    table, model = TABLES[name]
    for answer in explained(tmp_path, model, table, labels=["no", "yes"]):
        check_advice(answer, two_classes(model), table)
        values = answer.attribution["values"]
        assert [values.get(name, 0) for name in ("one", "word", "nothing")] == [0, 0, 0]


def test_one_positive_in_a_hundred(tmp_path):
    table = applicants(2_000).drop(columns="id")
    edge = np.quantile(lender(table), 0.99)

    def model(rows):
        return sigmoid(400 * (lender(rows) - edge))

    for answer in explained(tmp_path, model, table, count=12, labels=["no", "yes"], **QUICK):
        check_advice(answer, two_classes(model), table)
    with Engine.open(tmp_path, model=model) as engine:
        assert engine.explain(table.iloc[lender(table).argmax()]).neighbours


@pytest.mark.parametrize("model", [lambda rows: 0.3 * lender(rows), lambda rows: 0 * rows.debt])
def test_a_model_that_predicts_one_class_everywhere(model, tmp_path):
    for answer in explained(tmp_path, model, PLAIN, labels=["no", "yes"]):
        assert (answer.prediction["outcome"], answer.counterfactuals) == ("no", [])
        assert answer.record["no_counterfactual_reason"]


@pytest.mark.parametrize("size", [1e-12, 1e15])
def test_tiny_and_huge_targets(size, tmp_path):
    def model(rows):
        return size * (1 + lender(rows))

    for answer in explained(tmp_path, model, PLAIN):
        check_advice(answer, model, PLAIN)
        assert max(map(abs, answer.attribution["values"].values())) > size / 100


def test_five_thousand_categories(tmp_path):
    table = applicants(6_000).drop(columns="id").assign(town=[f"T{n % 5000}" for n in range(6000)])

    def model(rows):
        return lender(rows) ** np.where(rows.town.to_numpy() < "T3", 1, 2)

    for answer in explained(tmp_path, model, table, count=1, labels=["no", "yes"]):
        check_advice(answer, two_classes(model), table)
        assert not answer.warnings


def wide(width):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(60, width)).round(2)).add_prefix("f")
    weights = 1 / np.arange(1, width + 1)
    return table, lambda rows: sigmoid(rows.to_numpy() @ weights)


def test_five_hundred_features_cost_in_proportion(tmp_path):
    costs = []
    for width in (125, 500):
        table, model = wide(width)
        folder = tmp_path / str(width)
        with Engine.create(
            folder, model=model, data=table, labels=["no", "yes"], **QUICK
        ) as engine:
            tracemalloc.start()
            answer = engine.explain(table[:1])
            costs.append((answer.cost["model_rows"], tracemalloc.get_traced_memory()[1]))
            tracemalloc.stop()
        check_advice(answer, two_classes(model), table)
    assert costs[1][0] < 4.5 * costs[0][0]
    assert costs[1][1] < 4.5 * costs[0][1]


def test_a_long_table_is_sampled_and_keeps_its_extremes(tmp_path):
    table, sizes = applicants(100_000).drop(columns="id"), []
    table.loc[77_777, ["income", "job"]] = 5_000_000, "pilot"

    def model(rows):
        sizes.append(len(rows))
        return lender(rows)

    with create(tmp_path, model, data=table, id_column=None) as engine:
        assert sum(sizes) < len(table) / 3
        answer = engine.explain(table.loc[77_777])
    assert not answer.warnings
    check_advice(answer, two_classes(lender), table)


def test_a_table_past_the_limits_is_refused_before_the_model_is_asked(tmp_path):
    with pytest.raises(InputError, match="more than 2,000 columns"):
        Engine.create(tmp_path, model=lambda rows: 1 / 0, data=wide(2_001)[0])


@pytest.mark.parametrize("income", [-1e7, 1e15, 1e300])
def test_a_value_far_out_of_range(income, tmp_path):
    table = PLAIN.astype({"income": float})

    def model(rows):
        return lender(rows.assign(income=rows.income.clip(-1e6, 1e6)))

    rows = table[:1].assign(income=income)
    for answer in explained(tmp_path, model, table, rows, labels=["no", "yes"]):
        check_advice(answer, two_classes(model), table)
        assert "outside the range" in answer.warnings[0]


def test_an_unseen_category_that_the_model_refuses_fails_only_its_row(tmp_path):
    model = fit(LogisticRegression(), PLAIN.assign(decision=two_classes(lender)(PLAIN)))
    model[0].named_transformers_["categories"][-1].handle_unknown = "error"
    rows = PLAIN[:3].assign(job=["clerk", "pilot", "driver"])
    with Engine.create(tmp_path, model=model, data=PLAIN, **QUICK) as engine:
        first, second, third = engine.explain_many(rows)
        with pytest.raises(RowError, match="pilot"):
            engine.explain(rows[1:2])
    assert isinstance(second, Failure)
    assert second.row == 2 and "pilot" in second.error
    for answer in (first, third):
        check_advice(answer, model.predict, PLAIN)
