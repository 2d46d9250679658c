import json

import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from cbr_xai import Policy
from cbr_xai.errors import CbrXaiError
from cbr_xai.memory.history import followed
from cbr_xai.store.entries import Retention
from tests.engine.lending import applicants, create, lender
from tests.memory.people import APPROVED, DECLINED, MODEL, follow, harsher, milder


def test_a_returning_subject_hears_what_they_were_told_and_whether_it_was_honoured(location):
    with create(location, policy=Policy(adverse="no")) as engine:
        first = engine.explain(DECLINED, subject="A")
        worse = engine.explain(DECLINED | {"debt": 0.6}, subject="A")
        back = engine.explain(follow(first), subject="A")
        assert first.history == [] and worse.history == [{"id": first.id, "followed": None}]
        assert back.history[1] == {"id": first.id, "followed": 1}
        assert back.history[0]["id"] == worse.id
        assert "followed and honoured" in " ".join(str(back).split())
        engine.update(model=harsher)
        again = engine.explain(follow(first), subject="A")
        assert again.told_before()[-1]["honoured"] is False
        assert "NOT honoured. Since then, the model or policy was updated" in again.to_html()
        engine.audit.erase(id=first.id)
        assert [entry["id"] for entry in again.told_before()] == [back.id, worse.id]


def test_history_in_one_batch_in_a_repeat_and_in_a_copied_answer(engine):
    rows = [DECLINED, DECLINED | {"debt": 0.6}, DECLINED, DECLINED | {"debt": 0.6}, APPROVED]
    batch = engine.explain_many(pd.DataFrame(rows).assign(id=["A", "A", "A", "B", "A"]))
    listed = [(e.id, [entry["id"] for entry in e.history]) for e in batch]
    assert listed == [(1, []), (2, [1]), (1, []), (3, []), (4, [2, 1])]
    copied = engine.explain(APPROVED, subject="B")
    assert [entry["id"] for entry in copied.history] == [3]
    assert engine.explain(APPROVED).history == []
    assert engine.audit.replay()["reproduced"] == 6


@pytest.mark.parametrize(
    ("now", "option"),
    [
        ({"income": 50}, 1),
        ({"income": 70, "debt": 9}, 1),
        ({"income": 49}, None),
        ({"income": None}, None),
        ({"debt": 2}, None),
        ({"debt": 1, "job": 2}, 2),
        ({"debt": 1, "job": 3}, None),
    ],
)
def test_an_option_is_followed_by_making_all_its_changes_or_more(now, option):
    before = {"income": 30, "debt": 5, "job": 1, "ratio": 6}
    steps = [{"feature": "income", "follows": [{"feature": "ratio"}]}]
    options = [
        {"changes": {"income": 50, "ratio": 10}, "steps": steps},
        {"changes": {"debt": 2, "job": 2}},
    ]
    assert (
        followed({"instance": before, "counterfactuals": options}, before | now, ["job"]) == option
    )


def test_a_populated_case_counts_only_once_somebody_is_given_it(engine):
    engine.populate(pd.DataFrame([DECLINED]).assign(id="A"), 1)
    assert engine.audit.advice()["checked"] == 0
    assert engine.explain(APPROVED, subject="A").history == []
    assert engine.explain(DECLINED, subject="A", full=True).id == 1
    assert [each["id"] for each in engine.audit.advice(harsher)["broken"]] == [1]


def test_a_candidate_is_checked_on_everybodys_latest_advice_and_update_records_the_same(
    engine, run
):
    answers = engine.explain_many(applicants(12, seed=1))
    declined = [e for e in answers if e.prediction["outcome"] == "no" and e.counterfactuals]
    engine.explain(APPROVED, subject=declined.pop().subject)
    engine.feedback(declined.pop(), "reject")
    engine.issue(declined[0])
    engine.feedback(declined[0], "reject")  # too late: it was sent
    declined.append(engine.explain(DECLINED))
    fails = [e for e in declined if harsher(pd.DataFrame([follow(e)]))[0] < 0.5]
    checkpoint = engine.audit.verify()["checkpoint"]
    result = engine.audit.advice(harsher)
    assert (result["ok"], result["checked"]) == (False, len(declined))
    assert [(b["id"], b["subject"]) for b in result["broken"]] == [(e.id, e.subject) for e in fails]
    assert [b["id"] for b in result["broken"] if b["notified"]] == [declined[0].id]
    assert engine.audit.advice(milder)["ok"] and engine.audit.advice()["ok"]
    harsh = ("--model", "tests.memory.people:harsher")
    assert fails[0].subject in run("audit", "advice", *harsh, code=1).stdout
    assert json.loads(run("audit", "advice", "--model", MODEL, "--json").stdout)["ok"]
    assert engine.audit.verify()["checkpoint"] == checkpoint
    assert engine.update(model=harsher).advice == result == engine.audit.advice()
    assert [line["id"] for line in engine.audit.list(broken=True)] == [e.id for e in fails]
    (event,) = engine._workspace.store.events("update")
    assert "A-1-" not in json.dumps(event.payload)
    assert engine.audit.verify()["ok"]


def test_a_new_cut_off_breaks_advice_too(engine):
    told = engine.explain(DECLINED, subject="A")
    (broken,) = engine.update(threshold={"yes": 0.99}).advice["broken"]
    assert (broken["id"], broken["now"]["outcome"], broken["working_options"]) == (
        told.id,
        "no",
        [],
    )


def test_advice_about_other_features_is_not_said_to_hold(engine):
    told = engine.explain(DECLINED, subject="A")
    result = engine.update(data=applicants().assign(age=range(120))).advice
    assert result == {"ok": False, "checked": 0, "broken": [], "unchecked": [told.id]}


def test_advice_about_a_number_must_stay_within_its_goal(tmp_path):
    with create(tmp_path, model=lambda rows: 100 * lender(rows), labels=None) as engine:
        engine.explain(DECLINED, desired=(60, None))
        assert engine.audit.advice(lambda rows: 101 * lender(rows))["ok"]
        assert not engine.audit.advice(lambda rows: 59 * lender(rows))["ok"]


def test_a_model_that_does_not_fit_gets_one_message(engine, run):
    table = applicants().assign(age=range(120))
    wider = LinearRegression().fit(table[["income", "age"]], table["debt"])
    with pytest.raises(CbrXaiError, match="candidate takes 'age'"):
        engine.audit.advice(wider)
    with pytest.raises(CbrXaiError):
        engine.audit.advice(LinearRegression().fit(table[["income"]], table["income"]))
    assert "absent.joblib" in run("audit", "advice", "--model", "absent.joblib", code=2).stderr


def test_a_long_history_lists_its_newest_twenty_and_only_the_latest_is_checked(engine):
    first = engine.explain(DECLINED, subject="machine")
    engine._workspace.store.retain([Retention(first.record, str(n)) for n in range(600)])
    latest = engine.explain(DECLINED | {"debt": 0.6}, subject="machine")
    assert [entry["id"] for entry in latest.history] == list(range(601, 581, -1))
    assert [each["id"] for each in engine.audit.advice(harsher)["broken"]] == [latest.id]
