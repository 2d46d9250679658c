"""Which explainers run, and how they are joined."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from cbr_xai.attributions.occlusion import occlusion
from cbr_xai.consensus.alignment import alignment_weights
from cbr_xai.models.tasks import run
from cbr_xai.problem.query import Query
from cbr_xai.reasons.parameters import REASONS
from cbr_xai.reasons.selection import NeighbourStats
from cbr_xai.records.codes import EXCLUSIONS
from tests.cycle.support import (
    OURS,
    WEIGHTS,
    Plugin,
    answers,
    case_of,
    impostors,
    linear,
    people,
    problem_of,
    ran,
    skipped,
    table,
)

ROWS = people(8, seed=2)


def vector(part):
    return np.array(list(part["values"].values()))


def stats(problem, records):
    return NeighbourStats(tuple(OURS), [case_of(problem, record) for record in records], 6)


@pytest.mark.parametrize("width", [2, 3, 6, 15])
@pytest.mark.parametrize("stepped", [False, True])
def test_explainers_that_guess_gain_no_weight_and_are_never_chosen(width, stepped):
    frame, model = table(width=width), linear(np.resize(WEIGHTS, width))
    if stepped:
        classes = model.predict_proba(frame).argmax(axis=1)
        model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(frame, classes)
    names = [plugin.name for plugin in impostors()]
    problem = problem_of(model, frame, plugins=impostors(), explainers=OURS + names)
    whole = answers(problem, people(30, width), full=True)
    quick = answers(problem, people(30, width, seed=2), whole)
    for record in whole:
        assert all(ran(record)[name]["left_out"] for name in names)
    for record in quick:
        assert not any(ran(record)[name]["weight"] for name in names if name in ran(record))
    chosen = [record for record in quick if not record["widened"]]
    assert len(chosen) > 10 and not any(name in ran(r) for r in chosen for name in names)


@pytest.mark.parametrize("settings", [{"selection": "all"}, {}])
def test_a_guesser_that_no_case_has_met_gains_no_weight_either(past, settings):
    names = [plugin.name for plugin in impostors()]
    problem = problem_of(plugins=impostors(), explainers=OURS + names)
    problem.spec = replace(problem.spec, far=0.0)  # every answer widens
    for record in answers(problem, people(30, seed=2), past, **settings):
        assert [ran(record)[name]["weight"] for name in names] == [0] * len(names)


@pytest.mark.parametrize("how", ["weighted", "mean", "median", "max"])
def test_the_consensus_is_the_stated_aggregate(problem, how):
    for record in answers(problem, ROWS[:3], full=True, aggregation=how):
        kept = [result for result in ran(record).values() if "left_out" not in result]
        shares = np.array([vector(result) / np.abs(vector(result)).sum() for result in kept])
        trust = np.array([result["robustness"] for result in kept])
        wanted = {
            "weighted": trust @ shares,
            "mean": shares.mean(axis=0),
            "median": np.median(shares, axis=0),
            "max": shares[trust.argmax()],
        }[how]
        whole = record["attribution"]
        assert len(kept) > 3 and sum(result["weight"] for result in kept) == pytest.approx(1, 1e-5)
        assert vector(whole) / np.abs(vector(whole)).sum() == pytest.approx(
            wanted / np.abs(wanted).sum(), abs=1e-5
        )
        total = whole["baseline"] + vector(whole).sum() + whole["residual"]
        assert total == pytest.approx(record["prediction"]["score"])


def test_weights_come_from_the_neighbours_robustness_or_alignment(problem, past):
    like = [record for record in past if record["prediction"]["outcome"] == 1][:12]
    row, names = dict.fromkeys(table(), 0.5), ["shapley", "lime", "pdp"]
    robustness = np.array([np.mean([ran(r)[name]["robustness"] for r in like]) for name in names])
    wanted = {
        "robustness": robustness / robustness.sum(),
        "alignment": alignment_weights([[vector(ran(r)[name]) for r in like] for name in names]),
    }
    assert wanted["robustness"] != pytest.approx(wanted["alignment"], abs=1e-3)
    for weighting, weights in wanted.items():
        (record,) = answers(
            problem, [row], like, weighting=weighting, explainers=names, selection="all"
        )
        assert [r["weight"] for r in ran(record).values()] == pytest.approx(weights, abs=1e-5)


def test_an_unfaithful_explainer_is_shown_but_left_out_and_contests_the_reasons():
    plugin = Plugin("upside-down", attribute=lambda q: -run(occlusion(q), q.predict).values)
    problem = problem_of(plugins=[plugin], explainers=[*OURS, plugin.name])
    for record in answers(problem, ROWS, full=True):
        kept = [result["faithfulness"] for result in ran(record).values() if result["weight"]]
        assert min(kept) >= REASONS.row_floor * max(kept) > ran(record)[plugin.name]["faithfulness"]
        assert record["reasons"][0]["status"] == "contested"
        assert plugin.name in record["reasons"][0]["contested_by"]


def test_a_few_explainers_run_afresh_and_the_rest_are_accounted_for(problem, past):
    quick, whole = answers(problem, ROWS, past), answers(problem, ROWS, full=True)
    pairs = [pair for pair in zip(quick, whole, strict=True) if not pair[0]["widened"]]
    assert len(pairs) > 4
    for record, full in pairs:
        assert len(ran(record)) in (2, 3)
        assert sorted([*ran(record), *skipped(record)]) == sorted(OURS)
        assert all(r["values"] == ran(full)[name]["values"] for name, r in ran(record).items())
        assert record["cost"]["model_rows"] < full["cost"]["model_rows"] / 2


def test_the_neighbours_choose_for_support_but_never_below_the_floor(problem, past):
    def chosen(faithfulness):
        records = deepcopy(past)
        for record in records:
            changes = record["counterfactuals"][0]["changes"]
            for name, result in ran(record).items():
                named = changes if name in ("pdp", "lime") else ["x5"]
                rest = 0.1 * (name in ("pdp", "lime"))
                result["values"] = {n: 1.0 if n in named else rest for n in result["values"]}
                result["faithfulness"] = faithfulness if name == "pdp" else 1.0
                result.pop("left_out", None)
        known = stats(problem, records)
        return known.choose(Query(problem, past[0]["instance"]), np.empty((0, 6)), [])[0], known

    assert chosen(1.0)[0] == ["lime", "pdp"]
    names, known = chosen(0.5)
    assert "lime" in names and "pdp" not in names
    assert known.passed_over(OURS.index("pdp")) == EXCLUSIONS["distrusted"]


def test_each_cause_of_skipping_is_named(problem, past):
    names = [*OURS, "shap"]
    (record,) = answers(problem, ROWS[:1], past, explainers=names)
    assert "too few" in skipped(record)["shap"]
    assert any("more support" in reason for reason in skipped(record).values())
    with_shap = deepcopy(past)
    for case in with_shap:
        case["attribution"]["explainers"].append(ran(case)["shapley"] | {"name": "shap"})
    (record,) = answers(problem, ROWS[:1], with_shap, explainers=names)
    assert "slow to load" in skipped(record)["shap"]


def test_an_explainer_is_judged_only_where_it_ran(problem, past):
    without = deepcopy(past[4:])
    for record in without:
        record["attribution"]["explainers"].remove(ran(record)["lime"])
    few, many = stats(problem, past[:4]), stats(problem, past[:4] + without)
    lime = OURS.index("lime")
    assert many.usable[lime]
    assert many.faithfulness[lime] == pytest.approx(few.faithfulness[lime])
    assert many.robustness[lime] == pytest.approx(few.robustness[lime])


def test_early_choices_do_not_lock_in(problem, past):
    winners = answers(problem, people(12), full=True, aggregation="max")
    assert stats(problem, winners).usable[:5].all()
    slandered = deepcopy(past)
    for record in slandered:
        ran(record)["lime"].update(weight=0, excluded="constant")
    later = answers(problem, ROWS, slandered, full=True)
    assert not any(ran(record)["lime"]["weight"] for record in later)
    assert stats(problem, later).usable[OURS.index("lime")]


@pytest.mark.parametrize(("desired", "direction"), [((None, -2), 1), ((2, None), -1)])
def test_a_regressions_values_raise_the_prediction_whichever_way_the_goal_lies(desired, direction):
    problem = problem_of(lambda frame: frame.to_numpy() @ WEIGHTS)
    row = dict.fromkeys(table(), 0.0) | {"x0": 1.5, "x1": -1.8}
    (record,) = answers(problem, [row], desired=desired, explainers=OURS[:3])
    assert record["attribution"]["direction"] == direction
    assert vector(record["attribution"])[:2] == pytest.approx([1.5, -1.44], abs=0.25)
    assert record["reasons"][0]["feature"] == ("x0" if direction == 1 else "x1")
