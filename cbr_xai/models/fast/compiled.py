"""An estimator and all its preprocessing as kernels on coded rows."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from cbr_xai.arrays import Indices, Matrix
from cbr_xai.models.catboost_models import catboost_rows
from cbr_xai.models.fast.backgrounds import Backgrounds
from cbr_xai.models.fast.bitmasks import Bitmasks
from cbr_xai.models.fast.boosters import read_lightgbm, read_xgboost, xgboost_booster
from cbr_xai.models.fast.catboost_dump import read_catboost
from cbr_xai.models.fast.descent import Descent
from cbr_xai.models.fast.encoder import Encoder
from cbr_xai.models.fast.kinds import Unsupported, kind
from cbr_xai.models.fast.layers import Layers, has_layers
from cbr_xai.models.fast.links import Link
from cbr_xai.models.fast.plan import Plan
from cbr_xai.models.fast.readers import Reading, read_sklearn
from cbr_xai.models.fast.symmetric import Combinations, compile_symmetric
from cbr_xai.models.fast.trees import Ensemble, Trees


class Compiled:
    """Rows to inputs, inputs to margins, and margins to outputs.

    The link is the one that gives the ``real`` outputs for the ``probes``.
    """

    def __init__(
        self, head: Trees | Layers | Combinations, link: Link, probes: Matrix, real: Matrix
    ) -> None:
        self.head, self._backgrounds = head, Backgrounds[Matrix]()
        self._margins = (_scorer(head) if isinstance(head, Trees) else head).margins
        self.link = link.fitted(self.margins(probes), real)

    def margins(self, rows: Matrix) -> Matrix:
        """The sums of the trees, or the last layer before its activation."""
        return self._margins(self.head.inputs(rows))

    def __call__(self, rows: Matrix) -> Matrix:
        return self.link(self.margins(rows))

    def shapley(self, rows: Matrix, players: Indices, link: Any = None) -> Matrix | None:
        """Shapley values of the last row against the others, shape (players, outputs).

        ``players`` numbers the features from 0. Another ``link`` can stand in for the model's.
        """
        head = self.head
        if isinstance(head, Combinations) or (isinstance(head, Layers) and not head.linear):
            return None
        values = head.inputs(rows)
        margins = self._backgrounds.of(values[:-1], self._margins), self._margins(values[-1:])
        if (slopes := (link or self.link).slopes(np.concatenate(margins))) is None:
            return None
        slopes /= len(slopes)
        out = np.zeros((players.max() + 1, slopes.shape[1]))
        # Probabilities add up to 1, so the first class's values follow from the others'.
        first = int(slopes.shape[1] > 1)
        for output in range(first, slopes.shape[1]):
            own = head.shapley(
                values[-1], values[:-1], players[head.inputs.features], slopes[:, output]
            )
            out[: len(own), output] = own
        if first:
            out[:, 0] -= out.sum(axis=1)
        return out


def _scorer(trees: Trees) -> Bitmasks | Descent:
    try:
        return Bitmasks(trees)
    except Unsupported:
        return Descent(trees)


def readings(plan: Plan) -> Iterator[Reading]:
    """Each way to take the estimator as trees."""
    model = plan.estimator
    yield from read_sklearn(model)
    yield from read_lightgbm(model)
    if xgboost_booster(model) is not None:
        # XGBoost also takes the cells that a sparse matrix leaves out for missing.
        codes = [getattr(model, "missing", None), 0.0 if hasattr(plan.sample, "toarray") else None]
        yield from read_xgboost(model, [code for code in codes if code is not None])


def catboost_feed(plan: Plan) -> Callable[[Any], Any]:
    """What is done to the last step's output before CatBoost gets it."""
    if plan.estimator is not plan.wrapper.predictor.source:
        return lambda data: data
    return catboost_rows(plan.estimator, plan.sample, plan.wrapper.predictor.calling)


def compile_whole(plan: Plan, probes: Matrix, real: Matrix) -> Compiled:
    """The plan's steps and estimator, if they give the ``real`` outputs for the ``probes``."""
    if has_layers(plan.estimator):
        return Compiled(Layers(plan.estimator, plan.whole()), Link(), probes, real)
    if kind(plan.estimator, "catboost"):
        feed = catboost_feed(plan)
        model = read_catboost(plan.estimator, feed(plan.stages[len(plan.transformers)].wide))
        encoder = plan.whole(lambda data: model.numbers(feed(data)))
        return Compiled(compile_symmetric(model, encoder), model.link, probes, real)
    for ensemble, link, numbers in readings(plan):
        with suppress(Unsupported):
            return Compiled(Trees(ensemble, plan.whole(numbers)), link, probes, real)
    raise Unsupported


def set_sizes(ensemble: Ensemble) -> dict[int, int]:
    """For each column that is tested against sets, a code above all their members."""
    if ensemble.sets is None:
        return {}
    words = ensemble.sets[:, 1]
    return dict.fromkeys(np.unique(ensemble.column[words > 0]).tolist(), 32 * int(words.max()))


class AfterOwnSteps:
    """The user's remaining transformers, then the estimator's trees as a kernel."""

    def __init__(self, plan: Plan, reading: Reading) -> None:
        self._plan, self._numbers = plan, reading.numbers
        self._beyond = set_sizes(reading.ensemble)
        self._gaps = len(plan.probes.batches) > 1 and np.isnan(self._matrix(plan.wide)).any()
        probes = self._matrix(plan.plain)
        codes = {column: size + 1 for column, size in self._beyond.items()}
        trees = Trees(reading.ensemble, Encoder.unchanged(probes.shape[1], codes))
        self._compiled = Compiled(trees, reading.link, probes, plan.probes.answers[0])
        self._gaps |= np.isnan(probes).any()

    def _matrix(self, rows: Matrix) -> Matrix:
        matrix = np.array(self._numbers(self._plan.prepare(rows)), order="C")
        for column, beyond in self._beyond.items():
            codes = np.trunc(matrix[:, column])
            matrix[:, column] = np.where((codes < 0) | (codes > beyond), beyond, codes)
        return matrix

    def __call__(self, rows: Matrix) -> Matrix:
        matrix = self._matrix(rows)
        if (np.abs(matrix) > np.finfo(np.float32).max).any():
            raise Unsupported  # only the estimator knows whether it takes these
        if not self._gaps and np.isnan(matrix).any():
            raise Unsupported
        return self._compiled(matrix)
