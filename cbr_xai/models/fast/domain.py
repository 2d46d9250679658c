"""The rows that a fast path vouches for, and the probes that earn it the right to."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cbr_xai.arrays import Mask, Matrix, Vector
from cbr_xai.errors import ModelError
from cbr_xai.kernels import Kernel
from cbr_xai.models.fast.inputs import Inputs
from cbr_xai.models.fast.kernels import find_outside
from cbr_xai.models.fast.operations import Column, blank
from cbr_xai.models.wrapper import ModelWrapper
from cbr_xai.tables.feature import Feature
from cbr_xai.tables.schema import Schema

_REACH = 10.0  # how many ranges past its extremes a number is vouched for
_SAMPLE = 48
_SMALL_TYPES = ("bool", "int8", "uint8", "int16", "uint16")


@dataclass
class Domain:
    """A box of coded rows. Categories are bounded by the codes that were seen."""

    low: Vector
    high: Vector
    required: Mask  # the features that must not be missing
    whole: Mask  # the features that must be whole numbers

    @cached_property
    def _find(self) -> Kernel[..., None]:
        marks = self.required.view(np.uint8), self.whole.view(np.uint8)
        return find_outside.bound(self.low, self.high, *marks, len(self.low))

    def outside(self, rows: Matrix) -> Mask | None:
        """Which of some contiguous rows lie outside; None if none does."""
        marks = np.empty(len(rows) + 1, np.int32)
        self._find(rows, len(rows), marks)
        return marks[:-1] > 0 if marks[-1] else None


@dataclass
class Probes:
    """A domain, with batches of rows that span it and the real model's answers to them."""

    domain: Domain
    batches: list[Matrix]
    answers: list[Matrix]

    def widened(self, schema: Schema) -> Matrix:
        """All the batches, and rows whose numbers are off the grid of the reference values."""
        rows = self.batches[0][:_SAMPLE]
        fixed = schema.categorical | self.domain.whole
        between = np.where(fixed, rows, rows + (rows[::-1] - rows) / np.pi)
        return np.vstack([*self.batches, between])

    def at_splits(self, splits: list[tuple[Column, Vector]]) -> Matrix:
        """Rows whose numbers are the last on the left of a threshold, or the first on its right.

        Further rows hold the values that the model takes for missing.
        """
        domain, columns = self.domain, [column for column, _ in splits]
        features = np.array([column.feature for column in columns])
        thresholds = np.column_stack([own for _, own in splits])
        read = Inputs([c._replace(feature=n) for n, c in enumerate(columns)], len(columns))
        low, high = (
            _in_order(np.tile(end[features], (len(thresholds), 1)).view(np.int64))
            for end in (domain.low, domain.high)
        )
        for _ in range(64):  # bisection over all floats
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            right = read(_in_order(middle).view(float)) > thresholds
            low, high = np.where(right, low, middle), np.where(right, middle, high)
        left, right = _in_order(low).view(float), _in_order(high).view(float)
        codes = np.array([dict(column.steps or ()).get(blank, 0.0) for column in columns])
        whole = domain.whole[features]
        values = np.vstack(
            [np.where(whole, np.floor(left), left), np.where(whole, np.ceil(right), right)]
        )
        values = np.vstack([values, np.nan_to_num(codes)])
        rows = np.resize(self.batches[0], (len(values), len(domain.low)))
        rows[:, features] = values.clip(domain.low[features], domain.high[features])
        return rows


def _in_order(bits: Any) -> Any:
    """The bits of floats as integers that sort as the floats do, and back."""
    return bits ^ (bits >> 63 & np.iinfo(np.int64).max)


def is_narrow(feature: Feature) -> bool:
    """Whether the model is handed a feature in single precision."""
    return feature.dtype.lower() in ("float32", "float[pyarrow]")


def probe(wrapper: ModelWrapper) -> Probes | None:
    """The widest domain on which the real model answers, or None if it refuses its own rows.

    Complete rows and rows with gaps go in separate batches, because a gap changes the dtype of
    its whole column, and the model may treat that dtype differently.
    """
    schema, random = wrapper.schema, np.random.default_rng(0)
    seen_missing = np.array([feature.has_missing for feature in schema.features])
    last_codes = [feature.known - 1 for feature in schema.features]
    # Small integers beside float32 are worked on in float32. A fraction, a gap or a large value
    # would widen their column, and with it the arithmetic on every other row of the call.
    single = any(map(is_narrow, schema.features))
    small = np.array([single and feature.dtype in _SMALL_TYPES for feature in schema.features])
    for reach in (_REACH, 0.0):
        margin = np.where(schema.categorical, 0.0, reach * schema.span)
        high = np.where(schema.categorical, last_codes, schema.high + margin)
        low = schema.low - margin
        for n in np.flatnonzero(small & ~schema.categorical):
            limits = np.iinfo(schema.features[n].dtype)
            low[n], high[n] = max(low[n], limits.min), min(high[n], limits.max)
        domain = Domain(low, high, np.ones(len(schema), bool), small | schema.categorical)
        complete = _complete_rows(schema, domain, random)
        if (answers := ask(wrapper, complete)) is not None:
            break
    else:
        return None
    for optional in (~small, seen_missing & ~small):
        gappy = _with_gaps(complete, optional, random)
        if optional.any() and (more := ask(wrapper, gappy)) is not None:
            return Probes(replace(domain, required=~optional), [complete, gappy], [answers, more])
    return Probes(domain, [complete], [answers])


def ask(wrapper: ModelWrapper, rows: Matrix) -> Matrix | None:
    """The real model's answers, or None if it has none for some row."""
    try:
        answers = wrapper.direct(rows)
    except ModelError:
        return None
    return answers if np.isfinite(answers).all() else None


def _complete_rows(schema: Schema, domain: Domain, random: np.random.Generator) -> Matrix:
    """Reference rows, mixes of them, every category, and the ends of each range and beyond."""
    real = schema.rows[random.integers(len(schema.rows), size=_SAMPLE)]
    real = np.where(np.isnan(real), schema.low, real)
    count = max(_SAMPLE, *(feature.known for feature in schema.features))
    sweep = np.resize(real, (count, len(schema)))
    for n in np.flatnonzero(schema.categorical):
        sweep[:, n] = np.arange(count) % max(1, schema.features[n].known)
    ends = np.array([schema.low, schema.high, domain.low, domain.high])
    mixes = random.permuted(np.vstack([real, ends]), axis=0)
    rows = np.vstack([real, mixes, random.permuted(sweep, axis=0), ends])
    return np.where(domain.high < domain.low, np.nan, rows)  # a column with no category at all


def _with_gaps(complete: Matrix, optional: Mask, random: np.random.Generator) -> Matrix:
    """Each optional feature missing at least once, and every category beside a gap."""
    gaps = random.random((_SAMPLE, len(optional))) < 0.15
    gaps[np.arange(len(optional)) % _SAMPLE, np.arange(len(optional))] = True
    return np.vstack([np.where(gaps & optional, np.nan, complete[:_SAMPLE]), complete[_SAMPLE:]])
