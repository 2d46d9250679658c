"""What a case base understood of its model and table, for the user to check."""

import numpy as np

from cbr_xai.problem.problem import Problem
from cbr_xai.records import Json


def overview(problem: Problem) -> Json:
    """Shares and ranges are those of the model's predictions for the sampled reference rows."""
    spec, labels = problem.spec, problem.decision.labels
    outcomes, numbers = problem.outcomes[problem.sampled], problem.outputs[problem.sampled, 0]
    return {
        "model": spec["model"] and spec["model"].get("name", spec["model"]["path"]),
        "rows": len(problem.references),
        "features": {
            f.name: "region" if problem.images else f.kind for f in problem.schema.features
        },
        "target": spec["target"],
        "id_column": spec["id_column"],
        "outcomes": [
            {"outcome": label, "share": float(np.mean(outcomes == place))}
            for place, label in enumerate(labels or ())
        ],
        "range": None if labels else [float(numbers.min()), float(numbers.max())],
        "scale": spec["scale"],
        "threshold": [{"outcome": label, "from": cutoff} for label, cutoff in spec["threshold"]],
        "reference": [population["name"] for population in spec["populations"]],
        "policy": problem.policy.to_dict(),
        "rules": [rule.name for rule in problem.policy.rules()],
    }
