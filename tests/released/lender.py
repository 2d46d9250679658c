"""The table and the two models behind the stored case base of 0.1.0.

They use numpy alone, so that their outputs outlast any version of a model library.
"""

import numpy as np
import pandas as pd

_JOBS = {"clerk": 0.0, "manager": 0.9, "none": -1.1}


def applicants(count, first=0):
    """Rows that follow from their number by arithmetic alone."""
    n = np.arange(first, first + count)
    frame = pd.DataFrame(
        {
            "id": [f"A-{number}" for number in n],
            "income": 20_000 + n * 7_919 % 60_000,
            "debt": n * 37 % 101 / 100,
            "months": 6 + n * 11 % 43,
            "age": 20 + n * 17 % 47,
            "job": np.array(list(_JOBS))[n * n % 7 % 3],
            "sex": np.where(n % 5 < 2, "female", "male"),
        }
    )
    frame.loc[n % 13 == 5, "debt"] = np.nan
    return frame


class Scorecard:
    classes_ = np.array(["bad", "good"])

    def __init__(self, strictness=0.0):
        self.strictness = strictness

    def predict_proba(self, rows):
        merit = (rows["income"] - 50_000) / 14_000 - 3.5 * (rows["debt"].fillna(0.6) - 0.5)
        merit += rows["job"].map(_JOBS).astype(float) - (rows["months"] - 26) / 20
        merit += (rows["age"] - 43) / 30 + 0.3 * (rows["sex"] == "male") - self.strictness
        good = 1 / (1 + np.exp(-merit.to_numpy(dtype=float)))
        return np.column_stack([1 - good, good])


MODELS = [Scorecard(), Scorecard(0.25)]
