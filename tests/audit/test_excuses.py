"""No erasure, upgrade or claim lets a forged record through a replay."""

import copy
from datetime import datetime

import pytest

from cbr_xai import Audit, Policy
from cbr_xai.audit.excuses import apart
from cbr_xai.records import METHOD
from cbr_xai.store.casebase import CaseBase
from cbr_xai.store.entries import Retention
from tests.engine.lending import applicants, create
from tests.memory.people import DECLINED


def another_outcome(record):
    outcome = record["prediction"]["outcome"]
    record["prediction"]["outcome"] = "approved" if outcome == "declined" else "declined"


def advice_that_fails(record):
    record["counterfactuals"][0]["changes"] = {
        "debt_ratio": record["instance"]["debt_ratio"] + 1e-5
    }


def another_story(record):
    record["reasons"] = [record["reasons"][0] | {"feature": "sex"}]


def nudged(record):
    record["attribution"]["values"]["sex"] += 0.001


def reordered(record):
    record["reasons"].reverse()


def strongest_left_out(record):
    del record["reasons"][0]


def made_to_look_stronger(record):
    reason = record["reasons"][0]
    reason["contribution"] *= 1.2
    record["attribution"]["values"][reason["feature"]] = reason["contribution"]


def with_every_explainer_in_step(record):
    attribution = record["attribution"]
    for values in (attribution["values"], *(each["values"] for each in attribution["explainers"])):
        values.update({name: 1.2 * value for name, value in values.items()})
    attribution["baseline"] = record["prediction"]["score"] - sum(attribution["values"].values())
    for reason in record["reasons"]:
        reason["contribution"] = attribution["values"][reason["feature"]]


def advice_withheld(record):
    record["counterfactuals"] = []


def forge(bank, cases, change, **claims):
    record = copy.deepcopy(bank.answers[0].record) | {"subject": "victim"} | claims
    change(record)
    with CaseBase.open(cases) as store:
        return store.retain([Retention(record, f"{change.__name__} {claims}")])[0]["id"]


def status(audit, number):
    result = audit.replay(number)
    (found,) = (key for key, value in result.items() if value == 1 and key not in ("ok", "records"))
    assert result["ok"] == (found in ("reproduced", "rechecked", "erased"))
    return found


def unused_reference(bank, audit):
    asked = {line["subject"] for line in audit.list()}
    with CaseBase.open(audit.location) as store:
        compared = store.spec(1).populations[0]["ids"]
        others = (row["subject"] for row in store.references(1) if row["id"] not in compared)
    return next(name for name in others if name not in asked)


@pytest.mark.parametrize("erased", ["reference row", "neighbour"])
def test_an_erasure_excuses_the_honest_record_alone(bank, cases, engine, erased):
    changes = (another_outcome, advice_that_fails, another_story, reordered, strongest_left_out)
    changes += (made_to_look_stronger, with_every_explainer_in_step, advice_withheld)
    audit, forged = engine.audit, [forge(bank, cases, change) for change in changes]
    if erased == "neighbour":
        audit.erase(id=bank.answers[0].neighbours[0]["id"])
    else:
        audit.erase(subject=unused_reference(bank, audit))
    assert status(audit, 9) in ("erased", "reproduced")
    assert [status(audit, number) for number in forged] == ["mismatch"] * len(changes)


def test_a_lost_case_excuses_no_change_to_the_reasons(tmp_path):
    with create(tmp_path) as engine:
        engine.populate(applicants(8, seed=1), count=8)
        honest = engine.explain(DECLINED).record
        forged = copy.deepcopy(honest)
        forged["reasons"][0]["contribution"] *= 1.001
        with CaseBase.open(tmp_path) as store:
            store.retain([Retention(forged, "forged")])
        assert engine.audit.erase(id=honest["neighbours"][0]["id"])["references"] == 0
        assert [status(engine.audit, n) for n in (9, 10)] == ["erased", "mismatch"]


