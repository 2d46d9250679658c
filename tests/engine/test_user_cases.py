"""The kinds of fault that users report against explanation tools, one test for each."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge

from cbr_xai import Engine, Policy
from cbr_xai.errors import InputError
from tests.engine.lending import QUICK, applicants, check_advice, create, lender, stored
from tests.problems import fit, loans

TRAIN, NEW = loans(300), loans(24, seed=1).drop(columns="decision")
NAMES = list(NEW.columns[1:])
POLICY = Policy(
    immutable=["sex"],
    increase_only=["age"],
    bounds={"debt_ratio": (0.1, 0.7)},
    links=[{"feature": "seniority", "rises_with": "age"}],
    moves={"job": {"none": ["clerk", "driver"], "clerk": ["manager"]}},
)


class Reckless:
    """A generator that ignores the policy."""

    name = "reckless"

    def generate(self, query):
        other = "male" if query.instance["sex"] == "female" else "female"
        return [{"sex": other, "debt_ratio": ratio} for ratio in (0.1, 0.7)]


def make(folder, model, **options):
    given = {"data": TRAIN, "target": "decision", "id_column": "applicant"}
    return Engine.create(folder, model=model, **(given | options))


@pytest.fixture(scope="module")
def forest():
    return fit(RandomForestClassifier(10, max_depth=6, random_state=0), TRAIN)


@pytest.fixture(scope="module")
def linear():
    return fit(LogisticRegression(), TRAIN)


@pytest.fixture(scope="module")
def engine(forest, tmp_path_factory):
    with make(
        tmp_path_factory.mktemp("cases"), forest, policy=POLICY, plugins=[Reckless()]
    ) as made:
        made.populate(count=12)
        yield made


@pytest.fixture(scope="module")
def answers(engine):
    return engine.explain_many(NEW)


@pytest.fixture(scope="module")
def whole(engine):
    return engine.explain(NEW[:1], full=True)


@pytest.fixture(scope="module")
def advice(answers):
    pairs = [(a.instance, a.instance | c["changes"]) for a in answers for c in a.counterfactuals]
    assert len(pairs) >= len(answers)
    return pairs


def test_advice_flips_at_exactly_the_values_shown(answers, forest):
    for answer in answers:
        check_advice(answer, forest.predict, NEW)
        for changes in (option["changes"] for option in answer.counterfactuals):
            assert changes.get("debt_ratio", 0) == round(changes.get("debt_ratio", 0), 3)


def test_the_target_class_is_resolved_for_each_row(tmp_path):
    table = TRAIN.assign(decision=pd.qcut(TRAIN.debt_ratio, 3, ["low", "mid", "high"]).astype(str))
    model = fit(LogisticRegression(), table)
    with make(tmp_path, model, data=table, **QUICK) as engine:
        mixed = engine.explain_many(NEW[:10])
        low = next(answer for answer in mixed if answer.prediction["outcome"] == "low")
        aimed = engine.explain(low.instance, desired="high")
    assert {answer.prediction["outcome"] for answer in mixed} == {"low", "mid", "high"}
    for answer in (*mixed, aimed):
        check_advice(answer, model.predict, NEW)
    assert aimed.record["goal"] == "high"
    assert {option["prediction"]["outcome"] for option in aimed.counterfactuals} == {"high"}


def test_ones_own_cut_off_governs_decision_and_advice(linear, tmp_path):
    def decide(rows):
        return np.where(linear.predict_proba(rows)[:, 1] >= 0.03, "declined", "approved")

    assert (decide(NEW[:8]) != linear.predict(NEW[:8])).any()
    with make(tmp_path, linear, threshold={"declined": 0.03}, **QUICK) as engine:
        for answer in engine.explain_many(NEW[:8]):
            check_advice(answer, decide, NEW)


def test_a_frozen_feature_never_changes_and_violations_are_counted(advice, whole):
    assert all(before["sex"] == after["sex"] for before, after in advice)
    assert not any("sex" in option["changes"] for option in whole.counterfactuals)
    assert whole.record["search"]["discarded"]["sex: immutable"] >= 2


def test_ranges_and_directions_hold_and_malformed_ones_are_refused(advice, linear, tmp_path):
    for before, after in advice:
        assert after["age"] >= before["age"]
        assert after["debt_ratio"] == before["debt_ratio"] or 0.1 <= after["debt_ratio"] <= 0.7
    for policy in ({"bounds": {"age": [60, 30]}}, {"increase_only": ["agee"]}):
        with pytest.raises(InputError, match="age"):
            make(tmp_path, linear, policy=policy)


def test_linked_features_move_together_and_forbidden_moves_are_not_made(advice, linear, tmp_path):
    for before, after in advice:
        assert after["seniority"] - before["seniority"] <= after["age"] - before["age"]
        move = before["job"], after["job"]
        assert move[0] == move[1] or move[1] in POLICY.moves["job"][move[0]]
    policy = POLICY.merged(Policy(immutable=["income", "debt_ratio", "job", "owner"]))
    row = NEW.iloc[0].to_dict() | {"age": 24, "seniority": 1, "job": "clerk", "owner": False}
    with make(tmp_path, linear, policy=policy, **QUICK) as engine:
        answer = engine.explain(row | {"income": 38_000, "debt_ratio": 0.42})
    changes = answer.counterfactuals[0]["changes"]
    assert 0 < changes["seniority"] - 1 <= changes["age"] - 24


def test_an_unreachable_target_is_recorded_and_the_batch_goes_on(tmp_path):
    rows = applicants(2).assign(income=[10_500, 45_000], debt=[0.79, 0.4], job="clerk")
    options = {"policy": {"immutable": ["income", "debt"]}, "explainers": [], "generators": []}
    with create(tmp_path, **options) as engine:
        hopeless, hopeful = engine.explain_many(rows)
    assert hopeless.counterfactuals == []
    assert hopeless.record["no_counterfactual_reason"]
    assert hopeful.counterfactuals[0]["changes"] == {"job": "manager"}


def test_a_missing_value_stays_missing(engine, forest):
    answer = engine.explain(NEW[:1].assign(income=np.nan, job=None))
    assert (answer.instance["income"], answer.instance["job"]) == (None, None)
    check_advice(answer, forest.predict, NEW)
    assert "not provided" in answer.to_html()
    assert answer.neighbours and all(np.isfinite(near["distance"]) for near in answer.neighbours)


def test_an_unseen_category_is_explained_with_a_warning(engine, forest):
    answer = engine.explain(NEW[:1].assign(job="pilot"))
    check_advice(answer, forest.predict, NEW)
    assert any("'pilot'" in warning for warning in answer.warnings)


def test_types_reach_the_model_and_the_record_unchanged(tmp_path):
    table = applicants().assign(branch=[30, 10, 20] * 40, owner=[True, False] * 60)

    def model(rows):
        assert rows.dtypes.equals(table.dtypes[1:])
        assert rows.branch.isin([10, 20, 30]).all()
        return lender(rows) ** (rows.branch / 20)

    options = {"data": table, "categorical": ["branch"], "explainers": [], "generators": []}
    with create(tmp_path, model, **options) as engine:
        answer = engine.explain(table[:1].astype(str))
    assert json.dumps(answer.instance) == json.dumps(table.iloc[:1, 1:].to_dict("records")[0])
    assert not answer.attribution["skipped"]
    assert not any("error" in generator for generator in answer.record["search"]["generators"])


def test_every_method_takes_a_pipeline_that_selects_columns_by_name(whole):
    assert {"shap", "lime"} <= {result["name"] for result in whole.attribution["explainers"]}
    errors = {g["name"]: g.get("error") for g in whole.record["search"]["generators"]}
    assert "dice" in errors and not any(errors.values())


def test_columns_are_matched_by_name(engine, answers):
    assert engine.explain(NEW.iloc[:1, ::-1]).id == answers[0].id
    with pytest.raises(InputError, match="no column 'age'"):
        engine.explain(NEW[:1].drop(columns="age"))


def test_there_is_one_figure_for_each_original_field(whole):
    for result in (whole.attribution, *whole.attribution["explainers"]):
        assert list(result["values"]) == NAMES


def test_contributions_add_up_on_a_stated_scale(answers, forest):
    for answer, chances in zip(answers, forest.predict_proba(NEW), strict=True):
        said = answer.attribution
        total = said["baseline"] + sum(said["values"].values()) + said["residual"]
        assert (said["scale"], total) == ("probability", pytest.approx(chances.max(), abs=1e-6))


def test_the_reference_group_is_declared_and_stored(linear, tmp_path):
    declined, baselines = NEW[linear.predict(NEW) == "declined"][:1], {}
    for reference in ("approved", "borderline"):
        make(tmp_path / reference, linear, reference=reference, **QUICK).close()
        with Engine.open(tmp_path / reference, model=linear) as engine:
            said = engine.explain(declined).attribution
        baselines[said["reference"]["name"]] = said["baseline"]
    assert baselines["rows predicted approved"] < 0.25
    assert baselines["rows nearest the cut-off"] == pytest.approx(0.5, abs=0.1)


def test_order_and_batch_change_no_answer(forest, tmp_path):
    found = []
    for name, rows in (("all", NEW[:8]), ("reversed", NEW[7::-1]), ("alone", NEW[5:6])):
        with make(tmp_path / name, forest, **QUICK) as engine:
            engine.populate(count=8)
            batch = {answer.subject: answer for answer in engine.explain_many(rows)}
            answer = batch[NEW.applicant[5]]
            assert engine.explain(NEW[5:6]).record == answer.record
        found.append(answer.record | {"id": 0, "created": ""})
    assert found[0] == found[1] == found[2]


def test_each_method_is_shown_with_agreement_and_fit(whole):
    results = {result["name"]: result for result in whole.attribution["explainers"]}
    assert set(whole.agreement["matrix"]) == set(results)
    assert 0 < whole.agreement["explainers"] <= 1
    assert 0 < results["lime"]["fit"] < 1
    assert all(name in whole.to_html() for name in results)


def test_a_regression_reaches_a_small_interval(tmp_path):
    table = TRAIN.assign(decision=TRAIN.debt_ratio * 1e-5)
    model = fit(Ridge(), table)
    with make(tmp_path, model, data=table, **QUICK) as engine:
        answer = engine.explain(NEW[:1].assign(debt_ratio=0.7), desired=(2e-6, 2.5e-6))
    check_advice(answer, model.predict, NEW)
    assert all(2e-6 <= c["prediction"]["outcome"] <= 2.5e-6 for c in answer.counterfactuals)


def test_a_case_base_is_moved_reopened_and_added_to(tmp_path):
    with create(tmp_path / "today") as engine:
        engine.populate(count=8)
    moved = (tmp_path / "today").rename(tmp_path / "tomorrow")
    with Engine.open(moved, model=lender) as engine:
        assert engine.populate(applicants(4, seed=1)).cases == 12
        answer = engine.explain(applicants(1, seed=2))
    assert answer.neighbours
    assert json.loads(json.dumps(answer.to_dict())) | {"created": ""} == stored(moved)[-1]


def test_long_work_shows_progress_resumes_and_pays_off(tmp_path, answers, whole):
    seen = []

    def interrupt(done, total):
        seen.append((done, total))
        if done == 4:
            raise KeyboardInterrupt

    with create(tmp_path) as engine:
        with pytest.raises(KeyboardInterrupt):
            engine.populate(count=12, progress=interrupt)
        result = engine.populate(count=12)
    assert seen == [(done, 12) for done in range(5)]
    assert (result.present, result.added) == (4, 8)
    assert (
        np.median([answer.cost["model_rows"] for answer in answers]) < whole.cost["model_rows"] / 2
    )


def test_there_are_a_few_distinct_options(answers, engine):
    for answer in answers:
        changes = [json.dumps(option["changes"]) for option in answer.counterfactuals]
        assert 1 <= len(changes) == len(set(changes)) <= 3
    several = next(answer for answer in answers if len(answer.counterfactuals) > 1)
    assert len(engine.explain(several.instance, options=1).counterfactuals) == 1


@pytest.mark.parametrize("policy", [None, {}, Policy(), Policy(immutable=[], bounds={})])
def test_an_empty_policy_is_accepted(policy, linear, tmp_path):
    with make(tmp_path, linear, policy=policy, **QUICK) as engine:
        check_advice(engine.explain(NEW[:1]), linear.predict, NEW)
