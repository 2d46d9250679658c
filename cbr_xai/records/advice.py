"""The parts of a record that say what to change, and how that was found."""

from typing import NotRequired, TypedDict

from cbr_xai.records.values import Instance, Prediction


class Counterfactual(TypedDict):
    changes: Instance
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
