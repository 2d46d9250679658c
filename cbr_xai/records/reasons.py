"""The parts of a record that say why: the attribution, the reasons and their agreement."""

from typing import Literal, NotRequired, TypedDict

from cbr_xai.records.codes import Exclusion
from cbr_xai.records.values import Value


class Skipped(TypedDict):
    name: str
    reason: str


class ExplainerResult(TypedDict):
    """One explainer's own answer. A weight of 0 means that it ran and was left out."""

    name: str
    weight: float
    values: dict[str, float]
    faithfulness: float
    support: float | None
    robustness: float | None  # measured only when the whole panel runs
    model_rows: int
    excluded: NotRequired[Exclusion]  # why its weight is 0
    left_out: NotRequired[str]  # the same in words
    fit: NotRequired[float]  # weighted R² of a surrogate model
    compared: NotRequired[list[int]]  # ids of the real reference rows it compared against


class Reference(TypedDict):
    """The population that the attribution compares the row with."""

    name: str
    rows: int


class Attribution(TypedDict):
    """The consensus. ``baseline + sum(values) + residual`` is the prediction's score."""

    values: dict[str, float]
    scale: str
    direction: int  # 1 if positive values hold the row away from its goal, -1 if negative ones do
    reference: Reference
    baseline: float
    residual: float
    faithfulness: float
    path_flips: float | None  # share of the robustness path's rows with another outcome
    explainers: list[ExplainerResult]
    skipped: list[Skipped]


class Reason(TypedDict):
    """A feature that pushes towards the outcome, and the explainers that doubt it."""

    feature: str
    contribution: float
    status: Literal["agreed", "contested"]
    contested_by: list[str]
    columns: NotRequired[list[str]]  # if ``feature`` is a one-hot group: its columns,
    value: NotRequired[Value]  # and the row's level
    protected: NotRequired[bool]


class Agreement(TypedDict):
    support: float | None  # between the reasons and the first counterfactual
    explainers: float | None  # mean of the matrix off its diagonal; None with one explainer
    low: bool
    matrix: dict[str, dict[str, float]]  # share of top features two explainers name, same sign
