"""Each generator on problems small enough to solve by hand."""

import numpy as np
import pytest
from dice_ml.explainer_interfaces.explainer_base import ExplainerBase

from cbr_xai.counterfactuals.dice import dice_genetic, dice_kdtree, dice_random
from cbr_xai.counterfactuals.discern import discern
from cbr_xai.counterfactuals.explanation_cases import adapted_cases, keane_smyth, smyth_keane
from cbr_xai.counterfactuals.nice import (
    nice_plausibility,
    nice_proximity,
    nice_sparsity,
    reconstruction_error,
)
from cbr_xai.counterfactuals.unlike import unlike_neighbours
from cbr_xai.counterfactuals.wachter import wachter
from cbr_xai.errors import InputError
from cbr_xai.policy.policy import Policy
from tests.counterfactuals.asking import GOLDEN, answer, ask, linear

MODELS = {"nice": ([0.1, 1.0, 0.6], -5.5), "nice_2": ([0.2, 0.6, 0.6], -4.2)}
RANDOM = np.random.default_rng(0)
UNIFORM = np.vstack([np.zeros(6), np.ones(6), RANDOM.random((300, 6)).round(3)])
COARSE = RANDOM.integers(0, 3, (400, 14)) * (RANDOM.random((400, 14)) < 0.3)


@pytest.mark.parametrize("example", MODELS)
def test_nice_matches_its_authors_code(example):
    given, expected = GOLDEN[example]["input"], GOLDEN[example]["output"]
    rows = np.array(given["X"])
    query = ask(linear(rows, *MODELS[example]), given["x"])

    def error(points):
        return (((points - rows.mean(axis=0)) / np.ptp(rows, axis=0)) ** 2).mean(axis=1)

    results = {
        "none": answer(query, unlike_neighbours),
        "sparsity": answer(query, nice_sparsity),
        "proximity": answer(query, nice_proximity),
        "plausibility": answer(query, nice_plausibility, error),
    }
    assert {name: results[name][0].tolist() for name in expected} == expected


def test_nice_does_not_reward_two_losses():
    query = ask(linear([[0, 0], [1, 1]], [3, -1], -1), [0, 0])
    rows = answer(query, nice_plausibility, lambda points: points @ [-0.1, 100])
    assert rows.tolist() == [[1, 0]]


def test_nice_takes_the_next_neighbour_when_the_policy_blocks_the_first():
    rows = [[0, 0], [3, 0], [0, 9], [10, 10]]
    assert answer(ask(linear(rows, [3, 1], -8), [0, 0]), nice_sparsity).tolist() == [[3, 0]]
    blocked = linear(rows, [3, 1], -8, policy=Policy(immutable=["x0"]))
    assert answer(ask(blocked, [0, 0]), nice_sparsity).tolist() == [[0, 9]]


def test_nice_proximity_avoids_a_costly_feature():
    rows = [[0, 0], [9, 9]]
    assert answer(ask(linear(rows, [2, 1], -8), [0, 0]), nice_proximity).tolist() == [[9, 0]]
    costly = linear(rows, [2, 1], -8, policy=Policy(cost={"x0": 10}))
    assert answer(ask(costly, [0, 0]), nice_proximity).tolist() == [[0, 9]]


def test_nice_needs_few_calls_for_hundreds_of_changes():
    query = ask(linear([np.zeros(300), np.ones(300)], np.full(300, 0.02), -5), np.zeros(300))
    assert answer(query, nice_sparsity).sum() > 250
    assert query.cost["model_calls"] <= 42


def test_the_autoencoder_knows_a_row_that_breaks_a_correlation():
    error = reconstruction_error(linear([[n, 2 * n] for n in range(11)], [1, 0], -5))
    assert error(np.array([[9.0, 18.0], [10.0, 0.0]])) == pytest.approx([0, 0.25])


def test_unlike_neighbours_look_past_those_that_the_policy_blocks():
    rows = [[n, 0] for n in range(100)] + [[0, 100]]
    query = ask(linear(rows, [1, 1], -9.5), [0, 0], frozen=["x0"])
    assert answer(query, unlike_neighbours).tolist() == [[0, 100]]


@pytest.mark.parametrize(
    ("attribution", "expected"), [([3, 2, 1], [1, 1, 0]), ([-9, 1, 2], [0, 1, 1])]
)
def test_discern_copies_in_signed_order_with_one_call(attribution, expected):
    query = ask(linear([[0, 0, 0], [1, 1, 1]], [1, 1, 1], -1.5), [0, 0, 0])
    assert answer(query, discern, np.array(attribution, dtype=float)).tolist() == [expected]
    assert query.cost["model_calls"] == 2


