import numpy as np
import pandas as pd
import pytest

from cbr_xai import Engine
from cbr_xai.errors import InputError


def test_a_level_that_is_switched_on_takes_the_place_of_the_rows_own(tmp_path):
    rng = np.random.default_rng(0)
    raw = {"debt": rng.integers(0, 100, 300), "home": rng.choice(["free", "own", "rent"], 300)}
    table = pd.get_dummies(pd.DataFrame(raw), dtype=int)
    methods = {"explainers": ["occlusion"], "generators": ["search"]}
    with Engine.create(
        tmp_path, lambda f: f.debt + 30.0 * f.home_rent - 20 * f.home_own, table, **methods
    ) as engine:
        asked = engine.explain({"debt": 50, "home_free": 0, "home_own": 0, "home_rent": 1})
        for values in ({"home_own": 1}, {"home_own": 1, "home_rent": 0}):
            trial = engine.what_if(asked, values)
            assert trial["changes"] == {"home_own": 1, "home_rent": 0}
            assert trial["prediction"]["score"] == 30
        for values in ({"home_own": 1, "home_free": 1}, {"home_rent": 0}):
            with pytest.raises(InputError, match="'home' has one level at a time"):
                engine.what_if(asked, values)
