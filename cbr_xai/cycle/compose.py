"""From a finished draft to its record."""

import math
from typing import TYPE_CHECKING, cast

import numpy as np

from cbr_xai.counterfactuals.shortlist import effort
from cbr_xai.cycle.draft import Draft
from cbr_xai.cycle.reasons import Opinion
from cbr_xai.metrics.agreement import sign_agreement_matrix
from cbr_xai.metrics.support import support
from cbr_xai.problem.arrays import Matrix, Vector
from cbr_xai.problem.query import Query
from cbr_xai.records import (
    Agreement,
    Attribution,
    Counterfactual,
    ExplainerResult,
    GeneratorResult,
    Reason,
    Record,
    Search,
)

if TYPE_CHECKING:
    from cbr_xai.problem.images.problem import ImageProblem

LOW_AGREEMENT = 0.5  # for support, and for the explainers among themselves
_REASONS = 5
_NEGLIGIBLE = 0.02  # of the strongest reason
_DOUBT = 0.25  # an explainer contests a reason if it gives it less than this part of its share


def compose(draft: Draft) -> Record:
    """The record, but for what the retain phase fills in."""
    query, job, advice = draft.query, draft.job, draft.advice
    pool, opinions = advice.pool, draft.reasons.opinions
    values = np.array([opinion.estimate.values for opinion in opinions.values()])
    supports = pool.support(pool.changed[advice.options]).round(4).tolist()
    options = [_option(draft, place) for place in advice.options.tolist()]
    for option, place, backed in zip(options, advice.options, supports, strict=True):
        option["stability"], option["support"] = round(float(pool.stability[place]), 4), backed
        if query.problem.images:  # a region is taken or not, so nothing can be overshot
            del option["stability"]
    return {
        "id": 0,
        "subject": None,
        "created": "",
        "origin": "query",
        "problem": query.problem.id,
        "state": 0,
        "question": job.question,
        "instance": job.instance,
        "prediction": query.problem.decision.prediction(query.output),
        "goal": query.goal.words,
        "attribution": _attribution(draft),
        "reasons": _reasons(draft, values),
        "counterfactuals": options,
        "no_counterfactual_reason": draft.obstacle,
        "semifactual": draft.semifactual and _changes(draft, *draft.semifactual, "mdn"),
        "front": [_option(draft, place) for place in advice.front],
        "search": _search(draft),
        "agreement": _agreement(list(opinions), values, supports[0] if supports else None),
        "neighbours": [
            {"id": case.id, "distance": distance}
            for case, distance in zip(job.cases, job.distances, strict=True)
        ],
        "widened": draft.widened,
        "learned": draft.taught,
        "warnings": [] if query.problem.images else _warnings(query),
        "cost": query.cost,
    }


def _option(draft: Draft, place: int) -> Counterfactual:
    pool = draft.advice.pool
    return _changes(draft, pool.rows[place], pool.outputs[place], pool.methods[place])


def _changes(draft: Draft, row: Vector, output: Vector, method: str) -> Counterfactual:
    query = draft.query
    option: Counterfactual = {
        "changes": query.schema.changes(query.x, row),
        "prediction": query.problem.decision.prediction(output),
        "method": method,
        "distance": round(float(effort(query, row[None])[0]), 6),
    }
    if query.problem.images:
        option["donors"] = cast("ImageProblem", query.problem).donors(option["changes"])
    return option


def _decimals(query: Query) -> int:
    """Eight digits of the model's usual spread: more would be noise, whatever its units."""
    return 8 - math.floor(math.log10(query.problem.decision.spread))


def _named(query: Query, values: Vector) -> dict[str, float]:
    turned = (query.goal.sign * values).round(_decimals(query)) + 0.0
    return dict(zip(query.schema.names, turned.tolist(), strict=True))


def _attribution(draft: Draft) -> Attribution:
    query, reasons, experience = draft.query, draft.reasons, draft.experience
    decimals, column = _decimals(query), query.goal.column
    values = _named(query, reasons.values)
    baseline = round(float(query.population.outputs[:, column].mean()), decimals)
    absent = [(n, name) for n, name in enumerate(experience.names) if name not in reasons.opinions]
    return {
        "values": values,
        "scale": query.problem.spec["scale"],
        "direction": int(query.goal.sign),
        "reference": {"name": query.population.name, "rows": len(query.background)},
        "baseline": baseline,
        "residual": round(float(query.output[column]) - baseline - sum(values.values()), decimals),
        "faithfulness": round(reasons.faithfulness, decimals),
        "path_flips": reasons.path_flips,
        "explainers": [_result(draft, *heard) for heard in reasons.opinions.items()],
        "skipped": [
            {"name": name, "reason": reasons.failures.get(name) or experience.passed_over(place)}
            for place, name in absent
        ],
    }


