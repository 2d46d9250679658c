"""Small tables, models and problems for tests."""

from importlib.resources import files

import numpy as np
import pandas as pd

from cbr_xai.data.pipelines import pipeline
from cbr_xai.models.inspect import hints
from cbr_xai.problem.define import Choices, describe, sample_references
from cbr_xai.problem.problem import Problem
from cbr_xai.tables.training import read_training


def german_credit():
    return pd.read_csv(files("cbr_xai.data") / "german_credit.csv")


def loans(count=400, seed=0):
    """Made-up applications with every kind of column, an id and a text label."""
    rng = np.random.default_rng(seed)
    age = rng.integers(20, 70, count)
    frame = pd.DataFrame(
        {
            "applicant": [f"A-{seed}-{n:04d}" for n in range(count)],
            "income": rng.lognormal(10.5, 0.4, count).round(2),
            "debt_ratio": rng.uniform(0, 0.8, count).round(3),
            "age": age,
            "seniority": (rng.uniform(0, 1, count) * (age - 18)).astype(int),
            "job": rng.choice(["clerk", "driver", "manager", "none"], count),
            "owner": rng.random(count) < 0.4,
            "sex": rng.choice(["female", "male"], count),
        }
    )
    merit = (
        (frame.income - 38_000) / 12_000
        - 5 * (frame.debt_ratio - 0.4)
        + 0.04 * (frame.seniority - 12)
        + frame.job.map({"clerk": 0, "driver": 0, "manager": 0.8, "none": -1.2})
        + 0.5 * frame.owner
    )
    frame["decision"] = np.where(merit + rng.normal(0, 0.4, count) > 0, "approved", "declined")
    frame.loc[rng.random(count) < 0.05, "income"] = np.nan
    frame.loc[rng.random(count) < 0.05, "job"] = np.nan
    return frame


def fit(estimator, frame, target="decision"):
    """The estimator behind imputing, scaling and one-hot coding."""
    features = frame.drop(columns=[target, "applicant"], errors="ignore")
    return pipeline(features, estimator).fit(features, frame[target])


def make_problem(model, frame, **choices):
    """A problem without a case base. ``choices`` are the fields of ``Choices``."""
    chosen = Choices(**choices)
    training = read_training(
        frame,
        target=chosen.target,
        id_column=chosen.id_column,
        hints=hints(model),
        categorical=chosen.categorical,
    )
    references, wrapper = sample_references(training, model, chosen)
    return Problem(1, describe(references, wrapper, chosen), references, model)
