"""An "even if": a large change, taken from the most distant neighbour, that changes nothing."""

import numpy as np

from cbr_xai.arrays import Indices, Matrix, edited
from cbr_xai.counterfactuals.parameters import GENERATION
from cbr_xai.metrics.robustness import sfs_scores
from cbr_xai.models.tasks import Task
from cbr_xai.policy.privacy import privacy_rounded
from cbr_xai.problem.query import Query
from cbr_xai.tables.distance import differs


def like_rows(query: Query, count: int) -> Indices:
    """The nearest reference rows with the row's own outcome."""
    problem = query.problem
    return query.nearest(count, problem.outcomes == problem.decision.outcomes(query.output[None]))


def semifactuals(query: Query) -> Task[tuple[Matrix, Matrix]]:
    """Rows with one feature changed, and their outputs, best first.

    Changes that one might hope would help lead: an "even if" about a change for the worse tells
    nothing.
    """
    schema, decision = query.schema, query.problem.decision
    like = query.problem.rows[like_rows(query, GENERATION.semifactual_rows)]
    if not len(like):
        return like, query.output[None][:0]
    scores = sfs_scores(query.x, like, query.problem.deviation, schema.categorical)
    places = scores.argmax(axis=0), np.arange(len(schema))
    best = scores[places] * query.limits.free
    keys = np.lexsort((-best, schema.categorical, best == 0))[: GENERATION.semifactual_features]
    values = privacy_rounded(query.limits.schema, query.x, like[places])
    rows = query.limits.project(edited(query.x, keys, values[keys]))
    rows = rows[differs(query.x, rows).sum(axis=1) == 1]
    if not len(rows):
        return rows, query.output[None][:0]
    outputs = yield rows
    same = decision.outcomes(outputs) == decision.outcomes(query.output[None])
    same &= ~query.goal.reached(outputs)
    if decision.labels:  # a tie at the cut-off could go either way in the user's own code
        same &= decision.lead(outputs, query.goal.column) > decision.clearance
    order = np.argsort(query.goal.score(outputs) >= query.score, kind="stable")
    return rows[order[same[order]]], outputs[order[same[order]]]
