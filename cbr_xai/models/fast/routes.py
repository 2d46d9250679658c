"""The routes from coded rows to outputs, quickest first. One that does not apply raises."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.arrays import Matrix
from cbr_xai.models.containment import quiet
from cbr_xai.models.fast.bitmasks import Bitmasks
from cbr_xai.models.fast.descent import Descent
from cbr_xai.models.fast.domain import Probes
from cbr_xai.models.fast.encoder import Encoder, dense
from cbr_xai.models.fast.kinds import Unsupported, kind
from cbr_xai.models.fast.layers import read_layers
from cbr_xai.models.fast.tracing import Column, is_single, narrow, trace
from cbr_xai.models.fast.trees import Ensemble, read_ensemble
from cbr_xai.models.wrapper import ModelWrapper, once_each
from cbr_xai.tables.schema import Schema

Route = Callable[[Matrix], Matrix | None]
_WIDEST = 1_500  # columns; wider matrices are mostly zeros, and better left sparse
_SMALL_CALL = 2_000  # rows; below this, waking more threads costs more than they save


@dataclass
class Plan:
    """A model cut in three: compiled steps, the user's remaining transformers, the estimator."""

    wrapper: ModelWrapper
    names: list[str]  # the features in the order that the model takes them
    encoder: Encoder | None
    sample: Any  # the real output of the compiled steps, for its container and dtype
    remaining: list[Any]
    estimator: Any

    @classmethod
    def of(cls, wrapper: ModelWrapper, steps: list[Any], probes: Probes) -> "Plan":
        """Compile as many leading steps as reproduce the real ones."""
        schema, transformers = wrapper.schema, steps[:-1]
        names = list(getattr(steps[0], "feature_names_in_", schema.names))
        names = names if set(names) <= set(schema.names) else schema.names
        # Whole numbers without gaps keep their dtypes, which can change a step's arithmetic.
        wide, plain = probes.widened(schema), probes.batches[0]
        columns = [_raw(schema, name) for name in names]
        stages = [(columns, schema.decode(wide)[names], schema.decode(plain)[names])]
        with suppress(Exception):
            for step in transformers:
                columns, output, plain_output = stages[-1]
                stages.append((*trace(step, columns, output), step.transform(plain_output)))
        for done, (columns, output, plain_output) in reversed(list(enumerate(stages))):
            if len(columns) > _WIDEST:
                continue
            with suppress(Exception):
                encoder = Encoder(schema, columns, wide, output)
                if encoder.reproduces(wide, output) and encoder.reproduces(plain, plain_output):
                    return cls(wrapper, names, encoder, output[:1], transformers[done:], steps[-1])
        return cls(wrapper, names, None, None, transformers, steps[-1])

    @cached_property
    def ensemble(self) -> Ensemble | None:
        """The estimator's trees, if it is a known ensemble."""
        return read_ensemble(self.estimator)

    def prepare(self, rows: Matrix) -> Any:
        """What the estimator would be handed, in the same container."""
        if self.encoder is None:
            data = self.wrapper.schema.decode(rows)[self.names]
        else:
            data = self.encoder(rows, np.float32 if is_single(self.sample) else float)
            if isinstance(self.sample, pd.DataFrame):
                data = pd.DataFrame(data, columns=self.sample.columns, copy=False)
            elif hasattr(self.sample, "toarray"):
                data = type(self.sample)(data)
        for step in self.remaining:
            data = step.transform(data)
        return data


def _raw(schema: Schema, name: str) -> Column:
    place = schema.names.index(name)
    column = Column(place, None if schema.categorical[place] else ())
    return column.then(narrow) if schema.features[place].dtype.lower() == "float32" else column


def by_bitmasks(plan: Plan) -> Route:
    """Small trees straight from the coded rows."""
    if plan.ensemble is None or plan.encoder is None or plan.remaining:
        raise Unsupported
    return Bitmasks(plan.ensemble, plan.encoder)


def by_numpy(plan: Plan) -> Route:
    """Large trees, perceptrons and linear models, without their input checks."""
    ensemble, layers = plan.ensemble, read_layers(plan.estimator)
    if plan.estimator.n_features_in_ > _WIDEST:
        raise Unsupported
    head: Callable[[Matrix], Matrix]
    dtype: Any
    if ensemble and ensemble.trees:
        head, dtype = Descent(ensemble), np.float32
    elif layers:
        head, dtype = layers, float
    else:
        raise Unsupported
    if (encoder := plan.encoder) and not plan.remaining:

        def compiled(rows: Matrix) -> Matrix:
            return head(encoder(rows, dtype))

        # Finding repeated rows costs about as much as a perceptron does.
        return compiled if layers else partial(once_each, compiled)

    def predict(rows: Matrix) -> Matrix:
        matrix = dense(plan.prepare(rows)).astype(dtype, order="C")
        if not np.isfinite(matrix).all():
            raise Unsupported  # only the estimator knows whether it takes these
        return head(matrix)

    return partial(_users_code, predict)


def by_own_estimator(plan: Plan) -> Route:
    """Compiled preprocessing, then the user's own estimator."""
    from threadpoolctl import ThreadpoolController

    if plan.encoder is None:
        raise Unsupported
    method = getattr(
        plan.estimator, "predict_proba" if plan.wrapper.predictor.labels else "predict"
    )
    threads = ThreadpoolController().select(user_api="openmp")
    alone = {"num_threads": 1} if kind(plan.estimator, "lightgbm") else {}  # it ignores the limit

    def predict(rows: Matrix) -> Matrix:
        small = len(rows) < _SMALL_CALL
        with threads.limit(limits=1 if small else None):
            outputs = method(plan.prepare(rows), **(alone if small else {}))
        return np.asarray(outputs, dtype=float).reshape(len(rows), -1)

    return partial(_users_code, predict)


def _users_code(predict: Callable[[Matrix], Matrix], rows: Matrix) -> Matrix | None:
    """Run steps that may be dear or may fail; the wrapper reports a failure when it recurs."""
    with quiet, suppress(Exception):
        return once_each(predict, rows)
    return None
