import numpy as np
import pytest
from pytest import approx

from cbr_xai.consensus.agree import aggregate
from cbr_xai.consensus.alignment import (
    alignment_matrix,
    alignment_weights,
    confidence,
    input_alignment,
)
from cbr_xai.consensus.ensemble import ensemble_mcf, mean_ranks


def honest_panel(random, n=40, d=8):
    return random.normal(size=(n, d)) + random.normal(0, 0.3, (3, n, d))


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        ("weighted", [0.375, -0.375]),
        ("mean", [0.5, -1 / 6]),
        ("median", [0.5, 0]),
        ("max", [0, -1]),
    ],
)
def test_strategies_leave_out_a_weight_of_zero(how, expected):
    values = [[100, 0], [1, 1], [0, -3], [-7, 0]]
    assert aggregate(values, [1, 1, 2, 0], how) == approx(expected)


def test_all_zero_weights_are_equal():
    assert aggregate([[1, 0], [0, 1]], [0, 0]).tolist() == [0.5, 0.5]


def test_scaled_alignment():
    # Neighbours of rows 0, 1 and 3 have closeness (2/3, 0), (1/2, 0) and (1/3, 0).
    assert alignment_matrix([[[0], [1], [3]]], k=2).item() == approx(0.5)
    panel = honest_panel(np.random.default_rng(0))
    assert alignment_matrix(panel * [[[1]], [[1000]], [[0.001]]]) == approx(alignment_matrix(panel))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("n", "d"), [(10, 8), (40, 3), (40, 20)])
def test_useless_explainers_gain_no_weight(seed, n, d):
    random = np.random.default_rng(seed)
    honest = honest_panel(random, n, d)
    constant = np.ones((n, d)) * random.uniform(1, 2, (n, 1))
    panel = [*honest, constant, np.zeros((n, d)), -honest[0], random.normal(size=(n, d))]
    weights = alignment_weights(panel)
    assert weights.sum() == approx(1)
    assert weights[3:5].tolist() == [0, 0]
    assert weights[5:].max() < weights[:3].min() / 4


def test_plain_confidence_favours_a_constant_explainer():
    honest = honest_panel(np.random.default_rng(0))
    assert confidence(alignment_matrix([*honest, np.ones_like(honest[0])])).argmax() == 3


def test_weights_with_little_evidence():
    honest = honest_panel(np.random.default_rng(0))
    assert alignment_weights(honest[:1]).tolist() == [1]
    assert alignment_weights([honest[0], honest[0] * 0]).tolist() == [1, 0]
    for n in 1, 2:
        assert alignment_weights(honest[:, :n]) == approx([1 / 3] * 3)


def test_input_alignment_without_an_unlike_row_is_near_zero():
    rows = [[0], [1], [3]]
    assert input_alignment(rows, ["a"] * 3, rows).robustness.max() < 0.01


def test_ensemble_ties():
    bases = [[1, 0], [0, 1]]
    assert ensemble_mcf([0, 0], bases, [1, 1]).tolist() == [0, 1]
    assert ensemble_mcf([0, 0], bases, [1, 1], names=["nice", "dice"]).tolist() == [1, 0]
    assert ensemble_mcf([0, 0], [], [1, 1]).tolist() == []
    assert mean_ranks([[0.1 + 0.2], [0.3]]).tolist() == [1.5, 1.5]


def test_lower_disagreement_beats_proximity_in_a_tie():
    assert ensemble_mcf([0], [[1], [2], [3]], [10]).tolist() == [1, 0, 2]
