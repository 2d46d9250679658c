"""What the case base remembers: repeats, learning, feedback, pruning and updates."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from cbr_xai import Engine, Policy
from cbr_xai.errors import ChangedModelError, InputError
from tests.counterfactuals.asking import Logistic
from tests.cycle.support import WEIGHTS, content, engine_of, linear, people, table

ROWS = people(6, seed=2)
HIGH = dict.fromkeys(table(), 0.5)


def store(engine):
    return engine._workspace.store


def members(engine):
    return store(engine).members(store(engine).snapshot().problem)


def near(explanation):
    return [each["id"] for each in explanation.neighbours]


def changed(explanation):
    record = explanation.record
    parts = [*record["counterfactuals"], *record["front"]]
    return [set(option["changes"]) for option in parts]


def test_the_answer_depends_on_neither_order_batch_nor_subject(engine, tmp_path):
    rows = [HIGH | {"x0": 30.0}, *ROWS]  # the first is learned, and its batch must not see it
    together = engine.explain_many(pd.DataFrame(rows))
    assert together[0].record["learned"]
    with engine_of(tmp_path / "backwards") as other:
        backwards = other.explain_many(pd.DataFrame(rows[::-1]))[::-1]
    with engine_of(tmp_path / "alone") as other:
        alone = other.explain(rows[3], subject="someone")
    assert list(map(content, together)) == list(map(content, backwards))
    assert content(alone) == content(together[3])


def test_a_repeat_gets_the_recorded_answer_and_is_logged(engine):
    first = engine.explain(HIGH, subject="ann")
    engine.populate(count=30)
    assert engine.explain(HIGH, subject="ann").record == first.record
    assert [event.record for event in store(engine).events("repeat")] == [first.id]
    other = engine.explain(HIGH, subject="bob")
    assert (other.id, other.subject) != (first.id, "ann") and content(other) == content(first)
    assert engine.explain(HIGH, subject="ann", options=1).id > other.id


def test_only_rows_that_teach_become_cases(engine):
    before, far = members(engine), HIGH | {"x0": 30.0}
    usual, odd = engine.explain(HIGH), engine.explain(far)
    assert members(engine) == [*before, odd.id] and usual.id in [
        r["id"] for r in engine.audit.list()
    ]
    again, beside = engine.explain(far, full=True), engine.explain(far | {"x1": 0.6})
    assert near(again)[0] == near(beside)[0] == odd.id
    assert "The row is unlike any case." not in beside.record["widened"]
    assert not again.record["learned"]


def test_an_empty_case_base_does_not_learn_one_row_twice(tmp_path):
    with engine_of(tmp_path / "cases", count=0) as engine:
        first, second = engine.explain(HIGH), engine.explain(HIGH, options=1)
        assert second.record["widened"] and members(engine) == [first.id]


def test_neighbours_share_the_outcome_and_lend_their_advice(engine):
    for explanation in engine.explain_many(pd.DataFrame(ROWS), generators=["reused"]):
        outcomes = {engine.audit.explanation(n).prediction["outcome"] for n in near(explanation)}
        assert outcomes == {explanation.prediction["outcome"]}
        assert explanation.counterfactuals[0]["method"] == "reused"


def test_accepting_adds_a_case_and_rejecting_removes_it(engine):
    given = engine.explain(HIGH)
    for step, (verdict, found) in enumerate(
        [("accept", True), ("reject", False), ("accept", True)]
    ):
        engine.feedback(given, verdict)
        assert (given.id in near(engine.explain(HIGH | {"x5": step}))) == found
    assert engine.explain(HIGH).id == given.id


def test_rejected_advice_never_returns_and_the_search_goes_on_without_it(engine):
    rejected, settings = [], {"generators": ["reused", "search", "guided", "nsga-mcf"]}
    while (answer := engine.explain(HIGH, subject="ann", **settings)).counterfactuals:
        assert not any(old <= new for old in rejected for new in changed(answer))
        assert ("An earlier answer for this row was rejected." in answer.record["widened"]) == bool(
            rejected
        )
        rejected.append(changed(answer)[0])
        engine.feedback(answer, "reject")
    assert "rejected" in answer.record["no_counterfactual_reason"]
    assert changed(engine.explain(HIGH, subject="bob", **settings))[0] == rejected[0]


def test_rejecting_the_strong_features_leaves_combinations_of_the_weak(engine):
    row, seen = HIGH | {"x0": 1.5, "x1": 1.0}, []  # log-odds 2.375; x2 to x4 can give 2.775
    while (answer := engine.explain(row)).counterfactuals:
        seen.append(changed(answer)[0])
        engine.feedback(answer, "reject")
    assert {"x2", "x3", "x4"} in seen


def test_an_infeasible_change_is_not_advised_to_that_person_or_passed_on(engine):
    given = engine.explain(HIGH, subject="ann")
    assert changed(given)[0] == {"x0"}
    engine.feedback(given, "accept", infeasible=["x0"])
    for row, options in ((HIGH, {}), (HIGH, {"full": True}), (HIGH | {"x0": 0.7}, {})):
        answer = engine.explain(row, subject="ann", **options)
        assert changed(answer) and not any("x0" in names for names in changed(answer))
        assert "x0" not in answer.semifactual["changes"]
    lent = engine.explain(HIGH | {"x5": 0.51}, generators=["reused"], neighbours=1)
    assert near(lent) == [given.id] and changed(lent) and {"x0"} not in changed(lent)
    assert changed(engine.explain(HIGH, subject="bob"))[0] == {"x0"}
    engine.feedback(given, infeasible=list(HIGH))
    reason = engine.explain(HIGH, subject="ann").record["no_counterfactual_reason"]
    assert "x0: marked as infeasible" in reason


@pytest.mark.parametrize(
    "said", [{}, {"verdict": "maybe"}, {"infeasible": ["x9"]}, {"verdict": "accept", "number": 999}]
)
def test_bad_feedback_is_refused_and_not_logged(engine, said):
    with pytest.raises(InputError):
        engine.feedback(said.pop("number", 1), **said)
    assert not list(store(engine).events("feedback"))


def test_pruning_keeps_a_footprint_and_the_whole_ledger(tmp_path):
    with engine_of(tmp_path / "cases", count=60, neighbours=4) as engine:
        accepted = engine.explain(HIGH)
        engine.feedback(accepted, "accept")
        records, checkpoint = list(engine.audit.records()), store(engine).checkpoint()
        result = engine.prune()
        assert (result.before, result.coverage) == (61, 1.0) and result.after < 40
        assert len(members(engine)) == result.after
        # Each outcome keeps its four neighbours, whatever ``keep`` says.
        assert engine.prune(keep=6).after == 2 * 4 + 1 and accepted.id in members(engine)
        assert list(engine.audit.records()) == records
        assert engine.audit.verify(checkpoint)["ok"] and engine.audit.replay(accepted.id)["ok"]
        assert set(near(engine.explain(ROWS[0]))) <= set(members(engine))
        assert engine.populate(count=60).added == 0


def test_a_new_model_keeps_the_cases_that_hold_and_the_old_records(engine):
    old, shifted = list(engine.audit.records()), linear(bias=0.8)
    result = engine.update(model=shifted)

    def outcome(row):
        return shifted.predict_proba(pd.DataFrame([row])).argmax()

    same = [r for r in old if outcome(r["instance"]) == r["prediction"]["outcome"]]
    holding = [
        r["id"]
        for r in same
        if outcome(r["instance"] | r["counterfactuals"][0]["changes"]) != outcome(r["instance"])
    ]
    assert (result.problem, result.changed, members(engine)) == (2, ["model"], holding)
    assert result.dropped == {
        "its outcome changed": len(old) - len(same),
        "its advice no longer works": len(same) - len(holding),
    }
    assert list(engine.audit.records()) == old and engine.audit.verify()["ok"]
    answer = engine.explain(HIGH | {"x0": -2.0, "x1": -2.0})
    assert answer.record["problem"] == 2 and near(answer) and set(near(answer)) <= set(holding)
    with pytest.raises(ChangedModelError):
        Engine.open(store(engine).location, model=linear())


def test_a_new_policy_drops_the_advice_that_it_forbids(engine):
    before = engine.explain(HIGH)
    cases = store(engine).get_many(members(engine))
    lawful = [n for n, r in cases.items() if "x0" not in r["counterfactuals"][0]["changes"]]
    result = engine.update(policy=Policy(immutable=["x0"]))
    assert members(engine) == lawful
    assert result.dropped == {"its advice breaks the policy": len(cases) - len(lawful)}
    after = engine.explain(HIGH)
    assert after.id != before.id and not any("x0" in names for names in changed(after))


def test_a_new_threshold_or_table_governs_later_answers(engine):
    assert engine.update(data=table(seed=5)).kept > 12
    assert engine.explain(HIGH).prediction["outcome"] == 1
    assert "its outcome changed" in engine.update(threshold={1: 0.9}).dropped
    engine.update(data=table(seed=6))  # which keeps the threshold
    answer = engine.explain(HIGH)
    assert answer.prediction["outcome"] == 0
    assert answer.counterfactuals[0]["prediction"]["score"] > 0.9
    narrow = engine.update(model=linear(WEIGHTS[:3]), data=table(width=3))
    assert (narrow.kept, list(narrow.dropped)) == (0, ["the features changed"])


def test_a_refused_update_changes_nothing(engine):
    before = store(engine).checkpoint()
    for change in ({}, {"policy": {"immutable": ["x9"]}}, {"explainers": ["lim"]}):
        with pytest.raises(InputError):
            engine.update(**change)
    assert store(engine).checkpoint() == before


def test_a_model_refitted_in_place_serves_nothing_until_it_is_registered(tmp_path):
    frame = table()
    model = LogisticRegression().fit(frame, frame.x0 > 0)
    with engine_of(tmp_path / "cases", model, count=8) as engine:
        assert engine.explain(HIGH).prediction["outcome"]
        model.fit(frame, frame.x0 < 0)
        for call in (
            lambda: engine.explain(HIGH),
            engine.populate,
            lambda: engine.update(options=2),
        ):
            with pytest.raises(ChangedModelError):
                call()
        assert engine.update(model=model).kept == 0
        assert not engine.explain(HIGH).prediction["outcome"]


def test_a_change_that_spares_the_reference_rows_is_seen_in_a_repeat(tmp_path):
    exceptions = []
    model = Logistic(lambda frame: np.where(frame.x5.isin(exceptions), -3, frame.x0))
    with engine_of(tmp_path / "cases", model, count=0) as engine:
        engine.explain(HIGH | {"x5": 3.0})
        exceptions.append(3.0)
        with pytest.raises(ChangedModelError, match="explained before"):
            engine.explain(HIGH | {"x5": 3.0})


def test_populate_covers_a_rare_outcome_is_nested_and_adds_nothing_twice(tmp_path):
    def rows(engine):
        return [record["instance"] for record in engine.audit.records()]

    rare = linear(bias=4)
    with engine_of(tmp_path / "a", rare, 2) as stepwise, engine_of(tmp_path / "b", rare, 0) as once:
        assert {r["prediction"]["outcome"] for r in stepwise.audit.records()} == {0, 1}
        result = stepwise.populate(count=10)
        assert (result.added, result.present, result.cases) == (8, 2, 10)
        once.populate(pd.concat([table()[::-1], table()]), count=10)
        assert rows(once) == rows(stepwise)
        checkpoint = store(once).checkpoint()
        assert once.populate(count=10).added == 0 and store(once).checkpoint() == checkpoint


def test_populate_counts_a_row_with_feedback_once_and_leaves_a_rejected_case_out(engine):
    engine.feedback(engine.explain(HIGH), infeasible=["x0"])
    assert [engine.populate(pd.DataFrame([HIGH])).added for _ in range(2)] == [1, 0]
    engine.feedback(1, "reject")
    assert engine.populate(count=16).added == 0 and 1 not in members(engine)
