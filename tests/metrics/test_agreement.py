from itertools import combinations

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from cbr_xai import metrics


def test_ties_agree_with_scipy_and_ignore_column_order():
    random = np.random.default_rng(0)
    for a, b in random.integers(-3, 4, (20, 2, 9)):
        assert metrics.average_ranks(a) == approx(stats.rankdata(a))
        assert metrics.rank_correlation(a, b) == approx(stats.spearmanr(abs(a), abs(b))[0])
        forwards = metrics.pairwise_rank_agreement(a, b)
        assert metrics.pairwise_rank_agreement(a[::-1], b[::-1]) == forwards


def test_top_features_are_stable_and_k_is_clipped():
    assert metrics.top_features([0.1, -0.5, 0.5, 0], 9).tolist() == [1, 2, 0, 3]
    assert metrics.feature_agreement([1, 2], [2, 1], 9) == 1


def test_all_zero_is_undefined():
    for measure in metrics.feature_agreement, metrics.signed_rank_agreement:
        assert measure([0, 0], [1, 2], 1) is None
    for measure in metrics.rank_correlation, metrics.pairwise_rank_agreement, metrics.cosine:
        assert measure([1, 2], [0, 0]) is None
    assert metrics.normalise([[0, 0], [1, -3]]).tolist() == [[0, 0], [0.25, -0.75]]


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_cosine(scale):
    assert metrics.cosine([3 * scale, 4 * scale], [-1, 0]) == approx(-0.6)


@pytest.mark.parametrize("k", [1, 3, 9])
def test_matrix_is_pairwise_sign_agreement(k):
    values = np.random.default_rng(k).integers(-2, 3, (6, 5))
    values[0] = 0
    expected = [[metrics.sign_agreement(a, b, k) or 0 for b in values] for a in values]
    assert metrics.sign_agreement_matrix(values, k).tolist() == expected


def test_roy_keeps_shared_signs_strongest_first():
    assert metrics.roy_filter([[2, -5, 3, 1], [20, -40, -30, 1]], 3).tolist() == [1, 0]
    assert metrics.roy_filter([[1, 0], [-1, 0]], 2).tolist() == []


def test_support():
    values = [0.4, 0.3, 0.1, -0.5]
    assert metrics.support(values, [False, True, False, True]) == approx(0.3 / 0.7)
    mutable = [False, True, True, True]
    assert metrics.support(values, np.eye(4, dtype=bool), mutable) == approx([0, 1, 1 / 3, 0])
    assert metrics.support(values, [False] * 4) == 0
    assert metrics.support([-1, 0], [True, False]) == 0


def test_support_against_every_subset():
    values = np.random.default_rng(1).normal(size=6)
    for k in range(1, 7):
        masks = np.array([np.isin(range(6), chosen) for chosen in combinations(range(6), k)])
        gains = masks @ values.clip(0)
        assert metrics.support(values, masks) == approx(gains / gains.max())
