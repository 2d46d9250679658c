"""The parts of a record that say why: the attribution, the reasons and their agreement."""

from typing import Literal, NotRequired, TypeAlias, TypedDict

from cbr_xai.records.codes import Exclusion
from cbr_xai.records.values import Value

# Unchecked means that only one family of methods had any weight.
Status: TypeAlias = Literal["agreed", "contested", "unchecked"]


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
    robustness: float | None  # on the problem's test rows; None if no path could be formed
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
    path_flips: float | None  # share of the robustness paths' rows with another outcome
    explainers: list[ExplainerResult]
    skipped: list[Skipped]


class Reason(TypedDict):
    """A feature that pushes towards the outcome, and the explainers that doubt it."""

    feature: str
    contribution: float
    status: Status
    contested_by: list[str]
    error: NotRequired[float]  # the standard error of ``contribution``
    tied_with: NotRequired[list[str]]  # features whose values cannot be told from this one's
    columns: NotRequired[list[str]]  # if ``feature`` is a one-hot group: its columns,
    value: NotRequired[Value]  # and the row's level
    protected: NotRequired[bool]


class Agreement(TypedDict):
    support: float | None  # between the reasons and the first counterfactual
    explainers: float | None  # mean of the matrix off its diagonal; None with one explainer
    low: bool
    matrix: dict[str, dict[str, float]]  # share of top features two explainers name, same sign


class Calibrated(TypedDict):
    """How one explainer fared on a problem's test rows."""

    faithfulness: float
    robustness: float | None
    excluded: NotRequired[Exclusion]


class Calibration(TypedDict):
    """What the explainers' weights come from. It is stored with the problem."""

    influence: list[float]  # by column: how far the outputs move when its field is replaced
    explainers: dict[str, Calibrated]
    path_flips: float | None
