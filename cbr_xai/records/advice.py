"""The parts of a record that say what to change, and how that was found."""

from typing import NotRequired, TypedDict

from cbr_xai.records.values import Instance, Prediction, Value


class Step(TypedDict):
    """One field's change. A one-hot group is one field, whose values are its levels."""

    feature: str
    before: Value
    after: Value
    follows: NotRequired[list["Step"]]  # the derived or dependent fields that change with it


class Counterfactual(TypedDict):
    changes: Instance  # every column that changes
    steps: NotRequired[list[Step]]  # the same by field, where that is not one step a column
    effort: NotRequired[float]
    durability: NotRequired[float]  # the estimated chance that it still works after a retrain
    fragile: NotRequired[bool]  # whether that chance is low
    prediction: Prediction
    method: str
    distance: float
    donors: NotRequired[Instance]  # for an image: region -> the reference image it comes from
    stability: NotRequired[float]
    support: NotRequired[float]


class GeneratorResult(TypedDict):
    """What one generator offered. Its values are not kept: they may be another person's."""

    name: str
    found: int
    distance: float | None
    features: list[str]
    error: NotRequired[str]


class Search(TypedDict):
    generators: list[GeneratorResult]
    discarded: dict[str, int]  # policy rule -> candidates that broke it
    consensus: str | None  # the generator whose offer EnsembleMCF ranked first
    selection: str  # how the attribution explainers were chosen
