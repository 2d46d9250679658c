"""The counterfactuals, and when the search widens."""

from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy.special import logit

from cbr_xai import Policy
from cbr_xai.consensus import ensemble
from cbr_xai.methods import registry
from tests.counterfactuals.asking import Logistic
from tests.cycle.support import (
    OURS,
    WEIGHTS,
    Plugin,
    answers,
    linear,
    people,
    problem_of,
    table,
)
from tests.policy import test_never_broken as lawyer

ROWS = people(20, seed=3)
HIGH = dict.fromkeys(table(), 1.0)


def sets(record):
    return [set(option["changes"]) for option in record["counterfactuals"]]


def least_distance(row, margin):
    """On a linear model, spend the heaviest feature's room first. Every range is 4."""
    x = np.array(list(row.values()))
    need, total = abs(x @ WEIGHTS) + margin, 0.0
    for weight, value in zip(WEIGHTS[:5], x[:5], strict=True):
        used = min(2 + np.sign(x @ WEIGHTS * weight) * value, need / abs(weight))
        need, total = need - used * abs(weight), total + used / 4
    return total


@pytest.mark.parametrize("full", [False, True])
def test_advice_on_a_linear_model_is_near_the_exact_optimum_for_its_margin(problem, past, full):
    firsts = [r["counterfactuals"][0] for r in answers(problem, ROWS, past, full=full)]
    margins = [logit(option["prediction"]["score"]) for option in firsts]
    ratios = np.array([o["distance"] for o in firsts]) / list(map(least_distance, ROWS, margins))
    assert ratios.min() >= 1 - 1e-4 and 0.3 < np.median(margins) < 1
    assert np.median(ratios) < 1.05 and ratios.mean() < 1.25  # support may cost some distance


@pytest.fixture(scope="module")
def coarse():
    """Few values a column, so that there are rows which differ in two features only."""
    problem = problem_of(frame=table().round().clip(-1, 1))
    return problem, answers(problem, problem.schema.decode(problem.rows[:16]).to_dict("records"))


@pytest.mark.parametrize("name", [*registry.OWN_SEARCH, *registry.GENERATORS])
def test_every_generator_works_alone(coarse, name):
    problem, past = coarse
    (record,) = answers(problem, [HIGH | {"x0": 0, "x3": 0}], past, generators=[name])
    (report,) = record["search"]["generators"]
    assert report["name"] == name and "error" not in report
    assert {option["method"] for option in record["counterfactuals"]} == {name}


def test_options_differ_and_the_diversity_setting_spreads_them():
    problem = problem_of(linear(np.linspace(1, 0.7, 6), bias=5))
    past, overlaps = answers(problem, people(16)), []
    for diversity in (0, 1):
        records = answers(problem, ROWS, past, diversity=diversity)
        pairs = [pair for record in records for pair in combinations(sets(record), 2)]
        assert len(pairs) > 2 * len(ROWS) and not any(a <= b or b <= a for a, b in pairs)
        overlaps.append(np.mean([len(a & b) / len(a | b) for a, b in pairs]))
    assert overlaps[1] < 0.9 * overlaps[0]
    assert {len(sets(record)) for record in answers(problem, ROWS, past, options=1)} == {1}


def test_no_option_is_padded_with_a_token_change(problem, past):
    """A nudge to the top reason would buy support, and make one option look like two."""
    padded = total = 0
    for record in answers(problem, people(100, seed=4), past):
        own = record["instance"]
        for option in record["counterfactuals"]:
            moves = np.array([option["changes"].get(name, own[name]) - own[name] for name in own])
            tokens = (moves != 0) & (np.abs(moves) < min(0.1, np.abs(moves).max() / 10))
            x = np.array(list(own.values()))
            without = (x + moves * ~tokens) @ WEIGHTS * np.sign(x @ WEIGHTS)
            padded, total = padded + (tokens.any() and without < -0.001), total + 1
    assert total > 200 and padded <= 0.02 * total


