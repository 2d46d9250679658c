import json

import numpy as np
import pandas as pd
import pytest

from cbr_xai import Policy
from cbr_xai.errors import InputError
from cbr_xai.reports import notice
from cbr_xai.reports.notice import NoAdviceWarning
from tests.engine.lending import applicants, create, lender
from tests.memory.people import APPROVED, DECLINED, MODEL, harsher

WORDING = {"income": {"text": "Income of {value} is too low", "code": "R1"}}
ADVICE = "What would change the result"


def test_a_notice_is_kept_as_it_was_sent_and_anything_else_is_a_preview(engine, run, tmp_path):
    told = engine.explain(DECLINED, subject="A")
    told.notice(WORDING)
    assert engine.audit.show(told.id)["notices"] == []
    assert run("audit", "show", 1, "--notice").stdout.startswith("PREVIEW")
    text = engine.issue(told, WORDING)
    assert "[R1] Income of 30000 is too low" in text and ADVICE in text
    (kept,) = engine.audit.show(told.id)["notices"]
    assert (kept["text"], kept["codes"], kept["wording"]) == (text, ["R1"], WORDING)
    assert run("audit", "show", 1, "--notice").stdout == text
    assert "[R1] Income of 30000 is too low" in run("audit", "show", 1).stdout
    (tmp_path / "other.toml").write_text('[income]\ntext = "Other words"')
    assert run("audit", "show", 1, "--wording", "other.toml").stdout.startswith("PREVIEW")
    engine.audit.erase(subject="A")
    assert engine.audit.verify()["ok"]
    assert not any(b"too low" in f.read_bytes() for f in (tmp_path / "cases").glob("cases.db*"))


def test_only_the_adverse_outcome_gets_advice(engine):
    approved = engine.explain(APPROVED)
    assert approved.counterfactuals and ADVICE not in engine.issue(approved)


def test_while_it_is_undeclared_there_are_reasons_only_and_the_caller_is_told(tmp_path, run):
    with create(tmp_path / "cases") as engine:
        declined, approved = engine.explain(DECLINED), engine.explain(APPROVED)
        with pytest.warns(NoAdviceWarning, match="adverse"):
            assert ADVICE not in engine.issue(declined)
        pd.DataFrame([DECLINED, APPROVED]).to_csv("rows.csv", index=False)
        result = run("explain", "rows.csv", "--notice", "--json", "--model", MODEL)
        assert result.stderr.count("reasons only") == 1
        sent = json.loads(result.stdout.splitlines()[1])["notice"]
        assert [n["text"] for n in engine.audit.show(approved.id)["notices"]] == [sent]
        engine.update(policy=Policy(adverse="no"))
        assert ADVICE in engine.issue(declined) and ADVICE not in engine.issue(approved)


def test_a_rejected_explanation_cannot_be_issued(engine):
    told = engine.explain(DECLINED)
    engine.feedback(told, "reject")
    for asked, message in [(told, "rejected"), (7, "no record 7"), ("1", "its id")]:
        with pytest.raises(InputError, match=message):
            engine.issue(asked)
    assert engine.audit.show(told.id)["notices"] == []
    engine.feedback(told, "accept")
    assert engine.issue(told.id).startswith("Notice")


def test_a_notice_leaves_out_advice_that_is_infeasible_or_broken(engine):
    told = engine.explain(DECLINED, subject="A")
    name = next(iter(told.counterfactuals[0]["changes"]))
    engine.feedback(told, infeasible=[name])
    text = engine.issue(told)
    assert text == told.notice()
    for rank, option in enumerate(told.counterfactuals, 1):
        assert (f"Option {rank}" in text) == (name not in option["changes"])
    engine.feedback(told, infeasible=list(DECLINED))
    assert "no change to suggest" in engine.issue(told)

    other = engine.explain(DECLINED | {"income": 30_001}, subject="B")
    assert "Option 1" in other.notice()
    assert other.id in [each["id"] for each in engine.update(model=harsher).advice["broken"]]
    assert "Option 1" not in engine.issue(other)


def test_a_disputed_reason_stays_in_sight(engine, run):
    told = engine.explain(DECLINED)
    run("feedback", 1, "--dispute", "income", "--reviewer", "Credit risk", "--note", "Stale")
    engine.feedback(told, "accept", reviewer="Compliance")
    shown = engine.audit.show(1)
    said = [(each["reviewer"], each["disputed"]) for each in shown["feedback"]]
    assert said == [("Credit risk", ["income"]), ("Compliance", [])]
    assert shown["reasons"] == told.reasons and "income: 30000" in engine.issue(told)
    assert engine.audit.show(1)["notices"][0]["disputed"] == ["income"]
    for view in (str(told), told.to_html(), run("audit", "show", 1).stdout):
        assert "Credit risk: disputes the reason income; Stale" in " ".join(view.split())
    assert "Did you mean 'income'" in run("feedback", 1, "--dispute", "incom", code=2).stderr


