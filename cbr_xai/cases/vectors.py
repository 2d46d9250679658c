"""Where rows lie in the search index."""

from collections.abc import Sequence

import numpy as np

from cbr_xai.arrays import Matrix
from cbr_xai.problem.parameters import SAMPLING
from cbr_xai.problem.problem import Problem
from cbr_xai.records import Prediction, Record
from cbr_xai.store.entries import IndexEntry


def index_entries(
    problem: Problem, rows: Matrix, predictions: Sequence[Prediction]
) -> list[IndexEntry]:
    """Where rows lie in the index: by outcome, then by their features and their score."""
    decision = problem.decision
    scores = np.array([prediction["score"] for prediction in predictions])
    if decision.labels is None:
        outcomes = decision.outcomes(scores[:, None]).tolist()
    else:
        outcomes = [decision.index(prediction["outcome"]) for prediction in predictions]
    scaled = SAMPLING.score_weight * (scores - decision.centre) / decision.spread
    vectors = np.column_stack([problem.embed(rows), scaled]).astype(np.float32)
    return [IndexEntry(str(group), vector) for group, vector in zip(outcomes, vectors, strict=True)]


def index_entry(problem: Problem, record: Record) -> IndexEntry:
    return index_entries(
        problem, problem.schema.encode([record["instance"]]), [record["prediction"]]
    )[0]