def test_ensemble_mcf_ranks_the_generators_offers(past):
    offers = {
        "blunt": {"x0": -1.0},
        "wide-1": {"x0": -2, "x2": 0.0, "x3": 0.0},
        "wide-2": {"x0": -2, "x2": 0.1, "x4": 0.0},
    }
    plugins = [Plugin(name, generate=lambda q, c=c: [c]) for name, c in offers.items()]
    row = dict.fromkeys(table(), 0.0) | {"x0": 0.5, "x2": -0.1, "x3": 0.1, "x4": 0.1}
    problem = problem_of(plugins=plugins, generators=list(offers))
    (record,) = answers(problem, [row], past, full=True)
    x, rows = (problem.schema.encode(r) for r in ([row], [row | c for c in offers.values()]))
    best = ensemble.ensemble_mcf(x[0], rows, problem.schema.span, names=list(offers))[0]
    assert record["search"]["consensus"] == list(offers)[best]


def test_the_front_is_valid_and_no_row_of_it_beats_another(problem, past):
    (record,) = answers(problem, [HIGH], past, generators=["nsga-mcf"])
    rows = problem.schema.encode([HIGH | option["changes"] for option in record["front"]])
    assert len(rows) == len(np.unique(rows, axis=0)) > 3 and (rows @ WEIGHTS < 0).all()
    unlike = problem.rows[problem.rows @ WEIGHTS < 0]
    remote = np.abs(rows[:, None] - unlike).sum(axis=2).min(axis=1)
    scores = np.column_stack([np.abs(rows - 1).sum(axis=1), (rows != 1).sum(axis=1), remote])
    scores = np.column_stack([scores, rows @ WEIGHTS])  # less is further past the cut-off
    assert not any((a < b - 1e-9).all() for a, b in permutations(scores, 2))
    assert answers(problem, [HIGH], past)[0]["front"] == []


def test_the_semifactual_is_a_large_hopeful_change_that_changes_nothing(problem, past):
    row = HIGH | {"x0": 2.0, "x1": 2.0}
    (record,) = answers(problem, [row], past)
    ((name, value),) = record["semifactual"]["changes"].items()
    assert abs(value - row[name]) >= 1 and value in table()[name].tolist()
    assert record["semifactual"]["prediction"]["outcome"] == record["prediction"]["outcome"]
    assert record["semifactual"]["prediction"]["score"] < record["prediction"]["score"]


@pytest.mark.parametrize("generators", [["search"], ["nice"]])
@pytest.mark.parametrize(
    ("rules", "named"),
    [
        ({"immutable": ["x0", "x5"]}, "x0: immutable."),
        ({"increase_only": ["x0", "x5"]}, "x0: increase only."),
        ({"bounds": {"x0": (0.5, None), "x5": (0, 1)}}, "x0: at least 0.5."),
    ],
)
def test_the_rule_in_the_way_is_named(rules, named, generators):
    problem = problem_of(linear(np.eye(6)[0]), policy=Policy(**rules), generators=generators)
    (record,) = answers(problem, [HIGH])
    assert record["counterfactuals"] == []
    assert record["no_counterfactual_reason"].endswith(f"ruled out by: {named}")


def test_the_semifactual_is_never_a_tie():
    step = Logistic(lambda f: np.where(f.x0 == 1, -2.0, 0.0))
    problem = problem_of(step, table(width=1), explainers=["occlusion"])
    assert answers(problem, [{"x0": 1}])[0]["semifactual"] is None


def test_a_row_that_has_the_wanted_outcome_needs_no_advice(problem, past):
    (record,) = answers(problem, [HIGH], past, desired=1)
    assert "already has" in record["no_counterfactual_reason"]
    assert record["counterfactuals"] == record["widened"] == []


def test_too_few_cases_and_a_far_row_widen_and_teach(problem, past):
    usual, far = answers(problem, [HIGH, HIGH | {"x0": 30.0}], past)
    (alone,) = answers(problem, [HIGH])
    assert (usual["widened"], usual["learned"]) == ([], False)
    for record, words in ((far, "unlike any case"), (alone, "too few similar cases")):
        assert words in record["widened"][0] and record["learned"]
        assert record["counterfactuals"]


