"""The record of one explanation: plain JSON data, the same in Python, on disk and in ``--json``."""

import hashlib
import json
import unicodedata
from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

Value: TypeAlias = str | int | float | bool | None
Instance: TypeAlias = dict[str, Value]
Json: TypeAlias = dict[str, Any]
Origin: TypeAlias = Literal["populate", "query"]
VERSION = "0.1.0"  # of the package; pyproject.toml reads it here
IMAGE_KEY = "image:"  # how the value of an image's region begins; the whole is a blob's key


class Prediction(TypedDict):
    """For a classifier, the label and its probability; for regression, the number twice."""

    outcome: Value
    score: float


class Question(TypedDict):
    """What was asked, apart from the row. ``settings`` holds only this question's overrides."""

    desired: Value | list[float | None]
    full: bool
    settings: Json
    frozen: NotRequired[list[str]]  # features that feedback marked as infeasible to change
    rejected: NotRequired[list[list[str]]]  # per rejected answer, the features its advice changed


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
    left_out: NotRequired[str]  # why its weight is 0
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


class Agreement(TypedDict):
    support: float | None  # between the reasons and the first counterfactual
    explainers: float | None  # mean of the matrix off its diagonal; None with one explainer
    low: bool
    matrix: dict[str, dict[str, float]]  # share of top features two explainers name, same sign


class Neighbour(TypedDict):
    id: int
    distance: float


class Cost(TypedDict):
    model_calls: int
    model_rows: int


class Record(TypedDict):
    """One explanation. The store fills in ``id`` and ``created``."""

    id: int
    subject: str | None
    created: str  # UTC, ISO 8601
    origin: Origin
    problem: int  # which registered model, policy and reference rows
    state: int  # length of the ledger that retrieval saw
    question: Question
    instance: Instance
    prediction: Prediction
    goal: str  # the wanted outcome in words, such as "good" or "at most 120.5"
    attribution: Attribution
    reasons: list[Reason]
    counterfactuals: list[Counterfactual]
    no_counterfactual_reason: str | None
    semifactual: Counterfactual | None
    front: list[Counterfactual]  # NSGA-II's trade-offs, when the deep search ran
    search: Search
    agreement: Agreement
    neighbours: list[Neighbour]
    widened: list[str]  # why the quick answer was not enough
    learned: bool  # whether it joined the retrievable cases
    warnings: list[str]
    cost: Cost
    version: NotRequired[str]  # of cbr-xai, which computed it; set when it is retained
    redacted: NotRequired[bool]  # a part was removed because it held an erased person's value


class ReferenceRow(TypedDict):
    """A stored row of the user's table. Its ``id`` counts from 0 within its problem."""

    id: int
    subject: str | None
    instance: Instance
    output: list[float]  # the model's outputs for it; they also tell a changed model
    label: Value  # the target column's value, if there was one
    sampled: bool  # False if kept only for an extreme value, a rare category or a rare outcome


def subject_name(given: object) -> str:
    """The one spelling of an id, however a keyboard or a file system wrote its accents."""
    return unicodedata.normalize("NFC", str(given)).strip()


def canonical(data: object) -> str:
    """The one JSON spelling of some data, for hashing."""
    return json.dumps(data, sort_keys=True, separators=(",", ":"), allow_nan=False)


def digest(data: object) -> str:
    return hashlib.sha256(canonical(data).encode()).hexdigest()
