"""Gives a wrapper the quickest route to its model's outputs that agrees with the model itself."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from cbr_xai.arrays import Matrix
from cbr_xai.models.containment import quiet
from cbr_xai.models.fast.domain import Domain, Probes, probe
from cbr_xai.models.fast.kinds import kind
from cbr_xai.models.fast.routes import Plan, Route, by_bitmasks, by_numpy, by_own_estimator
from cbr_xai.models.wrapper import ModelWrapper

_WRAPPERS = {
    **dict.fromkeys(("GridSearchCV", "RandomizedSearchCV"), "best_estimator_"),
    **dict.fromkeys(("FixedThresholdClassifier", "TunedThresholdClassifierCV"), "estimator_"),
    "FrozenEstimator": "estimator",
}
_ROWS_AT_ONCE = 4_096  # bounds the memory of the one-hot matrix
_TOLERANCE, _SINGLE_TOLERANCE = 1e-12, 1e-5


def attach_fast_path(wrapper: ModelWrapper) -> None:
    """Set ``wrapper.fast_path`` if some route gives the model's own outputs on every probe.

    Any failure on the way, such as an attribute that another scikit-learn version lacks, only
    rules out that route: the model itself is always there to answer.
    """
    if not kind(wrapper.predictor.source):
        return
    with quiet, suppress(Exception):
        steps = list(_steps(wrapper.predictor.source))
        if (probes := probe(wrapper)) is None:
            return
        plan = Plan.of(wrapper, steps, probes)
        for build in (by_bitmasks, by_numpy, by_own_estimator):
            with suppress(Exception):
                route = build(plan)
                if _agrees(route, probes):
                    wrapper.use_fast_path(partial(_within, probes.domain, route))
                    return


def _steps(model: Any) -> Iterator[Any]:
    """The transformers and the final estimator, out of their pipelines and wrappers."""
    if kind(model) == "Pipeline":
        for _, step in model.steps:
            yield from _steps(step)
    elif hasattr(model, _WRAPPERS.get(kind(model), "")):
        yield from _steps(getattr(model, _WRAPPERS[kind(model)]))
    elif model is not None and not isinstance(model, str):
        yield model


def _agrees(route: Route, probes: Probes) -> bool:
    for rows, real in zip(probes.batches, probes.answers, strict=True):
        single = np.array_equal(real, real.astype(np.float32))  # the model works in float32
        tolerance = _SINGLE_TOLERANCE if single else _TOLERANCE
        outputs = route(rows)
        if outputs is None or outputs.shape != real.shape:
            return False
        if not np.allclose(outputs, real, rtol=tolerance, atol=tolerance * np.abs(real).mean()):
            return False
    return True


def _within(domain: Domain, route: Route, rows: Matrix) -> Matrix | None:
    if not len(rows) or not domain.holds(rows):
        return None
    parts = []
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        if (part := route(rows[start : start + _ROWS_AT_ONCE])) is None:
            return None
        parts.append(part)
    return np.concatenate(parts)
