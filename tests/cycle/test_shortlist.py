"""The kernels that pick among candidates give what sorting everything would."""

import numpy as np
import pytest

from cbr_xai.search.identity import Asked
from cbr_xai.search.shortlist import leaders


@pytest.mark.parametrize("seed", range(30))
def test_leaders_are_the_first_of_each_kind_in_a_stable_sort(seed):
    rng = np.random.default_rng(seed)
    size, count = rng.integers(0, 200), int(rng.integers(1, 12))
    values = np.where(rng.random(size) < 0.1, np.inf, rng.integers(0, 20, size))
    kinds, firsts = rng.integers(0, 15, size).astype(float), {}
    for place in np.argsort(values, kind="stable"):
        if np.isfinite(values[place]):
            firsts.setdefault(kinds[place], place)
    assert leaders(values, kinds, count).tolist() == list(firsts.values())[:count]


def test_a_row_is_new_once_and_a_new_one_is_never_held_back():
    x = np.array([1.0, np.nan, 0.0, 2.0])
    rows = np.random.default_rng(0).choice([0.0, 1.0, 2.0, -1.0, np.nan], (1500, 4))
    firsts = np.sort(np.unique(np.nan_to_num(rows, nan=9), axis=0, return_index=True)[1])
    asked = Asked(x)
    assert [*asked.new(rows[:700]), *(700 + asked.new(rows[700:]))] == firsts.tolist()
    many = np.arange(10, 80_010.0).reshape(-1, 4)  # more than it can remember
    assert len(asked.new(many)) == len(many)
