import numpy as np
from pytest import approx

from cbr_xai import metrics

NAN = np.nan


def test_categories_agree_only_on_the_same_value():
    found = metrics.disagreement([[1]], [[1], [2], [0]], [0], [5], [True])
    assert found.tolist() == [[0, 1, 1]]
    assert metrics.disagreement([[1]], [[2]], [0], [5]).item() == approx(0.3 / 5)


def test_missing_values():
    rows = [[NAN], [1], [3]]
    expected = np.array([[0, 1, 1], [1, 0, 0.06], [1, 0.06, 0]])
    assert metrics.disagreement(rows, rows, [NAN], [10]) == approx(expected)
    assert metrics.sparsity(rows, [NAN]).tolist() == [0, 1, 1]
    assert metrics.proximity(rows, [1], [10]) == approx([1, 0, 0.2])
    assert metrics.direction_disagreement([[NAN]], rows, [1]).tolist() == [[0, 1, 1]]


def test_rounding_error_is_no_change():
    assert metrics.sparsity([[0.1 + 0.2, 1.7e9 + 1]], [0.3, 1.7e9]).tolist() == [0.5]


def test_direction_ignores_untouched_columns():
    for extra in [], [0] * 20:
        found = metrics.direction_disagreement([[1, 1, *extra]], [[2, 0, *extra]], [0, 0, *extra])
        assert found.tolist() == [[0.5]]


def test_brughmans():
    a, b, failed = np.array([[1, 1, 1, 0, 0], [0, 0, 1, 1, 0], [0] * 5], dtype=bool)
    assert metrics.relative_feature_exclusion([a, b, failed]) == 0.75
    assert metrics.relative_feature_span([a, b, failed]) == 0.8
    assert metrics.jaccard(a, b) == 0.25
    assert metrics.feature_disagreement(a, b) == approx(2 / 3)
    assert metrics.feature_disagreement(b, a) == 0.5
    assert metrics.scaled_l0(a, b) == 0.6
    assert metrics.jaccard(a, failed) is None
    assert metrics.relative_feature_exclusion([failed]) is None


def test_smyth_keane():
    assert metrics.coverage([0, 3, 1, 0]) == 0.5
    assert metrics.coverage([]) is None
    assert metrics.feature_diversity([[True, False], [True, False]]) == 0.5
    assert metrics.feature_diversity([]) is None
    assert metrics.relative_distance([[3], [1]], [0], [[5], [9]], [10]) == approx(0.25)
    assert metrics.relative_distance([], [0], [[5], [9]], [10]) is None


def test_remoteness():
    rows = [[0, 0], [2, 0], [10, 7]]
    assert metrics.remoteness([[1, 0]], rows, [10, 1], [False, True], k=2) == approx([0.1])
    assert metrics.remoteness([[1, 0]], rows, [10, 1], [False, True]) == approx([0.7])


def test_stability_overshoots_only_changed_numbers():
    def is_valid(rows):
        return (np.abs(rows[:, 0]) <= 11) & (rows[:, 1] == 1) & (rows[:, 2] == 0)

    candidates = [[10, 1, 0], [-10, 1, 0], [5, 1, 0], [11, 1, 0]]
    shares = metrics.stability(
        is_valid, candidates, [0, 0, 0], [100, 1, 1], [False, True, False], draws=2000
    )
    assert shares == approx([0.5, 0.5, 1, 0], abs=0.04)


def test_necessity_and_sufficiency():
    def generate(x, mutable, count):
        return [[n + 1, x[1]] for n in range(count)] if mutable[0] else []

    queries = [[0, NAN], [0, 1]]
    for measure in metrics.necessity, metrics.sufficiency:
        assert measure(generate, queries, [True, False]) == 1
        assert measure(generate, queries, [False, True]) == 0
        assert measure(generate, queries, [[True, False], [False, True]]) == 0.5


def test_repeats_and_forbidden_changes_do_not_count():
    offered = [[1, 0, NAN], [1, 0, NAN], [1, 1, NAN], [0, 0, NAN]]
    assert metrics.necessity(lambda *_: offered, [[0, 0, NAN]], [True, False, False]) == 0.25
