"""The regions of an FD-tree as stored rules, with the methods' disagreement before and after."""

import numpy as np

from cbr_xai.arrays import Vector
from cbr_xai.importance.fd_tree import disagreement, fd_tree
from cbr_xai.importance.grid import Grid
from cbr_xai.importance.methods import named, unlabelled
from cbr_xai.problem.conditions import rule
from cbr_xai.problem.problem import Problem
from cbr_xai.records import Json


def describe_regions(problem: Problem, grid: Grid, overall: Json) -> Json:
    """``overall`` holds the scores on all rows. Each region is its own background."""

    def gaps(scores: Json) -> Vector:
        table = np.array([list(scores[method].values()) for method in ("pdp", "pfi", "shap")])
        return disagreement(table, grid.variance)

    each = []
    before, after = gaps(overall), np.zeros(len(problem.schema))
    for region in fd_tree(grid, problem.schema.features):
        terms = unlabelled(problem, grid.within(region.members))
        scores = {method: named(problem, terms[method].scores()) for method in terms}
        share = len(region.members) / len(grid.rows)
        after += share * gaps(scores)
        each.append(
            {
                "rule": rule(problem.schema, region.when),
                "when": region.when,
                "share": share,
                "scores": scores,
                "disagreement": float(gaps(scores).mean()),
            }
        )
    return {
        "rules": [region["rule"] for region in each],
        "disagreement_before": float(before.mean()),
        "disagreement_after": float(after.mean()),
        "by_feature": {
            name: {"before": float(before[n]), "after": float(after[n])}
            for n, name in enumerate(problem.schema.names)
        },
        "each": each,
    }