def test_the_list_is_filtered_by_reason_value_review_and_notice(engine, run):
    rows = [DECLINED, DECLINED | {"income": 10_000, "job": "manager"}, APPROVED | {"job": "clerk"}]
    answers = engine.explain_many(pd.DataFrame([*rows, DECLINED | {"debt": 0.7}]))
    engine.feedback(1, dispute="income")
    engine.feedback(2, "reject")
    engine.issue(4)

    def listed(*words):
        lines = run("audit", "list", "--json", *words).stdout.splitlines()
        return [json.loads(line)["id"] for line in lines]

    naming = [e.id for e in answers if "job" in [r["feature"] for r in e.reasons]]
    assert listed("--reason", "job") == naming and 0 < len(naming) < 4
    assert listed("--value", "income=30000") == [1, 4]
    assert listed("--value", "income=30000", "--value", "debt=0.50") == [1]
    assert listed("--value", "job=manager", "--last", 1) == [2]
    assert [listed("--review", s) for s in ("disputed", "rejected", "unreviewed")] == [
        *([1], [2], [3, 4])
    ]
    assert (listed("--issued"), listed("--not-issued")) == ([4], [1, 2, 3])
    assert [record["id"] for record in engine.audit.records(review="rejected")] == [2]
    for words in (["--reason", "incom"], ["--value", "jbo=x"], ["--review", "rejectd"]):
        assert "Did you mean" in run("audit", "list", *words, code=2).stderr
    assert "disputed" in run("audit", "list").stdout


def test_reconcile_finds_who_never_got_a_notice(engine, run):
    people = {"sent": DECLINED, "unsent": DECLINED, "approved": APPROVED, "overruled": APPROVED}
    for subject, row in people.items():
        told = engine.explain(row, subject=subject)
        if subject in ("sent", "overruled"):
            engine.issue(told)
    decided = pd.DataFrame({"id": [*people, "unknown"], "outcome": ["no", "no", "yes", "no", "no"]})
    assert engine.audit.reconcile(decided)["without_notice"] == ["unsent", "overruled", "unknown"]
    assert engine.audit.reconcile(decided[:3])["ok"]
    decided[:3].to_csv("decided.csv", index=False)
    assert "unsent" in run("audit", "reconcile", "decided.csv", "--notices", code=1).stdout
    assert engine.audit.reconcile(decided[["id"]][:3])["without_notice"] == ["unsent"]


def test_a_one_hot_field_goes_by_its_name_throughout(tmp_path):
    def model(rows):
        return lender(rows.assign(job=np.where(rows["job_manager"], "manager", "")))

    table = pd.get_dummies(applicants(300), columns=["job"])
    clerk = {"income": 40_000, "debt": 0.4, "job_clerk": 1, "job_driver": 0, "job_manager": 0}
    with create(tmp_path, model, data=table, policy=Policy(adverse="no")) as engine:
        told = engine.explain(clerk)
        text = engine.issue(told, engine.wording({"job": {"text": "You are a {value}"}}))
        assert text.count("You are a clerk") == 1 and "job_" not in text
        (found,) = engine.similar(clerk | {"job_clerk": 0, "job_driver": 1})
        assert found["differences"] == {"job": {"this": "driver", "precedent": "clerk"}}
        engine.feedback(told, dispute="job", infeasible="job")
        assert [line["disputed"] for line in engine.audit.list(reason="job")] == [["job"]]
        listed = [list(engine.audit.list(values={"job": job})) for job in ("clerk", "driver")]
        assert list(map(len, listed)) == [1, 0]
        assert "job" not in str([o["changes"] for o in engine.explain(clerk).counterfactuals])


def test_a_rejection_that_arrives_while_the_notice_is_written_stops_it(engine, monkeypatch):
    told, compose = engine.explain(DECLINED), notice.compose
    monkeypatch.setattr(
        notice, "compose", lambda *given: engine.feedback(told, "reject") or compose(*given)
    )
    with pytest.raises(InputError, match="was rejected"):
        engine.issue(told)
    assert engine.audit.show(told.id)["notices"] == []
