"""The rows that a fast path vouches for, and the probes that earn it the right to."""

from dataclasses import dataclass

import numpy as np

from cbr_xai.arrays import Mask, Matrix, Vector
from cbr_xai.errors import ModelError
from cbr_xai.models.wrapper import ModelWrapper
from cbr_xai.tables.schema import Schema

_REACH = 10.0  # how many ranges past its extremes a number is vouched for
_SAMPLE = 48


@dataclass
class Domain:
    """A box of coded rows. Categories are bounded by the codes that were seen."""

    low: Vector
    high: Vector
    required: Mask  # the features that must not be missing

    def holds(self, rows: Matrix) -> bool:
        """Whether every row lies inside."""
        if ((rows < self.low) | (rows > self.high)).any():
            return False
        missing = np.isnan(rows)
        return not (missing.any() and (missing & self.required).any())


@dataclass
class Probes:
    """A domain, with batches of rows that span it and the real model's answers to them."""

    domain: Domain
    batches: list[Matrix]
    answers: list[Matrix]

    def widened(self, schema: Schema) -> Matrix:
        """All the batches, and rows whose numbers are off the grid of the reference values."""
        rows = self.batches[0][:_SAMPLE]
        between = np.where(schema.categorical, rows, rows + (rows[::-1] - rows) / np.pi)
        return np.vstack([*self.batches, between])


def probe(wrapper: ModelWrapper) -> Probes | None:
    """The widest domain on which the real model answers, or None if it refuses its own rows.

    Complete rows and rows with gaps go in separate batches, because a gap changes the dtype of
    its whole column, and the model may treat that dtype differently.
    """
    schema, random = wrapper.schema, np.random.default_rng(0)
    seen_missing = np.array([feature.has_missing for feature in schema.features])
    last_codes = [feature.known - 1 for feature in schema.features]
    for reach in (_REACH, 0.0):
        margin = np.where(schema.categorical, 0.0, reach * schema.span)
        high = np.where(schema.categorical, last_codes, schema.high + margin)
        domain = Domain(schema.low - margin, high, np.ones(len(schema), bool))
        complete = _complete_rows(schema, domain, random)
        if (answers := _ask(wrapper, complete)) is not None:
            break
    else:
        return None
    for optional in (np.ones(len(schema), bool), seen_missing):
        gappy = _with_gaps(complete, optional, random)
        if optional.any() and (more := _ask(wrapper, gappy)) is not None:
            domain.required = ~optional
            return Probes(domain, [complete, gappy], [answers, more])
    return Probes(domain, [complete], [answers])


def _ask(wrapper: ModelWrapper, rows: Matrix) -> Matrix | None:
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
