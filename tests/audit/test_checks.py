"""The checks that need no model."""

import csv
import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, ttest_1samp
from sklearn.linear_model import Ridge

from cbr_xai import Audit, Engine
from cbr_xai.audit.drift import ALPHA, compare
from cbr_xai.audit.recourse import student, wilson
from cbr_xai.errors import InputError
from cbr_xai.store.casebase import CaseBase
from cbr_xai.store.entries import Retention
from cbr_xai.tables.schema import Schema
from tests.problems import fit, loans


def test_summary_show_and_filters(bank, engine):
    engine.explain(bank.new.iloc[0])
    engine.feedback(9, "reject", infeasible=["job"], note="cannot")
    audit = engine.audit
    summary, shown = audit.summary(), audit.show(9)
    assert [summary[key] for key in ("records", "queries", "populated", "repeats")] == [
        20,
        12,
        8,
        1,
    ]
    assert summary["feedback"] == {"accept": 0, "reject": 1, "infeasible": 1}
    declined = list(audit.list(outcome="Declined", origin="query"))
    assert (summary["given"], summary["outcomes"]["declined"]) == (12, len(declined))
    assert (len(shown["repeats"]), shown["feedback"][0]["note"]) == (1, "cannot")
    assert audit.show(10) == bank.answers[1].record
    assert [line["id"] for line in audit.list(subject="A-1-0002")] == [11]
    assert [line["id"] for line in audit.list(until=shown["created"])] == list(range(1, 9))
    assert len(list(audit.list(low_agreement=True))) == summary["agreement"]["low"]
    for wrong in ({"outcome": "denied"}, {"since": "01/02/2025"}, {"origin": "me"}):
        with pytest.raises(InputError):
            audit.list(**wrong)


def test_exports_hold_the_records_and_no_formula(bank, engine):
    engine.explain(bank.new.iloc[12].to_dict() | {"job": "@SUM(1)"}, subject="=1+1;=2")
    audit = engine.audit
    assert [json.loads(line) for line in audit.export()] == list(audit.records())
    rows, frame = list(csv.DictReader(audit.export("csv"))), audit.to_frame()
    assert (rows[-1]["subject"], rows[-1]["instance.job"]) == ("'=1+1;=2", "'@SUM(1)")
    assert frame.subject.iloc[-1] == "=1+1;=2"
    assert [float(row["attribution.age"]) for row in rows] == frame["attribution.age"].tolist()
    assert list(audit.to_frame(subject="nobody").columns) == list(rows[0])


def test_intervals_match_scipy():
    for hits in (0, 3, 10):
        ours = wilson([1] * hits + [0] * (10 - hits))
        theirs = binomtest(hits, 10).proportion_ci(method="wilson")
        assert (ours["low"], ours["high"]) == pytest.approx(theirs)
    ours = student(costs := [2.0, 2.5, 3.5, 3.0])
    assert (ours["low"], ours["high"]) == pytest.approx(ttest_1samp(costs, 0).confidence_interval())


def keep(cases, template, instances, **fields):
    """Records with one answer for other rows: enough for checks that only read."""
    records = (template | fields | {"instance": row, "subject": None} for row in instances)
    with CaseBase.open(cases) as store:
        store.retain([Retention(record, json.dumps(record["instance"])) for record in records])


def rows_of(frame):
    return json.loads(frame.drop(columns=["applicant", "decision"]).to_json(orient="records"))


def keep_as_predicted(bank, cases, frame):
    for outcome, own in frame.groupby(bank.model.predict(frame)):
        keep(
            cases, bank.answers[0].record, rows_of(own), prediction={"outcome": outcome, "score": 1}
        )


