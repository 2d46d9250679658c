"""The record of one explanation: plain JSON data, the same in Python, on disk and in ``--json``."""

from typing import Literal, NotRequired, TypeAlias, TypedDict

from cbr_xai.records.advice import Counterfactual as Counterfactual
from cbr_xai.records.advice import GeneratorResult as GeneratorResult
from cbr_xai.records.advice import Search as Search
from cbr_xai.records.codes import Widening
from cbr_xai.records.reasons import Agreement as Agreement
from cbr_xai.records.reasons import Attribution as Attribution
from cbr_xai.records.reasons import ExplainerResult as ExplainerResult
from cbr_xai.records.reasons import Reason as Reason
from cbr_xai.records.reasons import Reference as Reference
from cbr_xai.records.reasons import Skipped as Skipped
from cbr_xai.records.values import Instance as Instance
from cbr_xai.records.values import Json as Json
from cbr_xai.records.values import Prediction as Prediction
from cbr_xai.records.values import Value as Value
from cbr_xai.records.values import canonical as canonical
from cbr_xai.records.values import digest as digest
from cbr_xai.records.values import subject_name as subject_name

Origin: TypeAlias = Literal["populate", "query"]
TaskType: TypeAlias = Literal["classification", "regression"]
Run: TypeAlias = Literal["quick", "widened", "full"]  # "full" is the whole panel
VERSION = "0.2.0"  # of the package; pyproject.toml reads it here
METHOD = 2  # of the algorithms and their parameters; raise it with any change to the answers
IMAGE_KEY = "image:"  # how the value of an image's region begins; the whole is a blob's key


class Question(TypedDict):
    """What was asked, apart from the row. ``settings`` holds only this question's overrides."""

    desired: Value | list[float | None]
    full: bool
    settings: Json
    frozen: NotRequired[list[str]]  # features that feedback marked as infeasible to change
    rejected: NotRequired[list[list[str]]]  # per rejected answer, the features its advice changed


class Neighbour(TypedDict):
    id: int
    distance: float


class Earlier(TypedDict):
    id: int
    followed: int | None  # the option of that explanation which this row meets, from 1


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
    goal_range: list[float | None] | None  # a regression's goal as [low, high]; None is open
    task: TaskType
    cutoff: float | None  # the probability from which the row's outcome is given, if one decides
    adverse: bool | None  # whether the outcome is the unwelcome one; None if that is undeclared
    run: Run
    attribution: Attribution
    reasons: list[Reason]
    counterfactuals: list[Counterfactual]
    no_counterfactual_reason: str | None
    semifactual: Counterfactual | None
    front: list[Counterfactual]  # NSGA-II's trade-offs, when the deep search ran
    search: Search
    agreement: Agreement
    neighbours: list[Neighbour]
    history: list[Earlier]  # the subject's earlier explanations, newest first; set when retained
    widened_by: list[Widening]  # why the quick answer was not enough
    widened: list[str]  # the same in words
    learned: bool  # whether it joined the retrievable cases
    warnings: list[str]
    cost: Cost
    method: int  # the ``METHOD`` that computed it
    version: NotRequired[str]  # of cbr-xai, which computed it; set when it is retained
    fast_path_dropped: NotRequired[bool]  # the fast path had disagreed with the model
    redacted: NotRequired[bool]  # a part was removed because it held an erased person's value


class ReferenceRow(TypedDict):
    """A stored row of the user's table. Its ``id`` counts from 0 within its problem."""

    id: int
    subject: str | None
    instance: Instance
    output: list[float]  # the model's outputs for it; they also tell a changed model
    label: Value  # the target column's value, if there was one
    sampled: bool  # False if kept only for an extreme value, a rare category or a rare outcome
