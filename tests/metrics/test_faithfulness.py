import numpy as np
from pytest import approx

from cbr_xai import metrics

SLOPES = np.array([3.0, -4.0, 1.0, 0.0])
X = np.ones(4)
BACKGROUND = np.array([[-1.0] * 4, [1.0] * 4])  # mean 0, so the true attribution is SLOPES


def linear(rows):
    return rows @ SLOPES


def test_masked_rows_go_mask_by_mask():
    rows = metrics.masked_rows([1, 2], [[3, 4], [5, 6]], [[True, False], [False, True]])
    assert rows.tolist() == [[3, 2], [5, 2], [1, 4], [1, 6]]


def test_deletion_follows_signed_values():
    assert metrics.deletion_masks(SLOPES, 2).tolist() == [[1, 0, 0, 0], [1, 0, 1, 0]]
    assert metrics.deletion(linear, X, SLOPES, BACKGROUND) == approx((3 + 4 + 4 + 0) / 4)
    assert metrics.deletion(linear, X, -SLOPES, BACKGROUND) == approx((-4 - 4 - 3 + 0) / 4)


def test_infidelity_ignores_units_but_not_sign():
    values = [SLOPES, SLOPES / 1000, -SLOPES, 0 * SLOPES]
    true, small, negated, zero = metrics.infidelity(linear, X, values, BACKGROUND)
    assert [true, small] == approx([0, 0])
    assert negated == zero > 1
    assert metrics.infidelity(linear, X, -SLOPES, BACKGROUND) == approx(negated)
    assert metrics.infidelity_from([1, 1], [[1, 0], [0, 1]], [1, 3]) == approx(1)


def test_sensitivity_is_bounded_by_the_radius_and_leaves_categories():
    found = metrics.max_sensitivity(lambda rows: rows, [3, 4], [10, 1000], [False, True], draws=200)
    assert found == approx(0.2 / 5, rel=0.05)


def test_prediction_gaps():
    pgi, pgu = metrics.prediction_gaps(linear, X, SLOPES, BACKGROUND, k=2, samples=4000)
    mean_noise = 0.1 * np.sqrt(2 / np.pi)
    assert [pgi, pgu] == approx([5 * 2 * mean_noise, 2 * mean_noise], rel=0.05)
    switched, _ = metrics.prediction_gaps(
        linear, X, SLOPES, BACKGROUND, k=1, categorical=[True] * 4, samples=4000
    )
    assert switched == approx(8 * mean_noise, rel=0.15)
