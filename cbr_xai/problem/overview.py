"""What a case base understood of its model and table, for the user to check."""

import numpy as np

from cbr_xai.problem.problem import Problem
from cbr_xai.records import Json


def overview(problem: Problem) -> Json:
    """Shares and ranges are those of the model's predictions for the sampled reference rows."""
    spec, labels = problem.spec, problem.decision.labels
    outcomes, numbers = problem.outcomes[problem.sampled], problem.outputs[problem.sampled, 0]
    return {
        "model": spec.model and spec.model.get("name", spec.model["path"]),
        "rows": len(problem.references),
        "features": {
            f.name: "region" if problem.images else f.kind for f in problem.schema.features
        },
        "target": spec.target,
        "id_column": spec.id_column,
        "outcomes": [
            {"outcome": label, "share": float(np.mean(outcomes == place))}
            for place, label in enumerate(labels or ())
        ],
        "range": None if labels else [float(numbers.min()), float(numbers.max())],
        "fit": _fit(problem),
        "scale": spec.scale,
        "threshold": [{"outcome": label, "from": cutoff} for label, cutoff in spec.threshold],
        "reference": [population["name"] for population in spec.populations],
        "policy": problem.policy.to_dict(),
        "rules": [rule.name for rule in problem.policy.rules()],
        "adverse": problem.policy.adverse,
        "learnt": problem.rules.listed,
        "changeable": problem.rules.changeable,
    }


def _fit(problem: Problem) -> float | None:
    """Accuracy, or R² for a number: a poor one betrays columns in the wrong order or units."""
    labels = problem.decision.labels
    places = np.arange(len(problem.references))[problem.sampled]
    truth = {n: problem.references[n]["label"] for n in places.tolist()}
    if labels:
        hits = [
            labels[problem.outcomes[n]] == label for n, label in truth.items() if label in labels
        ]
        return float(np.mean(hits)) if hits else None
    known = {n: label for n, label in truth.items() if isinstance(label, int | float)}
    if len(set(known.values())) < 2:
        return None
    values = np.array(list(known.values()), dtype=float)
    return float(1 - np.mean((problem.outputs[list(known), 0] - values) ** 2) / values.var())
