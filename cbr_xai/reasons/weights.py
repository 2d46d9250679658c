"""The panel's weights, from the calibration. They are the same for every row of a problem."""

from dataclasses import dataclass

import numpy as np

from cbr_xai.arrays import Indices, Vector
from cbr_xai.consensus.alignment import alignment_weights
from cbr_xai.methods import registry
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.query import Query
from cbr_xai.problem.settings import Settings
from cbr_xai.reasons.calibration import by_field, calibrate, results_of, run_tests
from cbr_xai.reasons.parameters import REASONS
from cbr_xai.records.codes import Exclusion
from cbr_xai.records.reasons import Calibrated


@dataclass(frozen=True)
class WeightedPanel:
    """The explainers that may run for a question. Arrays are in the order of ``names``."""

    names: tuple[str, ...]
    weights: Vector
    families: Indices  # equal for explainers that work in nearly the same way
    light: tuple[str, ...]  # those that a quick answer may run
    robustness: dict[str, float | None]
    excluded: dict[str, Exclusion]
    influence: Vector  # by field
    path_flips: float | None


def weighted_panel(query: Query) -> WeightedPanel:
    problem, settings, names = query.problem, query.settings, registry.names(query, "explainers")
    key = ("panel", names, settings.weighting, settings.anchor, settings.aggregation)
    return problem.keep(key, lambda: _weigh(problem, settings, names))


def _weigh(problem: Problem, settings: Settings, names: tuple[str, ...]) -> WeightedPanel:
    """What the stored calibration lacks, such as a new plugin's results, is measured now."""
    stored = problem.spec.calibration or problem.keep("calibration", lambda: calibrate(problem))
    influence, aligned = by_field(problem, stored["influence"]), settings.weighting == "alignment"
    results = dict(stored["explainers"]) if settings.anchor == problem.settings.anchor else {}
    tested = list(dict.fromkeys(registry.PACKAGED.get(name, name) for name in names))
    rows = []
    if missing := [name for name in tested if aligned or name not in results]:
        rows = run_tests(problem, missing, settings, influence)
        results |= results_of(problem, missing, rows)
    results = {name: results[name] for name in tested if name in results}
    trust = {name: _steadiness(result) for name, result in results.items()}
    complete = [row for row in rows if row.values.keys() >= results.keys()]
    if aligned and len(complete) > 2:
        values = [[row.values[name] for row in complete] for name in results]
        trust = dict(zip(results, alignment_weights(values).tolist(), strict=True))
    best = max((r["faithfulness"] for r in results.values() if "excluded" not in r), default=0.0)
    weights, excluded, robustness = [], dict[str, Exclusion](), dict[str, float | None]()
    for name in names:
        twin = registry.PACKAGED.get(name, name)
        result = results.get(twin, {"faithfulness": 0, "robustness": None, "excluded": "untested"})
        fade = np.interp(result["faithfulness"] / best, REASONS.faithful, (0, 1)) if best > 0 else 1
        robustness[name] = result["robustness"]
        if "excluded" in result or not fade:
            excluded[name] = result.get("excluded", "unfaithful")
        weights.append(0 if name in excluded else REASONS.priors.get(name, 1) * fade * trust[twin])
    families = [registry.FAMILIES.get(name, name) for name in names]
    return WeightedPanel(
        names,
        _for_aggregation(np.array(weights, dtype=float), settings),
        np.unique(families, return_inverse=True)[1],
        tuple(
            name for name in names if name not in registry.PACKAGED or name in settings.explainers
        ),
        robustness,
        excluded,
        influence,
        stored["path_flips"],
    )


def _steadiness(result: Calibrated) -> float:
    """1 − robustness is a mean squared change, so its inverse weighs as a precision does."""
    robustness = 1.0 if result["robustness"] is None else result["robustness"]
    return 1 / (1 - robustness + REASONS.steadiest)


def _for_aggregation(weights: Vector, settings: Settings) -> Vector:
    if settings.aggregation in ("mean", "median"):
        weights = (weights > 0).astype(float)
    return weights / (weights.sum() or 1.0)
