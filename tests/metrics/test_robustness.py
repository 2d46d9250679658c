import numpy as np
from pytest import approx
from scipy.stats import wasserstein_distance

from cbr_xai import metrics

NAN = np.nan


def test_missing_values_switch_half_way():
    expected = [[NAN, 1], [NAN, 1], [5, NAN], [5, NAN]]
    np.testing.assert_array_equal(metrics.path([NAN, 1], [5, NAN], 4), expected)


def test_robustness_caps_each_change_and_skips_zero_ranges():
    assert metrics.robustness([0, 0], [[9, 9], [9, 9]], [1, 0]) == 0.5


def slow_sfs(x, rows, std, categorical, i, j):
    def same(value, n):
        both_missing = np.isnan(value) and np.isnan(x[n])
        return both_missing or abs(value - x[n]) <= (0 if categorical[n] else 0.2 * std[n])

    value = rows[i, j]
    if np.isnan(value) or value == x[j] or (np.isnan(x[j]) and not categorical[j]):
        return 0
    side = [abs(v - x[j]) for v in rows[:, j] if (v - x[j]) * (value - x[j]) > 0]
    reach = 1 if categorical[j] else abs(value - x[j]) / max(side)
    return sum(same(rows[i, n], n) for n in range(len(x)) if n != j) / len(x) + reach


def test_sfs_equals_its_definition_on_mixed_rows():
    random = np.random.default_rng(0)
    rows = random.integers(0, 6, (15, 4)).astype(float)
    rows[random.random(rows.shape) < 0.2] = NAN
    arguments = rows, [5, 1, 9, 9], [False, False, True, True]
    for x in rows:
        expected = [[slow_sfs(x, *arguments, i, j) for j in range(4)] for i in range(15)]
        assert metrics.sfs(x, *arguments) == approx(np.array(expected))


def test_most_distant_neighbour():
    rows = [[0, 0], [9, 3], [0, -4], [0, -4]]
    assert metrics.most_distant_neighbour([0, 0], rows, [1, 1]) == (2, 1)
    assert metrics.most_distant_neighbour([0, 0], rows, [1, 1], keys=[True, False]) == (1, 0)
    assert metrics.most_distant_neighbour([0, 0], rows[:1], [1, 1]) is None
    assert metrics.most_distant_neighbour([0, 0], [], [1, 1]) is None


def test_the_anchor_is_never_x():
    assert metrics.boundary_anchor([4], [[4], [0], [3]], [[5]], [5]) == 2
    assert metrics.boundary_anchor([4], [[4]], [[5]], [5]) is None
    assert metrics.boundary_anchor([4], [[3]], [], [5]) is None


def test_realism():
    random = np.random.default_rng(0)
    real, made = random.normal(size=(40, 1)), random.normal(1, 2, (70, 1))
    expected = wasserstein_distance(real[:, 0], made[:, 0]) / np.ptp(real)
    assert metrics.realism(real, made) == approx(expected)
    assert metrics.realism(real, real) == 0
    assert metrics.realism([[0], [9]], [[0], [0], [5], [NAN]], [True]) == approx(0.5)
    assert metrics.realism([[0], [NAN]], [[0]]) == approx(0.5)
    assert metrics.realism([[NAN]], [[0]]) == 1
