"""The reasons as a record holds them."""

import math

import numpy as np

from cbr_xai.arrays import Mask, Matrix, Vector
from cbr_xai.metrics.agreement import sign_agreement_matrix
from cbr_xai.metrics.support import support
from cbr_xai.problem.query import Query
from cbr_xai.reasons.ensemble import ExplainerRun, Reasons
from cbr_xai.reasons.parameters import REASONS
from cbr_xai.records import (
    Agreement,
    Attribution,
    ExplainerResult,
    Reason,
)
from cbr_xai.records.codes import EXCLUSIONS


def _decimals(query: Query) -> int:
    """Eight digits of the model's usual spread: more would be noise, whatever its units."""
    return 8 - math.floor(math.log10(query.problem.decision.spread))


def _named(query: Query, values: Vector) -> dict[str, float]:
    turned = (query.goal.sign * values).round(_decimals(query)) + 0.0
    return dict(zip(query.schema.names, turned.tolist(), strict=True))


def attribution_of(reasons: Reasons, changed: Mask) -> Attribution:
    """``changed`` holds the changes of the first option, if there is one."""
    query, stats = reasons.query, reasons.stats
    decimals, column = _decimals(query), query.goal.column
    values = _named(query, reasons.values)
    baseline = round(float(query.population.outputs[:, column].mean()), decimals)
    absent = [(n, name) for n, name in enumerate(stats.names) if name not in reasons.runs]
    return {
        "values": values,
        "scale": query.problem.spec.scale,
        "direction": int(query.goal.sign),
        "reference": {"name": query.population.name, "rows": len(query.background)},
        "baseline": baseline,
        "residual": round(float(query.output[column]) - baseline - sum(values.values()), decimals),
        "faithfulness": round(reasons.faithfulness, decimals),
        "path_flips": reasons.path_flips,
        "explainers": [_result(query, changed, *each) for each in reasons.runs.items()],
        "skipped": [
            {"name": name, "reason": reasons.failures.get(name) or stats.passed_over(place)}
            for place, name in absent
        ],
    }


def _result(query: Query, changed: Mask, name: str, ran: ExplainerRun) -> ExplainerResult:
    estimate = ran.estimate
    backed = support(estimate.values, changed, query.limits.free)
    result: ExplainerResult = {
        "name": name,
        "weight": round(ran.weight, 6),
        "values": _named(query, estimate.values),
        "faithfulness": round(ran.faithfulness, _decimals(query)),
        "support": next(iter(np.round(backed, 4).tolist()), None),
        "robustness": ran.robustness and round(ran.robustness, 6),
        "model_rows": ran.model_rows,
    }
    if ran.excluded and not ran.weight:
        result["excluded"], result["left_out"] = ran.excluded, EXCLUSIONS[ran.excluded]
    if estimate.fit is not None:
        result["fit"] = round(estimate.fit, 4)
    if estimate.compared is not None:
        result["compared"] = estimate.compared
    return result


def reasons_of(ensemble: Reasons) -> list[Reason]:
    query, joined, values = ensemble.query, ensemble.values, _stacked(ensemble)
    order = np.argsort(-joined, kind="stable")[: REASONS.listed]
    order = order[joined[order] > max(REASONS.negligible * joined.max(), 10.0 ** -_decimals(query))]
    sizes = np.abs(values).sum(axis=1, keepdims=True)
    doubts = values[:, order] * np.abs(joined).sum() <= REASONS.doubt * joined[order] * sizes
    named, reasons = _named(query, joined), list[Reason]()
    for position, doubted in zip(order.tolist(), doubts.T.tolist(), strict=True):
        feature = query.schema.names[position]
        by = [name for name, does in zip(ensemble.runs, doubted, strict=True) if does]
        reasons.append(
            {
                "feature": feature,
                "contribution": named[feature],
                "status": "contested" if by else "agreed",
                "contested_by": by,
            }
        )
    return reasons


def agreement_of(reasons: Reasons, backed: float | None) -> Agreement:
    names, values = list(reasons.runs), _stacked(reasons)
    count = len(names)
    matrix = sign_agreement_matrix(
        values, min(REASONS.listed, math.ceil(values.shape[1] / 4))
    ).round(4)
    among = float(matrix.sum() - matrix.trace()) / (count * (count - 1)) if count > 1 else None
    rows = (dict(zip(names, row, strict=True)) for row in matrix.tolist())
    return {
        "support": backed,
        "explainers": among and round(among, 4),
        "low": any(
            value is not None and value < REASONS.low_agreement for value in (backed, among)
        ),
        "matrix": dict(zip(names, rows, strict=True)),
    }


def _stacked(reasons: Reasons) -> Matrix:
    return np.array([ran.estimate.values for ran in reasons.runs.values()])