def test_no_erasure_excuses_valid_advice_that_the_policy_forbids(tmp_path):
    with create(tmp_path / "free") as free:
        options = free.explain(DECLINED).counterfactuals
    with create(tmp_path / "ruled", policy=Policy(immutable=["income"])) as engine:
        honest = engine.explain(DECLINED).record
        assert any("income" in option["changes"] for option in options)
        with CaseBase.open(tmp_path / "ruled") as store:
            store.retain([Retention(honest | {"counterfactuals": options}, "forged")])
        engine.audit.erase(subject="A-0-5")
        assert [status(engine.audit, n) for n in (1, 2)] == ["erased", "mismatch"]


def test_an_unrelated_or_pretended_erasure_excuses_nothing(bank, cases, engine):
    question = bank.answers[0].record["question"] | {"frozen": ["sex"]}
    forged = [forge(bank, cases, nudged), forge(bank, cases, nudged, question=question)]
    engine.audit.erase(id=20)
    with CaseBase.open(cases) as store:
        store.log("erase", {"records": 0, "references": 1, "redacted": 0, "problems": [1]})
    assert [status(engine.audit, n) for n in (9, *forged)] == ["reproduced", "mismatch", "mismatch"]
    assert "No feedback" in engine.audit.replay(forged[1])["findings"][0]["reason"]


def test_without_reference_rows_the_model_still_checks_each_record(bank, cases):
    forged = [forge(bank, cases, change) for change in (another_outcome, advice_that_fails)]
    with Audit.open(cases, bank.model) as audit:
        first = datetime.fromisoformat(audit.show(1)["created"])
        assert audit.erase(before=first)["references_left"] == 0
        assert [status(audit, n) for n in (9, *forged)] == ["erased", "mismatch", "mismatch"]
    for model, expected in ((None, "not_replayable"), (bank.other, "mismatch")):
        with Audit.open(cases, model) as audit:
            assert status(audit, 9) == expected


def test_no_claim_about_its_making_spares_a_record(bank, cases, engine):
    claims = [{"method": METHOD - 1}, {"method": METHOD + 1}, {"version": "0.0.1"}, {"state": 999}]
    found = [status(engine.audit, forge(bank, cases, another_story, **each)) for each in claims]
    assert found == ["mismatch", "other_version", "other_version", "mismatch"]
    for each in claims:
        assert status(engine.audit, forge(bank, cases, advice_that_fails, **each)) == "mismatch"


def test_a_record_under_a_made_up_problem_does_not_pass(bank, cases, engine):
    with CaseBase.open(cases) as store:
        rows = [row | {"output": row["output"][::-1]} for row in store.references(1)]
        store.register(store.problem(1), rows)
    number = forge(bank, cases, another_outcome, problem=2)
    with Audit.open(cases, bank.model) as audit:
        result = audit.replay(last=2)
    assert (result["ok"], result["reproduced"]) == (False, 1)
    assert [(f["id"], f["needs"]["problem"]) for f in result["findings"]] == [(number, 2)]


def test_how_far_apart_two_stories_are():
    assert apart({"a": 0.3, "b": 0.1}, {"a": 0.1, "b": 0.3}, 0) == pytest.approx(0.5)
    assert apart({"a": 0.3}, {"b": 0.1}, 0) == apart({"a": 0.3}, {"a": -0.3}, 0) == 1
    assert apart({"a": 0.01}, {"b": 0.01}, 0.06) == pytest.approx(0.25)


def test_an_answer_made_without_the_fast_path_is_replayed_without_it(bank, cases, engine):
    engine._workspace.view().problem.drop_fast_path()
    answer = engine.explain(bank.new.iloc[12])
    assert answer.record["fast_path_dropped"]
    assert engine.audit.replay(last=2)["reproduced"] == 2
    assert status(engine.audit, forge(bank, cases, nudged, fast_path_dropped=True)) == "mismatch"
