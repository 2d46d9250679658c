import copy

import pytest

from cbr_xai import Audit, Engine
from cbr_xai.audit.replay import differences
from cbr_xai.errors import InputError
from cbr_xai.records import VERSION
from cbr_xai.store.casebase import CaseBase
from cbr_xai.store.entries import Retention


def test_answers_are_reproduced_after_growth_feedback_pruning_and_updates(bank, cases, engine):
    lent = bank.answers[0].neighbours[0]["id"]
    engine.feedback(lent, infeasible=["income", "debt_ratio"])
    engine.feedback(9, "reject", infeasible=["debt_ratio"])
    assert "frozen" in engine.explain(bank.new.iloc[0]).record["question"]
    engine.feedback(10, "accept")
    engine.explain(bank.new.iloc[12], explainers=["lime"], neighbours=3)
    engine.explain(engine.audit.show(1)["instance"], full=True, subject="a twin")
    engine.prune(keep=4)
    engine.explain(bank.new.iloc[13].to_dict() | {"job": "diver"})
    engine.update(model=bank.other)
    engine.explain(bank.new.iloc[14])

    with Audit.open(cases, [bank.other, bank.model]) as audit:
        checkpoint = audit.verify()["checkpoint"]
        result = audit.replay()
        assert result["findings"] == []
        assert (result["ok"], result["reproduced"]) == (True, 25)
        assert audit.verify()["checkpoint"] == checkpoint

    partial = engine.audit.replay()
    assert (partial["ok"], partial["reproduced"], partial["not_replayable"]) == (False, 1, 24)
    assert [each["id"] for each in partial["findings"]] == list(range(1, 25))
    needed = engine.audit.summary()["problems"][0]["fingerprint"]
    assert {(f["needs"]["problem"], f["needs"]["fingerprint"]) for f in partial["findings"]} == {
        (1, needed)
    }
    assert not engine.audit.replay(9)["ok"]


def test_a_forged_answer_in_a_sound_ledger_fails_with_every_field(bank, cases, engine):
    forged = copy.deepcopy(bank.answers[0].record)
    forged["attribution"]["values"]["sex"] += 0.001
    forged["neighbours"].pop()
    with CaseBase.open(cases) as store:
        (kept,) = store.retain([Retention(forged, "forged")])
    assert engine.audit.verify()["ok"]
    result = engine.audit.replay(kept["id"])
    assert (result["ok"], result["mismatch"]) == (False, 1)
    fields = [each["field"] for each in result["findings"][0]["fields"]]
    assert fields == ["attribution.values.sex", f"neighbours[{len(forged['neighbours'])}]"]


def test_another_versions_differences_are_neither_mismatches_nor_passed(bank, cases, engine):
    assert bank.answers[0].record["version"] == VERSION
    same, other, wrong = (copy.deepcopy(bank.answers[0].record) for _ in range(3))
    other["attribution"]["values"]["sex"] += 0.001
    wrong["prediction"]["score"] -= 0.01
    old = [record | {"version": "0.0.1"} for record in (same, other, wrong)]
    with CaseBase.open(cases) as store:
        kept = store.retain([Retention(record, str(n)) for n, record in enumerate(old)])
    same, other, wrong = (engine.audit.replay(record["id"]) for record in kept)
    assert (same["ok"], same["reproduced"], wrong["mismatch"]) == (True, 1, 1)
    assert (other["ok"], other["other_version"], other["mismatch"]) == (False, 1, 0)
    assert "0.0.1" in other["findings"][0]["reason"]


def test_without_a_model_nothing_passes(cases):
    with Audit.open(cases) as audit:
        result = audit.replay()
    assert (result["ok"], result["not_replayable"]) == (False, 20)
    assert "--model" in result["findings"][0]["reason"]


def test_the_stored_model_is_used_but_never_in_place_of_a_wrong_one(bank, tmp_path):
    file, data = bank.folder / "model.joblib", bank.data.drop(columns="applicant")
    with Engine.create(tmp_path, model=file, data=data, target="decision") as engine:
        with pytest.raises(InputError, match="no record to replay"):
            engine.audit.replay()
        engine.explain(bank.new.iloc[0])
        engine.update(model=bank.other)
        assert engine.audit.replay()["reproduced"] == 1
    with Audit.open(tmp_path, lambda rows: bank.model.predict_proba(rows) ** 2) as audit:
        result = audit.replay()
    assert (result["ok"], result["mismatch"]) == (False, 1)


def test_only_arithmetic_noise_is_forgiven():
    def fields(a, b):
        return [each["field"] for each in differences(a, b, 1e-9)]

    assert fields({"a": [0.5]}, {"a": [0.5 + 1e-10]}) == []
    assert fields({"a": [0.5], "b": None}, {"a": [0.5001, 1]}) == ["a[0]", "a[1]", "b"]
    assert fields({"c": {"changes": {"x": 1e7}}}, {"c": {"changes": {"x": 1e7 + 1}}})