def _result(draft: Draft, name: str, opinion: Opinion) -> ExplainerResult:
    query, estimate, advice = draft.query, opinion.estimate, draft.advice
    backed = support(estimate.values, advice.pool.changed[advice.options[:1]], query.limits.free)
    result: ExplainerResult = {
        "name": name,
        "weight": round(opinion.weight, 6),
        "values": _named(query, estimate.values),
        "faithfulness": round(opinion.faithfulness, _decimals(query)),
        "support": next(iter(np.round(backed, 4).tolist()), None),
        "robustness": opinion.robustness and round(opinion.robustness, 6),
        "model_rows": opinion.model_rows,
    }
    if opinion.left_out and not opinion.weight:
        result["left_out"] = opinion.left_out
    if estimate.fit is not None:
        result["fit"] = round(estimate.fit, 4)
    if estimate.compared is not None:
        result["compared"] = estimate.compared
    return result


def _reasons(draft: Draft, values: Matrix) -> list[Reason]:
    query, joined = draft.query, draft.reasons.values
    order = np.argsort(-joined, kind="stable")[:_REASONS]
    order = order[joined[order] > max(_NEGLIGIBLE * joined.max(), 10.0 ** -_decimals(query))]
    sizes = np.abs(values).sum(axis=1, keepdims=True)
    doubts = values[:, order] * np.abs(joined).sum() <= _DOUBT * joined[order] * sizes
    named, reasons = _named(query, joined), list[Reason]()
    for position, doubted in zip(order.tolist(), doubts.T.tolist(), strict=True):
        feature = query.schema.names[position]
        by = [name for name, does in zip(draft.reasons.opinions, doubted, strict=True) if does]
        reasons.append(
            {
                "feature": feature,
                "contribution": named[feature],
                "status": "contested" if by else "agreed",
                "contested_by": by,
            }
        )
    return reasons


def _agreement(names: list[str], values: Matrix, backed: float | None) -> Agreement:
    count = len(names)
    matrix = sign_agreement_matrix(values, min(_REASONS, math.ceil(values.shape[1] / 4))).round(4)
    among = float(matrix.sum() - matrix.trace()) / (count * (count - 1)) if count > 1 else None
    rows = (dict(zip(names, row, strict=True)) for row in matrix.tolist())
    return {
        "support": backed,
        "explainers": among and round(among, 4),
        "low": any(value is not None and value < LOW_AGREEMENT for value in (backed, among)),
        "matrix": dict(zip(names, rows, strict=True)),
    }


def _search(draft: Draft) -> Search:
    advice, pool, names = draft.advice, draft.advice.pool, draft.query.schema.names
    methods = np.array(pool.methods, dtype=str)
    generators = []
    for name, error in advice.ran.items():
        own = np.flatnonzero(methods == name)
        result: GeneratorResult = {
            "name": name,
            "found": len(own),
            "distance": None,
            "features": [],
        }
        if len(own):
            nearest = own[pool.distance[own].argmin()]
            result["distance"] = round(float(pool.distance[nearest]), 6)
            result["features"] = [names[n] for n in np.flatnonzero(pool.changed[nearest])]
        if error:
            result["error"] = error
        generators.append(result)
    return {
        "generators": generators,
        "discarded": dict(pool.discarded),
        "consensus": None if draft.pick is None else pool.methods[draft.pick],
        "selection": draft.selection,
    }


def _warnings(query: Query) -> list[str]:
    warnings = []
    for feature, code in zip(query.schema.features, query.x.tolist(), strict=True):
        if feature.kind == "category" and code >= feature.known:
            trouble = "is a category that the reference table does not have"
        elif feature.kind != "category" and (code < feature.low or code > feature.high):
            trouble = "is outside the range of the reference table"
        else:
            continue
        warnings.append(f"{feature.name}: {query.instance[feature.name]!r} {trouble}.")
    return warnings
