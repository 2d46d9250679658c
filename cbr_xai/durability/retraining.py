"""What a case base has learnt about retraining. It is stored as a "retraining" event."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from cbr_xai.records import Json, digest
from cbr_xai.tables.feature import Feature


class Tested(NamedTuple):
    """How one case's options and front, in that order, fared."""

    margins: Sequence[float]  # on the problem's own model
    held: Sequence[float]  # the share of the retrained models that confirmed each; may be empty
    surplus: float  # how much more of them held than the law expected
    information: float  # the variance of that surplus


@dataclass(frozen=True)
class Retraining:
    """The law is: log-odds of durability = intercept + slope × margin + the terms of the moves."""

    problem: int
    source: str  # "copies", "update" or "variation"
    laws: dict[str, list[float]]  # by the place of the row's outcome: intercept and slope
    moves: dict[str, float] = field(default_factory=dict)  # by ``move_key``
    shift: float = 0.0  # added to the intercept, by the evidence of all cases
    cases: dict[int, Tested] = field(default_factory=dict)

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        cases = {int(number): Tested(*tested) for number, tested in stored["cases"].items()}
        return replace(cls(**stored), cases=cases)

    def to_json(self) -> Json:
        return vars(self) | {"cases": {str(n): list(tested) for n, tested in self.cases.items()}}

    def near(self, cases: Iterable[int]) -> Self:
        """The part that one question needs."""
        return replace(self, cases={n: self.cases[n] for n in cases if n in self.cases})

    def law_only(self) -> Self:
        """Without what cases showed, so that a populated case depends on no other."""
        return replace(self, shift=0.0, cases={})


def move_key(feature: Feature, kind: int) -> str:
    """Names a kind of move: a number's fall (0) or rise (1), or a change to one category.

    It is a short digest, so that the ledger spells out no category of an erased person.
    """
    value = feature.categories[kind] if feature.kind == "category" else kind
    return digest([feature.name, value])[:6]