@pytest.mark.parametrize("method", [dice_random, dice_genetic, dice_kdtree])
@pytest.mark.parametrize("categories", [0, 3, 6])
def test_dice_ml_runs_to_its_end(method, categories, monkeypatch):
    """Valid rows also come back when dice-ml stops early, which must not hide a broken adapter."""
    finished, generate = [], ExplainerBase.generate_counterfactuals

    def watched(*arguments, **options):
        finished.append(generate(*arguments, **options))
        return finished[-1]

    monkeypatch.setattr(ExplainerBase, "generate_counterfactuals", watched)
    names = [f"x{n}" for n in range(categories)]
    problem = linear((UNIFORM * 4).round(), np.ones(6), -9.5, categorical=names)
    assert len(answer(ask(problem, np.ones(6)), method))
    assert len(finished) == 1


def test_dice_kdtree_returns_real_rows():
    problem = linear(UNIFORM * 1e-5, np.full(6, 1e5), -3)
    rows = answer(ask(problem, np.full(6, 2e-6)), dice_kdtree)
    assert len(rows) == 3
    assert (np.abs(rows[:, None] - problem.rows).max(axis=2).min(axis=1) < 1e-15).all()


@pytest.mark.parametrize("start", [0.1, 0.2, 0.3])
def test_wachter_nears_the_optimum_of_a_linear_model(start):
    weights = np.array([1, 8, 2, 0, -1, 1])
    query = ask(linear(UNIFORM, weights, -6), np.full(6, start))
    deviation = np.median(np.abs(UNIFORM - np.median(UNIFORM, axis=0)), axis=0)
    least = (6 - weights.sum() * start) / (weights * deviation).max()
    reached = (np.abs(answer(query, wachter)[0] - start) / deviation).sum()
    assert least <= reached <= 1.05 * least


def test_wachter_counts_in_median_absolute_deviations():
    rows = np.column_stack([np.arange(101), np.r_[0, np.arange(99) % 5 + 48, 100]])
    problem = linear(rows, [1, 2], -130.5, policy=Policy(mutable=["x0"]))  # it is no row number
    best = answer(ask(problem, [10, 50]), wachter)[0]
    assert best.tolist() == [31, 50]  # by range, 11 more of the second would be less


def test_keane_smyth_reuses_the_pair_and_then_other_rows():
    problem = linear([[2, 5, 5], [6, 5, 5], [9, 0, 9], [0, 9, 0]], [1, 0, 1], -10.5)
    assert answer(ask(problem, [1, 4, 6]), keane_smyth).tolist() == [[6, 4, 6]]
    assert answer(ask(problem, [1, 4, 3]), keane_smyth).tolist() == [[9, 4, 3]]
    assert not len(answer(ask(problem, [1, 4, 1]), keane_smyth))


@pytest.mark.parametrize("differences", [2, 3])
def test_explanation_cases_are_those_of_an_exhaustive_search(differences):
    problem = linear(COARSE, np.ones(14), -5.5)
    query = ask(problem, np.zeros(14), frozen=["x3"])
    valid = query.goal.reached(problem.outputs)
    like, unlike = problem.rows[~valid], problem.rows[valid]
    apart = like[:, None] != unlike
    paired = like[((apart.sum(axis=2) <= differences) & ~apart[..., 3]).any(axis=1)]
    cases = answer(query, adapted_cases, 400, differences)
    nearest = paired[np.argsort(paired.sum(axis=1), kind="stable")]
    assert [case.pair[0].tolist() for case in cases] == nearest.tolist() != []
    assert all(1 <= case.features.sum() <= differences for case in cases)
    fewer = answer(query, adapted_cases, 5, differences)
    assert [case.pair.tolist() for case in fewer] == [case.pair.tolist() for case in cases[:5]]


def test_more_cases_bring_more_features():
    query = ask(linear(COARSE, np.ones(14), -5.5), np.r_[2, 2, np.zeros(12)])
    one, many = (answer(query, smyth_keane, k=k) != query.x for k in (1, 30))
    assert many.any(axis=0).sum() > one.any(axis=0).sum()
    assert many.sum(axis=1).max() <= 2


@pytest.mark.parametrize(
    ("method", "options"), [(smyth_keane, {"k": 0}), (wachter, {"population": 1})]
)
def test_an_empty_search_is_refused(method, options):
    with pytest.raises(InputError, match="at least"):
        answer(ask(linear([[0], [1]], [1], -0.5), [0]), method, **options)