def test_a_search_that_finds_nothing_widens(past):
    corner = Logistic(lambda f: np.where((f.x0 < -0.5) & (f.x1 < -0.5) & (f.x2 < -0.5), -4, 4))
    problem = problem_of(corner, generators=[])
    problem.spec.panel["generators"] = ["search", "unlike"]  # named ones would run at once
    (record,) = answers(problem, [HIGH], past)
    assert "The quick search found no advice." in record["widened"] and record["learned"]
    assert sets(record) == [{"x0", "x1", "x2"}]


def test_a_narrow_window_is_found_and_called_unstable(past):
    middle = table().x0.sort_values().iloc[170]  # one row shows that the window is there
    window = Logistic(lambda f: np.where((f.x0 - middle).abs() < 0.01, -4, 4))
    (record,) = answers(problem_of(window, generators=["search", "unlike"]), [HIGH], past)
    assert record["counterfactuals"][0]["stability"] < 0.9


def test_a_pocket_that_an_overshoot_leaves_loses_to_firm_ground(past):
    model = Logistic(lambda f: np.where(((f.x0 - 0.6).abs() < 0.03) | (f.x0 < 0), -4, 4))
    (record,) = answers(problem_of(model), [HIGH], past)
    first = record["counterfactuals"][0]
    assert first["changes"]["x0"] < 0 and first["stability"] == 1


def test_advice_that_the_reasons_do_not_back_has_little_support(past):
    row = dict.fromkeys(table(), 0.0) | {"x0": 1.5, "x1": -1.7}
    plugin = Plugin("odd", generate=lambda q: [{"x3": -2.0}])
    (record,) = answers(problem_of(plugins=[plugin], generators=["odd"]), [row], past)
    assert sets(record) == [{"x3"}] and record["agreement"]["support"] < 0.1


def _merit(frame):
    numbers = frame[["a", "b", "c"]].astype(float).fillna(1.0) @ [0.2, -0.3, 0.35]
    return (
        numbers + frame.grade.isin(["high", "top"]) + (frame.colour == "blue") - 3.1234
    )  # never a tie


@settings(max_examples=40, phases=[Phase.generate], deadline=None, derandomize=True, database=None)
@given(lawyer.policies(), st.randoms(use_true_random=True))
def test_no_answer_breaks_a_policy_and_each_predicts_as_shown(policy, rng):
    columns = {name: rng.choices(list(own), k=60) for name, own in lawyer.CATEGORIES.items()}
    columns |= {
        n: rng.choices(range(*ends), k=60) for n, ends in {"a": (0, 20), "b": (-1, 9)}.items()
    }
    frame = pd.concat([lawyer.TABLE, pd.DataFrame(columns).assign(c=columns["b"][::-1])])
    generators = ["reused", "search", "guided", "unlike", "nice", "discern", "nsga-mcf"]
    model = Logistic(_merit)
    problem = problem_of(model, frame, policy, generators=generators, explainers=OURS[:3])
    past = answers(problem, frame[4:10].to_dict("records"), generators=generators[:-1])
    odd = [row | {"a": row["a"] and int(row["a"]), "b": 3} for row in lawyer.people(rng, 2)]
    for record in past + answers(problem, odd, past):
        own, advised = record["instance"], record["counterfactuals"] + record["front"]
        assert bool(record["counterfactuals"]) != bool(record["no_counterfactual_reason"])
        for option in filter(None, [*advised, record["semifactual"]]):
            assert lawyer.obeys(policy, own, own | option["changes"])
            (chances,) = model.predict_proba(pd.DataFrame([own | option["changes"]]))
            shown = {"outcome": chances.argmax(), "score": pytest.approx(chances.max())}
            assert option["prediction"] == shown
            assert (shown["outcome"] != record["prediction"]["outcome"]) == (option in advised)
