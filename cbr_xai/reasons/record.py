"""The reasons as a record holds them."""

import math
from collections.abc import Iterator

import numpy as np

from cbr_xai.arrays import Mask, Vector
from cbr_xai.metrics.agreement import sign_agreement_matrix
from cbr_xai.metrics.support import supporter
from cbr_xai.problem.query import Query
from cbr_xai.reasons.ensemble import Reasons
from cbr_xai.reasons.labels import listed, ties, verdicts
from cbr_xai.reasons.parameters import REASONS
from cbr_xai.records import Agreement, Attribution, ExplainerResult, Reason
from cbr_xai.records.codes import EXCLUSIONS


def _decimals(query: Query) -> int:
    """Eight digits of the model's usual spread: more would be noise, whatever its units."""
    return 8 - math.floor(math.log10(query.problem.decision.spread))


def _named(query: Query, values: Vector, decimals: int) -> dict[str, float]:
    turned = (query.goal.sign * values).round(decimals) + 0.0
    return dict(zip(query.schema.names, turned.tolist(), strict=True))


def attribution_of(reasons: Reasons, changed: Mask) -> Attribution:
    """``changed`` holds the changes of the first option, if there is one."""
    query, panel, decimals = reasons.query, reasons.panel, _decimals(reasons.query)
    values = _named(query, reasons.values, decimals)
    baseline = round(query.goal.sign * reasons.baseline, decimals)
    residual = query.goal.sign * (query.score - reasons.baseline - float(reasons.values.sum()))
    absent = [name for name in panel.names if name not in reasons.runs]
    return {
        "values": values,
        "scale": query.problem.spec.scale,
        "direction": int(query.goal.sign),
        "reference": {"name": query.population.name, "rows": len(query.background)},
        "baseline": baseline,
        "residual": round(residual, decimals) + 0.0,
        "faithfulness": round(reasons.faithfulness, decimals),
        "path_flips": panel.path_flips,
        "explainers": list(_results(reasons, changed, decimals)),
        "skipped": [{"name": name, "reason": _passed_over(reasons, name)} for name in absent],
    }


def _passed_over(reasons: Reasons, name: str) -> str:
    if name in reasons.failures:
        return reasons.failures[name]
    if name in reasons.panel.excluded:
        return EXCLUSIONS[reasons.panel.excluded[name]]
    if name not in reasons.panel.light:
        return "its package is slow to load, so it runs with the whole panel only"
    return "the principal reasons were settled without it"


def _results(reasons: Reasons, changed: Mask, most_decimals: int) -> Iterator[ExplainerResult]:
    query, values = reasons.query, np.array([ran.estimate.values for ran in reasons.runs.values()])
    supports = supporter(values, query.limits.free)(changed).round(4).tolist()
    largest, weights = np.abs(values).max(axis=1).tolist(), reasons.weights.tolist()
    for place, (name, ran) in enumerate(reasons.runs.items()):
        decimals = min(most_decimals, 5 - math.floor(math.log10(largest[place] or 1.0)))
        result: ExplainerResult = {
            "name": name,
            "weight": round(weights[place], 6),
            "values": _named(query, values[place], decimals),
            "faithfulness": round(reasons.faithfulness_of[place], decimals),
            "support": next(iter(supports[place]), None),
            "robustness": reasons.panel.robustness[name],
            "model_rows": ran.model_rows,
        }
        if ran.excluded and not weights[place]:
            result["excluded"], result["left_out"] = ran.excluded, EXCLUSIONS[ran.excluded]
        if ran.estimate.fit is not None:
            result["fit"] = round(ran.estimate.fit, 4)
        if ran.estimate.compared is not None:
            result["compared"] = ran.estimate.compared
        yield result


def reasons_of(ensemble: Reasons) -> list[Reason]:
    query, decimals = ensemble.query, _decimals(ensemble.query)
    rules, names, errors = query.problem.rules, query.schema.names, ensemble.errors
    columns, reasons = listed(ensemble, 10.0**-decimals), list[Reason]()
    contributions = (query.goal.sign * ensemble.values).round(decimals)
    labels = zip(
        columns.tolist(), verdicts(ensemble, columns), ties(ensemble, columns), strict=True
    )
    for column, (status, contested_by), tied in labels:
        field = int(rules.fields[column])
        reason: Reason = {
            "feature": rules.field_names[field],
            "contribution": float(contributions[column]),
            "status": status,
            "contested_by": contested_by,
            "error": float(f"{errors[column]:.2g}"),
        }
        if tied:
            reason["tied_with"] = [rules.field_names[rules.fields[other]] for other in tied]
        if len(members := rules.structure.fields.columns[field]) > 1:
            reason["columns"] = [names[member] for member in members]
            reason["value"] = rules.level(field, query.x)
        if any(rules.protected[member] for member in members):
            reason["protected"] = True
        reasons.append(reason)
    return reasons


def agreement_of(reasons: Reasons, listed: list[Reason], backed: float | None) -> Agreement:
    """It is low if the strongest reason is contested, or the advice is about other features."""
    names, count = list(reasons.runs), len(reasons.runs)
    top = min(REASONS.listed, math.ceil(len(reasons.query.players) / 4))
    matrix = sign_agreement_matrix(reasons.shares, top).round(4)
    among = float(matrix.sum() - matrix.trace()) / (count * (count - 1)) if count > 1 else None
    rows = (dict(zip(names, row, strict=True)) for row in matrix.tolist())
    return {
        "support": backed,
        "explainers": among and round(among, 4),
        "low": any(reason["status"] == "contested" for reason in listed[:1])
        or (backed is not None and backed < REASONS.low_support),
        "matrix": dict(zip(names, rows, strict=True)),
    }
