"""Gives a wrapper the quickest route to its model's outputs that agrees with the model itself."""

from contextlib import suppress
from typing import Any

import numpy as np

from cbr_xai.arrays import Indices, Matrix, Vector
from cbr_xai.models.containment import quiet
from cbr_xai.models.fast.domain import Domain, Probes, ask, probe
from cbr_xai.models.fast.kinds import LIBRARIES, kind
from cbr_xai.models.fast.links import agree
from cbr_xai.models.fast.plan import Plan, steps_of
from cbr_xai.models.fast.routes import Route, routes
from cbr_xai.models.wrapper import ModelWrapper, once_each

_CELLS_AT_ONCE = 100_000  # so that a kernel's inputs stay in the processor's cache
_OWN_ROWS_AT_ONCE = 4_096  # bounds the memory of a one-hot matrix
_SPLITS_PROBED = 48  # for each number


class FastPath:
    """A route, for the rows in its domain. The model itself answers for the others."""

    def __init__(self, wrapper: ModelWrapper, domain: Domain, route: Route) -> None:
        self._wrapper, self._domain, self.route = wrapper, domain, route
        self._step = _OWN_ROWS_AT_ONCE
        if head := getattr(route, "head", None):
            self._step = max(256, _CELLS_AT_ONCE // max(1, len(head.inputs)))

    def __call__(self, rows: Matrix) -> Matrix | None:
        """The model's outputs, or None if the wrapper should ask the model."""
        rows = self._checked(rows)
        if (outside := self._domain.outside(rows)) is None:
            return self._inside(rows)
        if (inside := self._inside(rows[~outside])) is None:
            return None
        outputs = np.empty((len(rows), inside.shape[1]))
        outputs[~outside], outputs[outside] = inside, once_each(self._wrapper.direct, rows[outside])
        return outputs

    def _checked(self, rows: Matrix) -> Matrix:
        """Rows as the kernels need them, which check nothing themselves."""
        return np.ascontiguousarray(rows, float).reshape(len(rows), len(self._domain.low))

    def _inside(self, rows: Matrix) -> Matrix | None:
        parts = []
        for start in range(0, len(rows), self._step):
            if (part := self.route(rows[start : start + self._step])) is None:
                return None
            parts.append(part)
        if len(parts) == 1:
            return parts[0].astype(float, copy=False)
        return np.concatenate(parts, dtype=float) if parts else None

    def shapley(self, x: Vector, background: Matrix, fields: Indices) -> Matrix | None:
        """Interventional Shapley values of a row against the mean of others, shape (d, outputs).

        ``fields`` has each column's player, whose value goes to its first column. The values are
        exact for the margin. Through a link, each background row's are rescaled to its change in
        output, so that they add up to f(x) − mean f(background). None if the model is not made of
        compiled trees or linear terms, or if a row lies outside the domain.
        """
        attribute: Any = getattr(self.route, "shapley", None)
        rows = self._checked(np.vstack([background, x]))
        if attribute is None or not len(background) or self._domain.outside(rows) is not None:
            return None
        _, first, players = np.unique(fields, return_index=True, return_inverse=True)
        if (values := attribute(rows, players)) is None:
            return None
        out = np.zeros((len(x), values.shape[1]))
        out[first] = values
        return out


def attach_fast_path(wrapper: ModelWrapper) -> None:
    """Set ``wrapper.fast_path`` if some route gives the model's own outputs on every probe.

    Any failure on the way, such as an attribute that another version of a library lacks, only
    rules out that route: the model itself is always there to answer.
    """
    wrapper.use_fast_path(None)
    source = wrapper.predictor.source
    if not any(kind(source, library) for library in LIBRARIES):
        return
    with quiet, suppress(Exception):
        if (probes := probe(wrapper)) is None:
            return
        for route in routes(Plan(wrapper, probes, list(steps_of(source)))):
            with suppress(Exception):
                if _agrees(wrapper, fast := FastPath(wrapper, probes.domain, route), probes):
                    wrapper.use_fast_path(fast)
                    return


def _agrees(wrapper: ModelWrapper, fast: FastPath, probes: Probes) -> bool:
    pairs = zip(probes.batches, probes.answers, strict=True)
    if not all(agree(fast(rows), real) for rows, real in pairs):
        return False
    head: Any = getattr(fast.route, "head", None)
    splits = head.splits(_SPLITS_PROBED) if hasattr(head, "splits") else []
    if not splits:
        return True
    rows = probes.at_splits(splits)
    return (real := ask(wrapper, rows)) is not None and agree(fast(rows), real)
