"""Cuts a model into the steps that are compiled, the steps that remain, and the estimator."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cbr_xai.arrays import Matrix
from cbr_xai.models.columns import arranger
from cbr_xai.models.fast.boosters import xgboost_booster
from cbr_xai.models.fast.domain import Probes, is_narrow
from cbr_xai.models.fast.encoder import Encoder, dense
from cbr_xai.models.fast.kinds import Unsupported, kind
from cbr_xai.models.fast.operations import Column, blank_single, narrow
from cbr_xai.models.fast.tracing import is_single, trace
from cbr_xai.models.inspect import hints
from cbr_xai.models.wrapper import ModelWrapper
from cbr_xai.tables.hints import Hints

_WRAPPERS = {
    **dict.fromkeys(("GridSearchCV", "RandomizedSearchCV"), "best_estimator_"),
    **dict.fromkeys(("FixedThresholdClassifier", "TunedThresholdClassifierCV"), "estimator_"),
    "FrozenEstimator": "estimator",
}
_MOST_CELLS = 30_000_000  # of the probes' matrix, which grows with the square of the categories


def steps_of(model: Any) -> Iterator[Any]:
    """The transformers and the final estimator, out of their pipelines and wrappers."""
    if kind(model) == "Pipeline":
        for _, step in model.steps:
            yield from steps_of(step)
    elif kind(model) in _WRAPPERS and hasattr(model, _WRAPPERS[kind(model)]):
        yield from steps_of(getattr(model, _WRAPPERS[kind(model)]))
    elif model is not None and not isinstance(model, str):
        yield model


class Stage(NamedTuple):
    """The probes after some steps. Whole numbers without gaps keep their dtypes, so go apart."""

    columns: list[Column]
    wide: Any
    plain: Any


class Plan:
    """A model's steps, with the probes followed through as many of them as are known."""

    def __init__(self, wrapper: ModelWrapper, probes: Probes, steps: list[Any]) -> None:
        self.wrapper, self.probes, self.schema = wrapper, probes, wrapper.schema
        *self.transformers, self.estimator = steps
        self.wide, self.plain = probes.widened(self.schema), probes.batches[0]
        wide, plain = self.schema.decode(self.wide), self.schema.decode(self.plain)
        source = wrapper.predictor.source
        booster = xgboost_booster(source)  # its hints take long to read
        names = hints(source).features if booster is None else booster.feature_names
        self._in_order = arranger(Hints(names), plain)
        places = pd.DataFrame(np.arange(len(self.schema))[None], columns=self.schema.names)
        columns = [self._raw(n) for n in self._in_order(places).to_numpy()[0]]
        self.stages = [Stage(columns, self._arrange(wide), self._arrange(plain))]
        with suppress(Exception):
            for step in self.transformers:
                last = self.stages[-1]
                traced = trace(step, last.columns, last.wide)
                self.stages.append(Stage(*traced, step.transform(last.plain)))

    def _raw(self, place: int) -> Column:
        """A feature as the first step gets it."""
        column = Column(int(place), None if self.schema.categorical[place] else ())
        if is_narrow(self.schema.features[place]):
            column = column.then(narrow)
        calling = self.wrapper.predictor.calling
        for code in (calling.code, 0.0 if calling.sparse else None):
            column = column if code is None else column.then(blank_single, code)
        return column

    def _arrange(self, frame: pd.DataFrame) -> pd.DataFrame:
        return self._in_order(self.wrapper.predictor.calling.masked(frame))

    def encoder(self, done: int, numbers: Callable[[Any], Matrix] = dense) -> Encoder:
        """The first steps compiled. They must be right bit for bit; less could flip a test."""
        if done >= len(self.stages):
            raise Unsupported
        columns, wide, plain = self.stages[done]
        if len(columns) * len(self.wide) > _MOST_CELLS:
            raise Unsupported
        real = numbers(wide)
        encoder = Encoder.learn(columns, self.wide, real)
        for rows, matrix in ((self.wide, real), (self.plain, numbers(plain))):
            if not np.array_equal(encoder(rows), matrix, equal_nan=True):
                raise Unsupported
        return encoder

    def whole(self, numbers: Callable[[Any], Matrix] = dense) -> Encoder:
        """All the steps compiled."""
        return self.encoder(len(self.transformers), numbers)

    @cached_property
    def leading(self) -> tuple[int, Encoder | None]:
        """As many steps as can be compiled, and their encoder."""
        for done in reversed(range(len(self.stages))):
            with suppress(Exception):
                return done, self.encoder(done)
        return 0, None

    def prepare(self, rows: Matrix) -> Any:
        """What the estimator would be handed, in the same container."""
        done, encoder = self.leading
        if encoder is None or not done:  # the first step may care about each column's dtype
            data = self._arrange(self.schema.decode(rows))
        else:
            sample = self.stages[done].wide
            data = encoder(rows, np.float32 if is_single(sample) else float)
            if isinstance(sample, pd.DataFrame):
                data = pd.DataFrame(data, columns=sample.columns, copy=False)
            elif hasattr(sample, "toarray"):
                data = type(sample)(data)
        for step in self.transformers[done:]:
            data = step.transform(data)
        return data

    @cached_property
    def sample(self) -> Any:
        """What the estimator is handed for the plain probes."""
        data = self.stages[-1].plain
        for step in self.transformers[len(self.stages) - 1 :]:
            data = step.transform(data)
        return data