def test_recourse_finds_a_gap_within_an_outcome(bank, cases):
    template = next(a.record for a in bank.answers if a.prediction["outcome"] == "declined")
    rows = rows_of(loans(60, seed=4))
    keep(cases, template, [row for row in rows if row["sex"] == "male"])
    stuck = {"counterfactuals": [], "no_counterfactual_reason": "None."}
    keep(cases, template, [row for row in rows if row["sex"] == "female"], **stuck)
    with Audit.open(cases) as audit:
        approved, declined = audit.recourse("sex")["outcomes"]
        assert {"measure": "coverage", "lower": "female", "higher": "male"} in declined["gaps"]
        assert all(row["coverage"]["value"] == 1 for row in approved["groups"])
        bands = [row["group"] for row in audit.recourse("income")["outcomes"][1]["groups"]]
        assert len(bands) == 5 and bands[-1] is None and " to " in bands[0]
        outside = audit.recourse("town", bank.new.assign(town="Ayr"))["outcomes"]
        assert sum(o["groups"][0]["records"] for o in outside) == 12
        with pytest.raises(InputError, match="Did you mean 'sex'"):
            audit.recourse("sexx")


def test_reconcile(bank, engine, tmp_path):
    told = [answer.prediction["outcome"] for answer in bank.answers]
    populated, asked_for = (engine.audit.show(n) for n in (1, 2))
    engine.explain(asked_for["instance"], subject=asked_for["subject"], full=True)
    wrong = "approved" if told[1] == "declined" else "declined"
    file = tmp_path / "decisions.csv"
    lines = ["Applicant,Outcome", f"A-1-0000,{told[0].upper()}", f"{asked_for['subject']},"]
    file.write_text("\n".join(lines))
    assert engine.audit.reconcile(file)["ok"]
    lines += [f"A-1-0001,{wrong}", f"{populated['subject']},approved", "007,declined", ",declined"]
    file.write_text("\n".join(lines))
    result = engine.audit.reconcile(file)
    assert (result["ok"], result["explained"], result["without_id"]) == (False, 2, 1)
    assert result["unexplained"] == [populated["subject"], "007"]
    assert result["other_outcome"] == [
        {"subject": "A-1-0001", "decided": wrong, "explained": [{"id": 10, "outcome": told[1]}]}
    ]
    with pytest.raises(InputError, match=r"'A-1-0000'.*no outcome 'maybe'"):
        engine.audit.reconcile([{"applicant": "A-1-0000", "outcome": "maybe"}])


def test_a_regression_is_audited_too(tmp_path):
    data = loans(100).drop(columns="decision")
    model, choices = fit(Ridge(), data, "age"), {"target": "age", "id_column": "applicant"}
    with Engine.create(tmp_path, model=model, data=data, **choices) as engine:
        answer = engine.explain(data.iloc[0])
        value = answer.prediction["outcome"]
        decided = pd.DataFrame({"applicant": answer.subject, "age": [round(value, 1), value + 1]})
        assert len(engine.audit.reconcile(decided)["other_outcome"]) == 1
        report = engine.audit.report("sex")
    assert report["ok"] and report["replay"]["reproduced"] == 1
    assert report["recourse"][0]["outcomes"][0]["outcome"].startswith(("above", "at most"))


def test_drift_is_found_where_it_was_planted(bank, cases):
    with Audit.open(cases) as audit:
        assert audit.drift(5)["untested"]
        keep_as_predicted(bank, cases, loans(80, seed=5))
        assert audit.drift()["ok"]
        moved = loans(80, seed=6).assign(income=lambda f: f.income * 20, job="diver")
        keep_as_predicted(bank, cases, moved)
        result = audit.drift(80)
    assert not result["ok"] and result["cases"]["drifted"]
    assert {"income", "job"} == {
        test["feature"] for test in result["features"][:2] if test["drifted"]
    }


def test_drift_raises_few_false_alarms():
    schema = Schema.from_frame(loans(3000).drop(columns=["applicant", "decision"]))
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(150):
        rows = rng.permutation(schema.rows)
        tests = compare(schema, rows[:60], rows[60:400])
        alarms += min(test["p_value"] for test in tests) * len(tests) < ALPHA
    assert alarms <= 4
