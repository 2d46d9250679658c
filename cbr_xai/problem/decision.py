"""From model outputs to outcomes, and the outcome that a counterfactual must reach."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.errors import InputError, suggest
from cbr_xai.problem.boundary import Boundary
from cbr_xai.problem.parameters import SAMPLING
from cbr_xai.records import Prediction, Value
from cbr_xai.tables.feature import folded, plain

_TOLERANCE = 1e-11  # the wrapper's rounding must not move a probability that is exactly the cut-off


@dataclass(frozen=True)
class Goal:
    """What a counterfactual must reach, and the score that attributions explain."""

    decision: "Decision"
    words: str
    column: int  # the output column that is explained
    sign: float  # +1 if the goal lowers that column, else -1
    classes: tuple[int, ...] = ()
    low: float = -math.inf
    high: float = math.inf

    @property
    def range(self) -> list[float | None] | None:
        """A regression's goal as [low, high], with None for an open end."""
        ends = [end if math.isfinite(end) else None for end in (self.low, self.high)]
        return None if self.classes else ends

    def score(self, outputs: Matrix) -> Vector:
        """The explained quantity, turned so that more of it means further from the goal."""
        return self.sign * outputs[..., self.column]

    @cached_property
    def boundary(self) -> Boundary:
        rule = self.decision
        if self.classes:
            return Boundary(rule.cutoffs, rule.others, self.classes, rule.clearance)
        clearance = min(1e-6, (self.high - self.low) / rule.spread / 100)
        return Boundary({}, (), (), clearance, (self.low, self.high, rule.spread))

    def margin(self, outputs: Matrix) -> Vector:
        """Positive where the goal is reached, clear of ties; larger is safer."""
        return self.boundary.leads(outputs)

    def reached(self, outputs: Matrix) -> Mask:
        return self.margin(outputs) > 0


class Decision:
    """The one rule that turns outputs into outcomes for prediction, advice and audit alike.

    The first label to reach its cut-off wins; if none does, the likeliest of the other labels.
    A model without labels is a regression, whose two "outcomes" are below and above ``centre``.
    """

    def __init__(
        self,
        labels: Sequence[Value] | None,
        threshold: Mapping[Any, float] | None = None,
        centre: float = 0.0,
        spread: float = 1.0,
    ) -> None:
        self.labels = None if labels is None else list(labels)
        self.centre, self.spread = centre, spread or 1.0
        self.cutoffs: dict[int, float] = {}
        for label, given in (threshold or {}).items():
            cutoff = plain(given)
            if not isinstance(cutoff, int | float) or not 0 < cutoff < 1:
                raise InputError(f"the threshold for {label!r} must lie between 0 and 1.")
            self.cutoffs[self.index(label)] = float(cutoff)
        self.others = [n for n in range(len(self.labels or [None])) if n not in self.cutoffs]
        if not self.others:
            raise InputError("leave one label without a threshold: it is the outcome otherwise.")
        room = [min(cutoff, 1 - cutoff) / 100 for cutoff in self.cutoffs.values()]
        self.clearance = min([SAMPLING.clearance, *room])
        self._goals: dict[tuple[int, tuple[int, ...]], Goal] = {}  # each keeps its boundary

    def index(self, label: object) -> int:
        """The position of a label, however it is spelt."""
        if self.labels is None:
            raise InputError(f"the model predicts a number, so it has no label {label!r}.")
        if plain(label) in self.labels:
            return self.labels.index(plain(label))
        for position, known in enumerate(self.labels):
            if folded(label) in (folded(known), folded(known).removesuffix(".0")):
                return position
        raise InputError(f"the model has no outcome {label!r}. {suggest(label, self.labels)}")

    def outcomes(self, outputs: Matrix) -> Indices:
        """The position of each row's outcome."""
        if self.labels is None:
            return (outputs[:, 0] > self.centre).astype(np.intp)
        if not self.cutoffs:
            return np.asarray(outputs.argmax(axis=1))
        chosen: Indices = np.array(self.others)[outputs[:, self.others].argmax(axis=1)]
        for label, cutoff in reversed(self.cutoffs.items()):
            chosen[outputs[:, label] >= cutoff - _TOLERANCE] = label
        return chosen

    def lead(self, outputs: Matrix, label: int) -> Vector:
        """By how much probability a label is the outcome; negative where it is not."""
        return Boundary(self.cutoffs, self.others, [label]).leads(outputs)

    def cutoff(self, output: Vector) -> float | None:
        """The probability from which a row's outcome is given; None where no one number decides."""
        if self.labels is None:
            return None
        own = int(self.outcomes(output[None])[0])
        if own in self.cutoffs or len(self.labels) > 2:
            return self.cutoffs.get(own)
        return round(1 - self.cutoffs.get(1 - own, 0.5), 12)

    def prediction(self, output: Vector) -> Prediction:
        """One row's outputs as they are recorded."""
        if self.labels is None:
            number = float(f"{output[0]:.11g}")
            return {"outcome": number, "score": number}
        label = int(self.outcomes(output[None])[0])
        return {"outcome": self.labels[label], "score": float(f"{output[label]:.11g}")}

    def desired(self, desired: Any) -> Value | list[float | None]:
        """A user's wanted outcome in its recorded form: a label, or [low, high]."""
        if desired is None:
            return None
        if self.labels is not None:
            return self.labels[self.index(desired)]
        try:
            ends = desired
            if isinstance(desired, str):
                ends = map(str.strip, desired.strip("()[] ").replace(",", ":").split(":"))
            low, high = (
                limit if end in (None, "") else float(end)
                for end, limit in zip(ends, (-math.inf, math.inf), strict=True)
            )
        except (TypeError, ValueError):
            low = high = math.nan
        if not low < high or (math.isinf(low) and math.isinf(high)):
            raise InputError(
                f"the model predicts a number, so {desired!r} must be an interval: (low, high) in "
                "Python or LOW:HIGH on the command line, with low below high. One end may be open."
            )
        return [end if math.isfinite(end) else None for end in (low, high)]

    def goal(self, output: Vector, desired: Any = None) -> Goal:
        """The goal for one row: what was desired, or else any other outcome."""
        wanted = self.desired(desired)
        if self.labels is not None:
            own = int(self.outcomes(output[None])[0])
            others = tuple(n for n in range(len(self.labels)) if n != own)
            classes = others if wanted is None else (self.index(wanted),)
            words = str(self.labels[classes[0]]) if len(classes) == 1 else "any other outcome"
            return self._goals.setdefault((own, classes), Goal(self, words, own, 1.0, classes))
        now, shift = float(output[0]), SAMPLING.default_shift * self.spread
        if not isinstance(wanted, list):
            digits = 2 - math.floor(math.log10(shift))
            above = now > self.centre
            end = round(now - shift if above else now + shift, digits)
            wanted = [None, end] if above else [end, None]
        low, high = wanted
        if low is None or high is None:
            words = f"at most {high:.10g}" if low is None else f"at least {low:.10g}"
        else:
            words = f"between {low:.10g} and {high:.10g}"
        low, high = -math.inf if low is None else low, math.inf if high is None else high
        return Goal(self, words, 0, -1.0 if now < low else 1.0, (), low, high)
