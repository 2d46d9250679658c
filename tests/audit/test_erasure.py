from datetime import UTC, datetime

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from cbr_xai import Engine
from cbr_xai.errors import ErasedError, InputError
from tests.problems import fit, loans

SECRETS = (b"Q-private", b"987654.31", b"lighthouse keeper", b"told us in confidence")
PERSON = {"applicant": "Q-private", "income": 987654.31, "job": "lighthouse keeper"}


def traces(folder):
    content = b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())
    return [secret for secret in SECRETS if secret in content]


def with_person(**dtypes):
    data = loans(120)
    data.loc[0, list(PERSON)] = list(PERSON.values())
    data.loc[0, ["debt_ratio", "decision"]] = [0.01, "approved"]
    data = data.astype(dtypes)
    model = fit(LogisticRegression(), data)
    return {"model": model, "data": data, "target": "decision", "id_column": "applicant"}


def test_a_subject_leaves_no_trace(tmp_path):
    problem = with_person()
    person = problem["data"].iloc[0].to_dict()
    with Engine.create(tmp_path, **problem) as engine:
        engine.populate(count=6)
        own = engine.explain(person)
        engine.explain(person)
        engine.feedback(own, "accept", note="told us in confidence")
        near = engine.explain(person | {"applicant": "near", "income": 9e5, "job": "clerk"})
        assert own.id in [each["id"] for each in near.neighbours]
        engine.explain_many(loans(4, seed=1))
        engine.importance(use_regions=True, seeds=1, rows=40, methods=["pdp", "shap", "pfi"])
        checkpoint = engine.audit.verify()["checkpoint"]
        assert traces(tmp_path) == list(SECRETS)

        done = engine.audit.erase(subject="Q-private")
        assert (done["references"], done["still_named"]) == (2, [])
        assert traces(tmp_path) == []
        later = engine.explain(loans(1, seed=2))
        assert traces(tmp_path) == []
        assert engine.audit.verify(checkpoint)["ok"]
        assert engine.audit.summary()["erasures"]["count"] == 1
        result = engine.audit.replay()
        statuses = {each["id"]: each["status"] for each in result["findings"]}
        assert result["ok"] and set(statuses.values()) == {"erased"}
        assert near.id in statuses and later.id not in statuses
        assert engine.audit.replay(own.id)["erased"] == 1
        with pytest.raises(InputError, match="erased"):
            engine.audit.show(own.id)


@pytest.mark.parametrize(("stored", "asked"), [("Zo\xeb", "Zoe\u0308"), ("Zoe\u0308 ", "Zo\xeb")])
def test_an_accent_is_one_subject_however_it_is_written(bank, tmp_path, stored, asked):
    data = bank.data.replace(bank.data.applicant[0], stored)
    choices = {"target": "decision", "id_column": "applicant"}
    with Engine.create(tmp_path, model=bank.model, data=data, **choices) as engine:
        engine.explain(data.iloc[0])
        engine.explain(bank.new.iloc[0], subject=stored)
        assert len(list(engine.audit.list(subject=asked))) == 2
        assert engine.audit.reconcile([{"applicant": asked}])["ok"]
        done = engine.audit.erase(subject=asked)
        assert (done["records"], done["references"]) == (2, 1)


def test_a_borrowed_value_is_cut_out_and_replay_says_so(bank, engine):
    records = list(engine.audit.records())
    ratios = [*bank.data.debt_ratio, *bank.new.debt_ratio]
    borrower, value = next(
        (record["id"], option["changes"]["debt_ratio"])
        for record in records
        for option in record["counterfactuals"][:1]
        if option["changes"].get("debt_ratio", ratios[0]) not in ratios and record["learned"]
    )
    row = engine.audit.show(borrower)["instance"]
    heir = engine.explain(row | {"debt_ratio": row["debt_ratio"] + 0.0001}, subject="heir")
    assert heir.neighbours[0]["id"] == borrower
    owner = engine.explain(row | {"debt_ratio": value}, subject="owner")
    assert engine.audit.erase(id=owner.id)["redacted"]

    left = engine.audit.show(borrower)
    assert left["redacted"]
    assert all(each["changes"].get("debt_ratio") != value for each in left["counterfactuals"])
    assert "was removed" in engine.audit.replay(borrower)["findings"][0]["reason"]
    later = engine.explain(row | {"debt_ratio": row["debt_ratio"] + 0.0002})
    result = engine.audit.replay()
    assert result["ok"] and engine.audit.verify()["ok"]
    assert later.id not in [each["id"] for each in result["findings"]]


def test_a_level_that_the_model_needs_is_reported(tmp_path):
    with Engine.create(tmp_path, **with_person(job="category")) as engine:
        assert engine.audit.erase(subject="Q-private")["still_named"] == ["job"]
        assert traces(tmp_path) == [b"lighthouse keeper"]


def test_erased_feedback_is_named_and_unrelated_answers_still_replay(bank, engine):
    engine.feedback(9, infeasible=["income"])
    row = bank.new.iloc[0].to_dict()
    later = engine.explain(row | {"debt_ratio": 0.123}, full=True)
    engine.audit.erase(id=9)
    (finding,) = engine.audit.replay(later.id)["findings"]
    assert finding["status"] == "erased"
    assert "feedback" in finding["reason"]
    assert engine.audit.replay(origin="populate")["reproduced"] == 8


def test_after_all_reference_rows_are_erased_new_data_revives_it(bank, cases, engine):
    done = engine.audit.erase(before=datetime.now(UTC))
    assert (done["records"], done["references"], done["references_left"]) == (20, 200, 0)
    row = bank.new.iloc[0]
    calls = (lambda: engine.explain(row), engine.populate, engine.importance)
    for call in (*calls, lambda: engine.update(options=1)):
        with pytest.raises(ErasedError, match="update FILE"):
            call()
    assert engine.audit.report()["verify"]["ok"]
    with Engine.open(cases, model=bank.model) as reopened:
        reopened.update(data=loans(100, seed=3))
        assert reopened.explain(row).reasons
        assert reopened.audit.replay()["reproduced"] == 1


def test_losing_the_last_rows_of_the_population(bank, tmp_path):
    approved = bank.model.predict(bank.data) == "approved"
    data = pd.concat([bank.data[approved][:2], bank.data[~approved]])
    choices = {"target": "decision", "id_column": "applicant", "reference": "approved"}
    row = bank.new.iloc[0]
    with Engine.create(tmp_path, model=bank.model, data=data, **choices) as engine:
        engine.audit.erase(subject=data.applicant.iloc[0])
        assert engine.explain(row).attribution["reference"]["rows"] == 1
        engine.audit.erase(subject=data.applicant.iloc[1])
        with pytest.raises(ErasedError, match="update FILE"):
            engine.explain(bank.new.iloc[1])
        assert engine.audit.replay()["erased"] == 1
        engine.update(data=bank.data[20:])
        assert engine.explain(row).attribution["reference"]["rows"] > 1
        assert engine.audit.verify()["ok"]
