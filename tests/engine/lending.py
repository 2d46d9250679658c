"""A quick problem that needs neither scikit-learn nor shap, and checks by the user's own model."""

import time

import numpy as np
import pandas as pd
import pytest

from cbr_xai import Engine
from cbr_xai.store.casebase import CaseBase

QUICK = {"explainers": ["shapley", "occlusion"], "generators": ["reused", "search"]}


def applicants(count=120, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": [f"A-{seed}-{n}" for n in range(count)],
            "income": rng.integers(10_000, 90_000, count),
            "debt": rng.uniform(0, 0.8, count).round(3),
            "job": rng.choice(["clerk", "driver", "manager"], count),
        }
    )


def lender(rows):
    merit = (rows["income"].to_numpy() - 50_000) / 15_000 - 5 * (rows["debt"].to_numpy() - 0.4)
    return 1 / (1 + np.exp(-merit - (rows["job"].to_numpy() == "manager")))


def create(location, model=lender, **options):
    given = {"data": applicants(), "id_column": "id", "labels": ["no", "yes"]}
    return Engine.create(location, model=model, **(given | QUICK | options))


def stored(location):
    """Every record apart from its time. The ledger must verify."""
    with CaseBase.open(location) as base:
        assert base.verify().problem is None
        return [record | {"created": ""} for record in base.records()]


def two_classes(probability, labels=("no", "yes")):
    """``predict`` for a function that gives the probability of the second label."""
    return lambda rows: [labels[int(p > 0.5)] for p in probability(rows)]


def check_advice(explanation, predict, like):
    """The user's own model must say what the record says, for the row and for every option."""
    options = explanation.counterfactuals
    assert options, explanation.record["no_counterfactual_reason"]
    rows = [explanation.instance, *(explanation.instance | o["changes"] for o in options)]
    frame = pd.DataFrame(rows)
    frame = frame.where(frame.notna(), np.nan).astype(like[list(frame)].dtypes.to_dict())
    own, *changed = np.ravel(predict(frame)).tolist()
    said = [explanation.prediction, *(option["prediction"] for option in options)]
    for prediction, real in zip(said, [own, *changed], strict=True):
        exact = not isinstance(real, float)
        assert prediction["outcome"] == (real if exact else pytest.approx(real, rel=1e-6, abs=0))
    assert own not in changed


def until(condition, seconds=120):
    """Wait for another process. The limit only turns a hang into a failure."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
