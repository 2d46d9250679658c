"""The reasons are a steady function of the row, and are true of the model."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

from cbr_xai import Policy
from cbr_xai.problem.sample import content_order
from cbr_xai.reasons.labels import principal
from cbr_xai.reasons.screening import _sample_scale
from cbr_xai.tables.schema import describe_column
from tests.cycle.support import OURS, WEIGHTS, Plugin, people, problem_of, ran, table
from tests.problems import fit, loans, make_problem
from tests.reasons.support import explained, told

ROW = {"x0": 1.5, "x1": 1.0, "x2": -1.0, "x3": 1.0, "x4": -1.0, "x5": 0.5}


@pytest.fixture(scope="module")
def forest():
    return fit(RandomForestClassifier(20, max_depth=6, random_state=0), loans())


def test_the_seed_and_the_order_of_the_table_change_nothing(forest):
    data, new = loans(), loans(4, seed=1).to_dict("records")
    first, second = (
        make_problem(forest, frame, target="decision", id_column="applicant", seed=seed)
        for frame, seed in ((data, 0), (data.sample(frac=1, random_state=1), 7))
    )
    for row in new:
        assert told(explained(first, row, explainers=OURS)) == told(
            explained(second, row, explainers=OURS)
        )


def test_a_twin_gets_nearly_the_same_values_from_every_explainer(forest):
    problem = make_problem(forest, loans(), target="decision", id_column="applicant")
    for row in loans(12, seed=1).dropna().to_dict("records"):
        own, twin = (
            explained(problem, row | {"income": row["income"] + more}, explainers=OURS)
            for more in (0, 1)
        )
        assert twin.shares == pytest.approx(own.shares, abs=0.02)
        assert set(principal(twin.values)) == set(principal(own.values))


def test_a_sample_depends_on_the_content_alone_and_takes_its_share_of_equal_rows():
    def sample(frame):
        columns = [describe_column(name, frame[name], False) for name in frame]
        return frame.iloc[content_order(frame, columns)[:500]].astype(plain.dtypes)

    plain = pd.DataFrame({"n": [0.5, 2.0, np.nan, 0.5] * 1000, "job": list("abaa") * 1000})
    saved = plain.astype({"n": "float32", "job": "category"}).sample(frac=1, random_state=0)
    assert sample(plain).reset_index(drop=True).equals(sample(saved).reset_index(drop=True))
    assert (sample(plain).n == 0.5).mean() == pytest.approx(0.5, abs=0.06)


def test_the_population_holds_its_share_of_a_rare_value_that_the_model_makes_much_of():
    frame = table(1000, width=12).assign(gain=np.arange(1000) % 25 // 24 * 9000.0)
    frame.loc[::20, "gain"] += 100
    problem = make_problem(lambda f: f.x0 + f.x1 + 8 * (f.gain > 5000), frame)
    assert np.count_nonzero(problem.population(problem.rows[0]).rows[:, -1] > 5000) == 2


def test_a_column_that_the_model_does_not_read_gets_exactly_zero_from_every_explainer():
    noisy = Plugin("noisy", attribute=lambda query: query.x * WEIGHTS / 5 + 0.01)
    problem = problem_of(plugins=[noisy], explainers=[*OURS, "shap", "noisy"])
    for row in people(3):
        record = told(explained(problem, row))
        parts = [record["attribution"], *ran(record).values()]
        assert [part["values"]["x5"] for part in parts] == [0] * 9


def test_a_column_that_matters_only_for_this_row_is_not_taken_for_unread():
    problem = problem_of(lambda f: f.x0 + 5 * ((f.x4 > 3) & (f.x5 > 3)))
    assert problem.spec.calibration["influence"][1:] == [0] * 5
    values = explained(problem, ROW | {"x4": 4, "x5": 4}).values
    assert values[1:4].tolist() == [0] * 3 and values[4:] == pytest.approx([2.5, 2.5], abs=0.6)


def test_a_flat_model_has_no_reasons():
    record = told(explained(problem_of(lambda f: 0 * f.x0 + 3), ROW))
    assert not record["reasons"] and not any(record["attribution"]["values"].values())


def test_shap_sees_a_large_number_that_varies_little():
    frame = table(width=2).assign(time=1.7e9 + np.arange(300.0))
    problem = problem_of(lambda f: f.x0 + (f.time - 1.7e9) / 30, frame, explainers=["shap"])
    values = explained(problem, {"x0": 0, "x1": 0, "time": 1.7e9 + 299}).values
    assert values[2] == pytest.approx(5, abs=0.1)


@pytest.mark.parametrize("dtype", [int, bool])
def test_a_one_hot_group_is_one_reason_and_never_has_two_levels_on(dtype):
    homes = np.resize(["own", "own", "rent", "free"], 300)
    dummies = pd.get_dummies(pd.Series(homes), prefix="home", dtype=dtype)
    levels_on = set()

    def model(rows):
        levels_on.update(rows[list(dummies)].sum(axis=1))
        return rows.x0 + 0.5 * rows.x1 + 3.0 * rows.home_rent + 1.0 * rows.home_free

    policy = Policy(groups={"home": list(dummies)}, protected=["home_rent"])
    problem = problem_of(model, table(width=2).join(dummies), policy, explainers=[*OURS, "shap"])
    problem.spec = problem.spec.from_json(problem.spec.to_json() | {"calibration": None})
    levels_on.clear()  # registration also probes single columns
    record = told(explained(problem, {"x0": 1, "x1": 1, **dummies.iloc[2].to_dict()}))
    first, values = record["reasons"][0], record["attribution"]["values"]
    assert levels_on == {1}
    assert (first["feature"], first["value"], first["protected"]) == ("home", "rent", True)
    assert first["columns"] == list(dummies) and first["contribution"] == values["home_rent"]
    assert [values[name] for name in dummies] == pytest.approx([0, 0, 2], abs=0.1)


def test_a_wide_row_takes_few_rows_for_each_column_and_keeps_its_values():
    weights = np.append(1 / np.arange(1, 101), np.zeros(100))
    problem = problem_of(lambda f: f.to_numpy() @ weights, table(width=200))
    reasons = explained(problem, dict.fromkeys(problem.schema.names, 1.0))
    exact = weights * (1 - reasons.query.background.mean(axis=0))
    assert np.abs(reasons.values - exact).sum() < 0.1 * exact.sum()
    assert reasons.values.sum() == pytest.approx(exact.sum()) and not reasons.values[100:].any()
    assert reasons.query.cost["model_rows"] < 50 * 200


def test_one_number_scales_every_sample():
    problem = problem_of(lambda f: f.to_numpy().sum(axis=1), table(width=20))
    problem.settings = SimpleNamespace(**vars(problem.settings) | {"budget": 400})
    problem.settings.changed = lambda _: problem.settings
    reasons = explained(problem, people(1, width=20)[0])
    assert _sample_scale(reasons.query, 20) < 0.1 and list(reasons.runs) == OURS
    assert reasons.query.cost["model_rows"] < 500


def test_one_family_alone_agrees_on_nothing():
    record = told(explained(problem_of(explainers=["occlusion", "pdp"]), ROW))
    assert {reason["status"] for reason in record["reasons"]} == {"unchecked"}


def test_a_reason_that_one_family_cannot_see_is_contested_and_agreement_is_low():
    def either(rows):
        return 4.0 * ((rows.x0 > 1) | (rows.x1 > 1)) + 0.3 * rows.x2

    problem = problem_of(either, table(width=3), explainers=["shapley", "occlusion"])
    record = told(explained(problem, {"x0": 1.5, "x1": 1.5, "x2": 1}))
    assert record["reasons"][0]["contested_by"] == ["occlusion"] and record["agreement"]["low"]


def test_a_value_smaller_than_its_error_is_not_listed():
    def either(rows):
        return 1.0 * ((rows.x0 > 1) | (rows.x1 > 1)) + 3 * rows.x2

    problem = problem_of(either, table(width=3), explainers=["shapley", "occlusion"])
    reasons = explained(problem, {"x0": 1.5, "x1": 1.5, "x2": 1})
    assert len(told(reasons)["reasons"]) == 3
    reasons.errors[:2] = 1.01 * reasons.values[:2]
    assert [reason["feature"] for reason in told(reasons)["reasons"]] == ["x2"]
