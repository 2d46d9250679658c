"""The report speaks of people who were given answers, and of the rules that they met."""

from datetime import UTC, datetime

import pytest

from cbr_xai import Audit
from cbr_xai.errors import InputError
from cbr_xai.reports.audit_page import audit_page
from tests.audit.test_checks import keep, rows_of
from tests.problems import loans


def test_a_populated_case_counts_once_somebody_is_given_it(engine):
    audit = engine.audit
    assert audit.summary()["given"] == audit.recourse("sex")["records"] == 12
    assert audit.recourse("sex", origin="populate")["records"] == 8
    case = audit.show(1)
    engine.explain(case["instance"], subject=case["subject"], full=True)
    summary = audit.summary()
    assert (summary["records"], summary["given"], sum(summary["outcomes"].values())) == (20, 13, 13)
    assert audit.recourse("sex")["records"] == 13


def test_a_period_has_its_own_answers_model_and_cut_off(bank, cases, engine):
    engine.update(threshold={"declined": 0.3})
    moment = datetime.now(UTC)
    engine.explain(bank.new.iloc[12])
    with Audit.open(cases) as audit:
        late, early = (
            audit.report("sex", since=moment),
            audit.report(until=audit.show(9)["created"]),
        )
        with pytest.raises(InputError, match="ends before"):
            audit.report(since="2025-02-01", until="2025-01-01")
    assert (late["summary"]["given"], late["recourse"][0]["records"]) == (1, 1)
    assert [(each["id"], each["given"]) for each in late["in_force"]] == [(2, 1)]
    assert [(each["id"], each["given"]) for each in early["in_force"]] == [(1, 0)]
    page, (problem,) = audit_page(late), late["in_force"]
    assert any("sex" in rule for rule in problem["rules"])
    for words in ("declined from a probability of 0.3", problem["fingerprint"], *problem["rules"]):
        assert words in page
    assert "a probability of 0.5" in audit_page(early) and "Nobody was given" in audit_page(early)


def test_the_checks_that_need_the_model_keep_to_the_period(bank, cases, engine):
    moment = datetime.now(UTC)
    assert engine.audit.report(since=moment)["ok"]
    engine.explain(bank.new.iloc[0], options=1)
    report = engine.audit.report(since=moment)
    assert report["ok"] and report["replay"]["records"] == 1
    assert report["cherry_pick"]["checked"] == report["consistency"]["checked"] == 1
    assert report["cherry_pick"]["repeated"] == []
    with Audit.open(cases) as without_model:
        unchecked = without_model.report(since=moment)
    assert not unchecked["ok"] and "model of problem 1" in unchecked["not_run"]["replay"]


def test_protected_features_among_the_reasons_are_counted(bank, cases):
    record, rows = bank.answers[0].record, rows_of(loans(5, seed=4))
    unmarked, marked, other = (
        {"feature": name, "contribution": 0.1} for name in ("sex", "origin", "job")
    )
    moment = datetime.now(UTC)
    keep(cases, record, rows[:2], reasons=[unmarked, marked | {"protected": True}])
    keep(cases, record, rows[2:4], reasons=[other, unmarked])
    keep(cases, record, rows[4:], reasons=[other])
    with Audit.open(cases) as audit:
        report = audit.report(since=moment)
    counted = [
        (c["feature"], c["answers"], c["first"]) for c in report["summary"]["protected_reasons"]
    ]
    assert counted == [("origin", 2, 0), ("sex", 4, 2)]
    assert "4 of 5 (80%)" in audit_page(report)


def test_outcomes_with_few_queries_are_pooled(engine):
    result = engine.audit.drift()
    assert result["outcomes"] == [
        {"outcome": "approved or declined", "queries": 12, "tested": True}
    ]
    assert result["ok"] and result["references"] % 12 == 0


def test_explaining_only_refusals_is_no_drift(bank, cases):
    new = loans(300, seed=5)
    declined = new[bank.model.predict(new) == "declined"]
    record = next(a.record for a in bank.answers if a.prediction["outcome"] == "declined")
    keep(cases, record, rows_of(declined))
    with Audit.open(cases) as audit:
        result = audit.drift(len(declined))
    assert result["ok"] and not result["untested"]
    assert result["outcomes"] == [{"outcome": "declined", "queries": len(declined), "tested": True}]
