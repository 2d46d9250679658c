"""Which explainers run, and how they are joined."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from cbr_xai.attributions.occlusion import occlusion
from cbr_xai.models.tasks import run
from cbr_xai.problem.players import adding_up
from cbr_xai.reasons.labels import principal
from cbr_xai.records.codes import EXCLUSIONS
from tests.cycle.support import (
    OURS,
    WEIGHTS,
    Plugin,
    answers,
    impostors,
    linear,
    people,
    problem_of,
    ran,
    skipped,
    table,
)
from tests.reasons.support import explained, told

ROWS = people(8, seed=2)


def vector(part):
    return np.array(list(part["values"].values()))


def story(record):
    return set(principal(vector(record["attribution"])).tolist())


def honest(query):
    return run(occlusion(query), query.predict).values


@pytest.mark.parametrize(("width", "stepped"), [(2, False), (3, True), (6, False), (15, True)])
def test_explainers_that_guess_gain_no_weight_and_are_never_chosen(width, stepped):
    frame, model = table(width=width), linear(np.resize(WEIGHTS, width))
    if stepped:
        classes = model.predict_proba(frame).argmax(axis=1)
        model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(frame, classes)
    names = [plugin.name for plugin in impostors()]
    problem = problem_of(model, frame, plugins=impostors(), explainers=OURS + names)
    whole = [explained(problem, row) for row in people(6, width)]
    for reasons in whole:
        results = ran(told(reasons))
        assert all(results[name]["left_out"] and not results[name]["weight"] for name in names)
    for row in people(6, width, seed=2):
        assert not set(names) & set(explained(problem, row, whole).runs)


def test_a_guesser_that_the_case_base_has_not_met_gains_no_weight_either(past):
    names = [plugin.name for plugin in impostors()]
    problem = problem_of(plugins=impostors())
    assert not set(names) & set(problem.spec.calibration["explainers"])
    for record in answers(problem, ROWS[:3], past, explainers=OURS + names, selection="all"):
        assert [ran(record)[name]["weight"] for name in names] == [0] * len(names)


@pytest.mark.parametrize("how", ["weighted", "mean", "median", "max"])
def test_the_consensus_is_the_stated_aggregate(problem, how):
    for row in ROWS[:3]:
        reasons = explained(problem, row, aggregation=how)
        whole = told(reasons)["attribution"]
        kept = [result for result in whole["explainers"] if "left_out" not in result]
        shares = np.array([vector(result) / np.abs(vector(result)).sum() for result in kept])
        weights = np.array([result["weight"] for result in kept])
        wanted = {
            "weighted": weights @ shares,
            "mean": shares.mean(axis=0),
            "median": np.median(shares, axis=0),
            "max": shares[0],
        }[how]
        assert len(kept) > 3 and weights.sum() == pytest.approx(1, 1e-5)
        for side in (wanted > 0, wanted < 0):  # each side is scaled, so that the values add up
            ratios = vector(whole)[side] / wanted[side]
            assert ratios == pytest.approx(np.full(len(ratios), ratios[:1]), rel=1e-2)
        assert whole["baseline"] + vector(whole).sum() == pytest.approx(reasons.query.score)
        assert whole["residual"] == 0


@pytest.mark.parametrize("seed", range(20))
def test_adding_up_keeps_signs_zeros_and_order(seed):
    rng = np.random.default_rng(seed)
    values, total = np.array([0, 1, -1, *rng.normal(size=4)]), rng.normal() * 10.0 ** (seed - 10)
    added = adding_up(values, total)
    assert added.sum() == pytest.approx(total, rel=1e-9, abs=1e-12)
    assert (np.sign(added) == np.sign(values)).all() and (added.argsort() == values.argsort()).all()
    assert adding_up(np.array([1.0, 2.0]), -1.0).tolist() == [1, 2]


def test_a_jumpy_explainer_weighs_much_less_than_a_steady_one():
    def jumpy(query):
        return honest(query) * query.rng("jumps").uniform(0.1, 1.9, 6)

    plugins = [Plugin("steady", attribute=honest), Plugin("jumpy", attribute=jumpy)]
    problem = problem_of(plugins=plugins, explainers=["shapley", "steady", "jumpy"])
    results = ran(told(explained(problem, ROWS[0])))
    assert results["jumpy"]["robustness"] < results["steady"]["robustness"]
    assert 0 < results["jumpy"]["weight"] < 0.6 * results["steady"]["weight"]


@pytest.mark.parametrize("settings", [{"weighting": "alignment"}, {"anchor": "boundary"}])
def test_the_settings_change_the_weights_and_the_row_does_not(problem, settings):
    first, second = (explained(problem, row, **settings).weights for row in ROWS[:2])
    assert first == pytest.approx(second)
    assert first != pytest.approx(explained(problem, ROWS[0]).weights, abs=1e-3)


def test_an_unfaithful_explainer_is_shown_but_has_no_say():
    plugin = Plugin("upside-down", attribute=lambda query: -honest(query))
    problem = problem_of(plugins=[plugin], explainers=[*OURS, plugin.name])
    for row in ROWS[:3]:
        record = told(explained(problem, row))
        assert ran(record)[plugin.name]["left_out"] and not ran(record)[plugin.name]["weight"]
        assert record["reasons"][0]["status"] == "agreed"


def test_a_few_explainers_run_afresh_and_the_rest_are_accounted_for(problem, past):
    quick, whole = answers(problem, ROWS, past), [told(explained(problem, row)) for row in ROWS]
    assert sum(len(ran(record)) <= 3 for record in quick) > 3
    for record, full in zip(quick, whole, strict=True):
        assert sorted([*ran(record), *skipped(record)]) == sorted(OURS)
        assert all(r["values"] == ran(full)[name]["values"] for name, r in ran(record).items())
        assert story(record) == story(full)


def test_a_close_call_runs_every_explainer_and_equals_the_whole_panel(problem):
    cases = [explained(problem, row) for row in people(12)]
    close = dict(zip(table(), [1.8, 1.8, -1.8, 0.6, 0.9, 0], strict=True))
    shift = np.linspace(0.2, 1.8, 17)
    gaps = [np.diff(explained(problem, close | {"x4": x4}).values[3:5])[0] for x4 in shift]
    close["x4"] = shift[np.abs(gaps).argmin()]
    quick, whole = explained(problem, close, cases), explained(problem, close)
    assert list(quick.runs) == OURS and (quick.values == whole.values).all()
    assert told(quick)["reasons"][3]["tied_with"] in (["x3"], ["x4"])
    assert len(explained(problem, close | {"x4": -1.5, "x3": 1.8}, cases).runs) < len(OURS)


@pytest.mark.parametrize("spoil", ["noise", "unanimous", "absent"])
def test_poor_cases_cost_time_and_never_the_answer(problem, past, spoil):
    rng, spoilt = np.random.default_rng(0), deepcopy(past)
    for record in spoilt:
        first, *others = record["attribution"]["explainers"]
        for result in others:
            noise = dict(zip(table(), rng.normal(size=6).tolist(), strict=True))
            result["values"] = noise if spoil == "noise" else first["values"]
        if spoil == "absent":
            record["attribution"]["explainers"] = others
    for row, record in zip(ROWS, answers(problem, ROWS, spoilt), strict=True):
        assert story(record) == story(told(explained(problem, row)))


def test_among_subsets_as_cheap_the_one_that_supported_the_advice_is_chosen(problem, past):
    for favourite in ("lime", "integrated-gradients"):
        records = deepcopy(past)
        for record in records:
            record["counterfactuals"] = [{"changes": {"x3": 0.0}}]
            for name, result in ran(record).items():
                values = [9, 8, 7, 6 + 0.1 * (name == favourite), -1, 0]
                result.update(values=dict(zip(table(), values, strict=True)), model_rows=100)
        row = dict(zip(table(), [1.8, 1.8, -1.8, 1.8, -1.8, 0], strict=True))
        assert list(ran(answers(problem, [row], records)[0])) == ["shapley", favourite]


def test_each_cause_of_skipping_is_named(past):
    zero = Plugin("zero", attribute=lambda query: np.zeros(6))
    problem = problem_of(plugins=[zero], explainers=[])
    row = dict(zip(table(), [1.8, 1.8, -1.8, 1.8, -1.8, 0], strict=True))
    causes = skipped(answers(problem, [row], past)[0])
    assert "slow to load" in causes.pop("shap") and causes.pop("zero") == EXCLUSIONS["constant"]
    assert any("settled" in cause for cause in causes.values())


def test_a_problem_without_stored_tests_is_tested_when_first_asked(problem):
    older = problem_of()
    older.spec = replace(older.spec, calibration=None)
    assert (explained(older, ROWS[0]).values == explained(problem, ROWS[0]).values).all()


@pytest.mark.parametrize(("desired", "direction"), [((None, -2), 1), ((2, None), -1)])
def test_a_regressions_values_raise_the_prediction_whichever_way_the_goal_lies(desired, direction):
    problem = problem_of(lambda frame: frame.to_numpy() @ WEIGHTS)
    row = dict.fromkeys(table(), 0.0) | {"x0": 1.5, "x1": -1.8}
    (record,) = answers(problem, [row], desired=desired, explainers=OURS[:3])
    assert record["attribution"]["direction"] == direction
    assert vector(record["attribution"])[:2] == pytest.approx([1.5, -1.44], abs=0.25)
    assert record["reasons"][0]["feature"] == ("x0" if direction == 1 else "x1")
